"""Finds objects tile by tile, and makes one object of the parts that a seam divides.

Each tile sees a margin round itself, so its neighbour and it both label the two planes at their
seam. Labels that cover the same pixels there are one object, however large it is.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from swarmseg.core.blocks import Block
from swarmseg.core.image import Array, Image
from swarmseg.core.jit import exact_kernel
from swarmseg.core.memory import check_memory
from swarmseg.core.threads import spans
from swarmseg.objects.plan import ObjectPlan
from swarmseg.objects.splitting import label_tile
from swarmseg.regions.tiles import Tiling, packed, unpacked

TILE_PIXELS = {2: 1 << 20, 3: 1 << 23}  # by dimensions: a volume's margin costs more
_MARGIN = 4.0  # radii: an object at the seam, its neighbours and the background round them
_WIDEST_MARGIN = 12.0  # radii, where some objects are far larger than the rest
_SIDE_IN_MARGINS = 4
_BYTES_PER_PIXEL = 40


@dataclass(frozen=True)
class TileLabels:
    """The labels of one tile without its margin. Rows of the tables are its labels, from 1."""

    labels: np.ndarray | bytes  # compressed if the image streams
    sums: np.ndarray  # (n, 5) pixels; the sums of their Z, Y and X; and those on the border
    first: np.ndarray  # (n,) the place of the first pixel in the flattened image


@dataclass(frozen=True)
class Stitched:
    """The tiles, and each whole object's row in the same two tables, in raster order."""

    tiling: Tiling
    tiles: list[Any]  # each one's `TileLabels.labels`
    rows: list[np.ndarray]  # for each tile, the row of each of its labels
    sums: np.ndarray
    first: np.ndarray

    def labels(self, numbers: np.ndarray, shape: Sequence[int], lazy: bool) -> Array:
        """The (T, Z, Y, X) image in which the object of each row has its entry of `numbers`."""
        dtype = np.min_scalar_type(numbers.max(initial=0))
        tables = [np.append(0, numbers[rows]).astype(dtype) for rows in self.rows]
        parts = list(zip(self.tiling.windows(), self.tiles, tables, strict=True))
        if not lazy:
            whole = np.empty(shape, dtype)
            for window, tile, table in parts:
                whole[window] = table.take(tile)
            return whole

        import dask.array
        from dask.base import tokenize

        name = "objects-" + tokenize(self.tiles, tables, shape)
        places = zip(np.ndindex(self.tiling.shape), parts, strict=True)
        graph = {(name, *place): (partial(_unpack, *part),) for place, part in places}
        chunks = [tuple(cut.stop - cut.start for cut in cuts) for cuts in self.tiling.cuts]
        return dask.array.Array(graph, name, chunks, dtype)


def tiles_of(image: Image, pixels: int, margin: Sequence[int]) -> Tiling:
    """Tiles of about so many pixels, as near to cubes in the world as the image allows."""
    times, *shape = image.grid_shape
    sides, spacing = [1, 1, 1], np.array(image.spacing)
    room = pixels * spacing.prod()
    for done, axis in enumerate(np.argsort(shape * spacing, kind="stable")):
        side = max(_SIDE_IN_MARGINS * margin[axis], room ** (1 / (3 - done)) / spacing[axis], 1)
        sides[axis] = math.ceil(shape[axis] / max(1, round(shape[axis] / side)))
        room /= sides[axis] * spacing[axis]
    return Tiling((spans(times, 1), *map(spans, shape, sides)), tuple(margin))


def stitch(image: Image, plan: ObjectPlan, find_border: bool) -> Stitched:
    """Every object of every frame."""
    reach = max(_MARGIN * plan.radius, min(2 * plan.largest, _WIDEST_MARGIN * plan.radius))
    margin = [math.ceil(reach / size) + 1 for size in plan.spacing]
    tiling = tiles_of(image, TILE_PIXELS[3 if min(image.grid_shape[1:]) > 1 else 2], margin)
    sides = zip(tiling.cuts[1:], margin, image.grid_shape[1:], strict=True)
    largest = math.prod(min(cuts[0].stop + 2 * depth, length) for cuts, depth, length in sides)
    check_memory(largest * _BYTES_PER_PIXEL, "An object this large", "give a smaller diameter")
    work = partial(_label, plan, image.grid_shape, image.lazy, find_border)
    sliver = plan.section / 2 if min(image.grid_shape[1:]) > 1 else 2 * plan.radius
    tiles, starts, links = [], [0], []
    waiting: dict[tuple[int, ...], np.ndarray] = {}  # seams whose second tile is still to come
    outcomes = tiling.map(work, image, "Finding objects")
    for place, (tile, seams) in zip(np.ndindex(tiling.shape), outcomes, strict=True):
        for (axis, far), seam in seams.items():
            numbered = np.where(seam > 0, seam.astype(np.int64) + starts[-1], 0)
            key = (axis, *np.add(place, far * (np.arange(4) == axis + 1)).tolist())
            if far:
                waiting[key] = numbered
            else:
                links.append(_same_objects(waiting.pop(key), numbered, sliver))
        tiles.append(tile)
        starts.append(starts[-1] + len(tile.first))
    rows, sums, first = _whole_objects(tiles, links)
    return Stitched(tiling, [t.labels for t in tiles], np.split(rows, starts[1:-1]), sums, first)


