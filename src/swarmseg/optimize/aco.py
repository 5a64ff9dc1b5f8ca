"""Ant colony optimisation for continuous domains (Socha and Dorigo, 2008)."""

from dataclasses import dataclass

import numpy as np

from swarmseg.optimize.driver import Search, Steps
from swarmseg.optimize.population import default_size, fittest
from swarmseg.optimize.settings import Settings, positive, whole


@dataclass(frozen=True, kw_only=True)
class ACO(Settings):
    """A ranked archive is the pheromone: each ant samples a Gaussian round one of its members."""

    population: int | None = whole(None, 2)  # of the archive
    ants: int | None = whole(None, 1)  # by default a third of the archive
    locality: float = positive(0.1, 100)  # the spread of the chosen ranks, as a share of them
    spread: float = positive(0.85, 10)  # a Gaussian's width over the archive's mean distance

    def run(self, search: Search) -> Steps:
        rng = search.rng
        size = self.population or default_size(search, 50)
        archive, costs = fittest(*(yield search.starts(size)), size)
        weights = np.exp(-0.5 * (np.arange(size) / (self.locality * size)) ** 2)
        while True:
            ranks = rng.choice(size, self.ants or max(2, size // 3), p=weights / weights.sum())
            guides = archive[ranks]
            distances = np.array([abs(archive - guide).sum(axis=0) for guide in guides])
            ants, ant_costs = yield rng.normal(guides, self.spread * distances / (size - 1))
            archive, costs = fittest(
                np.concatenate([ants, archive]), np.concatenate([ant_costs, costs]), size
            )
