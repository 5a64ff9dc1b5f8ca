"""Weighs a pixel's class against its neighbours'. Classes count from 0; -1 is none."""

import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from swarmseg.cluster.simd.code import Code, Memory, Value, compile_small, routine
from swarmseg.cluster.simd.powers import power_of_two
from swarmseg.core.jit import kernel

_CERTAIN = 14  # a lead in log-likelihood whose margin rounds to 1
_BITS = 32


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
    size = costs.shape[1]
    for at, lanes in code.sweep(padding, size - padding, code.lanes // 2):
        own = nearest.vector(at, lanes).value
        zero, differences = costs.vector(at, lanes).value.like(0), code.variable(own.like(0))
        around = _Neighbours(code, ring, labels + at, lanes)
        for _, other in around:
            differences.value |= other ^ own
        new_labels.vector(at, lanes).value, new_margins.vector(at, lanes).value = own, zero + 1
        with code.when(differences.value.differs(0).any()):
            best, second = code.variable(zero - math.inf), code.variable(zero - math.inf)
            winner = code.variable(own)
            for label in around.classes(own, costs.shape[0]):
                votes, standing = code.variable(zero), code.variable(own.equals(label))
                for j, other in around:
                    vote = margins.vector(at + ring[j], lanes).value * pulls[j]
                    votes.value = (votes.value + vote).where(other.equals(label), votes.value)
                    standing.value |= other.equals(label)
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


@dataclass(frozen=True)
class _Neighbours:
    """The labels around a vector of pixels."""

    code: Code
    ring: Memory
    labels: Memory  # from the first pixel on
    lanes: int

    def __iter__(self) -> Iterator[tuple[Value, Value]]:
        for j in self.code.range(0, self.ring.shape[0]):
            yield j, self.labels.vector(self.ring[j], self.lanes).value

    def classes(self, own: Value, k: Value) -> Iterator[Value]:
        """A loop over the classes that are in `own` or around it, and perhaps a few more."""
        code, seen = self.code, self.code.variable(_bit(own))
        for _, other in self:
            seen.value |= _bit(other)
        for low in code.set_bits(seen.value.folded(operator.or_)):
            yield from code.range(low, k, _BITS)


def _bit(labels: Value) -> Value:
    """Classes `_BITS` apart share a bit."""
    return labels.like(1) << (labels & (_BITS - 1))
