"""Filters on the rows of a `Lattice`. `valid` is 1 or 0, and offsets are distances along a row."""

import numpy as np

from swarmseg.core.jit import exact_kernel, helper, kernel

_STRIP = 256  # pixels whose windows are sorted side by side


@kernel
def medians(values: np.ndarray, valid: np.ndarray, ring: np.ndarray, out: np.ndarray) -> None:
    """The median of each pixel and its valid neighbours; of two middle values, the higher."""
    count, margin = len(ring) + 1, 0
    for offset in ring:
        margin = max(margin, offset)
    work, filler = np.empty((count, _STRIP), np.float32), np.empty(_STRIP, np.float32)
    for start in range(margin, len(values) - margin, _STRIP):
        size = min(_STRIP, len(values) - margin - start)
        for i in range(size):
            filler[i] = np.inf
        for j in range(count):
            first = start + (ring[j] if j < len(ring) else 0)
            row, source, present = work[j], values[first:], valid[first:]
            for i in range(size):  # Absent values go to each end in turn, and so cancel.
                value, end = source[i], filler[i]
                row[i] = value if present[i] > 0 else end
                filler[i] = end if present[i] > 0 else -end
        for j in range(count // 2 + 1):
            least = work[j]
            for rest in range(j + 1, count):
                row = work[rest]
                for i in range(size):
                    a, b = least[i], row[i]
                    least[i], row[i] = min(a, b), max(a, b)
        middle, present, target = work[count // 2], valid[start:], out[start:]
        for i in range(size):
            target[i] = middle[i] if present[i] > 0 else np.float32(0)


@helper
def _support(
    value: float, current: np.ndarray, at: int, ring: np.ndarray, weights: np.ndarray
) -> float:
    total = 0.0
    for j in range(len(ring)):
        total += weights[j] * (abs(current[np.uint64(at + ring[j])] - value) <= 1)
    return total


@exact_kernel
def mend(
    values: np.ndarray,
    suspects: np.ndarray,
    current: np.ndarray,
    ring: np.ndarray,
    weights: np.ndarray,
    odds: float,
    sources: np.ndarray,
) -> None:
    """For each of the `suspects`, the pixel of `current` whose value it should take, or else -1.

    A value's support is the weight of the neighbours within 1 of it; `weights` sum to 1, and absent
    pixels are NaN. A suspect keeps its value unless a neighbour's has `odds` times the support.
    """
    for n in range(len(suspects)):
        at, sources[n] = suspects[n], -1
        best = odds * _support(values[at], current, at, ring, weights)
        for offset in ring:
            if best >= 1:
                break
            support = _support(current[at + offset], current, at, ring, weights)
            if support > best:
                sources[n], best = at + offset, support
                if support > 0.5:
                    break


@kernel
def dilate_under(marker: np.ndarray, ceiling: np.ndarray, axes: np.ndarray, steps: int) -> None:
    """Replace `marker`, `steps` times, by its 3-wide maximum, held at or below `ceiling`."""
    before = np.empty(len(marker), np.float32)
    for _ in range(steps):
        for stride in axes:
            for i in range(len(marker)):
                before[i] = marker[i]
            middle, last, target = before[stride:], before[2 * stride :], marker[stride:]
            for i in range(len(last)):
                target[i] = max(before[i], middle[i], last[i])
        for i in range(len(marker)):
            marker[i] = min(marker[i], ceiling[i])


@kernel
def box_sums(values: np.ndarray, axes: np.ndarray, radii: np.ndarray) -> None:
    """In place, sum each row of `values` over a box with these `radii` along the `axes`."""
    size = values.shape[1]
    before = np.empty(size, np.float32)
    for j in range(len(values)):
        row = values[j]
        for axis in range(len(axes)):
            for i in range(size):
                before[i] = row[i]
            for step in range(1, radii[axis] + 1):
                later, ahead = row[step * axes[axis] :], before[step * axes[axis] :]
                for i in range(len(ahead)):
                    row[i] += ahead[i]
                for i in range(len(ahead)):
                    later[i] += before[i]
