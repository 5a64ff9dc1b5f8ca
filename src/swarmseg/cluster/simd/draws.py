"""Drawing samples in proportion to their error, as k-means++ does."""

from numba import types

from swarmseg.cluster.simd.code import FLOAT64, Code, Memory, Value, routine


@routine(types.int64)
def draw_by_error(code: Code, weights: Memory, least: Memory, draw: Value) -> Value:
    """The sample at which the running sum of weight x least passes the share `draw` of all."""
    count, blocks = weights.shape[0], code.buffer(weights.shape[0] + 1, FLOAT64)
    whole, total = count & -code.lanes, code.variable(draw.like(0))
    for at in code.range(0, whole, code.lanes):
        blocks[at] = (weights.vector(at).value * least.vector(at).value).to(FLOAT64).sum()
        total.value += blocks[at]
    for i in code.range(whole, count):
        total.value += weights[i] * least[i]
    target, passed = total.value * draw, code.variable(draw.like(0))
    first, before = code.variable(code.index(0)), code.variable(draw.like(0))
    for at in code.range(0, whole, code.lanes):
        passed.value += blocks[at]
        first.value = first.value.where(passed.value > target, at + code.lanes)
        before.value = before.value.where(passed.value > target, passed.value)
    place = code.variable(first.value)
    for i in code.range(first.value, (first.value + code.lanes).minimum(count)):
        before.value += weights[i] * least[i]
        place.value = place.value.where(before.value > target, i + 1)
    return place.value.minimum(count - 1)


@routine()
def lower_to(code: Code, rows: Memory, place: Value, least: Memory, first: Value) -> None:
    """Lower `least` to the squared distances from one sample; if `first`, set it to them."""
    channels, count = rows.shape
    for at, lanes in code.sweep(0, count):
        lowest = least.vector(at, lanes)
        total = code.variable(lowest.value.like(0))
        for channel in code.range(0, channels):
            row = rows + channel * count
            gap = row.vector(at, lanes).value - row[place]
            total.value += gap * gap
        lowest.value = total.value.where(first, total.value.minimum(lowest.value))
