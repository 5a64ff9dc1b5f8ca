"""Clonal selection (de Castro and Von Zuben, 2002)."""

from dataclasses import dataclass

import numpy as np

from swarmseg.optimize.driver import Search, Steps
from swarmseg.optimize.population import default_size, fittest, keep_better, shrunk
from swarmseg.optimize.settings import Settings, number, positive, whole


@dataclass(frozen=True, kw_only=True)
class Clonal(Settings):
    """Better antibodies get more clones and smaller mutations; the worst are redrawn."""

    population: int | None = whole(None, 2)
    clones: float = positive(1.0, 100)  # rank i gets clones x population / i of them
    step: float = positive(0.1, 1)  # the best one's mutation, as a share of the box's width
    final_step: float = positive(1e-4, 1)
    worst_step: float = positive(0.3, 1)
    redrawn: float = number(0.1, 0, 0.5)  # a share of the population, each generation

    def run(self, search: Search) -> Steps:
        size = self.population or default_size(search, 12)
        antibodies, costs = yield search.starts(size)
        counts = np.rint(self.clones * size / np.arange(1, size + 1)).astype(int).clip(1)
        parents = np.repeat(np.arange(size), counts)
        redrawn = int(np.ceil(self.redrawn * size))
        while True:
            antibodies, costs = fittest(antibodies, costs, size)
            smallest = shrunk(self.step, self.final_step, search.spent)
            steps = np.geomspace(smallest, self.worst_step, size)[parents, None] * search.width
            clones, clone_costs = yield search.rng.normal(antibodies[parents], steps)
            champions = np.lexsort((clone_costs, parents))[np.cumsum(counts) - counts]
            keep_better(antibodies, costs, clones[champions], clone_costs[champions])
            if redrawn:
                worst = costs.argsort(kind="stable")[-redrawn:]
                antibodies[worst], costs[worst] = yield search.starts(redrawn)
