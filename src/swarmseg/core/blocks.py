"""Maps and sums over an image's blocks: on threads for an array in memory, or as Dask tasks.

A job writes one function of a `Block`, and never learns which of the two ran it.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from swarmseg.core import progress
from swarmseg.core.device import carried
from swarmseg.core.image import Array, Image, valid_pixels
from swarmseg.core.threads import single_threaded, spans, thread_imap

Outcome = TypeVar("Outcome")
Window = tuple[slice, ...]  # along T, Z, Y and X
Chosen = np.ndarray | Window | None  # of a grid's pixels: by a mask, in a box, or all
Halo = Sequence[int]  # along Z, Y and X

NO_HALO = (0, 0, 0)
BLOCK_VALUES = 1 << 18  # pixels x channels: a block's working arrays stay in cache
_SIDE_IN_HALOS = 6  # a block's shortest side, so that its halo is a small part of the work
_SIDE_IN_PLANE = 32
_FEW_BLOCKS = 8
_CHUNK_BYTES = (1 << 20, 1 << 26)  # Dask chunks outside this range are merged or split


@dataclass(frozen=True)
class Block:
    """A piece of one time point, with its halo. The halo stops at the image's border."""

    pixels: np.ndarray  # (Z, Y, X, C), in the image's own type; may be a strided view
    valid: np.ndarray | None  # (Z, Y, X); None if every pixel counts
    origin: tuple[int, ...]  # where pixels[0, 0, 0] is in the image's (T, Z, Y, X) grid
    core: tuple[slice, ...]  # the part of (Z, Y, X) that is not halo
    extras: tuple[np.ndarray, ...] = ()  # the same piece of other (T, Z, Y, X) arrays
    out: np.ndarray | None = None  # where its result will go: to fill and return that saves a copy

    @property
    def counted(self) -> np.ndarray:
        """`valid`, as an array even if every pixel counts."""
        return np.ones(self.pixels.shape[:3], bool) if self.valid is None else self.valid

    @property
    def values(self) -> np.ndarray:
        """The (n, channels) values of the valid pixels."""
        return picked(self.pixels, self.valid)

    def mapped(self, function: Callable[[np.ndarray], np.ndarray]) -> "Block":
        """The block after a function of its valid (n, channels) values; other pixels become 0."""
        valid = None if self.valid is None or self.valid.all() else self.valid
        return replace(self, pixels=placed(function(self.values), valid, self.pixels.shape[:-1]))


def picked(pixels: np.ndarray, chosen: Chosen) -> np.ndarray:
    """The (n, channels) values of the chosen channels-last pixels."""
    if isinstance(chosen, tuple):
        return picked(pixels[chosen], None)
    kept = None if chosen is None or chosen.all() else chosen.ravel()
    if pixels.shape[-1] > 1 and abs(pixels.strides[-1]) > pixels.itemsize:
        # Channels that lie apart stay apart, as kernels want them, and are not transposed twice.
        rows = np.moveaxis(pixels, -1, 0).reshape(pixels.shape[-1], -1)
        return (rows if kept is None else rows.compress(kept, axis=1)).T
    values = pixels.reshape(-1, pixels.shape[-1])
    return values if kept is None else values.compress(kept, axis=0)


def placed(values: np.ndarray, chosen: Chosen, shape: tuple[int, ...]) -> np.ndarray:
    """The inverse of `picked` on a grid of this shape, with zeros elsewhere."""
    if chosen is None:
        return values.reshape(*shape, *values.shape[1:])
    whole = np.zeros((*shape, *values.shape[1:]), values.dtype)
    whole[chosen] = values.reshape(whole[chosen].shape) if isinstance(chosen, tuple) else values
    return whole


def frames_joined(image: Image) -> Image:
    """A series of pictures as the slices of a volume, so that a block may hold many small frames.

    It is for work on each pixel alone. Any other image comes back as it is.
    """
    times, depth = image.grid_shape[:2]
    if times == 1 or depth > 1:
        return image
    mask = image.mask_grid
    return Image(image.grid[:, 0], "ZYXC", None if mask is None else mask[:, 0], image.nodata)


def in_memory_order(image: Image) -> tuple[Image, Callable[[Array], Array]]:
    """The image as blocks are quickest to read, for work on each pixel alone and in any order.

    The function puts a (T, Z, Y, X) result on the image's own grid. Arrays from MATLAB and NIfTI
    files have their axes reversed in memory, where our rows would be strided.
    """
    joined = frames_joined(image)
    order, grid, mask = [0, 1, 2, 3], joined.grid, joined.mask_grid
    if not image.lazy:
        order[1:] = sorted(
            order[1:], key=lambda axis: (grid.shape[axis] > 1, -abs(grid.strides[axis]))
        )
    back = np.argsort(order)[[0, 1, 2, 3] if joined is image else [1, 0, 2, 3]].tolist()
    if order != sorted(order):
        mask = None if mask is None else mask.transpose(order)
        joined = Image(grid.transpose(*order, 4), "TZYXC", mask, image.nodata)
    return joined, lambda result: result.transpose(back)


