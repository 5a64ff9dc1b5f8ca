"""The default treatment of noise: denoise the values, clear false rims, then let neighbours vote.

How far each goes follows from the measured noise, so an image with none keeps its own labels.
"""

import math
from dataclasses import dataclass

import numpy as np

from swarmseg.cluster.objective import nearest
from swarmseg.cluster.validity import squared_gaps
from swarmseg.segmentation.spatial.denoise import denoise_halo, denoised
from swarmseg.segmentation.spatial.filter_kernels import box_sums
from swarmseg.segmentation.spatial.label_kernels import find_rims, relax
from swarmseg.segmentation.spatial.lattice import Lattice, Neighbourhood
from swarmseg.segmentation.spatial.noise import Noise

# Pairs are the settings at no strength and at full strength.
_LOG_ODDS = (2.3, 3.1)  # that neighbours share a class, over those of any two pixels
_PULL = (1.0, 8.0)  # of all a pixel's neighbours together, in log-likelihood
_DENOISED_SHARE = (0.8, 0.3)  # of the value that is weighed against the vote
_ROUNDS = (2, 5)

_FIRST_MARGIN = 0.8
_LEDGE_NOISE = 0.04  # of the gap between two centres
_RAMP_REACH = 10
_MANY_CLASSES = 64  # beyond which nearly all lie between others, and checking is slow
_FEWEST_RIM_PIXELS = 16
_FEWEST_RIMS = 0.03  # for each pair of neighbours in different classes
_RIM_STRAYING = 2.5  # how much further from their centres rim pixels lie than others, in a blur
_RIM_OFFSET = 0.05  # and at least so far, as a share of the gap between two centres


@dataclass(frozen=True)
class Smoothing:
    """What the fit learnt of the kind of image. Each image's noise is measured afresh."""

    strength: float = 1.0  # 0 for structure a pixel or two wide, 1 for broad patches
    rims: bool = False  # whether edges are blurred, so that they pass through other classes

    def halo(self, neighbourhood: Neighbourhood, noise: Noise) -> np.ndarray:
        voters, _, rounds = self._ballot(neighbourhood, noise)
        votes = rounds * np.abs(voters).max(axis=0, initial=0)
        rims = self.rims * (_RAMP_REACH + 1) * neighbourhood.unit
        return denoise_halo(neighbourhood, noise, self.strength) + rims + votes

    def classify(
        self, planes: np.ndarray, centers: np.ndarray, neighbourhood: Neighbourhood, noise: Noise
    ) -> tuple[np.ndarray, np.ndarray]:
        """Denoised planes, and (Z, Y, X) classes from 0, with -1 at NaN."""
        lattice = Lattice.around(planes, neighbourhood.radii)
        rows = lattice.pack(planes)
        quiet = denoised(rows, lattice, neighbourhood, noise, self.strength)
        labels = _nearest(quiet, centers, lattice)
        if self.rims:
            # Denoising leaves ledges on a noisy ramp, which would pass for real bands.
            ledged = _LEDGE_NOISE**2 * squared_gaps(centers).min() < noise.fine.peak
            ramps = _box_means(quiet, lattice) if ledged else quiet
            sources = _rim_sources(ramps, labels, centers, lattice, neighbourhood)
            rims = np.flatnonzero(sources >= 0)
            rows[:, rims] = quiet[:, rims] = quiet[:, sources[rims]]
            labels[rims] = labels[sources[rims]]
        voters, weights, rounds = self._ballot(neighbourhood, noise)
        if rounds:
            rows += np.float32(self._at(_DENOISED_SHARE)) * (quiet - rows)
            own, steps = _nearest(rows, centers, lattice), lattice.steps(voters)
            precision, pulls = 0.5 / noise.blend(self.strength).peak, self._at(_PULL) * weights
            state = labels, np.full(len(labels), _FIRST_MARGIN, np.float32)
            for _ in range(rounds):
                before, state = state, (np.empty_like(state[0]), np.empty_like(state[1]))
                relax(rows, centers, precision, own, steps, pulls, *before, *state)
            labels = state[0]
        return lattice.planes(quiet), lattice.unpack(labels)

    def _ballot(
        self, neighbourhood: Neighbourhood, noise: Noise
    ) -> tuple[np.ndarray, np.ndarray, int]:
        """Which neighbours vote, their weights, and how many times."""
        rounds = round(self._at(_ROUNDS)) if noise.fine.total else 0
        if noise.mottled:  # The nearest share a pixel's blotch, so they tell little.
            return neighbourhood.window, neighbourhood.weights(neighbourhood.window, 1), 2 * rounds
        return neighbourhood.ring, neighbourhood.weights(neighbourhood.ring), rounds

    def _at(self, ends: tuple[float, float]) -> float:
        return ends[0] + self.strength * (ends[1] - ends[0])


