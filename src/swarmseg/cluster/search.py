"""The search over centres, as a problem that any optimiser can work on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from swarmseg.cluster import move_kernels
from swarmseg.cluster.objective import Objective, member_spans
from swarmseg.cluster.samples import Samples
from swarmseg.core.threads import thread_map
from swarmseg.optimize.driver import Problem, Search, Steps

LOCAL_STEPS = 20
_LOCAL_TOLERANCE = 1e-4
_RIVALS = 3  # centres drawn to compete for being the least useful
_ELITE = 4
_IN_REACH = 1.004  # A minimum that costs more on the summary will not win on the samples.
_SAME_COST = 2e-5

# From members, their costs and a count: the indices of that many of the best that differ.
Distinct = Callable[[np.ndarray, np.ndarray, int], list[int]]


class Elite:
    """The best distinct minima so far, best first: up to `size`, within a factor of `reach`."""

    def __init__(self, size: int, reach: float, distinct: Distinct | None = None) -> None:
        self._size, self._reach = size, reach
        self._distinct = distinct or (lambda _, costs, count: best_distinct(costs, count))
        self.members, self._costs = np.empty(0), np.empty(0)

    def guide(self, batch: np.ndarray) -> np.ndarray:
        """The member whose order of classes the others should follow."""
        return self.members[0] if len(self.members) else batch[0].copy()

    def offer(self, batch: np.ndarray, costs: np.ndarray) -> None:
        costs = np.concatenate([self._costs, costs])
        members = np.concatenate([self.members.reshape(-1, *batch.shape[1:]), batch])
        best = self._distinct(members, costs, self._size)
        limit = self._reach * costs.min()
        kept = [i for i in best if costs[i] <= limit]
        self.members, self._costs = members[kept], costs[kept]


class BareCenters(Problem):
    """Vectors of k centres, costed as they are: the papers' problem. Starts are uniform."""

    def __init__(self, samples: Samples, k: int, objective: Objective) -> None:
        self.samples, self.objective = samples, objective
        self.shape = (k, samples.n_channels)
        self.lower = np.tile(samples.rows.min(axis=1), k).astype(np.float64)
        self.upper = np.tile(samples.rows.max(axis=1), k).astype(np.float64)

    def evaluate(
        self, candidates: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, int]:
        costs = [self.objective.cost(self.samples, x.reshape(self.shape)) for x in candidates]
        return candidates, np.array(costs), len(candidates)


class RefinedCenters(BareCenters):
    """Each candidate has a centre relocated, takes local steps, and is matched to the best so far.

    That makes any optimiser a memetic one. Starts are by k-means++, unless there are `seeds`,
    which are not relocated.
    """

    evaluations_per_candidate = LOCAL_STEPS + 1

    def __init__(
        self, samples: Samples, k: int, objective: Objective, seeds: np.ndarray | None = None
    ) -> None:
        super().__init__(samples, k, objective)
        self._seeds = seeds
        self.elite = Elite(_ELITE, _IN_REACH)

    def starts(self, count: int, rng: np.random.Generator) -> np.ndarray:
        if self._seeds is not None:
            return self._seeds.reshape(len(self._seeds), -1)
        return spread_centers(self.samples, self.shape[0], count, rng).reshape(count, -1)

    def evaluate(
        self, candidates: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, int]:
        batch = np.array(candidates, np.float64, order="C").reshape(-1, *self.shape)
        draws = rng.random((len(batch), 1 + _RIVALS))
        samples, seeded, self._seeds = self.samples, self._seeds is not None, None

        def refine(span: slice) -> tuple[np.ndarray, np.ndarray]:
            if not seeded:
                move_kernels.relocate(samples.rows, samples.weights, batch[span], draws[span])
            return self.objective.descend(samples, batch[span], LOCAL_STEPS, _LOCAL_TOLERANCE)

        work = len(samples) * batch[0].size * LOCAL_STEPS // 2
        costs, steps = np.hstack(thread_map(refine, member_spans(len(batch), work)))
        move_kernels.match(batch, self.elite.guide(batch))
        self.elite.offer(batch, costs)
        return batch.reshape(len(batch), -1), costs, int(steps.sum()) + len(batch)


@dataclass(frozen=True)
class CenterEvolution:
    """The default search: a small population of distinct minima, crossed centre by centre."""

    k: int
    population: int = 6
    brood: int = 8
    crossover: float = 0.5

    def run(self, search: Search) -> Steps:
        rng = search.rng
        members, costs = yield search.starts(self.brood)
        while True:
            size = 1 + round((self.population - 1) * (1 - search.spent))
            kept = best_distinct(costs, size)
            members, costs = members[kept], costs[kept]
            mothers, fathers = members[rng.integers(len(kept), size=(2, self.brood))].reshape(
                2, self.brood, self.k, -1
            )
            # The father gives the centres beyond a random plane, so neighbours stay together.
            height = np.einsum("bkc,bc->bk", mothers, rng.standard_normal(mothers[:, 0].shape))
            cut = height[np.arange(self.brood), rng.integers(self.k, size=self.brood)]
            cut[rng.random(self.brood) >= self.crossover] = np.inf
            children = np.where((height > cut[:, None])[..., None], fathers, mothers)
            children, child_costs = yield children.reshape(self.brood, -1)
            members, costs = np.vstack([members, children]), np.concatenate([costs, child_costs])


def stalled(patience: float) -> Callable[[np.ndarray, float, np.ndarray], bool]:
    """A rule for one run: stop when this many candidates in a row have found no better minimum."""
    best, failures = np.inf, 0

    def stop(x: np.ndarray, lowest: float, costs: np.ndarray) -> bool:
        nonlocal best, failures
        if lowest < best * (1 - _SAME_COST):
            first = int((costs <= lowest * (1 + _SAME_COST)).argmax())
            best, failures = lowest, len(costs) - 1 - first
        else:
            failures += len(costs)
        return failures >= patience

    return stop


def spread_centers(samples: Samples, k: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, k, channels) starts by k-means++."""
    places = move_kernels.spread(samples.rows, samples.weights, rng.random((count, k)))
    return np.ascontiguousarray(samples.rows.T[places], np.float64)


def best_distinct(costs: np.ndarray, count: int) -> list[int]:
    """The indices of the lowest costs, passing over those too close to be different minima."""
    kept: list[int] = []
    each = costs.tolist()
    for index in costs.argsort(kind="stable").tolist():
        if len(kept) < count and (not kept or each[index] > each[kept[-1]] * (1 + _SAME_COST)):
            kept.append(index)
    return kept
