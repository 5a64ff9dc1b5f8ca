"""Generated images whose regions are known: cells and scattered shapes, flat or deep."""

import numpy as np
from scipy import ndimage
from skimage.measure import label


def cells(rng, shape, count):
    """A Voronoi diagram."""
    empty = np.ones(shape, bool)
    empty[*(rng.integers(0, side, count) for side in shape)] = False
    nearest = ndimage.distance_transform_edt(empty, return_distances=False, return_indices=True)
    return np.unique(np.ravel_multi_index(nearest, shape), return_inverse=True)[1].reshape(shape)


def shapes(rng, shape, count, radius):
    """Balls and boxes that do not touch, on a background of 0."""
    truth = np.zeros(shape, int)
    for _ in range(count):
        radii = radius * rng.uniform(0.7, 1.4, len(shape))
        centre = rng.uniform(0, shape)
        sides = zip(np.indices(shape, sparse=True), centre, radii, strict=True)
        power = rng.choice([2, 2, 30])
        reach = sum(np.abs((at - middle) / half) ** power for at, middle, half in sides)
        inside = reach <= 1
        if inside.sum() >= 30 and not truth[ndimage.binary_dilation(inside, iterations=3)].any():
            truth[inside] = truth.max() + 1
    return truth


def grains(rng, shape, share, radius):
    """Many turned ellipses or ellipsoids of about one size that do not touch, over `share`."""
    truth, places = np.zeros(shape, int), np.indices(shape)
    radii = radius * np.append(rng.uniform(1, 3.5), np.ones(len(shape) - 1))
    for _ in range(min(400, int(share * truth.size / radii.prod()) + 1)):
        centre, own = rng.uniform(0, shape), radii * rng.uniform(0.8, 1.2)
        box = tuple(slice(max(0, int(at - own[0] - 3)), int(at + own[0] + 4)) for at in centre)
        turn = np.linalg.qr(rng.normal(size=(len(shape),) * 2))[0]
        offsets = (np.moveaxis(places[:, *box], 0, -1) - centre) @ turn
        inside, near = (((offsets / half) ** 2).sum(-1) <= 1 for half in (own, own + 2))
        if inside.sum() >= 25 and not truth[box][near].any():
            truth[box][inside] = truth.max() + 1
    return truth


def phases(rng, shape, count, width):
    """Winding layers of `count` materials, as in rock, bone or brain. Values are the material."""
    field = ndimage.gaussian_filter(rng.normal(size=shape), width)
    return np.digitize(
        field, np.quantile(field, (np.arange(1, count) + rng.uniform(-0.4, 0.4)) / count)
    )


def painted(rng, truth, channels, noise, blur=0.0, gap=0.2):
    """Values near 0..1, with `channels` last (0 for none); neighbours differ by `gap` or more."""
    colours = rng.uniform(0.05, 0.95, (truth.max() + 1, max(1, channels)))
    touching = np.zeros((len(colours),) * 2, bool)
    for axis in range(truth.ndim):
        rolled = np.moveaxis(truth, axis, 0)
        touching[rolled[1:], rolled[:-1]] = touching[rolled[:-1], rolled[1:]] = True
    for region in range(1, len(colours)):
        others = colours[:region][touching[region, :region]]
        tries = rng.uniform(0.05, 0.95, (50, colours.shape[1]))
        gaps = np.linalg.norm(tries[:, None] - others, axis=2).min(1, initial=gap)
        colours[region] = tries[gaps.argmax()]
    image = ndimage.gaussian_filter(colours[truth], blur, axes=range(truth.ndim))
    image += rng.normal(0, noise, image.shape)
    return image if channels else image[..., 0]


def is_connected(labels):
    """Whether the labels are 1..n, each in one piece."""
    return label(labels, connectivity=1).max() == labels.max() == len(np.unique(labels[labels > 0]))
