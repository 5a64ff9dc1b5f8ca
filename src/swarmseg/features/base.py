"""What every transform offers, and a sequence of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import Field, dataclass, fields, replace
from functools import reduce
from typing import Any, ClassVar, Self

import numpy as np

from swarmseg.core.blocks import Block
from swarmseg.core.errors import InputError
from swarmseg.core.sample import PixelSample


@dataclass(frozen=True, eq=False)
class Transform(ABC):
    """A fitted step from pixel values towards features. Its fields are numbers or arrays.

    Given those, a pixel's result depends only on the valid pixels within `halo`, so any blocks give
    the same answer.
    """

    name: ClassVar[str]
    per_image: ClassVar[bool] = False  # fitted again for each image
    kept: ClassVar[tuple[str, ...]] = ()  # if so, the only fields that a model saves
    replaces_pixels: ClassVar[bool] = False  # If so, the objective is measured without it.

    @classmethod
    def fit(cls, sample: PixelSample) -> Self:
        return cls()

    def refit(self, sample: PixelSample) -> Self:
        """A per-image step of a model, for another image."""
        return replace(self.fit(sample), **{name: getattr(self, name) for name in self.kept})

    @property
    def pointwise(self) -> bool:
        """Whether it has `map_values`, since a pixel's result depends on its values alone."""
        return False

    @property
    def halo(self) -> np.ndarray:
        """Along Z, Y and X."""
        return np.zeros(3, int)

    @property
    def notes(self) -> tuple[str, ...]:
        """What to tell the user of this image."""
        return ()

    @abstractmethod
    def apply(self, block: Block) -> Block:
        """The block with other pixels, and perhaps another number of channels."""

    def transformed(self, sample: PixelSample) -> PixelSample:
        """`sample` after this step, for the next to be fitted to."""
        tiles = [each.map(lambda block: self.apply(block).pixels) for each in sample.tiles]
        return PixelSample.of_tiles(tiles, sample.images[0])

    def ranks(self, centers: np.ndarray) -> np.ndarray | None:
        """The order of classes with these (k, features) centres, if not that of brightness."""
        return None

    def to_json(self) -> dict[str, Any]:
        values = {
            each.name: np.asarray(getattr(self, each.name)).tolist() for each in self._saved()
        }
        return {"name": self.name, **values}

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> Self:
        """A damaged document raises KeyError, TypeError or ValueError."""
        values: dict[str, Any] = {}
        for each in cls._saved():
            array = np.array(document[each.name], np.float64)
            if not (array.size and np.isfinite(array).all()):
                raise ValueError(f"the {each.name} of {cls.name} must be finite numbers")
            kind: Any = each.type
            values[each.name] = array if kind is np.ndarray else kind(array.item())
        return cls(**values)

    @classmethod
    def _saved(cls) -> list[Field]:
        return [each for each in fields(cls) if not cls.per_image or each.name in cls.kept]


class PointTransform(Transform):
    """A transform of each pixel's own values."""

    @property
    def pointwise(self) -> bool:
        return True

    @abstractmethod
    def map_values(self, values: np.ndarray) -> np.ndarray:
        """(n, features) floats for (n, channels) values; column by column in memory, if it can."""

    def apply(self, block: Block) -> Block:
        return block.mapped(self.map_values)

    def transformed(self, sample: PixelSample) -> PixelSample:
        return sample.mapped(self.map_values)


Fitter = Callable[[PixelSample], Transform]


@dataclass(frozen=True, eq=False)
class Chain:
    """Transforms, one after another."""

    steps: tuple[Any, ...] = ()

    @classmethod
    def fit(cls, fits: Sequence[Fitter], sample: PixelSample) -> tuple["Chain", PixelSample]:
        """Each step fitted to what the last one gave, and the sample after them all."""
        steps: list[Transform] = []
        for fit in fits:
            steps.append(fit(sample))
            sample = steps[-1].transformed(sample)
            sample.applied = tuple(step.name for step in steps)
        return cls(tuple(steps)), sample

    def __add__(self, other: "Chain") -> "Chain":
        return Chain(self.steps + other.steps)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.steps)

    def __len__(self) -> int:
        return len(self.steps)

    @property
    def halo(self) -> np.ndarray:
        return sum((step.halo for step in self), np.zeros(3, int))

    def split(self) -> tuple["Chain", "Chain"]:
        """The steps up to the last that looks beyond a pixel, and the pointwise ones after it."""
        cut = max((at for at, step in enumerate(self, 1) if not step.pointwise), default=0)
        return Chain(self.steps[:cut]), Chain(self.steps[cut:])

    def apply(self, block: Block) -> Block:
        return reduce(lambda block, step: step.apply(block), self, block)

    def transformed(self, sample: PixelSample) -> PixelSample:
        return reduce(lambda sample, step: step.transformed(sample), self, sample)

    def map_values(self, values: np.ndarray) -> np.ndarray:
        return reduce(lambda values, step: step.map_values(values), self, values)

    def rows(self, values: np.ndarray) -> np.ndarray:
        """(n, channels) values as contiguous (features, n) rows for the kernels."""
        return np.ascontiguousarray(self.map_values(values).T)


def check_rgb(sample: PixelSample, subject: str) -> None:
    if (channels := sample.n_channels) != 3:
        raise InputError(
            f"{subject} needs red, green and blue; this image has {channels} channel(s)"
        )


def float_rows(values: np.ndarray) -> np.ndarray:
    """A new (channels, n) array of (n, channels) values, in float32 where that holds them."""
    return np.array(values.T, np.result_type(values.dtype, np.float32), order="C")
