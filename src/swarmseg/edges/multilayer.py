"""The multilayer cellular network that gives each ridge its chance of being an edge.

Each stage is 16 layers of cells with no feedback (A = 0), so a cell settles at once, at
y = clip(z + the sum over the layers before of B*u, -1, 1). Stages run from the finest grid to the
coarsest and back, and two more with 1 x 1 templates then run at the ridge pixels alone.
benchmarks/fit_edges.py fits the templates.
"""

import json
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from swarmseg.core.jit import exact_kernel, helper
from swarmseg.core.lanes import (
    WIDE,
    larger,
    load_wide,
    smaller,
    spread_wide,
    store,
    total,
    wide_registers,
)
from swarmseg.core.threads import spans, thread_map
from swarmseg.edges.gradients import CELL, COARSEST_CELL, GRIDS
from swarmseg.edges.ridges import CUES, SIZES, Ridges

LAYERS = WIDE
# In pixels: two stages on each grid going down and one coming back, the coarsest grid's own
# gradient, a ridge's place in a coarsest cell, and its interpolation between the finest.
REACH = 3 * CELL * (2**GRIDS - 1) + COARSEST_CELL + CELL
_ALIGNED = 2  # inputs that say how the context's orientation agrees with the ridge's
_CELLS_PER_TASK = 1 << 13
_MOST_CELLS = 8  # sums that keep two multipliers busy, at four cycles a step


class Stage(NamedTuple):
    control: np.ndarray  # B: (rows, columns, inputs, outputs)
    bias: np.ndarray  # z: (outputs,)


@cache
def fitted_stages() -> tuple[Stage, ...]:
    stored = json.loads((files(__package__) / "templates.json").read_bytes())
    return tuple(Stage(np.array(s["B"], "f4"), np.array(s["z"], "f4")) for s in stored["layers"])


def settle(stage: Stage, inputs: np.ndarray) -> np.ndarray:
    """A 3 x 3 stage's (Y, X, LAYERS) outputs for (Y, X, inputs) cells, with a zero-flux border."""
    return _by_rows(_settle, np.empty((*inputs.shape[:2], LAYERS), np.float32), inputs, *stage)


def context_of(grids: list[np.ndarray]) -> np.ndarray:
    """The last outputs on the finest grid, from `context_inputs`."""
    stages = iter(fitted_stages())
    outputs: list[np.ndarray] = []
    for cells in grids:
        inputs = cells
        if outputs:
            joined = np.empty((*cells.shape[:2], 2 * LAYERS), np.float32)
            inputs = _by_rows(_pool_beside, joined, outputs[-1], cells)
        inputs = settle(next(stages), inputs)
        outputs.append(settle(next(stages), inputs))
    context = outputs.pop()
    while outputs:
        context = settle(next(stages), _by_rows(_average_with, outputs.pop(), context))
    return context


def edge_chances(ridges: Ridges, context: np.ndarray) -> np.ndarray:
    """From 0 to 1 for each ridge pixel."""
    hidden, last = fitted_stages()[-2:]
    log_odds = np.empty(len(ridges.sure), np.float32)
    _weigh(context, ridges.places, ridges.cues, *hidden, *last, log_odds)
    return (1 + np.tanh(log_odds / 2)) / 2


