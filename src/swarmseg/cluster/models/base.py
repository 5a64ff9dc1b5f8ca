"""What every class model offers, and the part that k-means and fuzzy c-means share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from swarmseg.cluster.fit import MAX_CLUSTERS
from swarmseg.cluster.frame import Frame
from swarmseg.cluster.objective import Objective, nearest, squared_distances
from swarmseg.cluster.samples import Samples
from swarmseg.cluster.validity import Tally
from swarmseg.core.errors import check_integer


@dataclass(frozen=True, eq=False)
class Statistics:
    """A model's sufficient statistics on some samples. Those of blocks add up to the image's."""

    cost: float
    sums: np.ndarray  # one row a class

    def __add__(self, other: "Statistics") -> "Statistics":
        return Statistics(self.cost + other.cost, self.sums + other.sums)

    @classmethod
    def merge(cls, parts: Sequence["Statistics"]) -> "Statistics":
        return sum(parts[1:], parts[0])


@dataclass(frozen=True, eq=False)
class ClassModel(ABC):
    """Fitted classes, which never change. `rows` are contiguous (features, n) floats."""

    name: ClassVar[str]
    centers: np.ndarray  # (k, features) float64

    def __post_init__(self) -> None:
        object.__setattr__(self, "centers", np.array(self.centers, np.float64, order="C"))

    @property
    @abstractmethod
    def objective(self) -> Any:
        """What the search minimises to find such classes."""

    @abstractmethod
    def assign(self, rows: np.ndarray) -> np.ndarray:
        """Each sample's class of least cost, as int32 from 0."""

    @abstractmethod
    def costs(self, rows: np.ndarray) -> np.ndarray:
        """(k, n) costs in the rows' type: lower is likelier."""

    @abstractmethod
    def memberships(self, rows: np.ndarray) -> np.ndarray:
        """(k, n) memberships in the rows' type, each column summing to 1."""

    @property
    def fuzzifier(self) -> float:
        """Samples count in a class's centre and cost by their memberships to this power."""
        return 1.0

    @abstractmethod
    def statistics(self, samples: Samples) -> Statistics:
        """One pass: the cost of these classes, and the sums that `update` needs."""

    @abstractmethod
    def update(self, statistics: Statistics) -> Self:
        """The next model of the local method. A class with no weight stays where it is."""

    @abstractmethod
    def measure(self, samples: Samples) -> tuple[np.ndarray, Tally]:
        """`assign`, with the sums behind class sizes, the objective and the validity indices."""

    def cost_in_units(self, cost: Any, total: float, frame: Frame) -> Any:
        """The cost of samples of this `total` weight, in the units that `frame` made rows from."""
        return frame.cost(cost)

    def scaled(self, factor: float) -> Self:
        """The same classes, for rows that were multiplied by `factor`."""
        return replace(self, centers=self.centers * factor)

    @abstractmethod
    def under_noise(self, variance: float) -> tuple[Self, float]:
        """The classes for rows with further round noise, and what turns their costs into nats."""

    def take(self, order: np.ndarray | Sequence[int]) -> Self:
        """These classes, in this order."""
        return replace(self, centers=self.centers[np.asarray(order)])

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, "centers": self.centers.tolist()}

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> Self:
        return cls(stored_centers(document))


class CenterModel(ClassModel):
    """Classes that are their centres alone: a sample belongs to the nearest."""

    @property
    @abstractmethod
    def objective(self) -> Objective: ...

    def assign(self, rows: np.ndarray) -> np.ndarray:
        return nearest(rows, self.centers)[0]

    def costs(self, rows: np.ndarray) -> np.ndarray:
        return squared_distances(rows, self.centers)

    def memberships(self, rows: np.ndarray) -> np.ndarray:
        return self.objective.memberships(rows, self.centers)

    def statistics(self, samples: Samples) -> Statistics:
        return Statistics(*self.objective.sums(samples, self.centers))

    def update(self, statistics: Statistics) -> Self:
        moments, weights = statistics.sums[:, :-1], statistics.sums[:, -1:]
        centers = np.divide(moments, weights, out=self.centers.copy(), where=weights > 0)
        return replace(self, centers=centers)

    def under_noise(self, variance: float) -> tuple[Self, float]:
        return self, 0.5 / variance

    def measure(self, samples: Samples) -> tuple[np.ndarray, Tally]:
        found = nearest(samples.rows, self.centers)
        return found[0], Tally.of(samples, self.centers, self.objective, found)


def stored_centers(document: dict[str, Any]) -> np.ndarray:
    """A document's (k, features) centres."""
    k = check_integer("the number of centers", len(document["centers"]), 1, MAX_CLUSTERS)
    width = check_integer("the number of features", len(document["centers"][0]), 1)
    return stored_numbers("centers", document["centers"], (k, width))


def stored_numbers(
    name: str, value: Any, shape: tuple[int, ...], dtype: Any = np.float64
) -> np.ndarray:
    """`value` as an array, if it is finite and has this shape."""
    array = np.array(value, dtype)
    if array.shape != shape or not np.isfinite(array).all():
        raise ValueError(f"{name} must be {' x '.join(map(str, shape))} finite numbers")
    return array
