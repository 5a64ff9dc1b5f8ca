"""The moves that a search over centres makes beside local steps: start, relocate and match.

Callers supply the arrays to work in: a kernel that allocates takes longer to compile.
"""

import numpy as np

from swarmseg.cluster.simd.code import compile_small
from swarmseg.cluster.simd.draws import draw_by_error, lower_to
from swarmseg.cluster.simd.hard import nearest_centers
from swarmseg.core.jit import kernel


def relocate(rows: np.ndarray, weights: np.ndarray, batch: np.ndarray, draws: np.ndarray) -> None:
    """Move one centre of each member from where it is of little use to where the error is large.

    `draws` is (members, 2 + n) uniform numbers: a place by error, then rivals for the least use.
    """
    labels, (least, second) = (
        np.empty(len(weights), np.int32),
        np.empty((2, len(weights)), rows.dtype),
    )
    room = labels, least, second, np.empty(batch.shape[1])
    _relocate(rows, weights, batch, batch.astype(rows.dtype), draws, *room)


def spread(rows: np.ndarray, weights: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """(members, k) samples chosen by k-means++, from as many uniform `draws`."""
    places = np.empty(draws.shape, np.int64)
    _spread(rows, weights, draws, np.empty_like(weights), places)
    return places


def match(batch: np.ndarray, guide: np.ndarray) -> None:
    """Reorder each member's centres to lie beside the guide's, closest pairs first."""
    k = len(guide)
    _match(batch, batch.copy(), guide, np.empty((k, k)), *np.empty((2, k), np.int64))


@kernel
def _relocate(
    rows: np.ndarray,
    weights: np.ndarray,
    batch: np.ndarray,
    rounded: np.ndarray,
    draws: np.ndarray,
    labels: np.ndarray,
    least: np.ndarray,
    second: np.ndarray,
    use: np.ndarray,
) -> None:
    compile_small()
    k = len(use)
    for member in range(len(batch)):
        nearest_centers(rows, 0, rounded[member], labels, least, second)
        for j in range(k):
            use[j] = 0
        for i in range(len(weights)):
            use[np.uint32(labels[i])] += weights[i] * (second[i] - least[i])
        place = draw_by_error(weights, least, draws[member, 0])
        mover = int(draws[member, 1] * k)
        for draw in range(2, draws.shape[1]):
            rival = int(draws[member, draw] * k)
            if rival != labels[place] and (use[rival] < use[mover] or mover == labels[place]):
                mover = rival
        for channel in range(len(rows)):
            batch[member, mover, channel] = rows[channel, place]


@kernel
def _spread(
    rows: np.ndarray, weights: np.ndarray, draws: np.ndarray, least: np.ndarray, places: np.ndarray
) -> None:
    compile_small()
    for member in range(len(places)):
        for i in range(len(least)):
            least[i] = 1
        for j in range(places.shape[1]):
            places[member, j] = place = draw_by_error(weights, least, draws[member, j])
            lower_to(rows, place, least, j == 0)


@kernel
def _match(
    batch: np.ndarray,
    before: np.ndarray,
    guide: np.ndarray,
    gaps: np.ndarray,
    slots: np.ndarray,
    free: np.ndarray,
) -> None:
    compile_small()
    k, channels = guide.shape
    for member in range(len(batch)):
        left, a = k, 0
        for slot in range(k):
            slots[slot] = free[slot] = slot
            for other in range(k):
                gap = 0.0
                for channel in range(channels):
                    gap += (guide[slot, channel] - before[member, other, channel]) ** 2
                gaps[slot, other] = gap
        while left:  # Follow nearest neighbours until two choose each other.
            b = 0
            for other in range(left):
                if gaps[slots[a], free[other]] < gaps[slots[a], free[b]]:
                    b = other
            chosen = a
            for other in range(left):
                if gaps[slots[other], free[b]] < gaps[slots[chosen], free[b]]:
                    chosen = other
            if chosen == a:
                for channel in range(channels):
                    batch[member, slots[a], channel] = before[member, free[b], channel]
                left -= 1
                slots[a], free[b], chosen = slots[left], free[left], 0
            a = chosen
