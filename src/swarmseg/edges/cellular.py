"""The default detector's strength: each gradient ridge's chance of being an edge."""

import numpy as np

from swarmseg.core.threads import thread_map
from swarmseg.edges import multilayer, ridges
from swarmseg.edges.channels import Channels
from swarmseg.edges.context import context_inputs
from swarmseg.edges.gradients import COARSEST_CELL

_LEVEL_SHARE = 0.65  # of the expected F; the best on the tuning photographs
_LOWEST_LEVEL = 0.15  # an image whose ridges are all weaker than this has no edge
_HIGHEST_LEVEL = 0.5  # above this, a ridge is more likely an edge than not


def reach(channels: Channels) -> int:
    """How far from a pixel its strength looks, and the margin that aligning the grids may cut."""
    return ridges.reach(channels) + multilayer.REACH + COARSEST_CELL


def signed_strength(
    pixels: np.ndarray, valid: np.ndarray | None, origin: tuple[int, ...], channels: Channels
) -> np.ndarray:
    """The chance that each pixel is an edge, negated where noise could have made its gradient.

    `pixels` is (Y, X, bands), and starts at `origin` in its slice.
    """
    strength = np.zeros(pixels.shape[:2], np.float32)
    # Every block's grids are those of the whole slice.
    top, left = (-start % COARSEST_CELL for start in origin)
    aligned = np.s_[top:, left:]
    tiles, sums = ridges.find_ridges(
        pixels[aligned], None if valid is None else valid[aligned], channels
    )
    context = multilayer.context_of(context_inputs(sums))
    corner = top * pixels.shape[1] + left

    def fill(tile: ridges.Ridges) -> None:
        chances = multilayer.edge_chances(tile, context)
        rows, columns = tile.places
        places = rows * np.intp(pixels.shape[1]) + columns + corner
        strength.ravel()[places] = np.where(tile.sure, chances, -chances)

    thread_map(fill, tiles)
    return strength


def start_level(counts: np.ndarray) -> float:
    """The strength that starts an edge, from the histogram of positive strengths over 0 to 1.

    If strengths are chances, the best expected F comes at a threshold of half that F (Lipton, Elkan
    and Naryanaswamy, 2014). So it is high beside clear outlines, and low where all are unsure. A
    little over half is taken, because linking then adds weaker pixels.
    """
    strengths = (np.arange(len(counts)) + 0.5) / len(counts)
    found, right = counts[::-1].cumsum(), (counts * strengths)[::-1].cumsum()
    expected = 2 * right / np.maximum(found + right[-1], 1)
    return float(np.clip(_LEVEL_SHARE * expected.max(), _LOWEST_LEVEL, _HIGHEST_LEVEL))
