"""The colour gradient of one tile: its ridges, and its sums over cells of 4 x 4 pixels.

The kernels work on 16 pixels at once, so a tile's width is a multiple of 16.
"""

import numpy as np

from swarmseg.core.jit import exact_kernel, helper
from swarmseg.core.lanes import WIDE, larger, root, smaller, store
from swarmseg.core.lanes import load_wide as load
from swarmseg.core.lanes import spread_wide as spread
from swarmseg.edges.channels import HEADROOM

CELL = 4  # pixels along each side of a cell of the first context grid
GRIDS = 3  # each half as fine as the last
COARSEST_CELL = CELL << (GRIDS - 1)
# What a cell sums: its valid pixels; three channels; fine detail; then the size and the doubled
# angle's two components of the fine gradient, the same of the smooth one, and the colours' part.
SUMS = 12
TENSOR_PLANES = 4
FAINT_GRADIENT = 0.0016 / HEADROOM  # a 2% step's, after smoothing; smaller ones are all alike
_FINE_SHARE = 0.3  # of the fine tensor in the one whose ridges are the edges; keeps corners sharp
_FAINTEST_PEAK = 0.0005 / HEADROOM  # about that of a step of half a per cent of the spread
_MARGIN = 2 * CELL  # pixels along the sides of a tile, where nothing is measured
_TIE = 1e-4  # of two equal neighbours, the first is the ridge


