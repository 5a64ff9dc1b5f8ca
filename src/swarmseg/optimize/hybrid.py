"""What `minimize` runs by default: L-SHADE to find the basin, then CMA-ES to reach its floor."""

import math
from dataclasses import dataclass

from swarmseg.optimize.cmaes import descend
from swarmseg.optimize.de import DE
from swarmseg.optimize.driver import Search, Steps
from swarmseg.optimize.population import default_size, unit_positions
from swarmseg.optimize.settings import Settings, number, whole

# Above this, a full covariance costs more time and evaluations than it saves.
_MAX_COVARIANCE_DIMENSIONS = 100


@dataclass(frozen=True, kw_only=True)
class Hybrid(Settings):
    """Any budget that is left goes to fresh CMA-ES runs, each with twice the samples."""

    population: int | None = whole(None, 4)  # L-SHADE's first
    finish: float = number(0.3, 0, 0.99)  # the share of the budget that CMA-ES gets

    def run(self, search: Search) -> Steps:
        dimensions = len(search.lower)
        finish = self.finish if dimensions <= _MAX_COVARIANCE_DIMENSIONS else 0
        explorer = DE(population=self.population or default_size(search, 20 + 4 * dimensions))
        members, _ = yield from explorer.evolve(search, until=1 - finish)
        spread = unit_positions(members, search).std(axis=0).mean()
        size = 4 + int(3 * math.log(dimensions))
        yield from descend(search, members[0], max(spread, 1e-4), size)
        while True:
            size = min(2 * size, 1000)
            yield from descend(search, search.starts(1)[0], 0.2, size)
