"""A fixed grid of tiles. Unlike blocks it ignores Dask's chunks, so they change no region."""

import itertools
import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from swarmseg.core import progress
from swarmseg.core.blocks import Block, Window, with_halo
from swarmseg.core.device import carried
from swarmseg.core.image import Image, is_lazy, valid_pixels
from swarmseg.core.threads import single_threaded, spans, thread_count, thread_map

Outcome = TypeVar("Outcome")

TILE_PIXELS = 640 * 640  # a small photograph is one tile
_TILE_VALUES = 1 << 27  # so that a tile of thousands of bands, read from a file, stays small


def long_axes(image: Image) -> list[int]:
    """Which of Z, Y and X, counted from 0, are longer than one pixel."""
    return [axis for axis, size in enumerate(image.grid_shape[1:]) if size > 1]


@dataclass(frozen=True)
class Tiling:
    """Near-cubic tiles of one time point each, in raster order."""

    cuts: tuple[list[slice], ...]  # along T, Z, Y and X
    halo: tuple[int, ...]  # along Z, Y and X

    @classmethod
    def of(cls, image: Image, halo: Sequence[int] = (0, 0, 0)) -> "Tiling":
        times, *shape = image.grid_shape
        sides, room = [1, 1, 1], min(TILE_PIXELS, _TILE_VALUES / image.n_channels)
        for done, axis in enumerate(np.argsort(shape, kind="stable")):
            sides[axis] = min(shape[axis], max(4 * halo[axis], round(room ** (1 / (3 - done)))))
            room /= sides[axis]
        return cls((spans(times, 1), *map(spans, shape, sides)), tuple(halo))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.cuts))

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    def windows(self) -> Iterator[Window]:
        return itertools.product(*self.cuts)

    def map(
        self, function: Callable[..., Outcome], image: Image, description: str, *beside: Any
    ) -> Iterator[Outcome]:
        """`function` of each tile's block, and of its part of each (T, Z, Y, X) array `beside`."""
        arrays = [image.grid, image.mask_grid, *beside]
        reader = _TileTask(carried(function), image.nodata, self.halo)
        windows = list(self.windows())
        if any(map(is_lazy, arrays)):
            import dask

            from swarmseg.core.scheduling import compute_in_turn

            task = dask.delayed(reader.run_alone, pure=False)
            tasks = [task(window, *reader.cut(window, arrays)) for window in windows]
            yield from compute_in_turn(tasks, description)
            return
        with progress.task(description, len(windows)) as advance:
            for span in spans(len(windows), 8 * thread_count()):
                yield from thread_map(
                    lambda window: reader.run(window, *reader.cut(window, arrays)), windows[span]
                )
                advance(span.stop - span.start)


@dataclass(frozen=True)
class _TileTask:
    function: Callable[..., Any]
    nodata: Sequence[float | None] | None
    halo: tuple[int, ...]

    def cut(self, window: Window, arrays: Sequence[Any]) -> list[Any]:
        outer = with_halo(window, self.halo)
        return [None if array is None else array[window[0].start, *outer[1:]] for array in arrays]

    def run(self, window: Window, pixels: Any, mask: Any, *beside: Any) -> Any:
        return self.function(make_block(window, self.halo, pixels, mask, self.nodata), *beside)

    def run_alone(self, *arguments: Any) -> Any:
        with single_threaded():
            return self.run(*arguments)


def make_block(window: Window, halo: Sequence[int], pixels: Any, mask: Any, nodata: Any) -> Block:
    origin = tuple(side.start for side in with_halo(window, halo))
    core = tuple(slice(s.start - at, s.stop - at) for s, at in zip(window, origin, strict=True))
    valid = valid_pixels(pixels, mask, nodata)
    return Block(pixels, None if valid is None or valid.all() else valid, origin, core[1:])


def packed(labels: np.ndarray) -> bytes:
    """A tile's int32 labels, compressed to wait for their final numbers."""
    return zlib.compress(labels.tobytes(), 1)


def unpacked(labels: bytes, numbers: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """`packed` labels through the table `numbers`, whose last entry is for a label of -1."""
    return numbers.take(np.frombuffer(zlib.decompress(labels), np.int32)).reshape(shape)
