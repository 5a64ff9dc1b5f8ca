"""The mean-shift filter written the slow, obvious way, for every fast version to match."""

import numpy as np

from swarmseg.regions.shift import SETTLED


def slow_shift_pixels(values, radii, color_radius, max_iter):
    colours = values.reshape(len(values), -1).T.astype(np.float64)
    places = np.indices(values.shape[1:]).reshape(3, -1).T
    modes = colours.copy()
    for pixel, (place, colour) in enumerate(zip(places, colours, strict=True)):
        for _ in range(max_iter):
            near = (((places - place) / np.maximum(radii, 0.5)) ** 2).sum(1) <= 1 + 1e-9
            near &= ((colours - colour) ** 2).sum(1) <= color_radius**2
            if not near.any():
                break
            move = np.floor((places[near] - place).mean(0) + 0.5)
            shift = colours[near].mean(0) - colour
            place, colour = place + move, colour + shift
            if not move.any() and np.linalg.norm(shift) <= SETTLED * color_radius:
                break
        modes[pixel] = colour
    return modes.T.reshape(values.shape).astype(np.float32)


def shift_cases():
    """Arguments of `shift_pixels`: grey to many bands, flat and deep, with and without holes."""
    rng = np.random.default_rng(0)
    for shape, radii in [
        ((1, 1, 19, 23), (0, 4, 4)),
        ((2, 1, 14, 9), (3, 2.5, 2.5)),
        ((3, 1, 20, 26), (8, 8, 8)),
        ((7, 1, 12, 15), (0, 5, 5)),
        ((1, 7, 8, 9), (2, 2, 2)),
        ((3, 5, 9, 8), (1, 3, 3)),
        ((3, 1, 1, 1), (4, 4, 4)),
        ((1, 1, 30, 1), (4, 4, 4)),
    ]:
        for holes in (0, 0.2):
            values = rng.normal(0, 2, shape) + 9 * rng.integers(0, 2, shape[1:])
            values[:, rng.random(shape[1:]) < holes] = np.nan
            yield values.astype(np.float32), radii, 3.0 * shape[0] ** 0.5, 5


def share_that_agrees(modes, expected):
    """Rounding can tip a neighbour across the radius, so a rare pixel may differ."""
    return np.isclose(modes, expected, atol=1e-3, equal_nan=True).all(0).mean()
