"""Where an image's pixels lie in the world."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Geometry:
    """What a file says of its grid. Writers copy it to the result."""

    spacing: Mapping[str, float] = field(default_factory=dict)  # by axis letter, where known
    unit: str | None = None  # of the X, Y and Z spacing
