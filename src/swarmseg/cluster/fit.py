"""The best centres for weighted samples: summarise, search, polish."""

from dataclasses import dataclass, field

import numpy as np

from swarmseg.cluster import summary
from swarmseg.cluster.global_search import coarse_size, search_centers
from swarmseg.cluster.objective import MAX_STEPS, Descent, Objective
from swarmseg.cluster.projection import ProjectedSamples
from swarmseg.cluster.samples import Samples
from swarmseg.cluster.search import BareCenters, best_distinct, spread_centers
from swarmseg.cluster.strategy import EFFORTS, MOST_WORK, SLIGHT_WORK, Effort, Strategy
from swarmseg.cluster.thresholds import best_levels, is_exact
from swarmseg.optimize.driver import drive
from swarmseg.optimize.registry import get_optimizer

__all__ = ["EFFORTS", "MAX_CLUSTERS", "Fit", "Levels", "Strategy", "fit_centers", "polish"]

MAX_CLUSTERS = 1024
_MANY_CHANNELS = 8  # above which the search is in principal axes
_CORESET_PER_K, _LEAST_CORESET = 256, 1 << 14
_BARE_EVALS = 3000
_FINE_TOLERANCE = 1e-5  # enough to rank finalists
_FUZZY_FINE_TOLERANCE = 1e-9
_MANY_VALUES = 100_000  # from which the last, tiny gains are not worth their passes
_HURRIED_STEPS = 8  # on a summary


@dataclass(frozen=True)
class Fit:
    """Centres, and how they were found. Costs are in the samples' units."""

    centers: np.ndarray
    history: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))  # evaluations, best cost
    handover: np.ndarray | None = None  # the centres that the search gave to the local method
    steps: int = 0  # of the local method, after the hand-over
    cost: float | None = None  # where the local method measured it
    notes: tuple[str, ...] = ()
    count_scores: dict[int, float] | None = None  # from a method that chooses the count itself


class Levels:
    """Samples with their summaries, each made once however many fits use it."""

    def __init__(self, samples: Samples) -> None:
        self.samples = samples
        self._fine: Samples | None = None
        self._coarse: dict[int, Samples] = {}

    @property
    def fine(self) -> Samples:
        if self._fine is None:
            self._fine = summary.fine_summary(self.samples)
        return self._fine

    def coarse(self, k: int) -> Samples:
        """The summary on which to search for `k` centres."""
        return self.summary(coarse_size(self.samples, k))

    def summary(self, size: int) -> Samples:
        if size not in self._coarse:
            source = self.fine if len(self.fine) >= 2 * size else self.samples
            self._coarse[size] = summary.summarize(source, size)
        return self._coarse[size]

    def on_samples(
        self, history: np.ndarray, k: int, objective: Objective, centers: np.ndarray
    ) -> np.ndarray:
        """A search's history, with its costs raised by the scatter inside the summary's cells.

        That is measured at `centers`.
        """
        coarse = self.coarse(k)
        if coarse is self.samples:
            return history
        scatter = objective.cost(self.samples, centers) - objective.cost(coarse, centers)
        return history + np.array([0, scatter])


def fit_centers(
    levels: Levels, k: int, objective: Objective, strategy: Strategy, rng: np.random.Generator
) -> Fit:
    """`k` centres, or one for each distinct sample if there are no more than that."""
    samples = levels.samples
    if few := summary.distinct(samples, k):
        return Fit(few.points)
    if k == 1:
        return Fit(samples.mean[None])
    if strategy.optimizer == "none":
        start = spread_centers(samples, k, 1, rng)[0]
        descent = objective.converge(samples, start)
        return Fit(descent.centers, handover=start, steps=descent.steps)
    if strategy.optimizer == "auto" and not objective.fuzzy and samples.n_channels == 1:
        start = best_levels(samples, k)
        centers = start if is_exact(samples, k) else objective.converge(samples, start).centers
        return Fit(centers, handover=start)
    if not strategy.refine:
        bare = BareCenters(levels.coarse(k), k, objective)
        budget = strategy.max_evals or _BARE_EVALS
        found = drive(get_optimizer(strategy.optimizer), bare, budget, rng)
        centers = found.x.reshape(k, -1)
        return Fit(centers, levels.on_samples(found.history, k, objective, centers), centers)
    if samples.n_channels > _MANY_CHANNELS:
        return _fit_projected(samples, k, objective, strategy, rng)
    effort = EFFORTS[strategy.effort]
    finalists, history, cells = search_centers(levels.summary, samples, k, objective, strategy, rng)
    # Minima that nearly tie on the coarse summary may change places on the fine one.
    winners = _ranked(objective, levels.fine, finalists, effort)[: effort.polished]
    ends = [_polish(samples, levels.fine, objective, each, effort) for each in winners]
    last = min(ends, key=lambda descent: descent.cost)
    if cells is not samples:
        history[:, 1] += last.cost - objective.cost(cells, last.centers)
    return Fit(last.centers, history, finalists[0], last.steps)


