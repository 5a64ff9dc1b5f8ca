"""How noisy an image is, judged from its quieter local differences so that edges do not count."""

import itertools
from dataclasses import dataclass

import numpy as np

from swarmseg.core.neighbours import REACH, Neighbourhood
from swarmseg.core.spread import some_valid
from swarmseg.core.threads import one_blas_thread

_PROBES = 1 << 13
_PROBE_VALUES = 1 << 18
_FEWEST_PROBES = 16
_GRAINY_SHARE = 0.6  # of the values in a window that are distinct, where it is surely noisy
_FEWEST_GRAINY = 0.05
_MOST_TEXTURE = 7
_MANY_BANDS = 16
_MOST_CORRELATED = 16  # times the variance that single pixels show


@dataclass(frozen=True)
class Variance:
    """Of noise in several channels: summed over them, and along its strongest direction."""

    total: float = 0.0
    peak: float = 0.0


@dataclass(frozen=True)
class Noise:
    """`fine` is what varies from pixel to pixel. `coarse` takes in grain and texture too."""

    fine: Variance
    coarse: Variance
    mottled: bool = False  # whether it is mostly the texture of materials, seen in many bands

    def blend(self, coarseness: float) -> Variance:
        """From `fine` at 0 to `coarse` at 1."""
        fine, coarse = self.fine, self.coarse
        return Variance(
            fine.total + coarseness * (coarse.total - fine.total),
            fine.peak + coarseness * (coarse.peak - fine.peak),
        )


class Probes:
    """The pixels of planes at some (z, y, x) `places`, from which to look around."""

    def __init__(
        self, planes: np.ndarray, neighbourhood: Neighbourhood, places: tuple[np.ndarray, ...]
    ) -> None:
        self.neighbourhood, self._shape = neighbourhood, planes.shape[1:]
        self._rows, self._flat = (
            planes.reshape(len(planes), -1),
            np.ravel_multi_index(places, self._shape),
        )
        self._places, self.values = places, self._rows.take(self._flat, axis=1)

    def around(self, offsets: np.ndarray) -> np.ndarray:
        """(C, offsets, probes) values; NaN where there are none."""
        steps = offsets @ [self._shape[1] * self._shape[2], self._shape[2], 1]
        values = self._rows.take(steps[:, None] + self._flat, axis=1, mode="clip")
        for along, place, side in zip(offsets.T, self._places, self._shape, strict=True):
            reach = np.abs(along).max(initial=0)
            near = np.flatnonzero((place < reach) | (place >= side - reach))
            moved = along[:, None] + place[near]
            offset, probe = np.nonzero((moved < 0) | (moved >= side))
            values[:, offset, near[probe]] = np.nan
        return values

    def differences(self, lag: int) -> np.ndarray:
        """(C, axes, probes) differences along each axis, scaled to the variance of one pixel."""
        steps = lag * np.eye(3, dtype=int)[self.neighbourhood.unit > 0]
        return (self.around(steps) - self.values[:, None]) / np.sqrt(2)


def measure_noise(planes: np.ndarray, neighbourhood: Neighbourhood) -> Noise:
    if not len(neighbourhood.ring):
        return Noise(Variance(), Variance())
    places = some_valid(~np.isnan(planes[0]), min(_PROBES, _PROBE_VALUES // len(planes)))
    probes = Probes(planes, neighbourhood, places)
    # The difference along every axis at once is blind to slopes and to edges along an axis.
    cell = np.array(list(itertools.product(*(range(r + 1) for r in neighbourhood.unit))))
    signs = (-1.0) ** cell.sum(axis=1) / np.sqrt(len(cell))
    fine, coarse = np.einsum("o,con->cn", signs, probes.around(cell)), probes.differences(REACH)
    # A flat background or clipped values would pass for silence, so the grainy part has its say.
    window = np.sort(probes.around(neighbourhood.window).sum(axis=0).T)
    distinct = 1 + (np.diff(window) > 0).sum(axis=1)
    grainy = distinct > _GRAINY_SHARE * (~np.isnan(window)).sum(axis=1)
    found = [_noise_of(fine, coarse)]
    if _FEWEST_GRAINY < grainy.mean() < 0.99:
        found.append(_noise_of(fine[..., grainy], coarse[..., grainy]))
    return max(found, key=lambda noise: noise.fine.total)


def quiet_variance(differences: np.ndarray, share: float) -> Variance:
    """The variance of Gaussian (C, ...) vectors, from the `share` of them that are shortest."""
    from scipy.special import gammainc, gammaincinv

    vectors = differences[:, ~np.isnan(differences[0])].astype(np.float64)
    if vectors.shape[1] < _FEWEST_PROBES:
        return Variance()
    lengths = (vectors**2).sum(axis=0)
    quiet = np.sort(lengths)[: int(share * len(lengths))].mean()
    if quiet == 0:
        return Variance()
    spectrum: np.ndarray = np.ones(1)
    if len(vectors) > 1:
        most = vectors[:, np.argsort(lengths)[: int(max(share, 0.8) * len(lengths))]]
        with one_blas_thread():  # The shorter side gives the same eigenvalues sooner.
            gram = most @ most.T if len(most) < most.shape[1] else most.T @ most
            spectrum = np.linalg.eigvalsh(gram)
        spectrum /= spectrum.sum()
    # Squared lengths are close to a gamma distribution; this undoes the trimming of its mean.
    shape = 0.5 / (spectrum**2).sum()
    total = quiet * share / gammainc(shape + 1, gammaincinv(shape, share))
    return Variance(float(total), float(total * spectrum[-1]))


def _noise_of(cells: np.ndarray, lagged: np.ndarray) -> Noise:
    fine, coarse = quiet_variance(cells, 0.6), quiet_variance(lagged, 0.4)
    if coarse.total <= fine.total:
        return Noise(fine, fine)
    held = min(1.0, _MOST_CORRELATED * fine.total / coarse.total)
    noise = Noise(fine, Variance(coarse.total * held, coarse.peak * held))
    # Over many bands one material varies far more than its quieter pixels show. Fitted to AVIRIS.
    coarse = noise.blend(float(np.clip(np.sqrt(len(cells) / 4), 1, _MOST_TEXTURE)))
    return Noise(fine, coarse, len(cells) >= _MANY_BANDS and coarse.total > 3 * fine.total)
