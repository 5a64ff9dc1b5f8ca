"""What a fit knows of its images: their values as samples, and how neighbouring pixels relate."""

import itertools
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from swarmseg.cluster.fit import Levels
from swarmseg.cluster.objective import nearest
from swarmseg.cluster.samples import Samples, scattered
from swarmseg.cluster.valleys import SEPARATED, Valleys
from swarmseg.image import Image, valid_pixels
from swarmseg.scheduling import computed
from swarmseg.segmentation.features import Features
from swarmseg.segmentation.survey import Survey

_LAG = 3  # pixels between neighbours: past the reach of the blur that noise usually has
_WINDOW = 512  # the side of the windows in which a large image's neighbours are drawn
_PAIRS = 8192
_UNRELATED = 0.1  # a correlation between neighbours below this is noise
_FEWEST_PAIRS = 20


class Evidence:
    def __init__(self, images: Sequence[Image], seen: Survey, features: Features) -> None:
        self.images, self.survey, self.features = images, seen, features
        self.levels = Levels(Samples.of(features.rows(seen.values), seen.weights))

    @cached_property
    def valleys(self) -> Valleys:
        return Valleys(self.levels, self.survey.unit)

    @cached_property
    def neighbours(self) -> tuple[np.ndarray, np.ndarray]:
        """The feature rows of some valid pixels, and of a valid pixel near each."""
        images = [self.images[i] for i in scattered(len(self.images), 8)]
        windows = [window for image in images for window in _windows(image)]
        pairs = np.hstack([_pairs(*window, _PAIRS // len(windows)) for window in windows])
        return self.features.rows(pairs[0]), self.features.rows(pairs[1])

    def leftover_correlation(self, centers: np.ndarray) -> float:
        """How alike neighbours still are once these classes are known: near 0 if only by noise."""
        first, second = (rows - centers[nearest(rows, centers)[0]].T for rows in self.neighbours)
        if first.shape[1] < _FEWEST_PAIRS:
            return 0.0
        first, second = (rows - rows.mean(axis=1, keepdims=True) for rows in (first, second))
        scale = np.sqrt((first**2).sum()) * np.sqrt((second**2).sum())
        return float((first * second).sum() / scale) if scale else 0.0

    def splits_noise(self, centers: np.ndarray) -> bool:
        """Whether two of these classes are one: mixed at random, with no valley between."""
        k = len(centers)
        first, second = (nearest(rows, centers)[0] for rows in self.neighbours)
        meetings = np.bincount(first * k + second, minlength=k * k).reshape(k, k)
        across, alone = (meetings + meetings.T) / 2, meetings.diagonal().astype(float)
        sizes = alone[:, None] + across
        related = (alone[:, None] * alone - across**2) / np.maximum(sizes * sizes.T, 1)
        mixed = np.argwhere(np.triu((related < _UNRELATED) & (2 * across >= _FEWEST_PAIRS), 1))
        if not len(mixed):
            return False
        members = self.valleys.split(centers)
        present = [(members[a], members[b]) for a, b in mixed if a in members and b in members]
        return any(self.valleys.depth(*pair) < SEPARATED for pair in present)


def _windows(image: Image) -> list[tuple[np.ndarray, np.ndarray | None, Image]]:
    """Up to nine (Y, X, C) windows with their masks, placed by the image's shape alone."""
    times, depth, height, width = image.grid_shape
    planes = [divmod(plane, depth) for plane in _middles(times * depth, 5)]
    across = 1 if len(planes) > 1 else 3
    tops, lefts = (
        [
            max(0, middle - _WINDOW // 2)
            for middle in _middles(size, min(across, -(-size // _WINDOW)))
        ]
        for size in (height, width)
    )
    places = [
        (*plane, slice(top, top + _WINDOW), slice(left, left + _WINDOW))
        for plane, top, left in itertools.product(planes, tops, lefts)
    ]
    grid, mask = image.grid, None if image.mask is None else image.to_grid(image.mask)
    cuts = [(grid[place], None if mask is None else mask[place]) for place in places]
    return [(*cut, image) for cut in (computed(cuts) if image.lazy else cuts)]


def _middles(length: int, count: int) -> list[int]:
    return sorted({(2 * part + 1) * length // (2 * count) for part in range(count)})


def _pairs(pixels: np.ndarray, mask: np.ndarray | None, image: Image, count: int) -> np.ndarray:
    """(2, n, channels): pixels and their neighbours, alternately to the right and below."""
    height, width = pixels.shape[:2]
    places = scattered(height * width, count) if mask is None else np.flatnonzero(mask)
    y, x = np.divmod(places[scattered(len(places), count)], width)
    below = np.arange(len(y)) % 2
    ys, xs = np.stack([y, y + _LAG * below]), np.stack([x, x + _LAG * (1 - below)])
    inside = (ys[1] < height) & (xs[1] < width)
    ys, xs = ys[:, inside], xs[:, inside]
    pairs = pixels[ys, xs]
    valid = valid_pixels(pairs, None if mask is None else mask[ys, xs], image.nodata)
    return pairs if valid is None else pairs[:, valid.all(axis=0)]
