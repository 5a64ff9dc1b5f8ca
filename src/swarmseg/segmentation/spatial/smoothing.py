"""The default treatment of noise: denoise the values, clear false rims, then let neighbours vote.

How far each goes follows from the measured noise, so an image with none keeps its own labels.
"""

import math
from dataclasses import dataclass

import numpy as np

from swarmseg.cluster.objective import nearest
from swarmseg.cluster.validity import squared_gaps
from swarmseg.segmentation.spatial.denoise import denoise_halo, denoised
from swarmseg.segmentation.spatial.label_kernels import find_rims, relax
from swarmseg.segmentation.spatial.lattice import Lattice, Neighbourhood
from swarmseg.segmentation.spatial.noise import Noise

# Pairs are the settings at no strength and at full strength.
_LOG_ODDS = (2.3, 3.1)  # that neighbours share a class, over those of any two pixels
_PULL = (1.0, 8.0)  # of all a pixel's neighbours together, in log-likelihood
_DENOISED_SHARE = (0.8, 0.3)  # of the value that is weighed against the vote
_VOTES = (2, 5)
_RAMP_REACH = 10
_FEWEST_RIM_PIXELS = 16
_RIM_STRAYING = 2.5  # how much further from their centres rim pixels lie than others, in a blur
_RIM_OFFSET = 0.05  # and at least so far, as a share of the gap between two centres


@dataclass(frozen=True)
class Smoothing:
    """What the fit learnt of the kind of image. Each image's noise is measured afresh."""

    strength: float = 1.0  # 0 for structure a pixel or two wide, 1 for broad patches
    rims: bool = False  # whether edges are blurred, so that they pass through other classes

    def halo(self, neighbourhood: Neighbourhood) -> np.ndarray:
        reach = self._votes + _RAMP_REACH * self.rims
        return denoise_halo(neighbourhood, self.strength) + reach * neighbourhood.unit

    def values(self, planes: np.ndarray, neighbourhood: Neighbourhood, noise: Noise) -> np.ndarray:
        """Denoised planes."""
        lattice = Lattice.around(planes, neighbourhood.radii)
        return lattice.planes(self._quiet(lattice.pack(planes), lattice, neighbourhood, noise))

    def classify(
        self, planes: np.ndarray, centers: np.ndarray, neighbourhood: Neighbourhood, noise: Noise
    ) -> tuple[np.ndarray, np.ndarray]:
        """Denoised planes, and (Z, Y, X) classes from 0, with -1 at NaN."""
        lattice = Lattice.around(planes, neighbourhood.radii)
        rows = lattice.pack(planes)
        quiet = self._quiet(rows, lattice, neighbourhood, noise)
        labels = _nearest(quiet, centers, lattice)
        if self.rims:
            sources = _rim_sources(quiet, labels, lattice, neighbourhood)
            rims = np.flatnonzero(sources >= 0)
            rows[:, rims] = quiet[:, rims] = quiet[:, sources[rims]]
            labels[rims] = labels[sources[rims]]
        variance = noise.blend(self.strength).peak
        if variance > 0:
            rows += np.float32(self._at(_DENOISED_SHARE)) * (quiet - rows)
            own, ring = _nearest(rows, centers, lattice), lattice.steps(neighbourhood.ring)
            pulls = self._at(_PULL) * neighbourhood.ring_weights
            state = labels, np.full(len(labels), 0.8, np.float32)
            for _ in range(self._votes):
                before, state = state, (np.empty_like(state[0]), np.empty_like(state[1]))
                relax(rows, centers, 0.5 / variance, own, ring, pulls, *before, *state)
            labels = state[0]
        return lattice.planes(quiet), lattice.unpack(labels)

    @property
    def _votes(self) -> int:
        return round(self._at(_VOTES))

    def _at(self, ends: tuple[float, float]) -> float:
        return ends[0] + self.strength * (ends[1] - ends[0])

    def _quiet(
        self, rows: np.ndarray, lattice: Lattice, neighbourhood: Neighbourhood, noise: Noise
    ) -> np.ndarray:
        return denoised(rows, lattice, neighbourhood, noise.blend(self.strength), self.strength)


def strength_for(planes: np.ndarray, centers: np.ndarray, neighbourhood: Neighbourhood) -> float:
    """How broad the classes' patches are in denoised planes, from 0 to 1 in tenths."""
    lattice = Lattice.around(planes, neighbourhood.unit)
    labels = _nearest(lattice.pack(planes), centers, lattice)
    present = labels >= 0
    same = different = 1
    for step in lattice.axes:
        both, equal = present[step:] & present[:-step], labels[step:] == labels[:-step]
        same += np.count_nonzero(both & equal)
        different += np.count_nonzero(both & ~equal)
    chance = ((np.bincount(labels[present]) / present.sum()) ** 2).sum()
    if chance == 1:
        return 1.0
    log_odds = math.log(same / different * (1 - chance) / chance)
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
    rims = _rim_sources(rows, labels, lattice, neighbourhood) >= 0
    if rims.sum() < _FEWEST_RIM_PIXELS:
        return np.zeros(planes.shape[1:], bool)
    gap = squared_gaps(centers).min(axis=1)[labels[rims]].mean()
    usual = np.median(strayed[(labels >= 0) & ~rims])
    least = max(noise.fine.total, _RIM_OFFSET**2 * gap, _RIM_STRAYING**2 * usual)
    return lattice.unpack(rims & (np.median(strayed[rims]) > least))


def _nearest(rows: np.ndarray, centers: np.ndarray, lattice: Lattice) -> np.ndarray:
    return np.where(lattice.valid > 0, nearest(rows, centers)[0], np.int32(-1))


def _rim_sources(
    rows: np.ndarray, labels: np.ndarray, lattice: Lattice, neighbourhood: Neighbourhood
) -> np.ndarray:
    """For each pixel on a rim, the pixel whose value it should take; otherwise -1."""
    sources, ring = np.full(len(labels), -1), lattice.steps(neighbourhood.ring)
    find_rims(rows, labels, ring, neighbourhood.ring_distances, _RAMP_REACH, sources)
    return sources