def strength_for(planes: np.ndarray, centers: np.ndarray, neighbourhood: Neighbourhood) -> float:
    """How broad the classes' patches are in denoised planes, from 0 to 1 in tenths."""
    lattice = Lattice.around(planes, neighbourhood.unit)
    labels = _nearest(lattice.pack(planes), centers, lattice)
    present, (same, different) = labels >= 0, _meetings(labels, lattice)
    chance = ((np.bincount(labels[present]) / present.sum()) ** 2).sum()
    if chance == 1:
        return 1.0
    log_odds = math.log((same + 1) / (different + 1) * (1 - chance) / chance)
    return round(float(np.interp(log_odds, _LOG_ODDS, (0, 1))), 1)


def false_rims(
    planes: np.ndarray, centers: np.ndarray, neighbourhood: Neighbourhood, noise: Noise
) -> np.ndarray:
    """(Z, Y, X): where blurred edges of denoised planes pass through a third class, if they do.

    A real thin band between two classes sits on its centre as well as other pixels do. The rim of a
    blurred edge merely passes by.
    """
    lattice = Lattice.around(planes, neighbourhood.unit)
    rows = lattice.pack(planes)
    labels, strayed = nearest(rows, centers)
    labels[lattice.valid == 0] = -1
    rims = _rim_sources(rows, labels, centers, lattice, neighbourhood) >= 0
    if rims.sum() < max(_FEWEST_RIM_PIXELS, _FEWEST_RIMS * _meetings(labels, lattice)[1]):
        return np.zeros(planes.shape[1:], bool)
    gap = squared_gaps(centers).min(axis=1)[labels[rims]].mean()
    usual = np.median(strayed[(labels >= 0) & ~rims])
    least = max(noise.fine.total, _RIM_OFFSET**2 * gap, _RIM_STRAYING**2 * usual)
    return lattice.unpack(rims & (np.median(strayed[rims]) > least))


def _nearest(rows: np.ndarray, centers: np.ndarray, lattice: Lattice) -> np.ndarray:
    return np.where(lattice.valid > 0, nearest(rows, centers)[0], np.int32(-1))


def _meetings(labels: np.ndarray, lattice: Lattice) -> tuple[int, int]:
    """How many pairs of adjacent pixels are in one class, and how many in two."""
    present, same, different = labels >= 0, 0, 0
    for step in lattice.axes:
        both, equal = present[step:] & present[:-step], labels[step:] == labels[:-step]
        same += int(np.count_nonzero(both & equal))
        different += int(np.count_nonzero(both & ~equal))
    return same, different


def _box_means(rows: np.ndarray, lattice: Lattice) -> np.ndarray:
    sums = np.vstack([rows, lattice.valid])
    box_sums(sums, lattice.axes, np.ones_like(lattice.axes))
    return sums[:-1] / np.maximum(sums[-1], 1)


def _rim_sources(
    rows: np.ndarray,
    labels: np.ndarray,
    centers: np.ndarray,
    lattice: Lattice,
    neighbourhood: Neighbourhood,
) -> np.ndarray:
    """For each pixel on a rim, the pixel whose value it should take; otherwise -1."""
    # A ramp between two centres enters a third class only if they lie either side of it.
    middling = np.array(
        [
            len(centers) > _MANY_CLASSES or (a @ a.T).min() < 0
            for a in (centers - c for c in centers)
        ]
    )
    sources, ring = np.full(len(labels), -1), neighbourhood.ring
    steps, distances = lattice.steps(ring), neighbourhood.distances(ring)
    find_rims(rows, labels, middling, steps, distances, _RAMP_REACH, sources)
    return sources
