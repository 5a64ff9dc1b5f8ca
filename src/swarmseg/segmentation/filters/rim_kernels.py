"""Finds where a blurred edge passes through a third class. Classes count from 0; -1 is none."""

import numpy as np

from swarmseg.cluster.simd.code import Code, Memory, Value, routine
from swarmseg.core.jit import helper, kernel
from swarmseg.core.threads import spans, thread_map

_FLAT = 0.25  # of the steepest step so far: where a ramp ends
_SPAN = 1 << 17
_NO_CLASS = (1 << 15) - 1  # above every class


def find_rims(
    rows: np.ndarray,
    labels: np.ndarray,
    middling: np.ndarray,
    steps: np.ndarray,
    distances: np.ndarray,
    reach: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The pixels on a ramp between two other classes, and for each the more similar end.

    Ramps run either way along the `steps`. Only the classes marked as `middling` are looked at.
    """
    margin = reach * int(steps.max(initial=0))
    padded = np.pad(labels.astype(np.int16), margin, constant_values=-1)

    def among(span: slice) -> np.ndarray:
        lines = np.empty(span.stop - span.start, np.int16)
        _mark_lines(padded, margin + span.start, steps, reach, lines)
        places = np.flatnonzero(lines > 0)
        lines, places = lines[places], places + span.start
        sources = np.full(len(places), -1)
        _ramp_sources(rows, labels, middling, steps, distances, reach, places, lines, sources)
        return np.array([places, sources])[:, sources >= 0]

    places, sources = np.hstack(thread_map(among, spans(len(labels), _SPAN)))
    return places, sources


@kernel
def _mark_lines(
    labels: np.ndarray, first: int, steps: np.ndarray, reach: int, lines: np.ndarray
) -> None:
    _mark(np.float32(0), labels, first, steps, reach, lines)


@routine()
def _mark(
    code: Code, _: Value, labels: Memory, first: Value, steps: Memory, reach: Value, lines: Memory
) -> None:
    """Set bit j where three classes lie along step j, with some other on each side of the pixel.

    Few pixels have that, and no other can be on a rim.
    """
    for at, lanes in code.sweep(0, lines.shape[0]):
        own = labels.vector(first + at, lanes).value
        bits = code.variable(own.like(0))
        for j in code.range(0, steps.shape[0]):
            ends = []
            for step in (steps[j], steps[j] * -1):
                low, high = code.variable(own.like(_NO_CLASS)), code.variable(own.like(-1))
                for count in code.range(1, reach + 1):
                    other = labels.vector(first + at + step * count, lanes).value
                    foreign = other.differs(own) & (other > -1)
                    low.value = other.minimum(low.value).where(foreign, low.value)
                    high.value = other.maximum(high.value).where(foreign, high.value)
                ends.append((low.value, high.value))
            (low_ahead, high_ahead), (low_behind, high_behind) = ends
            between = (low_ahead < high_behind) | (low_behind < high_ahead)
            bits.value |= (own.like(1) << j).where(between & (own > -1), 0)
        lines.vector(at, lanes).value = bits.value


@helper
def _rise(rows: np.ndarray, start: int, stop: int, direction: np.ndarray) -> float:
    total = 0.0
    for channel in range(len(rows)):
        total += (rows[channel, stop] - rows[channel, start]) * direction[channel]
    return total


@helper
def _ramp_end(
    rows: np.ndarray, labels: np.ndarray, at: int, step: int, direction: np.ndarray, reach: int
) -> int:
    """Walk from `at` for as long as values climb along `direction`, which spans two steps."""
    steepest = 0.0
    for channel in range(len(rows)):
        steepest += direction[channel] ** 2 / 2
    for _ in range(reach):
        rise = _rise(rows, at, at + step, direction)
        if labels[at + step] < 0 or rise <= _FLAT * steepest:
            break
        at, steepest = at + step, max(steepest, rise)
    return at


@kernel
def _ramp_sources(
    rows: np.ndarray,
    labels: np.ndarray,
    middling: np.ndarray,
    steps: np.ndarray,
    distances: np.ndarray,
    reach: int,
    places: np.ndarray,
    lines: np.ndarray,
    sources: np.ndarray,
) -> None:
    direction = np.empty(len(rows))
    for n, i in enumerate(places):
        if not middling[labels[i]]:
            continue
        line, steepest = 0, 0.0
        for j in range(len(steps)):
            ahead, behind, slope = np.uint64(i + steps[j]), np.uint64(i - steps[j]), 0.0
            for channel in range(len(rows)):
                slope += ((rows[channel, ahead] - rows[channel, behind]) / distances[j]) ** 2
            steeper = (slope > steepest) & (labels[ahead] >= 0) & (labels[behind] >= 0)
            line, steepest = j if steeper else line, slope if steeper else steepest
        if steepest == 0 or not lines[n] >> line & 1:
            continue
        step = steps[line]
        for channel in range(len(rows)):
            direction[channel] = rows[channel, i + step] - rows[channel, i - step]
        top = _ramp_end(rows, labels, i, step, direction, reach)
        if labels[top] == labels[i]:
            continue
        for channel in range(len(rows)):
            direction[channel] *= -1
        foot = _ramp_end(rows, labels, i, -step, direction, reach)
        if labels[foot] != labels[i] and labels[foot] != labels[top]:
            lower = _rise(rows, i, foot, direction) < _rise(rows, top, i, direction)
            sources[n] = foot if lower else top
