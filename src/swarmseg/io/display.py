"""What a viewer does to stored values: colour tables and rotation."""

import numpy as np

ORIENTATION_TAG = 274
_FEW_GREYS = 16


def colour_table(palette: np.ndarray, indices: np.ndarray) -> np.ndarray | None:
    """What each index stands for, as (n, 1) greys or (n, 3) colours; None for a mere grey ramp."""
    used = np.zeros(max(len(palette), 256), bool)
    used[indices] = True
    palette = np.pad(palette, ((0, len(used) - len(palette)), (0, 0)))
    if np.ptp(palette[used], axis=1).any():
        return palette
    reached = palette[: np.flatnonzero(used)[-1] + 1]
    steps = np.diff(reached[:, 0].astype(int))
    if len(steps) and not np.ptp(reached, axis=1).any():
        # A few uneven or falling greys are a compressor's choice of levels, not a ramp.
        even = np.ptp(steps) <= 1 and steps.all()
        rising = steps.min() >= 0 and (even or len(steps) >= _FEW_GREYS)
        if rising or (even and len(steps) >= _FEW_GREYS and steps.max() < 0):
            return None
    return palette[:, :1]


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """(Y, X, ...) pixels turned as an EXIF or TIFF orientation asks."""
    if orientation >= 5:
        pixels = pixels.swapaxes(0, 1)
    rows = -1 if orientation in (3, 4, 7, 8) else 1
    columns = -1 if orientation in (2, 3, 6, 7) else 1
    return np.ascontiguousarray(pixels[::rows, ::columns])


def turned_note(orientation: int) -> tuple[str, ...]:
    return ("Turned upright, as its orientation tag asks.",) if orientation > 1 else ()
