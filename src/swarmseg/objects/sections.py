"""Flat windows spread over an image, which stand for it while its objects are sized."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from swarmseg.core.image import Image, is_lazy, valid_pixels
from swarmseg.core.spread import GOLDEN
from swarmseg.core.threads import spans

SIDE = 768  # the most pixels across a section
_BATCH = 8  # sections that are read together; on real fields one is already enough

Place = tuple[int | slice, ...]  # along Z, Y and X; two of them are slices
Section = tuple[np.ndarray, np.ndarray | None]  # (rows, columns, C) pixels, and which count


@dataclass(frozen=True)
class Sections:
    """Windows in the plane of the two finest axes, in an order that covers the image evenly."""

    image: Image
    places: list[Place]
    pixel_side: float  # of a section's nearly square pixel, in units of the voxel's shortest side

    @classmethod
    def of(cls, image: Image, stride: int = 1) -> "Sections":
        shape, spacing = image.grid_shape[1:], image.spacing
        across = max(range(3), key=lambda axis: (shape[axis] == 1, spacing[axis]))
        plane = [axis for axis in range(3) if axis != across]
        side = stride * max(spacing[axis] for axis in plane)
        steps = [max(1, round(side / size)) for size in spacing]
        cuts: list[Sequence[int | slice]] = [
            [slice(cut.start, cut.stop, step) for cut in spans(length, SIDE * step)]
            for length, step in zip(shape, steps, strict=True)
        ]
        cuts[across] = range(shape[across])
        places = list(itertools.product(*cuts))
        spread = (0.5 + GOLDEN * np.arange(3 * len(places))) % 1 * len(places)
        order = dict.fromkeys([*spread.astype(int).tolist(), *range(len(places))])
        side = math.sqrt(math.prod(steps[axis] * spacing[axis] for axis in plane))
        return cls(image, [places[at] for at in order], side)

    def batches(self, frames: int = 1) -> Iterator[list[Place]]:
        """A few places at a time; fewer if they are read in several frames."""
        size = max(2, _BATCH // frames)
        return (self.places[at : at + size] for at in range(0, len(self.places), size))

    def read(self, time: int, places: Sequence[Place]) -> list[Section]:
        grid, mask = self.image.grid, self.image.mask_grid
        parts = [(grid[time, *at], None if mask is None else mask[time, *at]) for at in places]
        if any(map(is_lazy, parts[0])):
            from swarmseg.core.scheduling import computed

            parts = computed(parts)
        return [(part, valid_pixels(part, inside, self.image.nodata)) for part, inside in parts]
