"""Non-local means on the rows of a `Lattice`. `valid` is 1 or 0; offsets are steps along a row."""

import numpy as np

from swarmseg.cluster.simd.code import Code, Memory, Value, compile_small, routine
from swarmseg.core.jit import kernel
from swarmseg.core.neighbours import LINE_FLOATS, aligned, whole_lines

_STRIP, _STRIP_IN_PADDINGS = 1 << 14, 8  # A strip's weights stay in the cache until they are used.
_GROUP = 3  # channels whose sums stay in registers together


def similar_means(
    values: np.ndarray,
    guide: np.ndarray,
    valid: np.ndarray,
    window: np.ndarray,
    axes: np.ndarray,
    own_share: float,
    expected: float,
    width: float,
) -> np.ndarray:
    """Average the (C, n) `values` in each window whose patches in `guide` look alike.

    A pair's distance is `own_share` of its own squared difference, and the rest the mean over
    their 3-wide patches. Their weight falls from 1 at `expected` to 0 at `width` beyond it.
    """
    offsets = window[window > 0]  # Each pair is weighed once, for both its pixels.
    size, padding = len(valid), int(offsets.max(initial=0))
    strip = whole_lines(min(size, max(_STRIP, _STRIP_IN_PADDINGS * padding)))
    of_patch = (1 - own_share) / width / 3 ** max(1, len(axes))
    terms = np.array([expected, 1 + expected / width, own_share / width, of_patch], np.float32)
    out = aligned(values.shape)
    for end in (slice(padding), slice(size - padding, size)):
        out[:, end] = values[:, end]
    length = whole_lines(strip + padding + LINE_FLOATS)
    weights = aligned((len(offsets), length))
    work = aligned((3, length + 2 * whole_lines(int(axes.sum()))))
    work[:] = 0
    _means(values, guide, valid, offsets, axes, terms, (padding, strip), weights, work, out)
    return out


@kernel
def _means(
    values: np.ndarray,
    guide: np.ndarray,
    valid: np.ndarray,
    offsets: np.ndarray,
    axes: np.ndarray,
    terms: np.ndarray,
    lengths: tuple[int, int],
    weights: np.ndarray,
    work: np.ndarray,
    out: np.ndarray,
) -> None:
    compile_small()
    size, (padding, strip), margin = len(valid), lengths, (work.shape[1] - weights.shape[1]) // 2
    for end in range(strip, size - padding + strip, strip):
        start, stop = max(padding, end - strip), min(end, size - padding)
        for j in range(len(offsets) if start < stop else 0):
            # From the cache line of the first pixel that has a partner in the strip. The work rows
            # begin a margin before that.
            first, offset = start - offsets[j] & -LINE_FLOATS, offsets[j]
            low, high = max(0, first - margin), min(size - offset, stop + margin)
            distances = work[0, low - first + margin : high - first + margin]
            _pair_distances(guide, valid[low:], low, offset, terms[0], distances)
            skipped = 0
            for axis in range(len(axes) - 1):
                skipped += axes[axis]
                sums = work[axis + 1, skipped : stop - first + 2 * margin - skipped]
                _add_three(work[axis, skipped:], axes[axis], sums)
            own, patch = work[0, margin:], work[max(0, len(axes) - 1), margin:]
            row, stride = weights[j, : stop - first], axes[-1] if len(axes) else 0
            _weigh(own, patch, stride, valid[first:], offset, terms, row)
        _average(values, weights, offsets, start, stop, out)


def _three(source: Memory, at: Value, stride: Value, lanes: int) -> Value:
    before, middle, after = (source.vector(at + stride * i, lanes).value for i in (-1, 0, 1))
    return before + middle + after


def _both_count(valid: Memory, at: Value, offset: Value, lanes: int) -> Value:
    return valid.vector(at, lanes).value * valid.vector(at + offset, lanes).value > 0


@routine()
def _pair_distances(
    code: Code,
    guide: Memory,
    valid: Memory,
    first: Value,
    offset: Value,
    unknown: Value,
    out: Memory,
) -> None:
    """From each pixel after `first` to that `offset` further on."""
    channels, size = guide.shape
    for at, lanes in code.sweep(0, out.shape[0]):
        total = code.variable(unknown.like(0).spread(lanes))
        for channel in code.range(0, channels):
            here = guide + (channel * size + first + at)
            gap = here.vector(0, lanes).value - here.vector(offset, lanes).value
            total.value += gap * gap
        known = _both_count(valid, at, offset, lanes)
        out.vector(at, lanes).value = total.value.where(known, unknown)


@routine()
def _add_three(code: Code, source: Memory, stride: Value, out: Memory) -> None:
    for at, lanes in code.sweep(0, out.shape[0]):
        out.vector(at, lanes).value = _three(source, at, stride, lanes)


@routine()
def _weigh(
    code: Code,
    own: Memory,
    patch: Memory,
    stride: Value,
    valid: Memory,
    offset: Value,
    terms: Memory,
    out: Memory,
) -> None:
    """`patch` holds sums along every axis but that of `stride`."""
    top, of_own, of_patch = terms[1], terms[2], terms[3]
    for at, lanes in code.sweep(0, out.shape[0]):
        alone, around = own.vector(at, lanes).value, _three(patch, at, stride, lanes)
        likeness = (alone.like(top) - alone * of_own - around * of_patch).maximum(0).minimum(1)
        known = _both_count(valid, at, offset, lanes)
        out.vector(at, lanes).value = (likeness * likeness).where(known, 0)


@routine()
def _average(
    code: Code,
    values: Memory,
    weights: Memory,
    offsets: Memory,
    start: Value,
    stop: Value,
    out: Memory,
) -> None:
    """Row j of `weights` is for pairs `offsets[j]` apart, from the line so far before `start`."""
    channels, size = values.shape
    grouped = channels - channels % _GROUP
    for low, high, group in ((0, grouped, _GROUP), (grouped, channels, 1)):
        for channel in code.range(low, high, group):
            places = [(channel + i) * size + start for i in range(group)]
            for at, lanes in code.sweep(0, stop - start):
                rows = [values + (place + at) for place in places]
                sums = [code.variable(row.vector(0, lanes).value) for row in rows]
                total = code.variable(sums[0].value.like(1))
                for j in code.range(0, offsets.shape[0]):
                    offset = offsets[j]
                    skipped = (start - offset) & (LINE_FLOATS - 1)
                    pairs = weights + (j * weights.shape[1] + skipped + at)
                    for pair, step in ((offset, offset), (0, offset * -1)):
                        weight = pairs.vector(pair, lanes).value
                        total.value += weight
                        for row, each in zip(rows, sums, strict=True):
                            each.value += weight * row.vector(step, lanes).value
                for place, each in zip(places, sums, strict=True):
                    out.vector(place + at, lanes).value = each.value / total.value
