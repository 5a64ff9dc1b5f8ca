"""Samples with many channels, in the few principal axes along which k centres can differ."""

from dataclasses import dataclass

import numpy as np

from swarmseg.cluster import summary
from swarmseg.cluster.objective import HardObjective, nearest
from swarmseg.cluster.pca import along, principal_axes
from swarmseg.cluster.samples import Samples
from swarmseg.cluster.search import spread_centers
from swarmseg.cluster.strategy import Effort

_FEWEST_AXES, _MOST_AXES = 16, 128  # between them, k centres span no more than k axes
_WORK = 3 * 10**9  # multiplications for finding the axes
_HURRIED_PER_AXIS = 40  # samples
_SLIGHT = 1 / 16  # of the variance that a class keeps along an axis that is split
_MOST_CUT_AXES = 12  # If classes differ along more, cells cut along axes would mix them.


@dataclass(frozen=True, eq=False)
class ProjectedSamples:
    samples: Samples  # along the axes
    origin: np.ndarray
    axes: np.ndarray  # (axes, channels)
    flat: bool  # whether the variance is spread over many axes

    @classmethod
    def of(cls, samples: Samples, k: int, effort: Effort) -> "ProjectedSamples":
        """For `k` centres, from as many of the samples as the effort allows."""
        most = min(max(_FEWEST_AXES, k), _MOST_AXES)
        work = int(_WORK * effort.evaluations)
        size = max(4 * most, work // samples.n_channels**2)
        pilot = samples.thinned(min(size, _HURRIED_PER_AXIS * most) if effort.hurried else size)
        origin, variances, axes = principal_axes(pilot, most, 2 * work)
        rows = along(axes, samples.rows)
        rows -= np.einsum("ac,c->a", axes, origin).astype(rows.dtype)[:, None]
        left = _variance_left(Samples.of(rows, samples.weights), k)
        kept = max(2, np.count_nonzero(variances > _SLIGHT * left))
        flat = np.count_nonzero(variances > left / 2) > _MOST_CUT_AXES
        return cls(Samples.of(rows[:kept], samples.weights), origin, axes[:kept], bool(flat))

    def summary(self, size: int) -> Samples:
        if self.flat:
            return summary.coreset(self.samples, size)
        return summary.summarize(self.samples, size, principal=True)

    def lifted(self, centers: np.ndarray) -> np.ndarray:
        """Points along the axes, in all the channels."""
        return self.origin + np.einsum("...a,ac->...c", centers, self.axes)


def _variance_left(samples: Samples, k: int) -> float:
    """About the most that k classes leave along any axis: one with far less is never split."""
    pilot = samples.thinned(max(256, 16 * k))
    start = spread_centers(pilot, k, 1, np.random.default_rng(0))[0]
    centers = HardObjective().converge(pilot, start, 2).centers
    errors = pilot.rows - centers[nearest(pilot.rows, centers)[0]].T
    return float(np.einsum("an,an,n->a", errors, errors, pilot.weights).max()) / pilot.total
