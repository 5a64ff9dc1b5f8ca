"""An opened file: what its header says, and a way to read any window of it."""

import itertools
import math
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from swarmseg.core.bands import Band
from swarmseg.core.geometry import Geometry
from swarmseg.core.image import Array
from swarmseg.core.memory import check_memory
from swarmseg.core.threads import fixed_spans, single_threaded
from swarmseg.io.faults import blaming

Window = tuple[slice, ...]
Reader = Callable[[Window], np.ndarray]  # Pickles, and names its files by absolute path.
Conversion = Callable[[np.ndarray], np.ndarray]

LARGE_BYTES = 1 << 27  # a larger image streams
CHUNK_BYTES = 1 << 24


@dataclass(frozen=True, eq=False)
class Source:
    """Shapes, axes and windows are in the file's own order.

    A reader gives the stored values, and reports in `bands` what the file says that they mean.
    """

    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype
    axes: str | None  # None for a bare array; Q for an axis that the file does not explain
    read: Reader
    tile: tuple[int, ...] | None = None  # the least that can be read; None if that is everything
    fortran: bool = False  # whether the first axis varies fastest in the file
    geometry: Geometry = field(default_factory=Geometry)
    rgb: bool = False  # whether the first three bands are red, green and blue
    alpha: tuple[int, ...] = ()  # the bands, from 0, that are tagged as alpha
    alpha_certain: bool = True  # False where writers tag measured bands as alpha too
    bands: tuple[Band, ...] = ()  # as the file declares them: one for all bands, or one for each
    mask: "Source | None" = None  # of the spatial shape; zero where pixels do not count
    notes: tuple[str, ...] = ()
    reduced: "Callable[[Source, int], Source] | None" = None  # to a given shortest side
    joint_nodata: bool = False  # whether a pixel is nodata only if every band has its value
    profile: bytes | None = None  # the ICC profile of its red, green and blue
    lossy: bool = False  # whether its compression changed the values
    stored: "Source | None" = None  # what it was before `converted`

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def sides(self) -> dict[str, int]:
        """The length of each named axis."""
        return dict(zip(self.axes or "", self.shape, strict=False))

    @property
    def n_bands(self) -> int:
        return self.sides.get("C", 1)

    @property
    def band_info(self) -> tuple[Band, ...]:
        """One for each band."""
        return self.bands if len(self.bands) > 1 else (self.bands or (Band(),)) * self.n_bands

    @property
    def large(self) -> bool:
        """Whether it streams unless told not to."""
        return self.nbytes > LARGE_BYTES and self.tile not in (None, self.shape)

    def window(self, window: Window) -> np.ndarray:
        """These pixels, in the machine's byte order."""
        with blaming(self.path):
            return self.read(window).astype(self.dtype.newbyteorder("="), copy=False)

    def converted(self, convert: Conversion, dtype: np.dtype, note: str = "") -> "Source":
        """With other values. `convert` gets a window of them with all the bands, last."""
        notes = (*self.notes, note) if note else self.notes
        read = partial(self._converted_window, convert)
        return replace(self, read=read, dtype=dtype, notes=notes, stored=self.stored or self)

    def _converted_window(self, convert: Conversion, window: Window) -> np.ndarray:
        axis = (self.axes or "").find("C")
        if axis < 0:
            return convert(self.window(window)[..., None])[..., 0]
        stored = self.window((*window[:axis], slice(0, self.shape[axis]), *window[axis + 1 :]))
        return np.moveaxis(convert(np.moveaxis(stored, axis, -1))[..., window[axis]], -1, axis)

    def load(self, lazy: bool, chunk_bytes: int = CHUNK_BYTES) -> Array:
        """Every pixel: in memory, or as a Dask array whose chunks hold all bands."""
        piece = self.tile if lazy and self.tile else self.shape
        # Decoders hold their input, or a second copy, beside their output.
        check_memory(2 * math.prod(piece) * self.dtype.itemsize, f"{self.path}: reading it")
        if not lazy:
            return self.window(whole(self.shape))

        import dask.array

        chunk = self._chunk_shape(chunk_bytes)
        if self.tile is None:
            return dask.array.from_array(self.load(False), chunk, name=False)
        name = f"read-{uuid.uuid4().hex}"
        chunks = dask.array.core.normalize_chunks(chunk, self.shape)
        places = zip(np.ndindex(*map(len, chunks)), windows(self.shape, chunk), strict=True)
        graph = {(name, *index): (partial(self._task, window),) for index, window in places}
        meta = np.empty((0,) * len(chunk), self.dtype.newbyteorder("="))
        return dask.array.Array(graph, name, chunks, meta=meta)

    def _task(self, window: Window) -> np.ndarray:
        with single_threaded():
            return self.window(window)

    def _chunk_shape(self, chunk_bytes: int) -> tuple[int, ...]:
        tile = list(self.tile or (1,) * len(self.shape))
        if self.axes and "C" in self.axes:
            tile[self.axes.index("C")] = self.shape[self.axes.index("C")]
        order = slice(None, None, -1 if self.fortran else 1)
        return grown(tile[order], self.shape[order], chunk_bytes // self.dtype.itemsize)[order]


def grown(tile: Sequence[int], shape: Sequence[int], values: int) -> tuple[int, ...]:
    """A whole number of tiles with up to `values` in all, filling the last axes first."""
    sides = [min(side, length) for side, length in zip(tile, shape, strict=True)]
    for axis in reversed(range(len(shape))):
        tiles = -(-shape[axis] // sides[axis])
        pieces = -(-tiles // max(1, values // math.prod(sides)))
        sides[axis] = min(shape[axis], sides[axis] * -(-tiles // pieces))
        if pieces > 1:
            break
    return tuple(sides)


def windows(shape: Sequence[int], piece: Sequence[int]) -> list[Window]:
    """`shape` cut into pieces, in row-major order."""
    cuts = (fixed_spans(length, side) for length, side in zip(shape, piece, strict=True))
    return list(itertools.product(*cuts))


def whole(shape: Sequence[int]) -> Window:
    return tuple(slice(0, length) for length in shape)


def extent(window: Window) -> tuple[int, ...]:
    return tuple(side.stop - side.start for side in window)


def overlap(target: Window, piece: Window) -> tuple[Window, Window] | None:
    """What two windows share, counted from the corner of each; None if nothing."""
    in_target, in_piece = [], []
    for ours, theirs in zip(target, piece, strict=True):
        start, stop = max(ours.start, theirs.start), min(ours.stop, theirs.stop)
        if start >= stop:
            return None
        in_target.append(slice(start - ours.start, stop - ours.start))
        in_piece.append(slice(start - theirs.start, stop - theirs.start))
    return tuple(in_target), tuple(in_piece)


def cropped(decode: Callable[[], np.ndarray], window: Window) -> np.ndarray:
    """With `partial`, the reader of a format that decodes everything at once."""
    return decode()[window]


def converted(read: Reader, convert: Callable[[Array], Array], window: Window) -> np.ndarray:
    """With `partial`, a reader that changes each value."""
    return convert(read(window))
