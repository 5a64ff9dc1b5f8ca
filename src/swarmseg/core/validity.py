"""Which pixels, and which bands, hold a measurement."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from swarmseg.core.arrays import Array, is_lazy
from swarmseg.core.scheduling import computed
from swarmseg.core.threads import fixed_spans

_SCAN_VALUES = 1 << 20  # looked at together in the search for empty bands
_WORD_BYTES = (1, 2, 4, 8)  # so many bands' answers can be read as one number


def valid_pixels(
    pixels: Array, mask: Array | None, nodata: Sequence[float | None] | None
) -> Array | None:
    """Which channels-last pixels count, or None if nothing could rule one out."""
    valid = mask
    if pixels.dtype.kind == "f":
        finite = np.isfinite(pixels)
        if is_lazy(finite) or not finite.all():
            valid = finite.all(-1) if valid is None else valid & finite.all(-1)
    declared = [value for value in nodata or () if value is not None]
    # One look at all the bands together is many times quicker than one at each.
    if len(set(declared)) == 1 and not is_lazy(pixels):
        fill, bands = declared[0], pixels.shape[-1]
        if fill == 0 and pixels.dtype.kind == "u" and pixels.min(initial=1):
            return valid
        equal = pixels == fill
        if not equal.any():
            return valid
        if len(declared) == bands and bands in _WORD_BYTES and equal.flags.c_contiguous:
            measured = equal.view(f"u{bands}")[..., 0] == 0
            return measured if valid is None else valid & measured
    for channel, value in enumerate(nodata or ()):
        if value is not None:
            measured = pixels[..., channel] != value
            valid = measured if valid is None else valid & measured
    return valid


def measured_bands(grid: Array, nodata: Sequence[float | None] | None) -> np.ndarray:
    """Whether each band of a (T, Z, Y, X, C) array has a valid pixel. It reads only until then."""
    nodata = nodata or (None,) * grid.shape[-1]
    rows = max(1, _SCAN_VALUES // math.prod(grid.shape[3:]))
    sides = grid.chunksize[2:4] if is_lazy(grid) else (rows,)
    measured = np.zeros(grid.shape[-1], bool)
    for plane in np.ndindex(grid.shape[:2]):
        for window in itertools.product(*map(fixed_spans, grid.shape[2:], sides)):
            piece = computed([grid[*plane, *window]])[0] if is_lazy(grid) else grid[*plane, *window]
            for band in np.flatnonzero(~measured).tolist():
                valid = valid_pixels(piece[..., band, None], None, [nodata[band]])
                measured[band] = valid is None or valid.any()
            if measured.all():
                return measured
    return measured
