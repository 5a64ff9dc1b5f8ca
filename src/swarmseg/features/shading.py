"""The smooth field by which an image's values have been multiplied.

Shading smears each class over a range of brightness. The field is the exponential of a polynomial,
chosen so that the corrected histogram is as sharp as it can be. That needs no class count.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from typing import Self

import numpy as np
from numpy.polynomial.legendre import legvander

from swarmseg.core.blocks import Block
from swarmseg.core.noise import measure_noise
from swarmseg.core.sample import PixelSample
from swarmseg.core.sample_tiles import Tiles
from swarmseg.core.spread import some_valid
from swarmseg.core.threads import one_blas_thread, thread_map
from swarmseg.features.base import Transform
from swarmseg.features.denoise import denoised_planes
from swarmseg.features.impulses import ImpulseRemoval

_POINTS = 20_000
_POINTS_PER_TERM = 8
_MOST_PAIRS = 6000
_DEGREES = {0: 0, 1: 8, 2: 8, 3: 4}  # by the number of axes along which the image extends
_PIXELS_PER_DEGREE = 4
# The entropy that a term must save, per squared coefficient and squared degree. A coil's field in a
# volume is smoother than a lamp's in a picture, and anatomy is easily taken for it.
_STIFFNESS, _STIFFNESS_IN_VOLUME = 0.1, 0.6
_BANDWIDTH = 0.015  # of the histogram of log brightness
_BINS_PER_BANDWIDTH = 4
_TYPICAL_SPREAD = 0.05  # of a class's log brightness; it only scales the first step
_CELLS = (24, 12, 6, 3)  # across the image, within which pairs of points are compared
_MARGIN = 0.1  # how far the log field may run beyond its range on the fitted points


@dataclass(frozen=True, eq=False)
class Shading(Transform):
    """Divides by the exp of a Legendre series over the `bounds` of the valid pixels."""

    name = "shading"
    per_image = True
    kept = ("volume_stiffness",)
    volume_stiffness: float = _STIFFNESS_IN_VOLUME
    coefficients: np.ndarray = field(default_factory=lambda: np.zeros((1, 1, 1)))  # by degree
    bounds: np.ndarray = field(default_factory=lambda: np.zeros((2, 3), int))
    limits: tuple[float, float] = (0.0, 0.0)  # of the series on the fitted points; it stays near
    gain: float = 1.0

    def __post_init__(self) -> None:
        if self.volume_stiffness <= 0:
            raise ValueError("the stiffness of shading must be above 0")

    @classmethod
    def fit(cls, sample: PixelSample) -> Self:
        return cls().refit(sample)

    def refit(self, sample: PixelSample) -> Self:
        """The field, with a mean of 1 on the tiles. It is flat if too little is brighter than 0."""
        if ImpulseRemoval.name not in sample.applied:
            sample = ImpulseRemoval.fit(sample).transformed(sample)
        [tiles] = sample.tiles
        logs, positions = _log_brightness(tiles)
        terms = _terms(tiles.bounds)
        if not len(terms) or len(logs) < _POINTS_PER_TERM * len(terms):
            return type(self)(self.volume_stiffness)
        where = _scaled(positions, *tiles.bounds)
        z, y, x = (legvander(where[:, axis], terms.max()).T[terms[:, axis]] for axis in range(3))
        basis = (z * y * x).T.copy()
        stiffness = self.volume_stiffness if terms.any(axis=0).all() else _STIFFNESS
        penalty = stiffness * terms.sum(axis=1) ** 2.0
        weights = _best_weights(logs, basis, where, penalty)
        coefficients = np.zeros(terms.max(axis=0) + 1)
        coefficients[*terms.T] = weights
        fitted = np.einsum("nt,t->n", basis, weights)
        limits = fitted.min(), fitted.max()
        found = type(self)(self.volume_stiffness, coefficients, tiles.bounds, limits)
        fields = np.array([found.over(corner, tiles.counted.shape[1:]) for corner in tiles.corners])
        return replace(found, gain=1 / fields[tiles.counted].mean())

    @property
    def notes(self) -> tuple[str, ...]:
        low, high = self.gain * np.exp(self.limits)
        if low < high:
            return (f"Divided by a bias field from {low:.2f} to {high:.2f}.",)
        return ("Found no bias field: too few pixels are brighter than 0.",)

    def apply(self, block: Block) -> Block:
        if self.limits[0] == self.limits[1]:
            return block
        return replace(block, pixels=block.pixels / self.of_block(block)[..., None])

    def of_block(self, block: Block) -> np.ndarray:
        return self.over(block.origin[1:], block.pixels.shape[:-1])

    def over(self, corner: Sequence[int], shape: Sequence[int]) -> np.ndarray:
        """The (Z, Y, X) field of a box."""
        series = self.coefficients
        for axis, (start, size) in enumerate(zip(corner, shape, strict=True)):
            where = _scaled(start + np.arange(size), *self.bounds[:, axis])
            series = np.tensordot(series, legvander(where, len(series) - 1), (0, 1))
        return self.gain * np.exp(
            np.clip(series, self.limits[0] - _MARGIN, self.limits[1] + _MARGIN)
        )


def _scaled(positions: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    return np.clip((2 * positions - first - last) / np.maximum(last - first, 1), -1, 1)


def _terms(bounds: np.ndarray) -> np.ndarray:
    """(n, 3) degrees of each term but the constant."""
    most = (bounds[1] - bounds[0] + 1) // _PIXELS_PER_DEGREE
    degree = _DEGREES[int(np.count_nonzero(most))]
    terms = np.array(list(itertools.product(*(range(min(m, degree) + 1) for m in most))))
    return terms[terms.sum(axis=1) <= degree][1:]


def _log_brightness(tiles: Tiles) -> tuple[np.ndarray, np.ndarray]:
    """Denoised log brightness at points that stand clear of the noise, and their positions."""
    brightness = np.where(tiles.valid[..., None], tiles.pixels, 0).sum(axis=-1, dtype=np.float64)
    lit = brightness[brightness > 0]
    if not len(lit):
        return lit, np.empty((0, 3))
    brightness = np.clip(brightness / np.quantile(lit, 0.9), -1e3, 1e3)
    planes = np.where(tiles.valid, brightness, np.nan).astype(np.float32)[None]
    noise = measure_noise(planes, tiles.neighbourhood)
    quiet = denoised_planes(planes, tiles.neighbourhood, noise, 0.0)[0]
    points = some_valid(quiet > max(0.02, 2 * np.sqrt(noise.fine.total)), _POINTS)
    return np.log(quiet[points], dtype=np.float64), tiles.positions(*points)


def _best_weights(
    logs: np.ndarray, basis: np.ndarray, where: np.ndarray, penalty: np.ndarray
) -> np.ndarray:
    import_module("scipy.optimize")  # First, so that its BLAS is limited too.
    with one_blas_thread():  # On such small products, their threads only wait for each other.
        # A flat start suits fine structure; strong shading of broad patches needs the other.
        starts = np.zeros(len(penalty)), _from_pairs(logs, basis, where, penalty)
        ends = thread_map(partial(_sharpen, logs, basis, penalty), starts)
    return min(ends, key=lambda end: end[0])[1]


def _from_pairs(
    logs: np.ndarray, basis: np.ndarray, where: np.ndarray, penalty: np.ndarray
) -> np.ndarray:
    """Weights that explain the small differences between points, from near pairs out to far ones.

    Large differences are edges between classes, and are ignored.
    """
    rng, weights = np.random.default_rng(0), np.zeros(basis.shape[1])
    for cells in _CELLS:
        cell = ((where + 1) / 2 * cells + rng.random(3)).astype(int) @ (cells + 2) ** np.arange(3)
        order = np.lexsort((rng.random(len(cell)), cell))
        same = cell[order[1:]] == cell[order[:-1]]
        if same.sum() < _POINTS_PER_TERM * len(weights):
            continue
        pairs = np.flatnonzero(same)[:: 1 + same.sum() // _MOST_PAIRS]
        first, second = order[pairs], order[pairs + 1]
        design, differences = basis[first] - basis[second], logs[first] - logs[second]
        for _ in range(4):
            residuals = differences - design @ weights
            width = max(3 * np.quantile(np.abs(residuals), 0.3), _BANDWIDTH)
            trusted = design.T * np.exp(-0.5 * (residuals / width) ** 2)
            ridge = np.diag(0.03 * width**2 * len(residuals) * penalty)
            weights = np.linalg.solve(trusted @ design + ridge, trusted @ differences)
    return weights


def _sharpen(
    logs: np.ndarray, basis: np.ndarray, penalty: np.ndarray, start: np.ndarray
) -> tuple[float, np.ndarray]:
    """The nearest minimum of entropy plus penalty: its cost and weights."""
    from scipy.optimize import minimize

    curvature = np.atleast_2d(np.cov(basis.T)) / _TYPICAL_SPREAD**2 + np.diag(penalty)
    whitening = np.linalg.inv(np.linalg.cholesky(curvature)).T

    def cost(step: np.ndarray) -> tuple[float, np.ndarray]:
        weights = start + whitening @ step
        entropy, slopes = _entropy(logs - basis @ weights)
        gradient = penalty * weights - slopes @ basis
        return entropy + penalty @ weights**2 / 2, gradient @ whitening

    options = {"maxiter": 60, "ftol": 1e-6}
    end = minimize(cost, np.zeros(len(start)), jac=True, method="L-BFGS-B", options=options)
    return end.fun, start + whitening @ end.x


def _entropy(values: np.ndarray) -> tuple[float, np.ndarray]:
    """The entropy of the values' smoothed histogram, and its slope with respect to each."""
    reach, width = 4 * _BINS_PER_BANDWIDTH, _BANDWIDTH / _BINS_PER_BANDWIDTH
    bump = np.exp(-0.5 * (np.arange(-reach, reach + 1) / _BINS_PER_BANDWIDTH) ** 2)
    bump /= bump.sum()
    part, whole = np.modf((values - values.min()) / width + reach)
    bins = whole.astype(np.intp)
    size = bins.max() + reach + 2
    counts = np.bincount(bins, 1 - part, size) + np.bincount(bins + 1, part, size)
    density = np.convolve(counts / len(values), bump, "same")
    surprise = -np.log(density + 1e-12)
    slopes = np.diff(np.convolve(surprise, bump, "same")) / width / len(values)
    return float(density @ surprise), slopes[bins]
