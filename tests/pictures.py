"""Generated pictures whose classes are known."""

import numpy as np
from scipy import ndimage


def patches(shape, shares, rng, smoothness=6):
    """Classes from 0 in irregular patches, with about these shares of the pixels."""
    field = ndimage.gaussian_filter(rng.standard_normal(shape), smoothness)
    cuts = np.quantile(field, np.cumsum(shares)[:-1] / np.sum(shares))
    return np.searchsorted(cuts, field)


def separated_classes(k, channels, rng, shape=(128, 128), apart=5.0):
    """(picture, truth): classes of unequal size and noise, at least `apart` sd apart."""
    truth = patches(shape, rng.uniform(1, 8, k), rng)
    noise = rng.uniform(0.4, 1, k)
    if channels == 1:
        gaps = apart * np.maximum(noise[1:], noise[:-1]) * rng.uniform(1, 1.5, k - 1)
        means = np.concatenate([[0], np.cumsum(gaps)])[:, None]
    else:
        means = np.zeros((1, channels))
        while len(means) < k:
            step = rng.standard_normal(channels)
            step *= apart * rng.uniform(0.7, 1.6) / np.linalg.norm(step)
            mean = means[rng.integers(len(means))] + step
            needed = apart * np.maximum(noise[: len(means)], noise[len(means)])
            if (np.linalg.norm(means - mean, axis=1) >= needed).all():
                means = np.vstack([means, mean])
    values = means[truth] + noise[truth][..., None] * rng.standard_normal((*shape, channels))
    scale = min(200 / max(np.ptp(means), 1), 15)
    picture = np.clip(np.rint((values - means.min()) * scale + 28), 0, 255).astype(np.uint8)
    return (picture[..., 0] if channels == 1 else picture), truth
