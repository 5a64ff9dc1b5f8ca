"""The likeliest Gaussian mixture for weighted samples: summarise, search, polish."""

from dataclasses import dataclass, replace

import numpy as np

from swarmseg.cluster import summary
from swarmseg.cluster.fit import EFFORTS, Fit, Levels, Strategy
from swarmseg.cluster.mixture.cells import Cells
from swarmseg.cluster.mixture.floor import channel_scales
from swarmseg.cluster.mixture.objective import MixtureObjective
from swarmseg.cluster.mixture.search import EM_STEPS, Mixtures
from swarmseg.cluster.models.gaussian import GaussianModel
from swarmseg.cluster.samples import Samples
from swarmseg.cluster.search import CenterEvolution
from swarmseg.core.threads import one_blas_thread
from swarmseg.optimize.driver import drive
from swarmseg.optimize.registry import get_optimizer

_FINE_CELLS = 8192
_COARSE_CELLS = 1024
_MOST_SCATTER = 1 << 23  # values in a summary's covariances
_EVALS_PER_K = 300
_FAST_EVALS = 16 * EM_STEPS  # a brood of starts, and one of relocations
_MOST_WORK = 2 * 10**9  # for the search, and for each polish: steps x cells x pairs x classes
_MOST_STEPS, _LEAST_STEPS = 300, 10
_FINE_TOLERANCE, _TOLERANCE = 2e-5, 1e-5  # gains in -2 log likelihood for each unit of weight
_LAST_FINALISTS, _NEAR_TIE = 2, 0.01  # The second is in the same unit.
_EXACT_FLOOR = 1e-4  # of the usual floor, where each distinct value is a class


@dataclass(frozen=True, kw_only=True)
class MixtureFit(Fit):
    """A `Fit` whose costs are -2 log likelihood."""

    model: GaussianModel
    converged: bool = True


def fit_mixture(
    levels: Levels,
    k: int,
    covariance_type: str,
    strategy: Strategy,
    rng: np.random.Generator,
    floor: np.ndarray | None = None,
) -> MixtureFit:
    """`k` Gaussian classes, or one for each distinct sample if there are no more than that.

    `floor` has the channels' least variances; by default, those of rounding to their values' steps.
    """
    samples = levels.samples
    spreads, usual = channel_scales(samples)
    if few := summary.distinct(samples, k):
        floor = _EXACT_FLOOR * usual if floor is None else floor
        model = GaussianModel.from_labels(few, np.arange(len(few)), covariance_type, floor)
        return MixtureFit(model.centers, model=model, cost=model.statistics(samples).cost)
    objective = MixtureObjective(covariance_type, tuple(usual if floor is None else floor))
    if covariance_type == "spherical":
        spreads = np.full_like(spreads, spreads.max())
    with one_blas_thread():
        fine = _summary(Cells.of(samples), max(_FINE_CELLS, 16 * k), k, objective, spreads)
        coarse = _summary(fine, max(_COARSE_CELLS, 8 * k), k, objective, spreads)
        problem = Mixtures(coarse, k, objective, spreads, strategy.refine)
        if k == 1 or strategy.optimizer == "none":
            start = problem.starts(1, rng).reshape(1, k, -1) * problem.units
            return _polished(samples, fine, objective, start)
        return _searched(samples, fine, problem, strategy, rng)


def _searched(
    samples: Samples, fine: Cells, problem: Mixtures, strategy: Strategy, rng: np.random.Generator
) -> MixtureFit:
    k, objective = problem.k, problem.objective
    usual = min(_EVALS_PER_K * k, _affordable(problem.cells, k, objective))
    budget = strategy.max_evals or max(
        EFFORTS[strategy.effort].scaled(usual, _FAST_EVALS), 4 * EM_STEPS
    )
    auto = strategy.optimizer == "auto"
    optimizer = CenterEvolution(k) if auto else get_optimizer(strategy.optimizer)
    found = drive(optimizer, problem, max(budget, problem.evaluations_per_candidate), rng)
    best = GaussianModel.from_table(objective, found.x.reshape(k, -1) * problem.units)
    history = np.column_stack([found.history[:, 0], problem.as_costs(found.history[:, 1])])
    cost = best.statistics(samples).cost
    history[:, 1] += cost - history[-1, 1]  # Cells only bound the samples' cost.
    if not strategy.refine:
        return MixtureFit(best.centers, history, best.centers, cost=cost, model=best)
    fit = _polished(samples, fine, objective, problem.elite.members * problem.units)
    return replace(fit, history=history, handover=best.centers)


def _polished(
    samples: Samples, fine: Cells, objective: MixtureObjective, finalists: np.ndarray
) -> MixtureFit:
    """EM from each finalist on the fine summary, and from the best few of them on the samples."""
    k, whole = finalists.shape[1], Cells.of(samples)
    finalists = finalists[: _affordable_finalists(fine, k, objective)]
    limit = _step_limit(fine, k * len(finalists), objective)
    finalists, costs, steps = objective.descend(fine, finalists, limit, _FINE_TOLERANCE)
    costs += objective.penalties(finalists, samples)
    best = objective.best_distinct(
        finalists, costs, min(_LAST_FINALISTS, _affordable_finalists(whole, k, objective))
    )
    best = [i for i in best if costs[i] - costs.min() <= _NEAR_TIE * samples.total]
    limit = _step_limit(whole, k * len(best), objective)
    tolerance = _TOLERANCE * min(1, len(samples) / _FINE_CELLS) ** 2  # Few samples cost little.
    finalists, costs, more = objective.descend(whole, finalists[best], limit, tolerance)
    winner = (costs + objective.penalties(finalists, samples)).argmin()
    model = GaussianModel.from_table(objective, finalists[winner])
    return MixtureFit(
        model.centers,
        steps=int(steps[best[winner]] + more[winner]),
        cost=model.statistics(samples).cost,
        model=model,
        converged=bool(more[winner] < limit),
    )


def _summary(
    cells: Cells, size: int, k: int, objective: MixtureObjective, spreads: np.ndarray
) -> Cells:
    size = max(min(size, _MOST_SCATTER // len(objective.pairs)), 4 * k)
    return cells.merged(size, spreads, objective.pairs)


def _affordable(cells: Cells, classes: int, objective: MixtureObjective) -> int:
    """EM steps. Finding a class's axes takes about as long as 100 cells for each channel."""
    axes = 0 if objective.diagonal else 100 * len(objective.floor)
    return _MOST_WORK // ((len(cells.means) + axes) * len(objective.pairs) * classes)


def _affordable_finalists(cells: Cells, k: int, objective: MixtureObjective) -> int:
    return max(1, _affordable(cells, k, objective) // _LEAST_STEPS)


def _step_limit(cells: Cells, classes: int, objective: MixtureObjective) -> int:
    return max(_LEAST_STEPS, min(_MOST_STEPS, _affordable(cells, classes, objective)))
