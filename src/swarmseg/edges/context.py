"""What surrounds each ridge: cell inputs on grids of every 4th, 8th and 16th pixel."""

import math

import numpy as np

from swarmseg.core.jit import exact_kernel, helper
from swarmseg.core.lanes import WIDE, larger, root, smaller, store, where_within
from swarmseg.core.lanes import load_wide as load
from swarmseg.core.lanes import spread_wide as spread
from swarmseg.core.threads import spans, thread_map
from swarmseg.edges.channels import HEADROOM
from swarmseg.edges.gradients import CELL, FAINT_GRADIENT, GRIDS, SUMS
from swarmseg.edges.ridges import log_size

INPUTS = 16
_SIZES = 6  # the first inputs, which are logarithms
_CELLS_PER_TASK = 1 << 14
_LEAST_COUNT = 0.25 ** (GRIDS - 1)  # what pooling leaves of one valid pixel


def context_inputs(sums: np.ndarray) -> list[np.ndarray]:
    """(Y, X, INPUTS) values from -1 to 1 on each grid, finest first, from the cells' sums."""
    grids = []
    for level in range(GRIDS):
        inputs, sums = _grid_inputs(sums, CELL << level)
        grids.append(inputs)
    return grids


def _grid_inputs(sums: np.ndarray, cell: int) -> tuple[np.ndarray, np.ndarray]:
    """The inputs from (SUMS, Y, X) sums, and the mean sums of each 2 x 2 cells."""
    _, height, width = sums.shape
    inputs = np.empty((height, width, INPUTS), np.float32)
    pooled = np.empty((SUMS, height // 2, width // 2), np.float32)

    def fill(rows: slice) -> None:
        # A rim of empty cells stands for the border, and makes up whole lanes.
        band = np.zeros((SUMS, rows.stop - rows.start + 2, width + WIDE + 1), np.float32)
        known = sums[:, max(rows.start - 1, 0) : rows.stop + 1]
        band[:, int(rows.start == 0) :][:, : known.shape[1], 1 : width + 1] = known
        _fill(band, np.float32(cell), inputs[rows])
        _pool(sums, rows.start // 2, rows.stop // 2, pooled)

    thread_map(fill, spans(height, _CELLS_PER_TASK // width))
    return inputs, pooled


@exact_kernel
def _pool(sums: np.ndarray, first_row: int, last_row: int, pooled: np.ndarray) -> None:
    for part in range(SUMS):
        for y in range(first_row, last_row):
            upper, lower, means = sums[part, 2 * y], sums[part, 2 * y + 1], pooled[part, y]
            for x in range(len(means)):
                left, right = np.uint64(2 * x), np.uint64(2 * x + 1)
                total = (upper[left] + lower[left]) + (upper[right] + lower[right])
                means[x] = total * np.float32(0.25)


@helper
def _if_seen(band: np.ndarray, at: int, values: object) -> object:
    return where_within(spread(_LEAST_COUNT), load(band, at), values)


@helper
def _change(band: np.ndarray, at: int, step: int, plane: int) -> tuple:
    """The three channels' central differences; 0 beside a border or a mask."""
    first, last, half = at - step, at + step, spread(0.5)
    before = _if_seen(band, last, _if_seen(band, first, half / load(band, first)))
    after = _if_seen(band, last, _if_seen(band, first, half / load(band, last)))
    return (
        load(band, last + plane) * after - load(band, first + plane) * before,
        load(band, last + 2 * plane) * after - load(band, first + 2 * plane) * before,
        load(band, last + 3 * plane) * after - load(band, first + 3 * plane) * before,
    )


@exact_kernel
def _fill(band: np.ndarray, cell: float, inputs: np.ndarray) -> None:
    height, width, _ = inputs.shape
    pitch, plane = band.shape[2], band.shape[1] * band.shape[2]
    one, faint = spread(1), spread(FAINT_GRADIENT)
    scale = spread(1 / math.sqrt(2 * cell))  # keeps a typical change alike on every grid
    group = np.empty(INPUTS * WIDE, np.float32)
    for y in range(height):
        for x in range(0, width, WIDE):
            at = (y + 1) * pitch + x + 1
            share = one / load(band, at)
            fine, smooth = load(band, at + 5 * plane) * share, load(band, at + 8 * plane) * share
            x_0, x_1, x_2 = _change(band, at, 1, plane)
            y_0, y_1, y_2 = _change(band, at, pitch, plane)
            grey, colour = x_0 * x_0 + y_0 * y_0, x_1 * x_1 + y_1 * y_1 + x_2 * x_2 + y_2 * y_2
            store(group, 0, load(band, at + 4 * plane) * share)
            store(group, WIDE, fine)
            store(group, 2 * WIDE, smooth)
            store(group, 3 * WIDE, load(band, at + 11 * plane) * share)
            store(group, 4 * WIDE, root(grey) * scale)
            store(group, 5 * WIDE, root(colour) * scale)
            for i in range(_SIZES * WIDE):
                group[i] = log_size(group[i])
            # Orientations are doubled angles, whose length says how well a cell's gradients agree.
            of_fine, of_smooth = share / (fine + faint), share / (smooth + faint)
            for part in range(2):
                store(group, (6 + part) * WIDE, load(band, at + (6 + part) * plane) * of_fine)
                store(group, (8 + part) * WIDE, load(band, at + (9 + part) * plane) * of_smooth)
            whole = one / (grey + colour + faint * faint / (scale * scale))
            xx, xy = x_0 * x_0 + x_1 * x_1 + x_2 * x_2, x_0 * y_0 + x_1 * y_1 + x_2 * y_2
            store(group, 10 * WIDE, (xx + xx - grey - colour) * whole)
            store(group, 11 * WIDE, (xy + xy) * whole)
            for c in range(3):
                value = load(band, at + (1 + c) * plane) * share * spread(HEADROOM)
                store(group, (12 + c) * WIDE, smaller(larger(value, spread(-1)), one))
            store(group, 15 * WIDE, load(band, at) * spread(1 / CELL**2))
            for k in range(INPUTS):
                store(group, k * WIDE, _if_seen(band, at, load(group, k * WIDE)))
            for lane in range(np.uint64(min(WIDE, width - x))):
                for k in range(INPUTS):
                    inputs[y, np.uint64(x) + lane, k] = group[np.uint64(k * WIDE) + lane]
