"""A pixel sample as weighted rows of features, and what its neighbour pairs say about classes."""

import itertools
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from swarmseg.cluster.fit import Levels
from swarmseg.cluster.objective import nearest
from swarmseg.cluster.samples import Samples
from swarmseg.cluster.valleys import SEPARATED, Valleys
from swarmseg.core.image import Image
from swarmseg.core.sample import PixelSample, TileSample
from swarmseg.features.base import Chain
from swarmseg.features.scaling import Scaling
from swarmseg.segmentation.settings import Settings

LAG = 3  # pixels apart at which noise no longer correlates
# These were set on the generated pictures of benchmarks/counts.py.
_UNRELATED = 0.1  # a correlation between neighbours below this is noise
RELATED = 2 * _UNRELATED  # Above this, classes leave more than noise.
_LOPSIDED = 0.4  # skewness
_SOLID, _THIN = 0.55, 0.25  # the share of a class's neighbours that are of that class
_HIGH_CONTRAST = 20  # standard deviations of the noise
_FEWEST_PAIRS = 20
_ROUNDING = 1e-4


class FilteredSample(TileSample):
    """A sample of images in which a filter has made noise alike over `reach` pixels."""

    def __init__(self, images: Sequence[Image], unfiltered: PixelSample, reach: int) -> None:
        super().__init__(images, unfiltered.tiles)
        self.unfiltered, self.reach = unfiltered, reach

    def with_images(self, images: Sequence[Image]) -> PixelSample:
        return FilteredSample(images, self.unfiltered, self.reach)


class FeatureSample:
    """`source` after the pointwise `features`, and then scaled."""

    def __init__(self, source: PixelSample, features: Chain, settings: Settings) -> None:
        self.source, self.features = source, features
        mapped = features.transformed(source)
        self.scaling = Scaling.fit(mapped, settings.standardize, settings.needs_float64)
        self.frame, self.chain = self.scaling.frame, features + Chain((self.scaling,))
        rows = self.frame.rows(mapped.weighted.values)
        if self.frame.scale != 1 and not features:
            # Whole numbers that were scaled to floats are whole again, so that the fit is the same.
            whole = np.rint(rows)
            rows = whole if np.abs(rows - whole).max() < _ROUNDING and np.ptp(whole) > 2 else rows
        self.levels = Levels(Samples.of(rows, source.weighted.weights))

    @cached_property
    def valleys(self) -> Valleys:
        weighted = self.source.weighted
        values, weights = weighted.values, weighted.weights
        if not self.features or values.dtype.kind == "f" or values.shape[1] == 1:
            return Valleys(self.levels, weighted.unit)
        # Mixed by a feature, whole numbers leave a lattice with valleys of its own, which no one
        # step describes. So undo the rounding.
        dither = np.random.default_rng(0).random(values.shape, np.float32) - np.float32(0.5)
        return Valleys(Levels(Samples.of(self.chain.rows(values + dither), weights)), weighted.unit)

    @cached_property
    def neighbours(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows of some valid pixels, and of a valid pixel near each."""
        first, second = self.source.pairs(max(LAG, getattr(self.source, "reach", 0)))
        return self.chain.rows(first), self.chain.rows(second)

    def residual_correlation(self, centers: np.ndarray) -> float:
        """What neighbours have in common once these classes are known, less its standard errors."""
        first, second = self._residuals(centers)
        scale = np.sqrt((first**2).sum() * (second**2).sum())
        if first.shape[1] < _FEWEST_PAIRS or not scale:
            return 0.0
        return float((first * second).sum() / scale - 2 / np.sqrt(first.shape[1]))

    def leaves_only_noise(self, centers: np.ndarray) -> bool:
        """Whether neighbours have next to nothing in common once these classes are known."""
        correlation = self.residual_correlation(centers)
        if len(centers) > 1 or correlation < _UNRELATED / 2:
            return correlation < RELATED
        # Fine texture correlates as little as faintly shaded noise does, but is lopsided.
        first = self._residuals(centers)[0]
        skewed = np.abs((first**2 * first).mean(axis=1)) > _LOPSIDED * first.std(axis=1) ** 3
        return correlation < RELATED and not skewed.any()

    def separateness(self, centers: np.ndarray) -> np.ndarray:
        """(k, k): from 0 for two classes that are mixed at random, to 1 if they hardly meet."""
        found = _separateness(_cooccurrences(self.neighbours, centers))
        if not isinstance(self.source, FilteredSample):
            return found
        # Beyond a filter's reach, thin structure looks as random as noise does.
        pairs = [self.chain.rows(side) for side in self.source.unfiltered.pairs(LAG)]
        return np.maximum(found, _separateness(_cooccurrences(pairs, centers)))

    def splits_noise(self, centers: np.ndarray) -> bool:
        """Whether two of these classes are one: mixed at random, with no valley between."""
        mixed = np.argwhere(np.triu(self.separateness(centers) < _UNRELATED, 1))
        return len(mixed) > 0 and bool(self.valleys.depths(centers, mixed).min() < SEPARATED)

    def without_rims(self, centers: np.ndarray) -> np.ndarray:
        """The classes that are not just steps of a blurred border between two solid ones.

        Such steps show only at a high contrast, and come at least in pairs, one on either side.
        """
        counts = _cooccurrences(self.neighbours, centers)
        beside = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        solid, thin = np.flatnonzero(beside.diagonal() > _SOLID), beside.diagonal() < _THIN
        if thin.sum() < 2 or len(solid) < 2:
            return centers
        noise = np.sqrt(nearest(self.neighbours[0], centers)[1].mean() / centers.shape[1])
        rims = np.zeros(len(centers), bool)
        for a, b in itertools.combinations(solid, 2):
            to_a, to_b = (np.linalg.norm(centers - centers[end], axis=1) for end in (a, b))
            between = thin & (to_a + to_b < 1.1 * to_a[b])
            narrow = counts[between].sum() < 0.35 * min(counts[a].sum(), counts[b].sum())
            if to_a[b] > _HIGH_CONTRAST * noise and counts[a, b] and narrow and between.sum() > 1:
                rims |= between
        return centers[~rims]

    def _residuals(self, centers: np.ndarray) -> list[np.ndarray]:
        sides = (rows - centers[nearest(rows, centers)[0]].T for rows in self.neighbours)
        return [rows - rows.sum(axis=1, keepdims=True) / max(1, rows.shape[1]) for rows in sides]


def _cooccurrences(pairs: Sequence[np.ndarray], centers: np.ndarray) -> np.ndarray:
    """(k, k), symmetric: how often each class has each other as its neighbour."""
    k = len(centers)
    first, second = (nearest(rows, centers)[0] for rows in pairs)
    counts = np.bincount(first * k + second, minlength=k * k).reshape(k, k)
    return (counts + counts.T) / 2


def _separateness(across: np.ndarray) -> np.ndarray:
    """The phi coefficient of each two classes' neighbours."""
    alone = across.diagonal()
    sizes = alone[:, None] + across
    related = (alone[:, None] * alone - across**2) / np.maximum(sizes * sizes.T, 1)
    return np.where((2 * across >= _FEWEST_PAIRS) & ~np.eye(len(across), dtype=bool), related, 1)