def blur(cells: np.ndarray, weights: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Two layers whose templates B are these seven `weights`, as a column and then as a row.

    `cells` is (..., Y, X) float32. Results within three cells of the side mean nothing.
    """
    blurred = np.empty_like(cells) if out is None else out
    _blur(cells.reshape(-1, *cells.shape[-2:]), weights, blurred.reshape(-1, cells.shape[-1]))
    return blurred


def measure_gradients(
    raw: np.ndarray, fine: np.ndarray, smooth: np.ndarray, valid: np.ndarray, tensor: np.ndarray
) -> np.ndarray:
    """(SUMS, Y / 4, X / 4) sums of (channels, Y, X) cells under three blurs; `valid` is float32.

    It also fills `tensor`'s planes: the gradient's size, Di Zenzo's xx - yy and 2xy, and the fine
    gradient's size. Neither is filled within eight pixels of the tile's side.
    """
    height, width = valid.shape
    sums = np.empty((SUMS, height // CELL, width // CELL), np.float32)
    _measure(raw, fine, smooth, valid, tensor, sums)
    return sums


def ridge_pixels(tensor: np.ndarray, valid: np.ndarray, halo: int) -> np.ndarray:
    """Flat indices where the gradient peaks along an axis that it roughly follows."""
    found = np.empty(valid.size, np.uint32)
    return found[: _inhibit(tensor, valid, halo, found)]


@helper
def _weighted(values: np.ndarray, at: int, stride: int, weights: tuple) -> object:
    total = weights[0] * load(values, at)
    total += weights[1] * (load(values, at - stride) + load(values, at + stride))
    total += weights[2] * (load(values, at - 2 * stride) + load(values, at + 2 * stride))
    return total + weights[3] * (load(values, at - 3 * stride) + load(values, at + 3 * stride))


@exact_kernel
def _blur(cells: np.ndarray, weights: np.ndarray, rows: np.ndarray) -> None:
    planes, height, width = cells.shape
    taps = (spread(weights[3]), spread(weights[4]), spread(weights[5]), spread(weights[6]))
    line = np.zeros(width + 2 * WIDE, np.float32)
    for row in range(planes * height):
        start = (row - row % height + min(max(row % height, 3), height - 4)) * width
        for x in range(0, width, WIDE):
            store(line, WIDE + x, _weighted(cells, start + x, width, taps))
        for x in range(0, width, WIDE):
            store(rows, row * width + x, _weighted(line, WIDE + x, 1, taps))


@helper
def _products(planes: np.ndarray, at: int, width: int) -> tuple:
    """One plane's terms of the structure tensor: xx + yy, xx - yy and 2xy."""
    x = (load(planes, at + 1) - load(planes, at - 1)) * spread(0.5)
    y = (load(planes, at + width) - load(planes, at - width)) * spread(0.5)
    return x * x + y * y, x * x - y * y, (x + x) * y


@helper
def _add(sums: np.ndarray, at: int, values: object) -> None:
    store(sums, at, load(sums, at) + values)


@exact_kernel
def _measure(
    raw: np.ndarray,
    fine: np.ndarray,
    smooth: np.ndarray,
    valid: np.ndarray,
    tensor: np.ndarray,
    sums: np.ndarray,
) -> None:
    channels, height, width = fine.shape
    plane = height * width
    columns = np.empty((SUMS, width), np.float32)
    zero, share, tiny = spread(0), spread(_FINE_SHARE), spread(FAINT_GRADIENT / 100)
    for row in range(_MARGIN // CELL, (height - _MARGIN) // CELL):
        for at in range(0, columns.size, WIDE):
            store(columns, at, zero)
        for y in range(row * CELL, (row + 1) * CELL):
            for x in range(_MARGIN, width - _MARGIN, WIDE):
                at = y * width + x
                fine_trace, fine_cos, fine_sin = _products(fine, at, width)
                trace, cos, sin = _products(smooth, at, width)
                colour = zero
                for c in range(1, channels):
                    terms = _products(fine, c * plane + at, width)
                    fine_trace += terms[0]
                    fine_cos += terms[1]
                    fine_sin += terms[2]
                    terms = _products(smooth, c * plane + at, width)
                    colour += terms[0]
                    cos += terms[1]
                    sin += terms[2]
                fine_size, size = root(fine_trace), root(trace + colour)
                store(tensor, at, root(trace + colour + share * fine_trace))
                store(tensor, plane + at, cos + share * fine_cos)
                store(tensor, 2 * plane + at, sin + share * fine_sin)
                store(tensor, 3 * plane + at, fine_size)

                weight, detail = load(valid, at), load(raw, at) - load(fine, at)
                _add(columns, x, weight)
                for c in range(min(channels, 3)):
                    _add(columns, (1 + c) * width + x, weight * load(fine, c * plane + at))
                _add(columns, 4 * width + x, weight * larger(detail, zero - detail))
                # In units of the gradient, not its square, so that one strong edge does not rule.
                fine_weight, smooth_weight = weight / (fine_size + tiny), weight / (size + tiny)
                _add(columns, 5 * width + x, weight * fine_size)
                _add(columns, 6 * width + x, fine_weight * fine_cos)
                _add(columns, 7 * width + x, fine_weight * fine_sin)
                _add(columns, 8 * width + x, weight * size)
                _add(columns, 9 * width + x, smooth_weight * cos)
                _add(columns, 10 * width + x, smooth_weight * sin)
                _add(columns, 11 * width + x, weight * root(colour))
        for part in range(SUMS):
            line, cells = columns[part], sums[part, row]
            for cell in range(np.uint64(len(cells))):
                total = np.float32(0)
                for lane in range(CELL):
                    total += line[cell * np.uint64(CELL) + np.uint64(lane)]
                cells[cell] = total


@helper
def _lead(sizes: np.ndarray, at: int, stride: int) -> object:
    """How far a pixel is above the strongest of its two rivals on each side."""
    before = load(sizes, at - stride) * spread(1 + _TIE)
    after = load(sizes, at + stride) * spread(1 - _TIE)
    far = larger(load(sizes, at - 2 * stride), load(sizes, at + 2 * stride))
    return load(sizes, at) - larger(larger(before, after), far + spread(_FAINTEST_PEAK))


@exact_kernel
def _inhibit(tensor: np.ndarray, valid: np.ndarray, halo: int, found: np.ndarray) -> int:
    height, width = valid.shape
    leads, count = np.empty(width - 2 * halo, np.float32), 0
    for y in range(halo, height - halo):
        start = y * width + halo
        for at in range(start, start + len(leads), WIDE):
            # An axis counts if the gradient's square along it is over half of that along the other.
            trace = load(tensor, at) * load(tensor, at)
            lean = spread(3) * load(tensor, height * width + at)
            along_x = smaller(_lead(tensor, at, 1), trace + lean)
            along_y = smaller(_lead(tensor, at, width), trace - lean)
            store(leads, at - start, larger(along_x, along_y) * load(valid, at))
        for x in range(len(leads)):
            found[np.uint64(count)] = start + x
            count += leads[x] > 0  # A branch here would be mispredicted often.
    return count
