"""The gain and offset of each frame of a long series.

Matching each frame through the one before would add up thousands of small errors. Instead, each
band of each shot is matched as a whole: cell by cell if it is still, and else by its histogram.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from swarmseg.change.lattice import BandCells, read_cells
from swarmseg.change.moving import light_changes
from swarmseg.change.panning import worsens_overlaps
from swarmseg.change.shots import find_shots, has_detail
from swarmseg.change.still import still_lines
from swarmseg.core.image import Image
from swarmseg.core.levels import has_few_levels
from swarmseg.core.threads import thread_map

NEGLIGIBLE = 0.05  # of a band's standard deviation

# A shot is matched if it has so many frames, or this share of them all. Shorter ones arise by
# chance among unrelated pictures, and each is one more chance to take movement for light.
_SHOT_FRAMES, _SHOT_SHARE = 64, 1 / 8
_LEAST_FRAME = 256  # pixels; smaller frames cannot be matched one by one either
_ROUNDING = 12**-0.5  # the standard deviation of its error


class SeriesLight(NamedTuple):
    """`gain * value + offset` puts each frame on the scale of the first."""

    gain: np.ndarray  # (T, C)
    offset: np.ndarray  # (T, C)
    matched: np.ndarray  # (T,): whether a frame is in a shot
    varies: bool  # If not, every gain is 1 and every offset 0.
    whole_type: str | None  # the image's own integer type, if the results lose nothing in it


def match_series(image: Image) -> SeriesLight | None:
    """A band in a calibrated unit keeps its values. None if frames are too thin to have cells."""
    cells, layout = read_cells(image)
    roomy = image.n_pixels >= _LEAST_FRAME * image.grid_shape[0]
    if roomy and not any(has_detail(band.values, layout) for band in cells):
        return None
    bands = [number for number, band in enumerate(image.band_info) if not band.calibrated]
    found = thread_map(partial(_match_band, layout=layout), [cells[band] for band in bands])
    lines, matched, varies = zip(*found, strict=True)
    shape = image.grid_shape[0], image.n_channels
    gain, offset = np.ones(shape), np.zeros(shape)
    if any(varies):
        gain[:, bands], offset[:, bands] = np.transpose(lines, (1, 2, 0))
    stays = any(varies) and has_few_levels(image) and image.nodata is None
    stays = stays and _fits_type(cells[0], gain[:, 0], offset[:, 0], image.pixels.dtype)
    whole_type = image.pixels.dtype.name if stays else None
    return SeriesLight(gain, offset, np.any(matched, axis=0), any(varies), whole_type)


def _fits_type(cells: BandCells, gain: np.ndarray, offset: np.ndarray, dtype: np.dtype) -> bool:
    """Whether rounding is negligible, and the darkest and brightest cells stay within the type."""
    seen, limits = cells.contrast > 0, np.iinfo(dtype)
    level, contrast = gain * cells.level + offset, gain * cells.contrast
    darkest, brightest = (level + contrast * cells.shapes[:, end] for end in (0, -1))
    fine = NEGLIGIBLE * contrast[seen].mean() >= _ROUNDING
    beyond = np.maximum(limits.min - darkest, brightest - limits.max)
    return bool(fine and (beyond <= NEGLIGIBLE * contrast)[seen].all())


def _match_band(cells: BandCells, layout: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray, bool]:
    """The (2, T) gains and offsets, which frames are in a shot, and whether its light varies."""
    length = len(cells.values)
    shots = find_shots(cells.values, layout, min(_SHOT_FRAMES, int(_SHOT_SHARE * length)))
    lines, matched, varies = np.repeat([[1.0], [0.0]], length, 1), np.zeros(length, bool), False
    for times in shots:
        matched[times] = True
    # An empty frame, or a jump of the stage, does not undo the bleaching so far.
    latest = np.maximum.accumulate(np.arange(length) * matched)
    for times in shots:
        gain, offset = lines[:, latest[max(times[0] - 1, 0)]].tolist()
        lines[0, times], lines[1, times] = gain, offset
        if own := _match_shot(cells, layout[-1], times):
            lines[:, times], varies = (gain * own[0], gain * own[1] + offset), True
    return lines[:, latest], matched, varies


def _match_shot(
    cells: BandCells, width: int, times: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """The gains and offsets to its first frame; None if none outweighs the error of matching."""
    level, contrast = cells.level[times], cells.contrast[times]
    variance = (contrast**2).mean() + level.var()
    if np.ptp(level) ** 2 + np.ptp(contrast) ** 2 <= NEGLIGIBLE**2 * variance:
        return None
    light, error = light_changes(cells.shapes, cells.level, cells.contrast, times)
    gain = np.exp(-light[:, 1])
    centre = level - light[:, 0]  # what the level becomes
    if still := still_lines(cells.values, times):
        # Frames that do not match the anchor follow their histogram between those that do.
        known, slopes, heights, error = still
        spread = np.median(contrast * gain)
        gain *= np.interp(times, times[known], spread * slopes / (contrast * gain)[known])
        centre += np.interp(times, times[known], spread * heights - centre[known])
    centre, gain = level[0] + (centre - centre[0]) / gain[0], gain / gain[0]
    moves = (centre - level) ** 2 + ((gain - 1) * contrast) ** 2
    if moves.max() <= max(NEGLIGIBLE, error) ** 2 * variance:
        return None
    line = gain, centre - gain * level
    return line if still or not worsens_overlaps(cells, width, times, *line) else None
