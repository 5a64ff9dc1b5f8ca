"""What a viewer does to stored values: colour tables and rotation."""

from collections.abc import Callable
from typing import Any

import numpy as np

ORIENTATION_TAG = 274


def colour_table(palette: np.ndarray, top: Callable[[], int]) -> np.ndarray | None:
    """What each index stands for, as (256, 1) greys or (256, 3) colours; None for a grey ramp.

    `top` finds the highest index in use, which seldom matters.
    """
    padded = np.pad(palette, ((0, 256 - len(palette)), (0, 0)))
    if np.ptp(palette, axis=1).any():
        return padded
    greys = palette[:, 0].astype(int)
    if len(greys) == 256 and (np.diff(greys) == -1).all():
        return None
    greys = np.trim_zeros(greys, "b")  # Writers fill the rest of a table with black.
    steps = np.diff(greys)
    if len(steps) < 2 or steps.min() < 0:
        return padded[:, :1]
    # A short table with gaps is a compressor's list of the greys in use, not a ramp.
    ramp = len(greys) == 256 or (greys[0] == 0 and np.ptp(steps) <= 1 and top() < len(greys))
    return None if ramp else padded[:, :1]


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """(Y, X, ...) pixels turned as an EXIF or TIFF orientation asks."""
    if orientation >= 5:
        pixels = pixels.swapaxes(0, 1)
    rows = -1 if orientation in (3, 4, 7, 8) else 1
    columns = -1 if orientation in (2, 3, 6, 7) else 1
    return np.ascontiguousarray(pixels[::rows, ::columns])


def known_orientation(tag: Any) -> int:
    return int(tag) if tag in range(1, 9) else 1


def turned_note(orientation: int) -> tuple[str, ...]:
    return ("Turned upright, as its orientation tag asks.",) if orientation > 1 else ()
