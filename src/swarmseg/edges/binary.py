"""Layers of black-and-white cells with no feedback, on 64 cells to a word."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from swarmseg.core.jit import exact_kernel, helper
from swarmseg.edges.template import MAX_RADIUS, Template

_WORD = 64
_RIM = MAX_RADIUS + 1  # white rows; a tap in the last of them reads one word further
_MOST_COUNTED = 8  # matches, in three bits and their carry
_RUN = 512  # words that take all the taps together, so that their counts stay in cache


class _Rule(NamedTuple):
    """A cell is black if its first `required` taps match, and `least` of the others."""

    taps: np.ndarray  # (n, 3): rows, columns, and 1 where it is white that matches
    required: int
    least: int


class BitGrid:
    """Packs pictures of one shape, with a white rim. `&` and `|` work on them as they are."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._height, self._width = shape
        self._words = math.ceil((self._width + MAX_RADIUS) / _WORD)
        self._inside = self.packed(np.ones((1, self._width), bool))

    def packed(self, picture: np.ndarray) -> np.ndarray:
        rows = np.zeros((self._height + 2 * _RIM, self._words * _WORD // 8), np.uint8)
        rows[_RIM:-_RIM, : math.ceil(self._width / 8)] = np.packbits(picture, 1, "little")
        return rows.view(np.uint64)

    def unpacked(self, cells: np.ndarray) -> np.ndarray:
        return np.unpackbits(cells[_RIM:-_RIM].view(np.uint8), 1, self._width, "little").view(bool)

    def respond(self, cells: np.ndarray, *layers: Template) -> np.ndarray:
        """Where the simulator's output is black, with a white border."""
        for layer in layers:
            inputs, cells = cells, np.zeros(cells.shape, np.uint64)
            _match(inputs, self._inside, *_rule(layer.B.tobytes(), len(layer.B), layer.z), cells)
        return cells


@cache
def _rule(control: bytes, height: int, z: float) -> _Rule:
    """B*u + z > 0, for templates whose taps that may miss are all of one size."""
    weights = np.frombuffer(control).reshape(height, -1)
    ys, xs = np.nonzero(weights)
    taps = np.column_stack([ys - height // 2, xs - weights.shape[1] // 2, weights[ys, xs] < 0])
    # A tap that misses takes twice its size from the state of a perfect match.
    losses, best = 2 * np.abs(weights[ys, xs]), np.abs(weights).sum() + z
    spare = losses < best
    (loss,) = set(losses[spare]) or {best}
    least = int(spare.sum()) - (math.ceil(best / loss) - 1)
    if least > _MOST_COUNTED:
        raise ValueError(f"this template counts {least} matches")
    return _Rule(taps[np.argsort(spare)], int((~spare).sum()), max(least, 0))


@helper
def _matches(values: np.ndarray, at: int, shift: int, flip: int) -> int:
    one = np.uint64(1)  # The second word moves in two steps, since a shift by 64 is undefined.
    return (values[at] >> shift | values[at + one] << one << np.uint64(_WORD - 1) - shift) ^ flip


@exact_kernel
def _match(
    inputs: np.ndarray,
    inside: np.ndarray,
    taps: np.ndarray,
    required: int,
    least: int,
    outputs: np.ndarray,
) -> None:
    words, last = inputs.shape[1], inputs.size - _RIM * inputs.shape[1]
    values, allowed, results = inputs.ravel(), inside.ravel(), outputs.ravel()
    # Each cell's count has one bit in each of these, and starts `least` short of the carry.
    ones, twos = np.empty(_RUN, np.uint64), np.empty(_RUN, np.uint64)
    fours, carries = np.empty(_RUN, np.uint64), np.empty(_RUN, np.uint64)
    count = _MOST_COUNTED - least
    for start in range(_RIM * words, last, _RUN):
        length, first = np.uint64(min(_RUN, last - start)), np.uint64(start)
        for i in range(length):
            results[first + i] = allowed[first + i]
            ones[i], twos[i] = -(count & 1), -(count >> 1 & 1)
            fours[i], carries[i] = -(count >> 2 & 1), -(count >> 3)
        for tap in range(len(taps)):
            at = np.uint64(start + taps[tap, 0] * words + taps[tap, 1] // _WORD)
            shift, flip = np.uint64(taps[tap, 1] % _WORD), np.uint64(-taps[tap, 2])
            if tap < required:
                for i in range(length):
                    results[first + i] &= _matches(values, at + i, shift, flip)
                continue
            for i in range(length):
                one = _matches(values, at + i, shift, flip)
                two = one & ones[i]
                four = two & twos[i]
                carries[i] |= four & fours[i]
                ones[i], twos[i], fours[i] = ones[i] ^ one, twos[i] ^ two, fours[i] ^ four
        for i in range(length):
            results[first + i] &= carries[i]
