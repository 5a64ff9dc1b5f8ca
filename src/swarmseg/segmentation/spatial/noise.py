"""How noisy an image is, judged from its quieter local differences so that edges do not count."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.special import gammainc, gammaincinv

from swarmseg.cluster.samples import scattered
from swarmseg.segmentation.spatial.lattice import Neighbourhood

_PROBES = 1 << 14
_PROBE_VALUES = 1 << 18
_FEWEST_PROBES = 16
_GRAINY_SHARE = 0.6  # of the values in a window that are distinct, where it is surely noisy
_FEWEST_GRAINY = 0.05
_LAG = 2
_MOST_TEXTURE = 7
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

    def blend(self, coarseness: float) -> Variance:
        """From `fine` at 0 to `coarse` at 1."""
        fine, coarse = self.fine, self.coarse
        return Variance(
            fine.total + coarseness * (coarse.total - fine.total),
            fine.peak + coarseness * (coarse.peak - fine.peak),
        )


def measure_noise(planes: np.ndarray, neighbourhood: Neighbourhood) -> Noise:
    probes = choose_probes(~np.isnan(planes[0]), min(_PROBES, _PROBE_VALUES // len(planes)))
    if not len(neighbourhood.ring):
        return Noise(Variance(), Variance())
    # A flat background or clipped values would pass for silence, so the grainy part has its say.
    window = np.sort(around(planes, probes, neighbourhood.window).sum(axis=0), axis=0)
    distinct = 1 + (np.diff(window, axis=0) > 0).sum(axis=0)
    grainy = distinct > _GRAINY_SHARE * (~np.isnan(window)).sum(axis=0)
    groups = [probes, probes[grainy]] if _FEWEST_GRAINY < grainy.mean() < 0.99 else [probes]
    return max((_noise_at(planes, g, neighbourhood) for g in groups), key=lambda n: n.fine.total)


def choose_probes(valid: np.ndarray, count: int) -> np.ndarray:
    """(n, 3) positions of valid pixels, evenly spread."""
    indices = np.flatnonzero(valid)
    return np.column_stack(np.unravel_index(indices[scattered(len(indices), count)], valid.shape))


def around(planes: np.ndarray, probes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """(C, offsets, probes) values; NaN beyond the border."""
    at = probes.T[:, None] + offsets.T[:, :, None]
    inside = ((at >= 0) & (at < np.reshape(planes.shape[1:], (3, 1, 1)))).all(axis=0)
    return np.where(inside, planes[:, *(at * inside)], np.nan)


def quiet_variance(differences: np.ndarray, share: float) -> Variance:
    """The variance of Gaussian (C, n) vectors, from the `share` of them that are shortest."""
    vectors = differences[:, ~np.isnan(differences[0])].astype(np.float64)
    if vectors.shape[1] < _FEWEST_PROBES:
        return Variance()
    lengths = (vectors**2).sum(axis=0)
    order = np.argsort(lengths)
    quiet = lengths[order[: int(share * len(order))]].mean()
    if quiet == 0:
        return Variance()
    most = vectors[:, order[: int(max(share, 0.8) * len(order))]]
    # The shorter side gives the same eigenvalues sooner.
    spectrum = np.linalg.eigvalsh(most @ most.T if len(most) < most.shape[1] else most.T @ most)
    spectrum /= spectrum.sum()
    # Squared lengths are close to a gamma distribution; this undoes the trimming of its mean.
    shape = 0.5 / (spectrum**2).sum()
    total = quiet * share / gammainc(shape + 1, gammaincinv(shape, share))
    return Variance(float(total), float(total * spectrum[-1]))


def axis_differences(
    planes: np.ndarray, probes: np.ndarray, neighbourhood: Neighbourhood, lag: int
) -> np.ndarray:
    """(C, n) differences at `lag` along each axis, scaled to the variance of one pixel."""
    steps = lag * np.eye(3, dtype=int)[neighbourhood.unit > 0]
    differences = around(planes, probes, steps) - planes[:, None, *probes.T]
    return differences.reshape(len(planes), -1) / np.sqrt(2)


def _noise_at(planes: np.ndarray, probes: np.ndarray, neighbourhood: Neighbourhood) -> Noise:
    # The difference along every axis at once is blind to slopes and to edges along an axis.
    cell = np.array(list(itertools.product(*(range(r + 1) for r in neighbourhood.unit))))
    signs = (-1.0) ** cell.sum(axis=1) / np.sqrt(len(cell))
    fine = quiet_variance(signs @ around(planes, probes, cell), 0.6)
    coarse = quiet_variance(axis_differences(planes, probes, neighbourhood, _LAG), 0.4)
    if coarse.total <= fine.total:
        return Noise(fine, fine)
    held = min(1.0, _MOST_CORRELATED * fine.total / coarse.total)
    noise = Noise(fine, Variance(coarse.total * held, coarse.peak * held))
    # Over many bands one material varies far more than its quieter pixels show. Fitted to AVIRIS.
    return Noise(fine, noise.blend(float(np.clip(np.sqrt(len(planes) / 4), 1, _MOST_TEXTURE))))
