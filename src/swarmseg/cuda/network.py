"""The cellular network on the GPU, where its states stay from the first step to the last."""

import math
from functools import cache

import numpy as np

from swarmseg.cuda import gpu
from swarmseg.cuda.gpu import THREADS, GpuArray, Kernel, at, cuda, helper, kernel
from swarmseg.edges.network import rim

_STRIP = 8  # cells of a column for one thread, which share most of their neighbours
_STEPS_UNWATCHED = 64  # A settled network stays as it is, so the host need seldom look.


class Sweep:
    """One template over (planes, height, width) cells."""

    def __init__(
        self, template: np.ndarray, shape: tuple[int, ...], border: str, *settings: float
    ) -> None:
        """`settings` are the bias, the value of a fixed border, the step and the tolerance."""
        (tall, wide), (planes, height, width) = template.shape, shape
        rims = rim(width, wide // 2, border), rim(height, tall // 2, border)
        self._rims = gpu.to_gpu(np.concatenate(rims), np.int32)
        self._numbers = gpu.to_gpu(np.append(settings, template), np.float32)
        self._sides = height, width
        self._kernel = _sweep_kernel(tall, wide)
        self._grid = gpu.blocks_for(planes * -(-height // _STRIP) * width), THREADS

    def __call__(
        self, source: GpuArray, drive: GpuArray, target: GpuArray, moves: GpuArray, turn: int
    ) -> None:
        """Turn 0 gives template * source + bias. Later ones step, and note in `moves` the last
        turn on which a cell moved."""
        self._kernel[self._grid](
            source, drive, target, self._rims, self._numbers, *self._sides, moves, turn
        )


@gpu.task
def run_network(
    inputs: np.ndarray,
    states: np.ndarray | float,
    feedback: np.ndarray,
    control: np.ndarray,
    bias: float,
    border: str,
    border_value: float,
    step: float,
    max_steps: int,
    tolerance: float,
) -> tuple[np.ndarray, int] | None:
    shape = tuple(inputs.shape)
    size = math.prod(shape)
    if not (feedback.any() and gpu.repays(size)):  # A single sweep costs less than its transfer.
        return None
    drive, moves = gpu.empty(size, np.float32), gpu.to_gpu([0], np.int64)
    cells = gpu.to_gpu(inputs, np.float32)
    Sweep(control, shape, border, bias, border_value, 0, 0)(cells, cells, drive, moves, 0)
    now = gpu.to_gpu(np.full(size, states) if np.isscalar(states) else states, np.float32)
    sweep = Sweep(feedback, shape, border, 0, border_value, step, tolerance)
    buffers = gpu.empty(size, np.float32), gpu.empty(size, np.float32)
    for turn in range(1, max_steps + 1):
        sweep(now, drive, buffers[turn % 2], moves, turn)
        now = buffers[turn % 2]
        if turn % _STEPS_UNWATCHED == 0 and moves.copy_to_host()[0] < turn:
            break
    return now.copy_to_host().reshape(shape), int(moves.copy_to_host()[0])


@cache
def _sweep_kernel(tall: int, wide: int) -> Kernel:
    """`rims` holds the cell behind each column and then each row of the rimmed grid, or -1."""
    up, left, reach = tall // 2, wide // 2, _STRIP + tall - 1

    def sweep(
        source: GpuArray,
        drive: GpuArray,
        target: GpuArray,
        rims: GpuArray,
        numbers: GpuArray,
        height: int,
        width: int,
        moves: GpuArray,
        turn: int,
    ) -> None:
        sums = cuda.local.array(_STRIP, np.float32)
        near = cuda.local.array((reach, wide), np.float32)
        drives = cuda.local.array(_STRIP, np.float32)
        strips = (height + _STRIP - 1) // _STRIP
        strip, x = cuda.grid(1) // width, cuda.grid(1) % width
        start, top = strip // strips * height * width, strip % strips * _STRIP
        if start >= len(source):
            return
        bias, fixed, step, tolerance = numbers[0], numbers[1], numbers[2], numbers[3]
        limit, moved = np.float32(1 if turn else math.inf), False
        first = start + top * width + x
        if up <= top <= height - _STRIP - up and left <= x < width - left:
            # Short loops are unrolled, so that all these loads are under way together.
            for dy in range(reach):
                for dx in range(wide):
                    near[dy, dx] = source[at(first + (dy - up) * width + dx - left)]
            for i in range(_STRIP):
                sums[i], drives[i] = bias, drive[at(first + i * width)]
            for dy in range(tall):
                for dx in range(wide):
                    weight = numbers[at(4 + dy * wide + dx)]
                    for i in range(_STRIP):
                        sums[i] += weight * min(max(near[i + dy, dx], -limit), limit)
            for i in range(_STRIP):
                after = _stepped(near[i + up, left], sums[i] + drives[i], step, tolerance)
                target[at(first + i * width)] = after if turn else sums[i]
                moved |= after != near[i + up, left]
        else:  # Near the border: cell by cell, through the rims.
            for y in range(top, min(top + _STRIP, height)):
                total, cell = bias, start + y * width + x
                for tap in range(tall * wide):
                    row = rims[at(width + wide - 1 + y + tap // wide)]
                    column = rims[at(x + tap % wide)]
                    value = source[at(start + max(row, 0) * width + max(column, 0))]
                    value = fixed if row < 0 or column < 0 else min(max(value, -limit), limit)
                    total += numbers[at(4 + tap)] * value
                after = _stepped(source[at(cell)], total + drive[at(cell)], step, tolerance)
                moved |= after != source[at(cell)]
                target[at(cell)] = after if turn else total
        if moved and moves[0] < turn:  # Every writer writes the same number.
            moves[0] = turn

    return kernel(sweep)


@helper
def _stepped(state: float, pull: float, step: float, tolerance: float) -> float:
    rate = pull - state
    return state + step * rate if abs(rate) > tolerance else state
