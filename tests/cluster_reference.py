"""A step of k-means or fuzzy c-means, slowly and obviously, for every fast version to match."""

import numpy as np
from scipy.special import entr

from swarmseg.cluster.samples import Samples
from swarmseg.cluster.validity import Tally


def random_case(seed, channels, dtype=np.float32, count=700, k=5):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(channels, count)).astype(dtype)
    return Samples.of(rows, rng.uniform(0.5, 3, count)), rng.normal(size=(k, channels))


def slow_memberships(samples, centers, m):
    squared = ((samples.points[:, None] - centers) ** 2).sum(axis=2)
    if m is None:
        return np.eye(len(centers))[squared.argmin(axis=1)], squared
    shares = (squared.min(axis=1, keepdims=True) / squared) ** (1 / (m - 1))
    return shares / shares.sum(axis=1, keepdims=True), squared


def slow_step(samples, centers, m):
    shares, squared = slow_memberships(samples, centers, m)
    pull = samples.weights[:, None] * shares ** (m or 1)
    return (pull * squared).sum(), pull.T @ samples.points / pull.sum(axis=0)[:, None]


def slow_tally(shares, weights, counts, cost):
    """From (k, n) memberships."""
    shares = shares.astype(float)
    squares, entropy = weights @ (shares**2).sum(axis=0), weights @ entr(shares).sum(axis=0)
    return Tally(counts, cost, squares, entropy)
