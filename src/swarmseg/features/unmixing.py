"""Optical density, and the amount of each stain in a bright-field picture.

Stains multiply the light that passes, so their densities add (Ruifrok and Johnston, 2001). Their
colours are the extreme directions of the densities in their best plane (Macenko et al., 2009).
"""

import numpy as np

# Ruifrok and Johnston's unit densities in red, green and blue: haematoxylin, then eosin.
STANDARD_STAINS = np.array([[0.650, 0.704, 0.286], [0.072, 0.990, 0.105]])
DARKEST = 1 / 255  # of white: one step of an 8-bit scan, under which density is not measured

_CLEAR_DENSITY = 0.15  # Macenko's limit: fainter pixels have no reliable direction
_EXTREME_PERCENT = 1.0  # Macenko's robust extremes
_FEWEST_STAINED = 32
_NARROWEST_ANGLE = np.radians(10)  # closer extremes are one stain's own spread


def optical_density(pixels: np.ndarray, white: float | np.ndarray) -> np.ndarray:
    """`-log10(pixels / white)` as float32, from 0 at `white` (one value, or one a channel) up."""
    passed = np.asarray(pixels, np.float32) / np.asarray(white, np.float32)
    return -np.log10(np.clip(passed, DARKEST, 1, out=passed), out=passed)


def find_stains(density: np.ndarray) -> np.ndarray:
    """Two unit stain vectors as (2, 3) rows, haematoxylin first, from (..., 3) RGB densities.

    Blank glass gives the standard pair. Where one stain alone shows, it takes the place of the
    standard one that it is nearer to.
    """
    rows = np.asarray(density, np.float64).reshape(-1, 3)
    rows = rows[np.linalg.norm(rows, axis=1) > _CLEAR_DENSITY]
    stains = _unit(STANDARD_STAINS)
    if len(rows) < _FEWEST_STAINED:
        return stains
    _, second, first = np.linalg.eigh(np.einsum("ni,nj->ij", rows, rows))[1].T
    first = first * np.sign(first.sum())
    angles = np.arctan2(rows @ second, rows @ first)
    ends = np.percentile(angles, [_EXTREME_PERCENT, 100 - _EXTREME_PERCENT])
    if ends[1] - ends[0] < _NARROWEST_ANGLE:
        stains[np.argmax(stains @ first)] = first
        return stains
    found = _unit(np.maximum(np.outer(np.cos(ends), first) + np.outer(np.sin(ends), second), 0))
    return found[np.argsort(-found[:, 0])]  # Haematoxylin is blue: it absorbs the more red.


def unmix(density: np.ndarray, stains: np.ndarray) -> np.ndarray:
    """The least-squares amount of each of (n, 3) `stains` in (..., 3) densities, as (..., n)."""
    weights = np.linalg.pinv(stains).astype(np.float32)
    # Not a matrix product, whose rounding would depend on the shape of the block.
    red, green, blue = (np.multiply.outer(weights[c], density[..., c]) for c in range(3))
    return np.moveaxis(red + green + blue, 0, -1)  # NumPy is slow along a short last axis.


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