def _by_rows(fill: Callable[..., None], target: np.ndarray, *sources: np.ndarray) -> np.ndarray:
    height, width, _ = target.shape
    thread_map(
        lambda rows: fill(*sources, rows.start, rows.stop, target),
        spans(height, _CELLS_PER_TASK // width),
    )
    return target


@exact_kernel
def _pool_beside(
    finer: np.ndarray, cells: np.ndarray, first_row: int, last_row: int, joined: np.ndarray
) -> None:
    """The mean of each 2 x 2 `finer` cells, and then the coarse grid's own inputs."""
    width, row = cells.shape[1], finer.shape[1] * LAYERS
    for y in range(first_row, last_row):
        for x in range(width):
            at, cell = 2 * (y * row + x * LAYERS), (y * width + x) * LAYERS
            left = load_wide(finer, at) + load_wide(finer, at + row)
            right = load_wide(finer, at + LAYERS) + load_wide(finer, at + row + LAYERS)
            store(joined, 2 * cell, (left + right) * spread_wide(0.25))
            store(joined, 2 * cell + LAYERS, load_wide(cells, cell))


@exact_kernel
def _average_with(coarser: np.ndarray, first_row: int, last_row: int, finer: np.ndarray) -> None:
    width = finer.shape[1]
    for y in range(first_row, last_row):
        for x in range(width):
            at, over = (y * width + x) * LAYERS, (y // 2 * (width // 2) + x // 2) * LAYERS
            store(finer, at, (load_wide(finer, at) + load_wide(coarser, over)) * spread_wide(0.5))


@helper
def _cells_at_once() -> int:
    """As many as have registers for their states. The compiler drops the work on the others."""
    return _MOST_CELLS if wide_registers() else _MOST_CELLS // 2


@helper
def _output(state: object) -> object:
    return smaller(larger(state, spread_wide(-1)), spread_wide(1))


@helper
def _add_taps(states: tuple, weights: object, values: np.ndarray, at: int) -> tuple:
    """Eight cells' states after one weight each, on inputs that lie LAYERS apart."""
    a, b, c, d, e, f, g, h = states
    return (
        a + weights * spread_wide(values[np.uint64(at)]),
        b + weights * spread_wide(values[np.uint64(at + LAYERS)]),
        c + weights * spread_wide(values[np.uint64(at + 2 * LAYERS)]),
        d + weights * spread_wide(values[np.uint64(at + 3 * LAYERS)]),
        e + weights * spread_wide(values[np.uint64(at + 4 * LAYERS)]),
        f + weights * spread_wide(values[np.uint64(at + 5 * LAYERS)]),
        g + weights * spread_wide(values[np.uint64(at + 6 * LAYERS)]),
        h + weights * spread_wide(values[np.uint64(at + 7 * LAYERS)]),
    )


@exact_kernel
def _settle(
    inputs: np.ndarray,
    control: np.ndarray,
    bias: np.ndarray,
    first_row: int,
    last_row: int,
    outputs: np.ndarray,
) -> None:
    """Several cells at once, and three taps of a row together, which share most of their inputs."""
    height, width, count = inputs.shape
    groups, pitch = count // LAYERS, (width + _MOST_CELLS + 1) * LAYERS
    # The three rows in reach, with their border, in groups of LAYERS inputs.
    rows = np.empty(3 * groups * pitch, np.float32)
    for y in range(first_row - 2, last_row):
        newest = min(max(y + 1, 0), height - 1) * width
        for group in range(groups):
            for x in range(pitch // LAYERS):
                cell = (newest + min(max(x - 1, 0), width - 1)) * count + group * LAYERS
                at = ((y + 2) % 3 * groups + group) * pitch + x * LAYERS
                store(rows, at, load_wide(inputs, cell))
        for x in range(0, width if y >= first_row else 0, _cells_at_once()):
            z = load_wide(bias, 0)
            states = (z, z, z, z, z, z, z, z)
            for dy in range(3):
                for group in range(groups):
                    start = ((y + dy) % 3 * groups + group) * pitch + x * LAYERS
                    for layer in range(LAYERS):
                        tap = (3 * dy * count + group * LAYERS + layer) * LAYERS
                        for dx in range(3):
                            weights = load_wide(control, tap + dx * count * LAYERS)
                            states = _add_taps(states, weights, rows, start + layer + dx * LAYERS)
            for cell in range(_cells_at_once()):
                if x + cell < width:
                    store(outputs, (y * width + x + cell) * LAYERS, _output(states[cell]))


@helper
def _between(place: int, cells: int) -> tuple:
    """The first of the two cells nearest to a pixel along one axis, and the second's share."""
    halves = min(max(2 * place + 1 - CELL, 0), 2 * CELL * (cells - 1))
    first = min(halves // (2 * CELL), cells - 2)
    return first, spread_wide(np.float32(halves - 2 * CELL * first) * np.float32(0.5 / CELL))


@exact_kernel
def _weigh(
    context: np.ndarray,
    places: np.ndarray,
    cues: np.ndarray,
    control: np.ndarray,
    bias: np.ndarray,
    last_control: np.ndarray,
    last_bias: np.ndarray,
    log_odds: np.ndarray,
) -> None:
    """The two 1 x 1 stages, on the context between the nearest cells, its alignment and cues."""
    height, width, _ = context.shape
    own = _MOST_CELLS * LAYERS  # where the ridges' own inputs start, after their contexts
    inputs = np.zeros(2 * own, np.float32)
    for first in range(0, len(log_odds), _cells_at_once()):
        count = min(_cells_at_once(), len(log_odds) - first)
        for cell in range(count):
            ridge, seen = np.uint64(first + cell), inputs[cell * LAYERS :]
            top, down = _between(places[0, ridge], height)
            left, right = _between(places[1, ridge], width)
            at = (top * width + left) * LAYERS
            upper, lower = load_wide(context, at), load_wide(context, at + width * LAYERS)
            upper += right * (load_wide(context, at + LAYERS) - upper)
            lower += right * (load_wide(context, at + (width + 1) * LAYERS) - lower)
            store(seen, 0, upper + down * (lower - upper))
            for k in range(_ALIGNED):
                cos = seen[k] - seen[k + _ALIGNED]
                sin = seen[k + 2 * _ALIGNED] - seen[k + 3 * _ALIGNED]
                aligned = cos * cues[SIZES, ridge] + sin * cues[SIZES + 1, ridge]
                seen[own + k] = aligned * np.float32(1 / 3)
            for cue in range(CUES):
                seen[own + _ALIGNED + cue] = cues[cue, ridge]
        z = load_wide(bias, 0)
        states = (z, z, z, z, z, z, z, z)
        for group in range(2):
            for layer in range(LAYERS):
                weights = load_wide(control, (group * LAYERS + layer) * LAYERS)
                states = _add_taps(states, weights, inputs, group * own + layer)
        for cell in range(_cells_at_once()):
            if cell < count:
                weighted = _output(states[cell]) * load_wide(last_control, 0)
                log_odds[np.uint64(first + cell)] = total(weighted) + last_bias[0]
