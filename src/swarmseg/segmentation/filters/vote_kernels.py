"""Weighs a pixel's class against its neighbours'. Classes count from 0; -1 is none."""

import math
import operator

import numpy as np

from swarmseg.cluster.simd.code import Code, Memory, Value, compile_small, routine
from swarmseg.cluster.simd.powers import power_of_two
from swarmseg.core.jit import kernel

_CERTAIN = 14  # a lead in log-likelihood whose margin rounds to 1
_NO_CLASS = 1 << 30  # above every class


@kernel
def relax(
    costs: np.ndarray,
    precision: float,
    nearest: np.ndarray,
    ring: np.ndarray,
    pulls: np.ndarray,
    labels: np.ndarray,
    margins: np.ndarray,
    new_labels: np.ndarray,
    new_margins: np.ndarray,
) -> None:
    """One mean-field step of a Potts model.

    Each neighbour votes for its own class, by its pull times its margin: how much likelier that
    class is than the next. A class scores its votes less `precision` times its (k, n) `costs`.
    Only the `nearest` class and those voted for can win.
    """
    compile_small()
    padding = 0
    for offset in ring:
        padding = max(padding, offset)
    for i in range(padding):
        new_labels[i], new_margins[i] = new_labels[-1 - i], new_margins[-1 - i] = -1, 1
    _elect(
        costs, precision, nearest, ring, pulls, labels, margins, padding, new_labels, new_margins
    )


@routine()
def _elect(
    code: Code,
    costs: Memory,
    precision: Value,
    nearest: Memory,
    ring: Memory,
    pulls: Memory,
    labels: Memory,
    margins: Memory,
    padding: Value,
    new_labels: Memory,
    new_margins: Memory,
) -> None:
    """A vector of pixels goes through the classes that any of them has around it, lowest first."""
    size = costs.shape[1]
    for at, lanes in code.sweep(padding, size - padding, code.lanes // 2):
        own = nearest.vector(at, lanes).value
        zero = costs.vector(at, lanes).value.like(0)
        lowest, highest = code.variable(_or_last(own)), code.variable(own)
        seen = code.variable(_bit(own))
        for j in code.range(0, ring.shape[0]):
            other = labels.vector(at + ring[j], lanes).value
            lowest.value = _or_last(other).minimum(lowest.value)
            highest.value = other.maximum(highest.value)
            seen.value |= _bit(other)
        new_labels.vector(at, lanes).value, new_margins.vector(at, lanes).value = own, zero + 1
        first, last = lowest.value.folded(Value.minimum), highest.value.folded(Value.maximum)
        with code.when(first < last):
            best, second = code.variable(zero - math.inf), code.variable(zero - math.inf)
            winner, bits = code.variable(own), seen.value.folded(operator.or_)
            for label in code.range(first, last + 1):
                with code.when((bits & _bit(bits.like(label))).differs(0)):
                    votes, standing = code.variable(zero), code.variable(own.equals(label))
                    for j in code.range(0, ring.shape[0]):
                        agrees = labels.vector(at + ring[j], lanes).value.equals(label)
                        vote = margins.vector(at + ring[j], lanes).value * pulls[j]
                        votes.value += vote.where(agrees, 0)
                        standing.value |= agrees
                    score = votes.value - costs.vector(size * label + at, lanes).value * precision
                    score = score.where(standing.value, -math.inf)
                    wins = (score > best.value) | (score.equals(best.value) & own.equals(label))
                    winner.value = own.like(label).where(wins, winner.value)
                    second.value = score.minimum(best.value).maximum(second.value)
                    best.value = score.maximum(best.value)
            lead = best.value - second.value
            odds = power_of_two(lead.minimum(_CERTAIN) * -math.log2(math.e))
            margin = ((zero + 1 - odds) / (odds + 1)).where(lead < _CERTAIN, 1)
            new_labels.vector(at, lanes).value = winner.value.where(own > -1, own)
            new_margins.vector(at, lanes).value = margin


def _or_last(labels: Value) -> Value:
    return labels.where(labels > -1, _NO_CLASS)


def _bit(labels: Value) -> Value:
    """Classes 32 apart share a bit, which only costs a look at one that is not there."""
    return labels.like(1) << (labels & 31)