def collect(
    function: Callable[[Block], Outcome],
    image: Image,
    description: str,
    halo: Halo = NO_HALO,
    block_values: int = BLOCK_VALUES,
    merge: Callable[[list[Outcome]], Outcome] | None = None,
    extras: Sequence[Array] = (),
) -> list[Outcome]:
    """`function` of every block, in a fixed order.

    `merge` folds neighbouring outcomes into one as they arrive, which bounds the memory they hold.
    """
    job = _WindowTask(carried(function), image.nodata, tuple(halo), block_values, merge)
    if image.lazy:
        return _collect_lazily(job, image, extras, description)
    return job.collect(*_whole(image, extras), description)


def map_blocks(
    function: Callable[[Block], np.ndarray],
    image: Image,
    description: str,
    dtype: DTypeLike,
    trailing: tuple[int, ...] = (),
    halo: Halo = NO_HALO,
    block_values: int = BLOCK_VALUES,
    extras: Sequence[Array] = (),
) -> Array:
    """A (T, Z, Y, X, *trailing) array, lazy if the image is.

    `function` returns (Z, Y, X, *trailing) for the block with its halo, which is then cut off.
    """
    job = _WindowTask(carried(function), image.nodata, tuple(halo), block_values, None)
    if not image.lazy:
        return job.assemble(*_whole(image, extras), description, dtype, trailing)

    import dask.array

    (chunks, inputs), count = _lazy_inputs(image, extras, halo), len(extras)

    def assemble(*pieces: np.ndarray, block_id: tuple[int, ...] = ()) -> np.ndarray:
        with single_threaded():
            piece = _chunk(pieces, count, block_id[:4], chunks, halo)
            return job.assemble(*piece, description, dtype, trailing)[:, :, :, :, None]

    # The channels' axis stays until the end, since Dask copies each chunk to drop one.
    return dask.array.map_blocks(
        assemble,
        *inputs,
        chunks=(*chunks, (1,), *((size,) for size in trailing)),
        new_axis=list(range(5, 5 + len(trailing))),
        meta=np.empty((0,) * (5 + len(trailing)), dtype),
    )[:, :, :, :, 0]


