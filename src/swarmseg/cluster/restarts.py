"""Plain restarts: the baseline that a global search has to beat at an equal budget."""

import numpy as np

from swarmseg.cluster.fit import Fit, Levels, polish
from swarmseg.cluster.objective import Objective
from swarmseg.cluster.search import spread_centers

_TOLERANCE = 1e-6  # enough to tell minima apart; the winner is polished


def fit_restarts(
    levels: Levels, k: int, objective: Objective, max_evals: int, rng: np.random.Generator
) -> Fit:
    """The best of as many local runs from k-means++ starts as the budget pays for."""
    coarse, spent = levels.coarse(k), 0
    descents, history = [], []
    while spent < max_evals:
        start = spread_centers(coarse, k, 1, rng)[0]
        descents.append(objective.converge(coarse, start, max_evals - spent, _TOLERANCE))
        spent += descents[-1].steps
        history.append((spent, descents[-1].cost))
    best = min(descents, key=lambda descent: descent.cost).centers
    trace = np.array(history)
    trace[:, 1] = np.minimum.accumulate(trace[:, 1])
    local = polish(levels, objective, best)
    return Fit(local.centers, levels.on_samples(trace, k, objective, best), best, local.steps)
