"""Kernels that absorb small patches, on padded labels as one row. Label 0 is no class.

`axes` are the steps along that row to a pixel's neighbours, and a patch's pixels share faces.
"""

import numpy as np

from swarmseg.core.jit import exact_kernel

_TRACED, _STAYS, LASTS = 1, 2, 3  # in the patch being traced; large enough now; and for good


@exact_kernel
def mark_large(labels: np.ndarray, states: np.ndarray, axes: np.ndarray, min_size: int) -> None:
    """Mark most pixels of large patches as lasting: long runs, and the runs that touch those."""
    start = 0
    while start < len(labels):
        own, stop = labels[start], start + 1
        while stop < len(labels) and labels[np.uint64(stop)] == own:
            stop += 1
        lasts = own == 0 or stop - start >= min_size
        for step in axes:
            at = start - step
            while not lasts and at < stop - step:
                lasts = (labels[np.uint64(at)] == own) & (states[np.uint64(at)] == LASTS)
                at += 1
        if lasts:
            for at in range(start, stop):
                states[np.uint64(at)] = LASTS
        start = stop


@exact_kernel
def absorb(
    labels: np.ndarray,
    states: np.ndarray,
    seeds: np.ndarray,
    axes: np.ndarray,
    limit: int,
    min_size: int,
    k: int,
) -> int:
    """Give each patch of under `limit` pixels the class that most of its border meets.

    `seeds` are all the pixels that are not yet known to last. Returns how many patches changed.
    """
    patch = np.empty(min(min_size, len(labels)) + 2 * len(axes), np.int64)
    border, changed = np.zeros(k + 1, np.int64), 0
    for seed in seeds:
        if states[seed] == _STAYS:
            states[seed] = 0
    for seed in seeds:
        if states[seed]:
            continue
        own, patch[0], states[seed] = labels[seed], seed, _TRACED
        size, traced, state = 1, 0, 0
        while traced < size and state < _STAYS:
            at = patch[traced]
            traced += 1
            for side in range(2 * len(axes)):
                beside = at + axes[side >> 1] * (2 * (side & 1) - 1)
                if labels[beside] == own:
                    state = max(state, states[beside])
                    if not states[beside]:
                        patch[size], states[beside] = beside, _TRACED
                        size += 1
            if size >= min_size:  # Traced this far once, it need never be traced again.
                state = LASTS
        if size >= limit:
            state = max(state, _STAYS)
        winner, longest = own, 0
        for tally in range(2 * (state < _STAYS)):  # Count the border, and then clear the counts.
            for j in range(size):
                for side in range(2 * len(axes)):
                    other = labels[patch[j] + axes[side >> 1] * (2 * (side & 1) - 1)]
                    if other and other != own:
                        border[other] = 0 if tally else border[other] + 1
                        if border[other] > longest:
                            winner, longest = other, border[other]
        for j in range(size):
            labels[patch[j]], states[patch[j]] = winner, max(state, _STAYS) * (winner == own)
        changed += winner != own
    return changed
