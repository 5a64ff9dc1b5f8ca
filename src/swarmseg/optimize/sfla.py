"""The shuffled frog-leaping algorithm (Eusuff and Lansey, 2003)."""

import math
from dataclasses import dataclass

import numpy as np

from swarmseg.optimize.driver import Search, Steps
from swarmseg.optimize.population import default_size
from swarmseg.optimize.settings import Settings, positive, whole


@dataclass(frozen=True, kw_only=True)
class SFLA(Settings):
    """All memeplexes leap together, as one batch."""

    memeplexes: int | None = whole(None, 1, 1000)
    frogs: int | None = whole(None, 2, 1000)  # in each memeplex
    submemeplex: int | None = whole(None, 2, 1000)  # by default four fifths of the frogs
    leaps: int | None = whole(None, 1)  # between shuffles; by default one per frog
    reach: float = positive(2.0, 10)  # 1, as first published, never passes the leader
    max_step: float = positive(0.5, 1)  # a share of the box's width

    def run(self, search: Search) -> Steps:
        side = math.isqrt(default_size(search, 64))
        memeplexes, each = self.memeplexes or side, self.frogs or max(3, side)
        drawn = min(each, self.submemeplex or round(0.8 * each))
        frogs, costs = yield search.starts(memeplexes * each)
        while True:
            dealt = np.argsort(costs, kind="stable").reshape(each, memeplexes).T
            for _ in range(self.leaps or each):
                dealt = np.take_along_axis(dealt, costs[dealt].argsort(kind="stable"), axis=1)
                # Drawing without replacement, with weights n + 1 - rank, is a race of clocks.
                clocks = search.rng.exponential(size=dealt.shape) / np.arange(each, 0, -1)
                ranks = clocks.argsort()[:, :drawn]
                rows = np.arange(memeplexes)
                best, worst = dealt[rows, ranks.min(axis=1)], dealt[rows, ranks.max(axis=1)]
                yield from self._leap(frogs, costs, worst, best, search)

    def _leap(
        self,
        frogs: np.ndarray,
        costs: np.ndarray,
        worst: np.ndarray,
        best: np.ndarray,
        search: Search,
    ) -> Steps:
        """Move each of `worst` towards its `best`; or else the best of all; or else anywhere."""
        cap = self.max_step * search.width
        for leaders in (best, costs.argmin()):
            share = self.reach * search.rng.random((len(worst), 1))
            steps = np.clip(share * (frogs[leaders] - frogs[worst]), -cap, cap)
            landed, landed_costs = yield frogs[worst] + steps
            better = landed_costs < costs[worst]
            frogs[worst[better]], costs[worst[better]] = landed[better], landed_costs[better]
            worst = worst[~better]
            if not len(worst):
                return
        frogs[worst], costs[worst] = yield search.starts(len(worst))
