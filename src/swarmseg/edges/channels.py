"""Turns bands of any type and scale into cell inputs: one brightness, and colour differences."""

from dataclasses import dataclass

import numpy as np

from swarmseg.core.jit import exact_kernel
from swarmseg.edges.statistics import BandStatistics

MOST_CHANNELS = 8  # later components of many bands are mostly noise
HEADROOM = 64  # cells saturate this many spreads from the centre, so the layers stay linear
_LUMA = (0.299, 0.587, 0.114)  # Rec. 601
# Red against green, and yellow against blue. Colour changes less than brightness, and means more.
_OPPONENTS = ((1.6, -1.6, 0.0), (0.6, 0.6, -1.2))
_CLEAN_BAND = 20  # a band counts for less if its spread is under this many times its noise
_FAINT_NOISE = 0.01  # of the spread; any channel may have this much


@dataclass(frozen=True)
class Channels:
    """Cell inputs = clip(mixture @ (pixel - centre), -1, 1). The first channel is brightness."""

    centre: np.ndarray  # (bands,)
    mixture: np.ndarray  # (channels, bands)
    noise: np.ndarray  # (channels,) standard deviations, as cell inputs

    def __call__(self, pixels: np.ndarray, valid: np.ndarray | None) -> np.ndarray:
        """(channels, Y, X) float32 from (Y, X, bands); 0 where a pixel is not valid."""
        cells = np.empty((len(self.mixture), *pixels.shape[:2]), np.float32)
        self.place(pixels, valid, cells, (0, 0))
        return cells

    def place(
        self,
        pixels: np.ndarray,
        valid: np.ndarray | None,
        cells: np.ndarray,
        corner: tuple[int, int],
    ) -> None:
        """The same, written into larger `cells` from this row and column on."""
        native = pixels.dtype.isnative and pixels.dtype != np.float16
        values = np.require(pixels, None if native else float, ["C", "W"])
        _mix(values, self.centre, np.ascontiguousarray(self.mixture), cells, *corner)
        if valid is not None:
            (top, left), (height, width) = corner, valid.shape
            np.copyto(cells[:, top : top + height, left : left + width], 0, where=~valid)


@exact_kernel
def _mix(
    pixels: np.ndarray,
    centre: np.ndarray,
    mixture: np.ndarray,
    cells: np.ndarray,
    top: int,
    left: int,
) -> None:
    height, width, bands = pixels.shape
    values, sums = np.empty(width), np.empty((len(mixture), width))
    for y in range(height):
        row = pixels[y].ravel()
        for band in range(bands):
            middle = centre[band]
            if bands == 3:  # The same, but a known stride lets it vectorise.
                for x in range(width):
                    values[x] = row[np.uint64(3 * x + band)] - middle
            else:
                for x in range(width):
                    values[x] = pixels[y, x, band] - middle
            for channel in range(len(mixture)):
                weight = mixture[channel, band]
                for x in range(width):
                    sums[channel, x] = weight * values[x] + (sums[channel, x] if band else 0.0)
        for channel in range(len(mixture)):
            for x in range(width):
                cells[channel, top + y, np.uint64(left + x)] = min(max(sums[channel, x], -1.0), 1.0)


def colour_channels(measured: BandStatistics, rgb: bool) -> Channels:
    """Brightness and colour, scaled so that the image's spread is 1 / HEADROOM."""
    bands = len(measured.spread)
    if rgb:
        mixture = np.array([_LUMA, *_OPPONENTS]) / measured.spread.max()
    else:
        weights = _band_weights(measured)
        colours = _colour_axes(measured.samples, weights) / np.sqrt(np.count_nonzero(weights))
        mixture = np.vstack([np.ones(bands) / np.count_nonzero(weights), colours]) * weights
        mixture /= (weights * measured.spread).max()
    # Colour is not amplified so far that its noise drowns the brightness.
    noise = measured.noise(mixture)
    allowed = max(noise[0], _FAINT_NOISE)
    gains = allowed / np.maximum(noise, allowed) / HEADROOM
    return Channels(measured.centre, mixture * gains[:, None], noise * gains)


def brightness_channel(measured: BandStatistics, rgb: bool) -> Channels:
    """Brightness alone, from -1 at the image's darkest to +1 at its brightest."""
    if measured.flat:  # Black if its value is above 0, as in a binary picture.
        bands = len(measured.spread)
        shift = np.where(measured.low > 0, 1, -1) * np.maximum(np.abs(measured.low), 1)
        return Channels(measured.low - shift, np.ones((1, bands)), np.zeros(1))
    weights = np.array(_LUMA) if rgb else _band_weights(measured)
    mixture = 2 * weights[None] / (weights @ (measured.high - measured.low))
    return Channels((measured.low + measured.high) / 2, mixture, measured.noise(mixture))


def _band_weights(measured: BandStatistics) -> np.ndarray:
    """Bands may differ in units, so each is divided by its own spread."""
    noise = measured.noise(np.eye(len(measured.spread)))
    scales = np.maximum(measured.spread, _CLEAN_BAND * noise)
    return 1 / np.where(scales > 0, scales, np.inf)


def _colour_axes(samples: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The principal axes, as rows, of what the bands that vary do not have in common."""
    used = weights > 0
    count = int(used.sum())
    across = np.linalg.svd(np.ones((1, count)))[2][1:]
    values = across @ (samples[used] * weights[used, None])
    values -= values.mean(1, keepdims=True)
    principal = np.linalg.eigh(values @ values.T)[1].T[::-1][: MOST_CHANNELS - 1]
    axes = np.zeros((len(principal), len(weights)))
    axes[:, used] = principal @ across
    return axes
