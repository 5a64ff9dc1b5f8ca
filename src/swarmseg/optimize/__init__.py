"""Minimisers of any bounded function, on one driver; and ant tours."""

from swarmseg.optimize.aco import ACO
from swarmseg.optimize.afsa import AFSA
from swarmseg.optimize.aga import AGA
from swarmseg.optimize.clonal import Clonal
from swarmseg.optimize.cultural import Cultural
from swarmseg.optimize.de import DE
from swarmseg.optimize.dpso import DPSO
from swarmseg.optimize.driver import Optimizer, Result, Search, Steps
from swarmseg.optimize.ep import EP
from swarmseg.optimize.function import minimize
from swarmseg.optimize.ga import GA
from swarmseg.optimize.hybrid import Hybrid
from swarmseg.optimize.migration import Migration
from swarmseg.optimize.pso import PSO
from swarmseg.optimize.qpso import QPSO
from swarmseg.optimize.registry import OPTIMIZERS, get_optimizer
from swarmseg.optimize.sa import SA
from swarmseg.optimize.sfla import SFLA
from swarmseg.optimize.tours import Tour, shortest_tour

__all__ = [
    "ACO",
    "AFSA",
    "AGA",
    "DE",
    "DPSO",
    "EP",
    "GA",
    "OPTIMIZERS",
    "PSO",
    "QPSO",
    "SA",
    "SFLA",
    "Clonal",
    "Cultural",
    "Hybrid",
    "Migration",
    "Optimizer",
    "Result",
    "Search",
    "Steps",
    "Tour",
    "get_optimizer",
    "minimize",
    "shortest_tour",
]
