"""Passes over (k, n) memberships that are in memory, however they were found."""

import math

from numba import types

from swarmseg.cluster.simd.code import FLOAT64, Code, Memory, Value, routine
from swarmseg.cluster.simd.powers import logarithm, power_of_two


@routine(types.UniTuple(types.float64, 3))
def stored_sums(code: Code, shares: Memory, costs: Memory, m: Value) -> tuple[Value, ...]:
    """The sums of u^m x cost, of u^2, and of -u ln u."""
    k, count = shares.shape
    totals = [code.variable(code.vector(0, FLOAT64)) for _ in range(3)]
    for at, lanes in code.sweep(0, count):
        zero = shares.vector(at, lanes).value.like(0)
        cost, square, disorder = parts = [code.variable(zero) for _ in totals]
        for j in code.range(0, k):
            u = shares.vector(j * count + at, lanes).value
            log, raised = logarithm(u), code.variable((u * u).where(m.equals(2), u))
            with code.when(m.differs(2) & m.differs(1)):
                raised.value = power_of_two(log.minimum(0) * m)
            cost.value += raised.value * costs.vector(j * count + at, lanes).value
            square.value += u * u
            disorder.value -= u * log
        for total, part in zip(totals, parts, strict=True):
            Memory(code, total.pointer, FLOAT64).vector(0, lanes).value += part.value
    cost_sum, squares, entropy = (total.value.sum() for total in totals)
    return cost_sum, squares, entropy * math.log(2)


@routine()
def trade_places(code: Code, shares: Memory, labels: Memory) -> None:
    """Where a sample's label is not the class of its largest share, swap those two shares."""
    k, count = shares.shape
    for at, lanes in code.sweep(0, count):
        label, first = labels.vector(at, lanes).value, shares.vector(at, lanes).value
        own, largest, leader = map(code.variable, (first, first, label.like(0)))
        for j in code.range(1, k):
            u = shares.vector(j * count + at, lanes).value
            own.value = u.where(label.equals(j), own.value)
            leader.value = label.like(j).where(u > largest.value, leader.value)
            largest.value = u.maximum(largest.value)
        for j in code.range(0, k):
            share = shares.vector(j * count + at, lanes)
            kept = own.value.where(leader.value.equals(j), share.value)
            share.value = largest.value.where(label.equals(j), kept)
