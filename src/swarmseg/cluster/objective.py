"""The sum of squares or the fuzzy J of centres on samples, and the local method that lowers it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from swarmseg.cluster import kernels
from swarmseg.cluster.samples import Samples
from swarmseg.cluster.simd.tiles import TILE
from swarmseg.core.device import accelerated
from swarmseg.core.errors import check_number
from swarmseg.core.threads import spans, thread_count, thread_map

MAX_STEPS = 1000
_USUAL_STEPS = 10
_MOST_FLOAT32_M = 5  # Above it, memberships to the power m underflow float32.
# Samples x centres x channels in one task: enough to repay a thread's wake-up.
_PIECE_WORK = 1 << 22

Pass = Callable[[np.ndarray], tuple[float, np.ndarray]]  # centres -> their cost and sums


@dataclass(frozen=True)
class Descent:
    """Where the local method ended. `cost` may exceed the true one by its last step's gain."""

    centers: np.ndarray
    cost: float
    steps: int
    has_empty_class: bool = False


class Objective:
    """What a search over centres minimises: a `HardObjective` or a `FuzzyObjective`."""

    m: float | None  # The kernels' argument: hard classes have no fuzzifier.
    fuzzy: ClassVar[bool]
    tolerance: ClassVar[float]  # the relative gain of a step at which descent has converged
    pixel_tolerance: ClassVar[float]  # the same on very many samples, where last steps gain little

    @property
    def needs_float64(self) -> bool:
        """Whether its terms would underflow float32."""
        return False

    def memberships(self, rows: np.ndarray, centers: np.ndarray) -> np.ndarray:
        """(k, n) memberships in the rows' type; 0 or 1 for hard classes."""
        raise NotImplementedError

    def owners(self, count: int) -> np.ndarray:
        """Where the kernels note each sample's class between passes; empty if they do not."""
        return np.empty(0, np.int32)

    def sums(self, samples: Samples, centers: np.ndarray) -> tuple[float, np.ndarray]:
        """The cost, and (k, channels + 1) weighted sums whose ratios are the next centres."""
        return _RunningSums(self, samples, len(centers))(centers)

    @accelerated("clusters.sample_passes")
    def passes(self, samples: Samples, k: int) -> Pass:
        """`sums` on these samples, for many sets of `k` centres in turn."""
        return _RunningSums(self, samples, k)

    def cost(self, samples: Samples, centers: np.ndarray) -> float:
        return self.sums(samples, centers)[0]

    def descend(
        self,
        samples: Samples,
        batch: np.ndarray,
        max_steps: int = MAX_STEPS,
        tolerance: float | None = None,
        momentum: bool = True,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Step a float64 (members, k, channels) batch in place, on this thread: costs and steps.

        Empty hard classes are refilled. With no momentum these are the textbook's steps.
        """
        costs, steps = np.empty(len(batch)), np.empty(len(batch), np.int64)
        tolerance = self.tolerance if tolerance is None else tolerance
        k, channels = batch.shape[1:]
        problem = samples.rows, samples.weights, batch, self.m or 0.0, self.owners(len(samples))
        limits = (
            max_steps,
            float(tolerance),
            momentum,
            samples.lightest / 2,
            samples.least_running_cost,
        )
        trial = np.empty((k, channels))
        room = np.empty((k, channels + 1)), trial, np.empty_like(trial, samples.rows.dtype)
        kernels.descend(*problem, limits, room, costs, steps)
        return costs, steps

    def converge_each(
        self, samples: Samples, starts: np.ndarray, max_steps: int, tolerance: float
    ) -> list[Descent]:
        """`converge` from each start, side by side if that repays the threads."""
        if len(pieces(len(samples), starts[0].size)) > 1:
            return [self.converge(samples, start, max_steps, tolerance) for start in starts]
        batch = np.array(starts, np.float64, order="C")
        work = len(samples) * starts[0].size * min(max_steps, _USUAL_STEPS)
        costs, steps = np.hstack(
            thread_map(
                lambda span: self.descend(samples, batch[span], max_steps, tolerance),
                member_spans(len(batch), work),
            )
        )
        return [*map(Descent, batch, costs.tolist(), steps.astype(int).tolist())]

    def converge(
        self,
        samples: Samples,
        centers: np.ndarray,
        max_steps: int = MAX_STEPS,
        tolerance: float | None = None,
        momentum: bool = True,
    ) -> Descent:
        """Run the local method from `centers`, on every core if the samples are many."""
        tolerance = self.tolerance if tolerance is None else tolerance
        taken = 0
        if len(pieces(len(samples), centers.size)) > 1:
            one_pass = self.passes(samples, len(centers))
            descent = converge_by(one_pass, centers, max_steps, tolerance, momentum)
            if not descent.has_empty_class or self.fuzzy:
                return descent
            centers, taken = descent.centers, descent.steps  # Only the kernel refills a class.
        batch = np.array([centers], np.float64)
        costs, steps = self.descend(samples, batch, max_steps, tolerance, momentum)
        return Descent(batch[0], float(costs[0]), taken + int(steps[0]))


@dataclass(frozen=True)
class HardObjective(Objective):
    """K-means: the sum of squared distances to the nearest centre."""

    m: None = None
    fuzzy = False
    tolerance = 1e-12
    pixel_tolerance = 2e-6

    def memberships(self, rows: np.ndarray, centers: np.ndarray) -> np.ndarray:
        return (np.arange(len(centers))[:, None] == nearest(rows, centers)[0]).astype(rows.dtype)

    def owners(self, count: int) -> np.ndarray:
        return np.full(count, -1, np.int32)


@dataclass(frozen=True)
class FuzzyObjective(Objective):
    """Fuzzy c-means: Bezdek's J with fuzzifier `m`."""

    m: float
    fuzzy = True
    tolerance = 1e-11
    pixel_tolerance = 1e-9

    def __post_init__(self) -> None:
        object.__setattr__(self, "m", check_number("m", self.m, 1, above=True))

    @property
    def needs_float64(self) -> bool:
        return self.m > _MOST_FLOAT32_M

    def memberships(self, rows: np.ndarray, centers: np.ndarray) -> np.ndarray:
        out, rounded = np.empty((len(centers), rows.shape[1]), rows.dtype), _rounded(centers, rows)
        thread_map(
            lambda span: kernels.memberships(rows, span.start, span.stop, rounded, self.m, out),
            pieces(rows.shape[1], centers.size),
        )
        return out


class _RunningSums:
    """Passes over fixed pieces. A later hard pass moves only the samples that change class."""

    def __init__(self, objective: Objective, samples: Samples, k: int) -> None:
        self.objective, self.samples = objective, samples
        self.pieces = pieces(len(samples), k * samples.n_channels)
        self.owners = objective.owners(len(samples))
        self.sums = np.zeros((len(self.pieces), k, samples.n_channels + 1))
        self.running = False  # whether the sums hold an earlier pass

    def __call__(self, centers: np.ndarray) -> tuple[float, np.ndarray]:
        rows, rounded = self.samples.rows, _rounded(centers, self.samples.rows)

        def piece(index: int) -> float:
            span, sums = self.pieces[index], self.sums[index]
            weights, m = self.samples.weights[span], self.objective.m or 0.0
            return kernels.accumulate(
                rows, weights, span.start, rounded, m, self.owners[span], sums
            )[0]

        cost, total = sum(thread_map(piece, range(len(self.pieces)))), self.sums.sum(axis=0)
        if self.objective.fuzzy or cost < self.samples.least_running_cost:
            self.owners = self.objective.owners(len(self.samples))
            self.sums[:] = 0
            running, self.running = self.running, False
            return self(centers) if running else (cost, total)
        self.running = True
        total[total[:, -1] < 1e-13 * total[:, -1].sum()] = 0  # What rounding left is no weight.
        return cost, total


def converge_by(
    one_pass: Pass,
    centers: np.ndarray,
    max_steps: int,
    tolerance: float,
    momentum: bool = True,
) -> Descent:
    """The local method, on data that only `one_pass` can reach."""
    means, trial = (
        np.array(centers, np.float64, order="C"),
        np.array(centers, np.float64, order="C"),
    )
    bound, steps, run = np.inf, 0, 0
    while True:
        cost, sums = one_pass(trial)
        bound, gain, run = kernels.advance(trial, means, sums, cost, bound, run * momentum)
        steps += 1
        if gain <= tolerance * bound or steps >= max_steps:
            return Descent(means, bound, steps, not sums[:, -1].all())


def add_passes(parts: list[tuple[float, np.ndarray]]) -> tuple[float, np.ndarray]:
    return sum(cost for cost, _ in parts), np.add.reduce([sums for _, sums in parts])


def nearest(rows: np.ndarray, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's nearest centre, the first of equals, and its squared distance."""
    count, rounded = rows.shape[1], _rounded(centers, rows)
    labels, least = np.empty(count, np.int32), np.empty(count, rows.dtype)
    thread_map(
        lambda span: kernels.assign(rows, span.start, rounded, labels[span], least[span], None),
        pieces(count, centers.size),
    )
    return labels, least


def squared_distances(rows: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """(k, n) squared distances, in the rows' type."""
    out, rounded = np.empty((len(centers), rows.shape[1]), rows.dtype), _rounded(centers, rows)
    thread_map(
        lambda span: kernels.distances(rows, span.start, span.stop, rounded, out),
        pieces(rows.shape[1], centers.size),
    )
    return out


def member_spans(members: int, work_each: int) -> list[slice]:
    """Shares of a batch for the threads. Members are independent, so the split changes nothing."""
    shares = min(thread_count(), max(1, members * work_each // (_PIECE_WORK // 2)))
    return spans(members, -(-members // shares))


def _rounded(centers: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.array(centers, rows.dtype, order="C")


def pieces(count: int, work_each: int) -> list[slice]:
    """Spans of samples: a power of two of them, which the usual numbers of cores share evenly."""
    needed = -(-count // max(TILE, _PIECE_WORK // (work_each + 16)))
    return spans(count, -(-count // (1 << max(0, needed - 1).bit_length())))
