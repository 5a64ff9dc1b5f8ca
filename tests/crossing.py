"""Lines and planes that cross at the origin."""

import numpy as np


def crossing_flats(dimension, space, count, seed, size=150, noise=0.02, angle=None):
    """Points on `count` flats, and each point's flat. The flats fan out by `angle` degrees."""
    rng = np.random.default_rng(seed)
    turn = np.linalg.qr(rng.normal(size=(space, space)))[0]
    flats = []
    for index in range(count):
        radians = index * np.radians(angle or 180 / count)
        axes = np.eye(space)[1 : dimension + 1]
        axes[0, :2] = np.cos(radians), np.sin(radians)
        flats.append(rng.uniform(-1, 1, (size, dimension)) @ axes @ turn)
    points = np.concatenate(flats)
    return points + rng.normal(0, noise, points.shape), np.repeat(np.arange(count), size)
