"""Generated images with known classes, and the noise and shading that spoil them."""

import numpy as np
from scipy import ndimage


def patches(shape=(256, 256), k=4, scale=8.0, seed=0):
    """Irregular patches of classes 1 to k, any of which may touch any other."""
    rng = np.random.default_rng(seed)
    fields = ndimage.gaussian_filter(rng.normal(size=(k, *shape)), (0, *[scale] * len(shape)))
    return fields.argmax(axis=0) + 1


def with_noise(values, deviation, seed=1):
    return values + np.random.default_rng(seed).normal(0, deviation, np.shape(values))


def with_rician_noise(values, deviation, seed=1):
    return np.hypot(
        with_noise(values, deviation, seed), with_noise(0 * values, deviation, seed + 1)
    )


def with_salt_and_pepper(values, share, seed=1):
    lot = np.random.default_rng(seed).random(values.shape)
    return np.where(lot < share / 2, 0, np.where(lot < share, 255, values)).astype(np.uint8)


def shading(shape, span=0.4, seed=0, inside=...):
    """A random sum of long waves that runs from 1 - span/2 to 1 + span/2 `inside` a mask."""
    rng = np.random.default_rng(seed)
    axes = np.meshgrid(*(np.linspace(0, 1, side) for side in shape), indexing="ij", sparse=True)
    waves = sum(
        rng.normal() * np.cos(sum(3 * rng.normal() * axis for axis in axes) + rng.uniform(0, 7))
        for _ in range(8)
    )
    return 1 + span * ((waves - waves[inside].min()) / np.ptp(waves[inside]) - 0.5)


def spoiled_brain(values, truth, noise, seed=0):
    """A T1 volume under a 40% field, with Rician `noise` as a share of the white matter's mean."""
    shaded = values * shading(values.shape, 0.4, seed, truth > 0)
    return with_rician_noise(shaded, noise * values[truth == 3].mean(), 2 * seed + 1)


def blurred_disc(blur=2.0):
    """A blurred bright disc on dark with a sharp mid-grey patch, and the classes 1 to 3."""
    y, x = np.mgrid[:160, :200]
    disc = np.hypot(y - 80, x - 70) < 40
    values, truth = ndimage.gaussian_filter(40 + 180.0 * disc, blur), 1 + 2 * disc
    values[20:50, 150:185], truth[20:50, 150:185] = 130, 2
    return values, truth


def thin_lines(side=200):
    """Classes 1 and 3 in patches, crossed by lines of class 2 that are one pixel wide."""
    truth = 2 * patches((side, side), 2, 12) - 1
    truth[::16] = truth[np.arange(side), np.arange(side)] = 2
    return truth


def mean_dice(labels, truth):
    classes = range(1, truth.max() + 1)
    overlaps = [((labels == c) & (truth == c)).sum() for c in classes]
    sizes = [(labels == c).sum() + (truth == c).sum() for c in classes]
    return float(np.mean(2 * np.array(overlaps) / sizes))
