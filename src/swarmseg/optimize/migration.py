"""The population migration algorithm (after Zhou and Mao, 2003; a reconstruction)."""

from dataclasses import dataclass

from swarmseg.optimize.driver import Search, Steps
from swarmseg.optimize.population import default_size, fittest, keep_better, shrunk
from swarmseg.optimize.settings import Settings, positive, whole


@dataclass(frozen=True, kw_only=True)
class Migration(Settings):
    """People move within their regions, gather in the best as it contracts, then disperse."""

    population: int | None = whole(None, 1)
    radius: float = positive(0.25, 1)  # of a region, as a share of the box's width
    min_radius: float = positive(1e-4, 1)  # below this the pressure disperses them
    flows: int = whole(2, 0)  # moves within their own regions, before they gather
    contraction: float | None = positive(None, 0.999)  # by default three cycles fit the budget

    def run(self, search: Search) -> Steps:
        rng = search.rng
        size = self.population or default_size(search, 20)
        shape = (size, len(search.lower))
        moves_a_cycle = max(3, search.max_candidates / size / 3 - self.flows - 1)
        contraction = self.contraction or shrunk(
            1, self.min_radius / self.radius, 1 / moves_a_cycle
        )
        while True:
            people, costs = yield search.starts(size)
            radius = self.radius
            for _ in range(self.flows):
                moved = yield people + rng.uniform(-radius, radius, shape) * search.width
                keep_better(people, costs, *moved)
            centre, lowest = fittest(people, costs, 1)
            while radius > self.min_radius:
                gathered = yield centre + rng.uniform(-radius, radius, shape) * search.width
                keep_better(centre, lowest, *fittest(*gathered, 1))
                radius *= contraction