@dataclass(frozen=True)
class _WindowTask:
    """Runs a function over the `core` window of an array in memory, which starts at `origin`."""

    function: Callable[[Block], Any]
    nodata: Sequence[float | None] | None
    halo: tuple[int, ...]
    block_values: int
    merge: Callable[[list[Any]], Any] | None

    def collect(
        self, arrays: "_Arrays", origin: Sequence[int], core: Window, description: str
    ) -> list[Any]:
        windows = _windows(core, self.block_values // arrays.grid.shape[-1], self.halo)
        outcomes = thread_imap(
            lambda window: self.function(self._block(arrays, origin, window)), windows
        )
        return self.gather(progress.track(outcomes, description, len(windows)))

    def gather(self, outcomes: Iterator[Any]) -> list[Any]:
        gathered = []
        for outcome in outcomes:
            gathered.append(outcome)
            if self.merge and len(gathered) > 16:
                gathered = [self.merge(gathered)]
        return [self.merge(gathered)] if self.merge and len(gathered) > 1 else gathered

    def assemble(
        self,
        arrays: "_Arrays",
        origin: Sequence[int],
        core: Window,
        description: str,
        dtype: DTypeLike,
        trailing: tuple[int, ...],
    ) -> np.ndarray:
        whole = np.empty((*(side.stop - side.start for side in core), *trailing), dtype)

        def fill(window: Window) -> None:
            block, target = self._block(arrays, origin, window), whole[_within(window, core)][0]
            if not any(self.halo) and target.flags.c_contiguous:
                block = replace(block, out=target)
            if (result := self.function(block)) is not target:
                target[...] = result[block.core]

        windows = _windows(core, self.block_values // arrays.grid.shape[-1], self.halo)
        list(progress.track(thread_imap(fill, windows), description, len(windows)))
        return whole

    def _block(self, arrays: "_Arrays", origin: Sequence[int], window: Window) -> Block:
        padded = with_halo(window, self.halo)
        pixels, mask = arrays.grid[padded][0], arrays.mask
        valid = valid_pixels(pixels, None if mask is None else mask[padded][0], self.nodata)
        corner = tuple(int(start + side.start) for start, side in zip(origin, padded, strict=True))
        if valid is not None and valid.all():
            valid = None
        extras = tuple(each[padded][0] for each in arrays.extras)
        return Block(pixels, valid, corner, _within(window, padded)[1:], extras)


class _Arrays(NamedTuple):
    grid: Array
    mask: Array | None
    extras: Sequence[Array]


def _whole(image: Image, extras: Sequence[Array]) -> tuple[_Arrays, Sequence[int], Window]:
    arrays = _Arrays(image.grid, image.mask_grid, extras)
    return arrays, (0, 0, 0, 0), tuple(slice(0, size) for size in image.grid_shape)


def with_halo(window: Window, halo: Halo) -> Window:
    pairs = zip(window, (0, *halo), strict=True)
    return tuple(slice(max(0, side.start - depth), side.stop + depth) for side, depth in pairs)


def _within(window: Window, outer: Window) -> Window:
    pairs = zip(window, outer, strict=True)
    return tuple(slice(side.start - out.start, side.stop - out.start) for side, out in pairs)


def _windows(core: Window, pixels: int, halo: Halo) -> list[Window]:
    """Tiles of about `pixels`, cut across the slowest axes first so that rows stay whole."""
    lengths = [side.stop - side.start for side in core]
    sides = [1, *lengths[1:]]
    for axis, depth in enumerate(halo, 1):
        across, shortest = math.prod(sides) // sides[axis], _SIDE_IN_HALOS * depth
        if not halo[0]:  # In a plane there is room for longer sides, up to those of a square.
            shortest = max(shortest, min(_SIDE_IN_PLANE * depth, math.isqrt(pixels)))
        sides[axis] = min(sides[axis], max(1, shortest, pixels // across))
    counts = [-(-length // size) for length, size in zip(lengths, sides, strict=True)]
    if 1 < (total := math.prod(counts)) < _FEW_BLOCKS and total % 2 and not any(halo):
        axis = counts.index(max(counts))  # One more, so that two threads end together.
        sides[axis] = -(-lengths[axis] // (counts[axis] + 1))
    cuts = [
        [slice(side.start + cut.start, side.start + cut.stop) for cut in spans(length, size)]
        for side, length, size in zip(core, lengths, sides, strict=True)
    ]
    return list(itertools.product(*cuts))


def _lazy_inputs(
    image: Image, extras: Sequence[Array], halo: Halo
) -> tuple[tuple[tuple[int, ...], ...], list[Array]]:
    """The (T, Z, Y, X) chunk sizes, and pixels, extras and mask as 5-D arrays with halos."""
    import dask.array
    from dask.array.overlap import ensure_minimum_chunksize, overlap_internal

    grid = image.grid.rechunk({4: -1})
    chunk_bytes = math.prod(grid.chunksize) * grid.dtype.itemsize
    if chunk_bytes > _CHUNK_BYTES[1] or (chunk_bytes < _CHUNK_BYTES[0] and grid.npartitions > 64):
        limit = min(max(chunk_bytes, _CHUNK_BYTES[0]), _CHUNK_BYTES[1] // 2)
        grid = grid.rechunk(("auto",) * 4 + (-1,), block_size_limit=limit)
    chunks = tuple(
        ensure_minimum_chunksize(max(1, min(depth, sum(sizes))), sizes)
        for sizes, depth in zip(grid.chunks[:4], (0, *halo), strict=True)
    )
    others = [*extras, *([] if image.mask is None else [image.mask_grid])]
    inputs = [grid, *(dask.array.asarray(each)[..., None] for each in others)]
    inputs = [array.rechunk((*chunks, -1)) for array in inputs]
    depths = {axis: depth for axis, depth in enumerate(halo, 1) if depth and len(chunks[axis]) > 1}
    return chunks, [overlap_internal(array, depths) if depths else array for array in inputs]


def _chunk(
    pieces: Sequence[np.ndarray],
    extras: int,
    index: Sequence[int],
    chunks: Sequence[Sequence[int]],
    halo: Halo,
) -> tuple[_Arrays, Sequence[int], Window]:
    window = tuple(
        slice(sum(sizes[:i]), sum(sizes[: i + 1])) for sizes, i in zip(chunks, index, strict=True)
    )
    padded = with_halo(window, halo)
    others = [piece[..., 0] for piece in pieces[1:]]
    mask = others[-1] if len(others) > extras else None
    return (
        _Arrays(pieces[0], mask, others[:extras]),
        [side.start for side in padded],
        _within(window, padded),
    )


def _collect_lazily(
    job: _WindowTask, image: Image, extras: Sequence[Array], description: str
) -> list[Any]:
    import dask

    from swarmseg.core.scheduling import compute_in_turn

    chunks, inputs = _lazy_inputs(image, extras, job.halo)
    pieces, count = [array.to_delayed() for array in inputs], len(extras)

    def run(index: tuple[int, ...], *arrays: np.ndarray) -> list[Any]:
        with single_threaded():
            return job.collect(*_chunk(arrays, count, index, chunks, job.halo), description)

    task = dask.delayed(run, pure=False)
    tasks = [
        task(index, *(piece[(*index, 0)] for piece in pieces))
        for index in np.ndindex(pieces[0].shape[:4])
    ]
    return job.gather(itertools.chain.from_iterable(compute_in_turn(tasks, description)))
