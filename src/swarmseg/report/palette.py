"""Colours for labels."""

import numpy as np

# The first few stay apart for readers with red-green colour blindness.
_CHOSEN = (
    "1f4e9c f7d94c 2aa889 d9572b 8fd0f2 7b2d6e f2a0c0 8c6d1f ededed 1c5c2e "
    "a58be0 f59b23 b5e08a 9e1b24 7f8c94 12a5e0 e03ca0 4a3422 6fb52c 5a3fe0"
)
_GOLDEN = 0x9E3779  # odd, so that its multiples visit each 24-bit colour once
_MOST_ORDERED = 255
_LUMA = (0.299, 0.587, 0.114)


def label_palette(count: int) -> np.ndarray:
    """uint8 colours, (count + 1, 3): black for 0, then a different one for each label.

    Up to 255 of them run from dark to bright, as classes do, so a picture stays recognisable.
    """
    codes = np.array([int(code, 16) for code in _CHOSEN.split()[:count]], np.int64)
    if count > len(codes):
        codes = (np.arange(count) % 0xFFFFFF + 1) * _GOLDEN
    colours = (np.append(0, codes)[:, None] >> (16, 8, 0)).astype(np.uint8)
    return colours[np.argsort(colours @ _LUMA)] if count <= _MOST_ORDERED else colours