def _label(
    plan: ObjectPlan, shape: Sequence[int], compress: bool, find_border: bool, block: Block
) -> tuple[TileLabels, dict[tuple[int, bool], np.ndarray]]:
    """A tile, and its two planes at each seam, by axis and by whether it is the far one."""
    labels, count = label_tile(block.pixels, block.valid, plan, block.origin[0])
    seams = {}
    for axis, side in enumerate(block.core):
        for far, at in (False, side.start), (True, side.stop):
            if 0 < at < labels.shape[axis]:
                planes = (*block.core[:axis], slice(at - 1, at + 1), *block.core[axis + 1 :])
                seams[axis, far] = labels[planes].ravel()
    core = np.ascontiguousarray(labels[block.core])
    corner = np.add(block.origin, [0, *(side.start for side in block.core)])
    sums, first = np.zeros((count + 1, 5), np.int64), np.full(count + 1, math.prod(shape))
    _tally(core, corner, np.array(shape), sums, first)
    if find_border:
        sums[:, 4] = np.bincount(core[_border(block)[block.core]], minlength=count + 1)
    kept = packed(core) if compress else core.astype(np.min_scalar_type(count))
    return TileLabels(kept, sums[1:], first[1:]), seams


def _border(block: Block) -> np.ndarray:
    """Pixels at the block's edge, or beside one that does not count."""
    from scipy.ndimage import binary_erosion

    counted = block.counted
    return ~binary_erosion(counted.squeeze()).reshape(counted.shape)


@exact_kernel
def _tally(
    labels: np.ndarray, corner: np.ndarray, shape: np.ndarray, sums: np.ndarray, first: np.ndarray
) -> None:
    for k in range(labels.shape[0]):
        for j in range(labels.shape[1]):
            z, y, row = corner[1] + k, corner[2] + j, labels[k, j]
            for i in range(len(row)):
                label = row[i]
                if label:
                    x = corner[3] + i
                    if not sums[label, 0]:
                        first[label] = ((corner[0] * shape[1] + z) * shape[2] + y) * shape[3] + x
                    sums[label, 0] += 1
                    sums[label, 1] += z
                    sums[label, 2] += y
                    sums[label, 3] += x


def _same_objects(ours: np.ndarray, theirs: np.ndarray, sliver: float) -> np.ndarray:
    """(n, 2) labels of two tiles, which are mostly each other on their seam.

    One may also be a part of the other, unless it is a `sliver` that their outlines differ by.
    """
    both = (ours > 0) & (theirs > 0)
    pairs, shared = np.unique(
        np.column_stack([ours[both], theirs[both]]), axis=0, return_counts=True
    )
    labels, sizes = np.unique(np.append(ours, theirs), return_counts=True)
    mostly = 2 * shared[:, None] > sizes[np.searchsorted(labels, pairs)]
    return pairs[mostly.all(1) | (mostly.any(1) & (shared > sliver))]


def _whole_objects(
    tiles: Sequence[TileLabels], links: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row of each tile's labels, and the tables. What lies only in a margin has no pixels."""
    sums = np.concatenate([tile.sums for tile in tiles])
    first = np.concatenate([tile.first for tile in tiles])
    groups = np.arange(len(first))
    if links and len(pairs := np.concatenate(links) - 1):
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        graph = coo_array((np.ones(len(pairs), bool), pairs.T), (len(first),) * 2)
        groups = connected_components(graph, directed=False)[1]
    earliest = first.copy()
    earliest[groups] = first
    np.minimum.at(earliest, groups, first)
    first, rows = np.unique(earliest[groups], return_inverse=True)
    totals = np.zeros((len(first), 5), np.int64)
    np.add.at(totals, rows, sums)
    return rows, totals, first


def _unpack(window: Sequence[slice], labels: bytes, table: np.ndarray) -> np.ndarray:
    return unpacked(labels, table, [side.stop - side.start for side in window])
