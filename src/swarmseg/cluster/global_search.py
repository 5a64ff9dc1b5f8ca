"""Which search finds k centres, on how large a summary, and for how long."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from swarmseg.cluster.annealing import anneal_centers
from swarmseg.cluster.objective import Objective
from swarmseg.cluster.samples import Samples
from swarmseg.cluster.search import CenterEvolution, RefinedCenters, stalled
from swarmseg.cluster.strategy import CHEAP_WORK, EFFORTS, MOST_WORK, SLIGHT_WORK, Effort, Strategy
from swarmseg.optimize.driver import drive
from swarmseg.optimize.registry import get_optimizer

# These were set on Berkeley photographs; benchmarks/clustering.py measures the gap that is left.
_CELLS_PER_K, _FEWEST_CELLS, _MOST_CELLS, _FEWEST_PER_K = 64, 512, 4096, 8
_FINER = 4  # times the cells, for the end of annealing
_FEWER_PER_K, _LEAST_SHRINKING = 40, 4  # Few samples get fewer cells, or a summary saves little.
_FEW_CENTERS = 8
_BROOD = 16  # Up to as many centres, a smaller generation costs less than Python takes to make it.
_MANY_CENTERS = 24  # from which annealing beats evolution alone
_ANNEALING_EVALS, _MORE_EVALS, _MORE_UP_TO = 5000, 8000, 64  # Up to that k, passes are cheap.
_EVOLUTION_PER_K = 20  # With fewer evaluations, breathing finds a missing class and evolution not.


class Finalists(NamedTuple):
    centers: np.ndarray  # (members, k, channels)
    history: np.ndarray  # evaluations, and the best cost so far on `cells`
    cells: Samples


def search_centers(
    summary_of: Callable[[int], Samples],
    samples: Samples,
    k: int,
    objective: Objective,
    strategy: Strategy,
    rng: np.random.Generator,
    most_work: float = MOST_WORK,
) -> Finalists:
    """The best minima on a summary of `samples`; `summary_of` gives one of a size."""
    effort, size = EFFORTS[strategy.effort], coarse_size(samples, k)
    size = max(int(size * effort.cells), min(size, max(_FEWEST_CELLS, _FEWEST_PER_K * k)))
    cells = summary_of(size)
    budget = strategy.max_evals or _default_budget(samples, cells, k, objective, effort, most_work)
    optimizer, stop = strategy.optimizer, None
    if optimizer == "auto":
        many = not objective.fuzzy and (k >= _MANY_CENTERS or effort.evaluations > 1)
        if k > _FEW_CENTERS and (many or budget < _EVOLUTION_PER_K * k):
            budget = strategy.max_evals or min(budget, _most_annealing(k, effort))
            finer = cells if effort.hurried else summary_of(_FINER * size)
            return Finalists(*anneal_centers(cells, finer, k, budget, rng), cells)
        optimizer = CenterEvolution(k)
        if not strategy.max_evals:
            optimizer = CenterEvolution(k, brood=_BROOD) if k <= _BROOD else optimizer
            stop = stalled(_patience(k, cells is samples) * max(1, effort.evaluations))
    problem = RefinedCenters(cells, k, objective)
    budget = max(budget, problem.evaluations_per_candidate)
    history = drive(get_optimizer(optimizer), problem, budget, rng, stop).history
    return Finalists(problem.elite.members, history, cells)


def coarse_size(samples: Samples, k: int) -> int:
    """The cells on which to search for `k` centres, at normal effort."""
    if samples.n_channels == 1:
        return max(256, 16 * k)
    size = min(max(len(samples) // _LEAST_SHRINKING, _FEWER_PER_K * k), _CELLS_PER_K * k)
    return max(min(max(_FEWEST_CELLS, size), _MOST_CELLS), _FEWEST_PER_K * k)


def _default_budget(
    samples: Samples, cells: Samples, k: int, objective: Objective, effort: Effort, most_work: float
) -> int:
    """Evaluations. Fuzzy minima are fewer than hard ones, and their passes dearer."""
    usual = min(80 * k, max(640 if k <= _FEW_CENTERS else 0, 50 * k, 5 * k * k // 2))
    if k >= _MANY_CENTERS and not objective.fuzzy:
        usual = max(usual, _most_annealing(k, EFFORTS["normal"]))
    if samples.n_channels > 1:  # Few samples pay for a far longer search.
        usual = max(usual, min(600 * k, CHEAP_WORK // (samples.rows.size * k)))
    each = cells.rows.size * k
    usual = min(usual, max(200, int(most_work * effort.cells) // each))
    return effort.scaled(usual, SLIGHT_WORK // each)


def _most_annealing(k: int, effort: Effort) -> int:
    usual = int(effort.evaluations * (_MORE_EVALS if k <= _MORE_UP_TO else _ANNEALING_EVALS))
    return min(usual, max(300, 10 * k)) if effort.hurried else usual


def _patience(k: int, exact: bool) -> float:
    """Failures in a row that end a search. A summary's minima are too rough to seek the very best.

    With these, searches reach the known optima of iris, Ruspini and the German postal zones.
    """
    return max(12, 4 * (k - 2) ** 3 if exact else k**3 / 8)
