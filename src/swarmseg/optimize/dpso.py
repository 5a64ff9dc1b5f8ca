"""Dynamic particle swarm optimisation (after Li and Zhang, 2018; a reconstruction)."""

from dataclasses import dataclass

import numpy as np

from swarmseg.optimize.population import between, lag
from swarmseg.optimize.pso import Coefficients, Swarm
from swarmseg.optimize.settings import number


@dataclass(frozen=True, kw_only=True)
class DPSO(Swarm):
    """Good particles slow down, and trust passes from a particle's own best to the swarm's."""

    min_inertia: float = number(0.4, 0, 2)  # at the best cost
    max_inertia: float = number(0.9, 0, 2)  # at the mean cost and above
    cognitive: float = number(2.5, 0, 10)
    final_cognitive: float = number(0.5, 0, 10)
    social: float = number(0.5, 0, 10)
    final_social: float = number(2.5, 0, 10)

    def coefficients(self, costs: np.ndarray, spent: float) -> Coefficients:
        return (
            between(self.min_inertia, self.max_inertia, lag(costs)[:, None]),
            between(self.cognitive, self.final_cognitive, spent),
            between(self.social, self.final_social, spent),
        )
