"""Finds fill that a file does not declare: padding, the area outside a swath, a scale bar.

Fill is a spike of one exact value, in connected areas, that the rest's noise cannot explain. It is
judged on scattered cells of 2 x 2 pixels, which show what is flat, what borders it, and the noise.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from swarmseg.core.blocks import Block, map_blocks
from swarmseg.core.image import Image
from swarmseg.core.probes import probe, spread_places

_PIXELS_PER_CELL = 32
_CELLS = (1 << 12, 1 << 15)  # the fewest and the most: 4,096 meet a bar on 0.5% twenty times
_MASKED_CELLS = 1 << 18  # the most where a mask may keep few of them
_MOST_VALUES = 1 << 19  # cells x channels
_MOST_BANDS = 6  # that are judged, evenly spread
_MOST_FILLS = 3
_FEWEST_HITS = 3  # cells that hold the value
_FEWEST_CELLS = 16  # of the rest, to measure its noise
_CONNECTED = 0.5  # Cohen's kappa between neighbours; 0 for impulses, near 1 for areas
_REMOTE_SPANS = 2  # 65535 is three spans beyond 14-bit data
_STRAY = 0.005  # the share of the rest, such as hot pixels, that may lie beyond its span
# Noise or blur that is clipped reaches the flat value gradually. Fill is met in one jump.
_NEAR_JUMP = 1 / 6  # of the border's median jump, below which a ramp leaves 8% of the border
_GRADUAL_SHARE = 0.05  # of the border; skull-stripped scans have up to 0.02
_GRADUAL_SHARE_ON_MAPS = 0.25  # where three bands or more agree; an 8-bit Landsat scene has 0.1
_NOISELESS_SHARE = 0.8  # of cells; pixels that were doubled in size give 0.75
_STRUCTURE = 0.1  # the least correlation between neighbours that is not plain noise
_WHITES = (1, 255)
_CONVENTIONAL = (-999, -9999, -99999, -999999, -32767)  # never a measurement, even one by one
_HUGE = 1e19  # as are float32's limits, NetCDF's 9.97e36 and the climate models' 1e20
_ROWS, _COLUMNS = np.array([[0, 0, 1, 1], [0, 1, 0, 1]])[..., None]


@dataclass(frozen=True)
class Fill:
    """A value that stands for no measurement."""

    values: tuple[float, ...]  # one for each band
    # Far outside the data, and so fill in any one band. Otherwise it is fill where all bands hold
    # it, and may be what the user thinks of as the background.
    remote: bool

    def covers(self, pixels: np.ndarray) -> np.ndarray:
        """Which channels-last pixels are this fill."""
        values = np.array(self.values, pixels.dtype)
        if self.remote:
            equal = pixels == values[0]
            return equal.any(-1) if equal.any() else equal[..., 0]
        covered = pixels[..., 0] == values[0]
        for band in range(1, len(values) if covered.any() else 0):
            covered &= pixels[..., band] == values[band]
        return covered

    def __str__(self) -> str:
        shown = self.values[:1] if len(set(self.values)) == 1 else self.values
        return ", ".join(
            f"{value:g}" if isinstance(value, float) else str(value) for value in shown
        )


def find_fill(image: Image) -> tuple[Fill, ...]:
    """The undeclared fill among the pixels that count; most images have none."""
    if image.pixels.dtype == bool or min(image.grid_shape[2:]) < 2:
        return ()
    most = _CELLS[1] if image.mask is None else _MASKED_CELLS
    count = min(image.n_pixels // _PIXELS_PER_CELL, most, _MOST_VALUES // image.n_channels)
    t, z, y, x = spread_places(image.grid_shape, image.n_channels, max(count, _CELLS[0]), margin=1)
    cells, valid = probe(image, (t, z, y + _ROWS, x + _COLUMNS))
    counted = valid.all(0)
    on_map = image.geometry.georeferenced
    fills: list[Fill] = []
    while len(fills) < _MOST_FILLS:
        cells = cells if counted.all() else cells.compress(counted, axis=1)
        if cells.shape[1] < _FEWEST_CELLS:
            break
        with np.errstate(all="ignore"):  # The limits of float64 overflow.
            fill = _remote_fill(cells, on_map) or _padding(cells, on_map)
        if fill is None or not (on_map or fill.remote or _may_frame(image, fill)):
            break
        fills.append(fill)
        counted = ~fill.covers(cells).any(0)
    return tuple(fills)


def leave_out_fill(image: Image, fills: Sequence[Fill]) -> Image:
    """The image in which `fills` do not count, with a note. It is lazy if the image is."""
    if not fills:
        return image
    masked = list(fills)
    if (
        fills[0].remote and image.nodata is None
    ):  # This needs no mask, and leaves other bands whole.
        image = replace(image, nodata=masked.pop(0).values)

    def measured(block: Block) -> np.ndarray:
        return ~np.logical_or.reduce([fill.covers(block.pixels) for fill in masked])

    if masked:
        bare = replace(image, mask=None, nodata=None)
        mask = image.from_grid(map_blocks(measured, bare, "Leaving out fill", bool))
        image = replace(image, mask=mask if image.mask is None else mask & image.mask)
    return image.with_note(
        f"Left out pixels of value {' and '.join(map(str, fills))} as fill that the image does not "
        "declare. To count them, set nodata to none."
    )


def _may_frame(image: Image, fill: Fill) -> bool:
    """In an ordinary colour picture black is a colour, unless it is in two corners or more."""
    if not (image.rgb and image.pixels.dtype == np.uint8):
        return True
    height, width = image.grid_shape[2:]
    corners = probe(image, (0 * _ROWS, 0 * _ROWS, _ROWS * (height - 1), _COLUMNS * (width - 1)))[0]
    return bool(fill.covers(corners).sum() >= 2)


def _remote_fill(cells: np.ndarray, on_map: bool) -> Fill | None:
    """An extreme value with nothing between it and the data. `cells` is (4, n, C)."""
    for place in (cells.argmin(), cells.argmax()):
        band = cells[..., place % cells.shape[-1]]
        value = cells.flat[place].item()
        conventional = value in _CONVENTIONAL or abs(value) > _HUGE
        if not conventional and (value == 0 or (value in _WHITES and not on_map)):
            continue  # Zero may be a measurement in one band, and white is a colour.
        hit = band == value
        if not (conventional or _connected(hit)):
            continue
        rest = band.compress(~hit.any(0), axis=1).astype(float)
        if rest.shape[1] < _FEWEST_CELLS:
            continue
        low, high = _span(rest)
        gap = max(low - value, value - high)
        if conventional:
            remote = gap > (high - low) / _REMOTE_SPANS
        else:
            remote = (
                gap > _REMOTE_SPANS * (high - low)
                and _abrupt(hit, np.abs(band - float(value)) < gap / 2)
                and _is_measured(rest[None], on_map or value < 0)
            )
        if remote:
            return Fill((value,) * cells.shape[-1], remote=True)
    return None


def _padding(cells: np.ndarray, on_map: bool) -> Fill | None:
    """A flat value that is zero or lies at an end of the data, and is met abruptly."""
    first = cells[..., 0]
    flat = np.flatnonzero((first[1:] == first[0]).all(0))
    if len(flat) < _FEWEST_HITS:
        return None
    levels, counts = np.unique(first[0, flat], return_counts=True)
    # In a scan with few levels, chance makes more flat cells than a sliver of fill does.
    for level in dict.fromkeys((levels[counts.argmax()], levels[0])):
        alike = cells[0, flat[first[0, flat] == level]]
        value = np.sort(alike, axis=0)[len(alike) // 2]
        fill = Fill(tuple(value.tolist()), remote=False)
        if len(alike) >= _FEWEST_HITS and _is_padding(fill, cells, on_map):
            return fill
    return None


def _is_padding(fill: Fill, cells: np.ndarray, on_map: bool) -> bool:
    hit = fill.covers(cells)
    clear = ~hit.any(0)
    if clear.sum() < _FEWEST_CELLS or not _connected(hit):
        return False
    bands = slice(None, None, -(-cells.shape[-1] // _MOST_BANDS))
    # Bands first, since NumPy is slow along a short last axis.
    offsets = np.moveaxis(cells, -1, 0)[bands].astype(float, order="C")
    offsets -= np.array(fill.values, float)[bands, None, None]
    rest = offsets.compress(clear, axis=-1)[..., : _CELLS[1]]
    lowest, highest = (rest < 0).mean() <= _STRAY, (rest > 0).mean() <= _STRAY
    # The brightest value is a backdrop or a highlight, except on a map.
    if not (lowest or (highest and on_map) or (not highest and not any(fill.values))):
        return False
    if not _is_measured(rest, on_map or max(fill.values) < 0):
        return False
    step = _level_spacing(rest)
    if not (lowest or highest):  # Nothing is clipped in the middle of the range.
        return bool(hit.all(0).sum() > (np.abs(rest[:, 0]) <= step[:, None]).all(0).sum())
    distances = np.abs(offsets)
    border = distances[:, hit.any(0) & ~hit]
    jump = np.median(border, axis=1) if border.size else 0
    noise = np.median(np.abs(rest[:, 0] - rest[:, 1]), axis=1)
    reach = np.maximum(step, noise.clip(_NEAR_JUMP * jump, 2 * _NEAR_JUMP * jump))
    # Dark water in a stretched scene is clipped here and there, beside true fill.
    dark_on_map = on_map and lowest and len(fill.values) > 2
    allowed = _GRADUAL_SHARE_ON_MAPS if dark_on_map else _GRADUAL_SHARE
    return _abrupt(hit, (distances <= reach[:, None, None]).all(0), allowed)


def _connected(hit: np.ndarray) -> bool:
    """Whether the marked pixels of (4, n) cells neighbour each other far more than by chance."""
    total = np.count_nonzero(hit)
    if total == hit.size or total < _FEWEST_HITS or np.count_nonzero(hit.any(0)) < _FEWEST_HITS:
        return False
    across, down = hit[0::2] & hit[1::2], hit[:2] & hit[2:]
    together = 2 * max(np.count_nonzero(across), np.count_nonzero(down)) / total
    chance = total / hit.size
    return bool(together - chance > _CONNECTED * (1 - chance))


def _abrupt(hit: np.ndarray, near: np.ndarray, allowed: float = _GRADUAL_SHARE) -> bool:
    """Whether few of the pixels that border the marked ones are near them in value."""
    border = hit.any(0) & ~hit
    if border.sum() < _FEWEST_CELLS:  # Too little of it was seen: then nothing may be near.
        return bool((near & ~hit).sum() <= _STRAY * min(hit.sum(), (~hit).sum()))
    return bool(near[border].mean() <= allowed)


def _is_measured(rest: np.ndarray, may_be_plain: bool) -> bool:
    """Whether (C, 4, n) cells have noise, unlike a drawing, and show something besides.

    Beside plain noise a flat area is the picture's only subject, or its only background.
    """
    low, high = np.array([_span(band) for band in rest]).T[..., None]
    twist = np.abs(rest[:, 0] - rest[:, 1] - rest[:, 2] + rest[:, 3])
    if (twist <= 1e-6 * (high - low)).all(0).mean() > _NOISELESS_SHARE:
        return False
    if may_be_plain:
        return True
    centred = rest.clip(low[..., None], high[..., None])
    centred -= centred.mean((1, 2), keepdims=True)
    shared = (centred[:, 0] * centred[:, 3]).mean(1)
    return bool((shared > _STRUCTURE * (centred * centred).mean((1, 2))).any())


def _span(values: np.ndarray) -> tuple[float, float]:
    """The range of one band's (4, n) cells, without stray pixels."""
    ordered = np.sort(values[0, : _CELLS[1]])
    stray = int(_STRAY * len(ordered))
    return ordered[stray], ordered[-1 - stray]


def _level_spacing(rest: np.ndarray) -> np.ndarray:
    """The least difference between neighbours in each band: 1 for whole numbers."""
    differences = np.abs(rest[:, 0] - rest[:, 3])
    least = np.where(differences > 0, differences, np.inf).min(1)
    return np.where(np.isfinite(least), least, 0)
