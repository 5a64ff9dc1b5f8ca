"""Particle swarm optimisation (Kennedy and Eberhart, 1995), with a global best."""

from dataclasses import dataclass

import numpy as np

from swarmseg.optimize.driver import Search, Steps
from swarmseg.optimize.population import between, default_size, keep_better
from swarmseg.optimize.settings import Settings, number, positive, whole

Coefficients = tuple[float | np.ndarray, float | np.ndarray, float | np.ndarray]


@dataclass(frozen=True, kw_only=True)
class Swarm(Settings):
    """The flight of a swarm. A subclass says how its coefficients change."""

    population: int | None = whole(None, 2)
    max_velocity: float = positive(0.2, 1)  # a share of the box's width

    def coefficients(self, costs: np.ndarray, spent: float) -> Coefficients:
        """The inertia, and the pulls to a particle's own best and to the swarm's."""
        raise NotImplementedError

    def run(self, search: Search) -> Steps:
        positions, costs = yield search.starts(self.population or default_size(search, 30))
        bests, best_costs = positions.copy(), costs.copy()
        cap = self.max_velocity * search.width
        spread = np.minimum(cap, np.ptp(positions, axis=0))
        velocities = spread * search.rng.uniform(-1, 1, positions.shape)
        while True:
            inertia, cognitive, social = self.coefficients(costs, search.spent)
            own, shared = search.rng.random((2, *positions.shape))
            velocities *= inertia
            velocities += cognitive * own * (bests - positions)
            velocities += social * shared * (bests[best_costs.argmin()] - positions)
            velocities = np.minimum(np.maximum(velocities, -cap), cap)
            targets = positions + velocities
            # A particle that hits a wall rebounds, or the swarm would stick there.
            velocities[(targets < search.lower) | (targets > search.upper)] *= -0.5
            positions, costs = yield targets
            keep_better(bests, best_costs, positions, costs)


@dataclass(frozen=True, kw_only=True)
class PSO(Swarm):
    """Constant pulls. The inertia is constant too, or falls linearly to `final_inertia`."""

    inertia: float = number(0.7298, 0, 2)
    final_inertia: float | None = number(None, 0, 2)
    cognitive: float = number(1.496, 0, 10)
    social: float = number(1.496, 0, 10)

    def coefficients(self, costs: np.ndarray, spent: float) -> Coefficients:
        final = self.inertia if self.final_inertia is None else self.final_inertia
        return between(self.inertia, final, spent), self.cognitive, self.social
