"""Covariance matrix adaptation, in the notation of Hansen's tutorial (2016)."""

import numpy as np

from swarmseg.optimize.driver import Search, Steps
from swarmseg.optimize.population import unit_positions


def descend(search: Search, start: np.ndarray, sigma: float, size: int) -> Steps:
    """Run from `start`, with steps of `sigma` widths and `size` samples, until it stalls."""
    n = len(start)
    weights = np.log((size + 1) / 2 / np.arange(1, size // 2 + 1))
    weights /= weights.sum()
    mu_eff = 1 / (weights @ weights)
    c_sigma = (mu_eff + 2) / (n + mu_eff + 5)
    damping = 1 + c_sigma + 2 * max(0, np.sqrt((mu_eff - 1) / (n + 1)) - 1)
    c_c = (4 + mu_eff / n) / (n + 4 + 2 * mu_eff / n)
    c_1 = 2 / ((n + 1.3) ** 2 + mu_eff)
    c_mu = min(1 - c_1, 2 * (mu_eff - 1.75 + 1 / mu_eff) / ((n + 2) ** 2 + mu_eff))
    expected_length = np.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n**2))

    mean, covariance = unit_positions(start, search), np.eye(n)
    axes, scales = np.eye(n), np.ones(n)
    p_sigma, p_c = np.zeros(n), np.zeros(n)
    lowest, stalled, generation = np.inf, 0, 0
    while stalled < 20 + 100 * n / size and 1e-15 < sigma * scales.max() < 10:
        drawn = search.rng.standard_normal((size, n)) * scales @ axes.T
        samples, costs = yield search.lower + (mean + sigma * drawn) * search.width
        lowest, stalled = (costs.min(), 0) if costs.min() < lowest else (lowest, stalled + 1)
        best = samples[costs.argsort(kind="stable")[: len(weights)]]
        y = (unit_positions(best, search) - mean) / sigma
        # Clipped samples were not drawn from this Gaussian; overlong ones would upset it.
        lengths = np.linalg.norm(y @ axes / scales, axis=1)
        y /= np.maximum(1, lengths / (np.sqrt(n) + 2))[:, None]
        y_w = weights @ y
        mean = mean + sigma * y_w

        whitened = axes @ (y_w @ axes / scales)
        p_sigma = (1 - c_sigma) * p_sigma + np.sqrt(c_sigma * (2 - c_sigma) * mu_eff) * whitened
        length = np.linalg.norm(p_sigma) / expected_length
        h_sigma = length < 1.4 + 2 / (n + 1)
        p_c = (1 - c_c) * p_c + h_sigma * np.sqrt(c_c * (2 - c_c) * mu_eff) * y_w
        covariance *= 1 - c_1 - c_mu
        covariance += c_1 * np.outer(p_c, p_c) + c_mu * (y.T * weights) @ y
        sigma *= np.exp(min(1, c_sigma / damping * (length - 1)))
        generation += 1
        if generation % (1 + n // 10) == 0:  # The decomposition costs n cubed.
            variances, axes = np.linalg.eigh(covariance)
            scales = np.sqrt(np.maximum(variances, 1e-14 * variances.max() + 1e-300))