def polish(levels: Levels, objective: Objective, centers: np.ndarray) -> Fit:
    """Run the local method on the fine summary, and then on the samples themselves."""
    start = Descent(centers, np.inf, 0)
    last = _polish(levels.samples, levels.fine, objective, start, EFFORTS["normal"])
    return Fit(last.centers, steps=last.steps, cost=last.cost)


def _fit_projected(
    samples: Samples, k: int, objective: Objective, strategy: Strategy, rng: np.random.Generator
) -> Fit:
    """For many channels: search in the principal axes of a coreset, and polish in all of them."""
    effort = EFFORTS[strategy.effort]
    core = summary.coreset(samples, max(int(_LEAST_CORESET * effort.cells), _CORESET_PER_K * k))
    projection = ProjectedSamples.of(core, k, effort)
    work = (
        MOST_WORK / 3
    )  # With many channels, the polish matters more than the search's last gains.
    found = search_centers(projection.summary, samples, k, objective, strategy, rng, work)
    ranked = _ranked(objective, projection.samples, found.centers, effort)
    starts = projection.lifted(np.array([descent.centers for descent in ranked]))
    if effort.hurried:
        last = objective.converge(core, starts[0], _HURRIED_STEPS, _FINE_TOLERANCE)
    else:  # The axes that were left out have a say in which finalist is best.
        lifted = [Descent(starts[0], np.inf, 0)]
        if len(starts) > 1:
            lifted = sorted(objective.converge_each(core, starts, 2, 0), key=lambda each: each.cost)
        ends = [
            _polish(samples, core, objective, each, effort) for each in lifted[: effort.polished]
        ]
        last = min(ends, key=lambda descent: descent.cost)
    found.history[:, 1] += last.cost - objective.cost(found.cells, ranked[0].centers)
    handover = projection.lifted(found.centers[0])
    return Fit(last.centers, found.history, handover, ranked[0].steps + last.steps)


def _ranked(
    objective: Objective, cells: Samples, starts: np.ndarray, effort: Effort
) -> list[Descent]:
    """The local method from each start: the distinct minima, the best first."""
    steps = _HURRIED_STEPS if effort.hurried else MAX_STEPS
    found = objective.converge_each(cells, starts, steps, _FINE_TOLERANCE)
    return [found[i] for i in best_distinct(np.array([each.cost for each in found]), len(found))]


def _polish(
    samples: Samples, fine: Samples, objective: Objective, start: Descent, effort: Effort
) -> Descent:
    centers, steps = start.centers, start.steps

    def limit(cells: Samples, least: int) -> int:
        slight = SLIGHT_WORK // (cells.rows.size * len(centers))
        return min(max(least, slight), MAX_STEPS) if effort.hurried else MAX_STEPS

    if fine is not samples and objective.fuzzy:
        descent = objective.converge(
            fine, centers, limit(fine, _HURRIED_STEPS), _FUZZY_FINE_TOLERANCE
        )
        centers, steps = descent.centers, steps + descent.steps
    many = samples.rows.size > _MANY_VALUES
    tolerance = objective.pixel_tolerance / effort.cells**2 if many else None
    descent = objective.converge(samples, centers, limit(samples, 2), tolerance)
    return Descent(descent.centers, descent.cost, steps + descent.steps)
