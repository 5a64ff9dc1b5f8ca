"""Fuzzy c-means (Bezdek, 1981): memberships fall with distance, the more slowly the higher m is."""

from dataclasses import dataclass
from typing import Any, Self

from swarmseg.cluster.models.base import CenterModel, stored_centers
from swarmseg.cluster.objective import FuzzyObjective


@dataclass(frozen=True, eq=False)
class FuzzyModel(CenterModel):
    name = "fcm"
    m: float

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "m", self.objective.m)

    @property
    def objective(self) -> FuzzyObjective:
        return FuzzyObjective(self.m)

    @property
    def fuzzifier(self) -> float:
        return self.m

    def to_json(self) -> dict[str, Any]:
        return {**super().to_json(), "m": self.m}

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> Self:
        return cls(stored_centers(document), document["m"])
