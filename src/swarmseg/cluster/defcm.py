"""DEFCM: differential evolution chooses how many centres there are, and FCM starts from them.

The encoding and schedules are those of Das, Abraham and Konar (2008).
"""

from dataclasses import replace

import numpy as np

from swarmseg.cluster import summary
from swarmseg.cluster.fit import Fit, Levels, Strategy, polish
from swarmseg.cluster.objective import Objective, nearest
from swarmseg.cluster.recipe_problems import without_empty_classes
from swarmseg.cluster.samples import Samples
from swarmseg.cluster.search import BareCenters
from swarmseg.cluster.validity import INDICES
from swarmseg.optimize import DE
from swarmseg.optimize.driver import drive

DEFCM_EVALS = 6000
_EVOLUTION = DE(
    population=30,
    final_population=30,
    strategy="rand",
    scale=0.5,
    max_scale=1,
    crossover=1,
    final_crossover=0.5,
)


class SwitchedCenters(BareCenters):
    """`most` switches and then `most` centres, of which those switched above 0.5 are judged.

    They first take one FCM step: an index of centres that are slightly off always favours two.
    """

    evaluations_per_candidate = 2

    def __init__(
        self, samples: Samples, fewest: int, most: int, index: str, objective: Objective
    ) -> None:
        super().__init__(samples, most, objective)
        self.lower = np.concatenate([np.zeros(most), self.lower])
        self.upper = np.concatenate([np.ones(most), self.upper])
        self._fewest, self._most, self._index = fewest, most, INDICES[index]
        self.scores: dict[int, float] = {}  # the best index seen at each count

    def centers(self, x: np.ndarray) -> np.ndarray:
        return x[self._most :].reshape(self.shape)[x[: self._most] > 0.5]

    def evaluate(
        self, candidates: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, int]:
        costs = np.empty(len(candidates))
        for member, x in enumerate(candidates):
            switches = x[: self._most]
            off = np.flatnonzero(switches <= 0.5)
            if (missing := self._fewest - self._most + len(off)) > 0:
                switches[rng.permutation(off)[:missing]] = 1 - rng.random(missing) / 2
            centers = self._stepped(self.centers(x), rng)
            x[self._most :].reshape(self.shape)[switches > 0.5] = centers
            costs[member] = cost = self._index(self.samples, centers, self.objective)
            if cost < self.scores.get(len(centers), np.inf):
                self.scores[len(centers)] = float(cost)
        return candidates, costs, 2 * len(candidates)

    def _stepped(self, centers: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        rows = self.samples.rows
        empty = np.bincount(nearest(rows, centers)[0], minlength=len(centers)) == 0
        centers[empty] = rows.T[rng.choice(len(self.samples), empty.sum())]
        sums = self.objective.sums(self.samples, centers)[1]
        return np.divide(sums[:, :-1], sums[:, -1:], out=centers, where=sums[:, -1:] > 0)


def fit_defcm(
    levels: Levels,
    counts: tuple[int, int],
    index: str,
    objective: Objective,
    strategy: Strategy,
    rng: np.random.Generator,
) -> Fit:
    """From `counts[0]` to `counts[1]` centres, by the validity index of that name."""
    fewest, most = counts
    if few := summary.distinct(levels.samples, most):
        return Fit(few.points)
    if most == 1:
        return Fit(levels.samples.mean[None])
    problem = SwitchedCenters(levels.coarse(most), fewest, most, index, objective)
    budget = max(strategy.max_evals or DEFCM_EVALS, problem.evaluations_per_candidate)
    leaders: list[float] = []

    def record(x: np.ndarray, lowest: float, costs: np.ndarray) -> bool:
        leaders.append(objective.cost(problem.samples, problem.centers(x)))
        return False

    found = drive(_EVOLUTION, problem, budget, rng, record)
    handover = without_empty_classes(problem.samples, problem.centers(found.x))
    local = polish(levels, objective, handover) if strategy.refine else Fit(handover)
    # A history is of the objective, which may rise here when a better index has fewer classes.
    missed = objective.cost(levels.samples, handover) - objective.cost(problem.samples, handover)
    history = np.column_stack([found.history[:, 0], np.add(leaders, missed)])
    scores = dict(sorted(problem.scores.items())) if fewest < most else None
    return replace(local, history=history, handover=handover, count_scores=scores)
