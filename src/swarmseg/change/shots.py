"""Sorts the frames of a series into shots: frames that show one ground, however it moves."""

import numpy as np

from swarmseg.change.lattice import FEWEST_CELLS
from swarmseg.core.jit import helper, kernel
from swarmseg.core.spread import scattered

# The least correlation of detail. Fields of one plate reach 0.19; a scene 70% flooded keeps 0.42.
SAME_GROUND = 0.3

_TRIED_FRAMES = 8
_OPEN_SHOTS = 8  # the latest, to which a frame may return after a blank or another position
_SURELY_SAME = 0.5  # 7 standard deviations of the correlation of unrelated noise


def find_shots(values: np.ndarray, layout: tuple[int, ...], shortest: int) -> list[np.ndarray]:
    """The times of each shot of `shortest` frames or more, in the order in which they start.

    `values` are (T, n) standardised cells, which lie on a (Z, Y, X) `layout`.
    """
    inner = np.zeros(layout, bool)
    inner[:, 1:-1, 1:-1] = True
    firsts = _first_frames(values, inner.ravel(), layout[-1])
    starts = np.flatnonzero(np.bincount(firsts) >= shortest)
    return [np.flatnonzero(firsts == start) for start in starts]


def has_detail(values: np.ndarray, layout: tuple[int, ...]) -> bool:
    """Whether any of some frames has enough neighbouring cells for `find_shots` to go by."""
    twice = values[scattered(len(values), _TRIED_FRAMES).repeat(2)]  # A frame matches itself.
    return min(layout[1:]) > 2 and bool(find_shots(twice, layout, 2))


@kernel
def _first_frames(values: np.ndarray, inner: np.ndarray, width: int) -> np.ndarray:
    """Where each frame's shot starts. A frame joins the shot whose latest frame is most alike."""
    firsts = np.arange(len(values))  # an earlier frame of the same shot, until the end
    details = np.zeros((_OPEN_SHOTS + 1, 2, values.shape[1]), np.float32)
    starts, latest = np.full(_OPEN_SHOTS + 1, -1), np.full(_OPEN_SHOTS + 1, -1)  # -1 if free
    scores = np.zeros(_OPEN_SHOTS + 1, np.float32)
    for time in range(len(values)):
        own = latest.argmin()
        latest[own] = -1
        if not _fill_detail(values[time], inner, width, details[own]):
            continue
        for shot in range(len(scores)):
            whole = clipped = np.float32(0)
            for i in range(values.shape[1] if latest[shot] >= 0 else 0):
                whole += details[own, 0, i] * details[shot, 0, i]
                clipped += details[own, 1, i] * details[shot, 1, i]
            scores[shot] = max(whole, clipped)
        # Shots that are surely of this ground become one: a cloud may have parted them.
        least, start = max(SAME_GROUND, min(scores[scores.argmax()], _SURELY_SAME)), time
        for shot in range(len(scores)):
            if scores[shot] >= least:
                later, start = max(start, starts[shot]), min(start, starts[shot])
                firsts[later], latest[shot] = start, -1
        starts[own], latest[own] = start, time
    for time in range(len(values)):
        firsts[time] = firsts[firsts[time]]
    return firsts


@helper
def _fill_detail(cells: np.ndarray, inner: np.ndarray, width: int, detail: np.ndarray) -> bool:
    """Centred second differences of unit length, whole and clipped; False if there are too few.

    Shading leaves none. Sparse cells show only in the greatest, but a cloud's edges swamp those.
    """
    zero, one = np.float32(0), np.float32(1)
    left, middle, right = cells[width - 1 :], cells[width:], cells[width + 1 :]
    below, inside, whole, clipped = cells[2 * width :], inner[width:], detail[0], detail[1]
    total = count = zero
    for i in range(len(below)):
        bend = cells[i] + below[i] + left[i] + right[i] - np.float32(4) * middle[i]
        known = inside[i] & (bend == bend)
        whole[i], clipped[i] = bend if known else zero, one if known else zero
        total, count = total + whole[i], count + clipped[i]
    mean, sizes, squares = total / count, zero, zero
    for i in range(len(below)):
        whole[i] -= mean * clipped[i]
        sizes, squares = sizes + abs(whole[i]), squares + whole[i] * whole[i]
    if count < FEWEST_CELLS or not squares > 0:
        return False
    bound, clipped_squares = sizes / count, zero
    for i in range(len(below)):
        clipped[i] = min(max(whole[i], -bound), bound)
        clipped_squares += clipped[i] * clipped[i]
    scale, clipped_scale = one / np.sqrt(squares), one / np.sqrt(clipped_squares)
    for i in range(len(below)):
        whole[i] *= scale
        clipped[i] *= clipped_scale
    return True
