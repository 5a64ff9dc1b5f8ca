"""The choice of m. On many channels, fuzzy centres slide onto each other unless it is low."""

import warnings
from collections.abc import Callable

import numpy as np

from swarmseg.cluster.fit import Fit, Levels
from swarmseg.cluster.objective import Objective
from swarmseg.cluster.search import spread_centers
from swarmseg.cluster.validity import squared_gaps

# 1 / (m - 1) is whole for each, so memberships need only multiplication.
_LADDER = (2.0, 1.5, 1 + 1 / 3, 1.25, 1 + 1 / 6, 1.1, 1.05)
_SAFE_CHANNELS = 3  # Even round noise keeps its centres apart at m = 2 with so few.
_PILOT_VALUES = 1 << 18
_APART = 0.5  # of the gap that one hard step would leave


def fit_with_distinct_centers(
    levels: Levels, k: int, m: float | None, fit: Callable[[Objective], Fit]
) -> tuple[Fit, Objective]:
    """`fit` at the user's `m`, with a warning if it collapses; or at the highest that does not."""
    if m is not None:
        objective = Objective(m)
        found = fit(objective)
        if (m > 2 or levels.samples.n_channels > _SAFE_CHANNELS) and _collapsed(
            levels, found.centers
        ):
            warnings.warn(
                f"Some fuzzy centres collapsed onto each other at m = {m:g}. "
                "Lower m, or leave it unset to have it chosen.",
                stacklevel=2,
            )
        return found, objective
    if levels.samples.n_channels <= _SAFE_CHANNELS or k == 1:
        return fit(Objective(_LADDER[0])), Objective(_LADDER[0])
    pilot = _pilot(levels)
    start = spread_centers(pilot.samples, k, 1, np.random.default_rng(0))[0]
    start = Objective().converge(pilot.samples, start, 20).centers
    for objective in map(Objective, _LADDER):
        last = objective.m == _LADDER[-1]
        if last or not _collapsed(
            pilot, objective.converge(pilot.samples, start, 40, 1e-7).centers
        ):
            found = fit(objective)
            if last or not _collapsed(levels, found.centers):
                break
    return found, objective


def _pilot(levels: Levels) -> Levels:
    # Real samples: means of cells would lack the noise that causes the collapse.
    return Levels(
        levels.samples.thinned(max(2048, min(8192, _PILOT_VALUES // levels.samples.n_channels)))
    )


def _collapsed(levels: Levels, centers: np.ndarray) -> bool:
    """Whether two centres are much closer than the means of the samples nearest to each."""
    sums = Objective().sums(_pilot(levels).samples, centers)[1]
    occupied = sums[:, -1:] > 0
    means = np.divide(sums[:, :-1], sums[:, -1:], out=centers.copy(), where=occupied)
    gaps = squared_gaps(centers)
    return bool((gaps < _APART**2 * squared_gaps(means)).any() or gaps.min() == 0)
