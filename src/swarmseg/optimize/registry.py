"""Every optimiser, by the name that options take."""

from collections.abc import Callable

from swarmseg.errors import UsageError, check_choice
from swarmseg.optimize.de import DE
from swarmseg.optimize.dpso import DPSO
from swarmseg.optimize.driver import Optimizer
from swarmseg.optimize.pso import PSO

OPTIMIZERS: dict[str, Callable[..., Optimizer]] = {
    "pso": PSO,
    "dpso": DPSO,
    "de": DE,
}


def get_optimizer(optimizer: str | Optimizer) -> Optimizer:
    """The named optimiser at its defaults, or `optimizer` itself if it is one already."""
    if isinstance(optimizer, type):
        raise UsageError(f"give an optimiser object, not its class: {optimizer.__name__}()")
    if isinstance(optimizer, Optimizer):
        return optimizer
    return OPTIMIZERS[check_choice("the optimiser", optimizer, OPTIMIZERS)]()
