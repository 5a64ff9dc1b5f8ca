"""How common each brightness is in a whole image, by which a sample of its tiles is weighed.

A few hundred tiles misjudge that, and those that were taken for their extremes exaggerate it.
"""

from dataclasses import dataclass

import numpy as np

from swarmseg.core.blocks import Block
from swarmseg.core.spread import GOLDEN_BITS
from swarmseg.core.threads import spans, thread_map

CENSUS_PIXELS = 1 << 17
_MOST_STRATA, _FEWEST_EACH = 32, 256  # So many pixels give a stratum's size to about 6%.
_PIECE = 1 << 16
_FLOAT32_WHOLES = 1 << 24  # Up to here, float32 sums whole numbers exactly.


@dataclass(frozen=True, eq=False)
class Census:
    shades: np.ndarray  # rising: the brightness of valid pixels from all over the image
    pixels: int  # that are valid in the whole image

    def weights(self, shades: np.ndarray, priors: np.ndarray) -> np.ndarray:
        """How many pixels each of a sample stands for: its prior, post-stratified by brightness."""
        count = min(_MOST_STRATA, len(self.shades) // _FEWEST_EACH)
        if count < 2:
            return priors * (self.pixels / priors.sum())
        # Equal counts resolve the dense parts; equal widths, the tails and the gaps.
        steps, low, high = np.arange(1, count) / count, float(shades.min()), float(shades.max())
        by_count = self.shades[(steps * len(self.shades)).astype(int)]
        edges = np.union1d(by_count, low * (1 - steps) + high * steps)
        pieces = (shades[span] for span in spans(len(shades), _PIECE))
        strata = np.concatenate(thread_map(edges.searchsorted, pieces))
        ends = self.shades.searchsorted(edges, "right")
        whole = np.diff(ends, prepend=0, append=len(self.shades)) * (self.pixels / len(self.shades))
        sampled = np.bincount(strata, priors, len(whole))
        return np.maximum(1, priors * (whole / np.maximum(sampled, 1))[strata])


def census_shades(shades: np.ndarray, block: Block, stride: int) -> np.ndarray:
    """The valid ones of every `stride`-th pixel along each row, from a start that varies."""
    depth, height, width = shades.shape
    time, front, top, left = block.origin
    planes = time + front + np.arange(depth, dtype=np.uint64)[:, None]
    lots = (planes * GOLDEN_BITS + np.arange(top, top + height, dtype=np.uint64)) * GOLDEN_BITS
    starts = ((lots >> np.uint64(32)) * np.uint64(stride) >> np.uint64(32)).astype(np.int64)
    x = (starts[..., None] - left) % stride + np.arange(0, width, stride)
    z, y, _ = inside = np.nonzero(x < width)
    found = shades[z, y, x[inside]]
    return found[~np.isnan(found)]


def shades_of(pixels: np.ndarray, valid: np.ndarray | None) -> np.ndarray:
    """The sum of the channels; NaN where a pixel does not count."""
    first, *others = np.moveaxis(pixels, -1, 0)
    valid = None if valid is None or valid.all() else valid
    if valid is None and not others:
        return first
    small = first.dtype.kind != "f" and (1 + len(others)) << 8 * first.itemsize <= _FLOAT32_WHOLES
    total = first.astype(np.float32 if small else np.float64)
    if valid is not None:
        total[~valid] = np.nan
    for channel in others:
        np.add(total, channel, out=total, where=True if valid is None else valid)
    return total
