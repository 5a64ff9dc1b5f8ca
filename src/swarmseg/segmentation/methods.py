"""Every method of `segment`, as a row of data."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from swarmseg.cluster.fit import Fit, Levels, Strategy, fit_centers
from swarmseg.cluster.mean_shift import class_modes
from swarmseg.cluster.objective import Objective


@dataclass(frozen=True)
class Request:
    """What a method is asked to do. Lengths are in the units of the samples."""

    levels: Levels
    k: int | None  # None only for a method that counts for itself
    objective: Objective
    strategy: Strategy
    rng: np.random.Generator
    max_classes: int
    index: str | None
    bandwidth: float | None


def _search(request: Request) -> Fit:
    k = request.k or request.max_classes
    return fit_centers(request.levels, k, request.objective, request.strategy, request.rng)


def _mean_shift(request: Request) -> Fit:
    modes = class_modes(request.levels.samples, request.bandwidth)
    return Fit(modes.centers[: request.k or request.max_classes])


@dataclass(frozen=True)
class Method:
    fit: Callable[[Request], Fit]
    fuzzy: bool
    plain: bool = (
        True  # keeps the plain objective, whatever faulty pixels or rare objects there are
    )
    counts: bool = False  # finds the number of classes for itself
    polished: bool = True  # ends in the local method, so a large image may take further steps of it
    one_channel: bool = False


METHODS = {
    "fcm": Method(_search, fuzzy=True, plain=False),
    "kmeans": Method(_search, fuzzy=False, plain=False),
    "otsu": Method(_search, fuzzy=False, one_channel=True),
    "meanshift": Method(_mean_shift, fuzzy=False, counts=True, polished=False),
}
