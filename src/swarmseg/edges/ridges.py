"""The pixels that could be edges, and the cues that are measured at each, tile by tile."""

import itertools
import math
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from swarmseg.cluster.simd.powers import log2
from swarmseg.core import lanes
from swarmseg.core.jit import exact_kernel, helper, kernel
from swarmseg.core.threads import spans, thread_map
from swarmseg.edges.channels import HEADROOM, Channels
from swarmseg.edges.gradients import (
    CELL,
    COARSEST_CELL,
    FAINT_GRADIENT,
    SUMS,
    TENSOR_PLANES,
    blur,
    measure_gradients,
    ridge_pixels,
)

SIZES, CUES = 11, 14  # a ridge's first cues are sizes; then its doubled angle, and its brightness
# In standard deviations of the noise's gradient: to start an edge, and to carry one on.
SURE, LIKELY = 6.5, 2.5
TYPICAL_GRADIENT = 10 * FAINT_GRADIENT  # on photographs' ridges; it centres the logarithms
LOG_RANGE = 5  # a size this many e-folds from the typical one saturates a cell

# Blurs of 1 and 1.6 pixels. Sums that are powers of two keep a mask of ones exact.
NARROW, WIDE = np.array([[0, 1, 4, 6, 4, 1, 0], [1, 2, 3, 4, 3, 2, 1]], np.float32) / 16
_FAINTEST_NOISE = 0.0004 / HEADROOM  # of a gradient; rounding to 8 bits makes this much
_NOISE_PER_PASS = 0.055 / HEADROOM  # about the most that photographs show
_MOST_PASSES = 8
_NEAR, _FAR = 3, 7  # pixels beside a ridge: short of the next step of a stair, and beyond a blur
_ALONG = 4  # pixels along a ridge, where its gradient is read again
_TILE_SHAPE = (256, 384)  # so that a tile's planes stay in cache


@dataclass(frozen=True)
class Ridges:
    """One tile's candidates: gradient ridges that noise and shading are unlikely to have made."""

    places: np.ndarray  # (2, n) int32: rows and columns
    cues: np.ndarray  # (CUES, n) float32, from -1 to 1
    sure: np.ndarray  # (n,) bool: far beyond noise, so that an edge may start here


def reach(channels: Channels) -> int:
    """How far from a pixel its cues look, rounded up so that both sides make whole lanes."""
    blurs = (_denoising_passes(channels) + 1) * 2 + 3  # the radii of NARROW and WIDE
    return math.ceil(2 * (blurs + _FAR + 1) / lanes.WIDE) * lanes.WIDE // 2


def find_ridges(
    pixels: np.ndarray, valid: np.ndarray | None, channels: Channels
) -> tuple[list[Ridges], np.ndarray]:
    """The ridges of (Y, X, bands) `pixels`, and sums over cells that fill the coarsest grid."""
    halo = reach(channels)
    coarsest = [math.ceil(side / COARSEST_CELL) for side in pixels.shape[:2]]
    sums = np.empty((SUMS, *(side * COARSEST_CELL // CELL for side in coarsest)), np.float32)
    passes = _denoising_passes(channels)
    noise = channels.noise * _noise_gain(passes)
    # What the other channels add by chance to the noisiest one's gradient, and that one's noise.
    chance, unit = np.linalg.norm(noise) - noise.max(), max(noise.max(), _FAINTEST_NOISE)
    levels = np.array([chance + LIKELY * unit, chance + SURE * unit], np.float32) ** 2

    def each_tile(core: tuple[slice, ...]) -> Ridges:
        raw, fine, smooth, tensor = _tile_planes(len(channels.mixture), core, halo)
        counted, support = _tile_inputs(pixels, valid, channels, core, halo, raw)
        for _ in range(passes):
            support = _blur_valid(raw, support, NARROW, fine)
            raw, fine = fine, raw
        support = _blur_valid(raw, support, NARROW, fine)
        support = _blur_valid(fine, support, WIDE, smooth)
        tile_sums = measure_gradients(raw, fine, smooth, counted, tensor)
        inner = slice(halo // CELL, -halo // CELL)
        cells = (slice(side.start // CELL, side.stop // CELL) for side in core)
        sums[:, *cells] = tile_sums[:, inner, inner]

        found = ridge_pixels(tensor, counted, halo)
        places = np.empty((2, len(found)), np.int32)
        cues, sure = np.empty((CUES, len(found)), np.float32), np.empty(len(found), bool)
        seen = counted if support is None else support
        angles, offsets = _directions(tensor, found)
        count = _describe(smooth, tensor, seen, found, angles, offsets, levels, places, cues, sure)
        places += np.array([[side.start - halo] for side in core], np.int32)
        return Ridges(places[:, :count].copy(), _as_inputs(cues, count), sure[:count])

    cuts = [
        [
            slice(span.start * COARSEST_CELL, span.stop * COARSEST_CELL)
            for span in spans(length, side // COARSEST_CELL)
        ]
        for length, side in zip(coarsest, _TILE_SHAPE, strict=True)
    ]
    return thread_map(each_tile, itertools.product(*cuts)), sums


@helper
def log_size(size: np.float32) -> np.float32:
    """A gradient as a cell input. As logarithms, gradients' ratios are differences."""
    ratio = (size + np.float32(FAINT_GRADIENT)) * np.float32(1 / TYPICAL_GRADIENT)
    return min(log2(ratio) * np.float32(math.log(2) / LOG_RANGE), np.float32(1))


def _tile_planes(channels: int, core: tuple[slice, ...], halo: int) -> tuple[np.ndarray, ...]:
    """Room for a tile's cells under three blurs, and its tensor. Rows start on cache lines.

    It is one allocation, which glibc keeps for the next tile. Several smaller ones would go back
    to the system each time, and their page faults take as long as the work.
    """
    height, width = (side.stop - side.start + 2 * halo for side in core)
    memory = np.empty((3 * channels + TENSOR_PLANES) * height * width + lanes.WIDE, np.float32)
    skipped = -memory.ctypes.data // memory.itemsize % lanes.WIDE
    planes = memory[skipped : skipped - lanes.WIDE].reshape(-1, height, width)
    return *planes[:-TENSOR_PLANES].reshape(3, channels, height, width), planes[-TENSOR_PLANES:]


def _tile_inputs(
    pixels: np.ndarray,
    valid: np.ndarray | None,
    channels: Channels,
    core: tuple[slice, ...],
    halo: int,
    cells: np.ndarray,
) -> tuple[np.ndarray, np.ndarray | None]:
    """Fills a tile's `cells`, mirrored past the border. Returns 1 where it counts, and its mask."""
    window = tuple(slice(max(0, side.start - halo), side.stop + halo) for side in core)
    mask = None if valid is None or valid[window].all() else valid[window]
    rim = [
        (max(0, halo - side.start), max(0, side.stop + halo - length))
        for side, length in zip(core, pixels.shape, strict=False)
    ]
    (top, _), (left, _), (height, width, _) = *rim, pixels[window].shape
    channels.place(pixels[window], mask, cells, (top, left))
    _mirror(cells, *map(_mirror_indices, (height, width), rim))
    counted = np.zeros(cells.shape[1:], np.float32)
    counted[top : top + height, left : left + width] = 1 if mask is None else mask
    return counted, None if mask is None else np.pad(mask, rim, "symmetric").astype("f4", "C")


@lru_cache(maxsize=64)
def _mirror_indices(length: int, rim: tuple[int, int]) -> np.ndarray:
    """The places in a rim, and the places inside it that they copy."""
    sources = np.pad(np.arange(length), rim, "symmetric") + rim[0]
    places = np.flatnonzero(sources != np.arange(len(sources)))
    return np.array([places, sources[places]])


@exact_kernel
def _mirror(cells: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> None:
    """Fills the rim as `np.pad` would, which takes longer than both blurs."""
    planes, height, width = cells.shape
    for plane in range(planes):
        for y in range(height):
            for i in range(columns.shape[1]):
                cells[plane, y, np.uint64(columns[0, i])] = cells[
                    plane, y, np.uint64(columns[1, i])
                ]
        for i in range(rows.shape[1]):
            for x in range(width):
                cells[plane, rows[0, i], x] = cells[plane, rows[1, i], x]


def _blur_valid(
    cells: np.ndarray, support: np.ndarray | None, weights: np.ndarray, blurred: np.ndarray
) -> np.ndarray | None:
    """Averages valid pixels alone, so that a mask's border is no step. Returns their weights."""
    if support is None:
        blur(cells, weights, blurred)
        return None
    blur(cells * support, weights, blurred)
    support = blur(support, weights)
    blurred /= np.maximum(support, np.finfo(np.float32).tiny)
    return support


def _denoising_passes(channels: Channels) -> int:
    """How many more times a noisy image is smoothed, to look like a clean and softer one."""
    return min(_MOST_PASSES, int((channels.noise.max() / _NOISE_PER_PASS) ** 2))


@cache
def _noise_gain(passes: int) -> float:
    """The deviation of the smooth gradient of unit white noise."""
    weights = WIDE
    for _ in range(passes + 1):
        weights = np.convolve(weights, NARROW)
    return float(np.linalg.norm(weights) * np.linalg.norm(np.convolve(weights, [-0.5, 0, 0.5])))


@helper
def _at(values: np.ndarray, index: int) -> float:
    return values[np.uint64(index)]  # Unsigned, so that nothing checks for a negative index.


@helper
def _square(value: float) -> float:
    return value * value  # A power would widen it to float64.


@helper
def _across(values: np.ndarray, at: int, width: int, cos: float, sin: float) -> float:
    """Twice the slope in a direction."""
    x = _at(values, at + 1) - _at(values, at - 1)
    return x * cos + (_at(values, at + width) - _at(values, at - width)) * sin


@helper
def _offset(distance: int, width: int, cos: float, sin: float) -> float:
    down, right = np.rint(np.float32(distance) * sin), np.rint(np.float32(distance) * cos)
    return down * np.float32(width) + right


@exact_kernel
def _directions(tensor: np.ndarray, found: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(4, n) cosines and sines of the doubled and the plain angle, and (3, n) flat offsets."""
    _, height, width = tensor.shape
    angles, offsets = np.empty((4, len(found)), np.float32), np.empty((3, len(found)), np.int32)
    terms, zero, half = tensor.ravel(), np.float32(0), np.float32(0.5)
    cos_2, sin_2, cos, sin = angles[0], angles[1], angles[2], angles[3]
    for i in range(len(found)):
        cos_2[i] = _at(terms, height * width + found[i])
        sin_2[i] = _at(terms, 2 * height * width + found[i])
    for i in range(len(found)):
        length = math.sqrt(cos_2[i] * cos_2[i] + sin_2[i] * sin_2[i]) + np.float32(1e-18)
        cos_2[i] /= length
        sin_2[i] /= length
    for i in range(len(found)):
        cos[i] = math.sqrt(max(half + half * cos_2[i], zero))
        sin[i] = math.copysign(math.sqrt(max(half - half * cos_2[i], zero)), sin_2[i])
    for i in range(len(found)):
        offsets[0, i] = _offset(_NEAR, width, cos[i], sin[i])
        offsets[1, i] = _offset(_FAR, width, cos[i], sin[i])
        offsets[2, i] = _offset(_ALONG, width, -sin[i], cos[i])
    return angles, offsets


@kernel
def _describe(
    smooth: np.ndarray,
    tensor: np.ndarray,
    support: np.ndarray,
    found: np.ndarray,
    angles: np.ndarray,
    offsets: np.ndarray,
    levels: np.ndarray,
    places: np.ndarray,
    cues: np.ndarray,
    sure: np.ndarray,
) -> int:
    """Fills the last three for the pixels `found` that pass the first level. Returns how many.

    Sizes and `levels` are squares. Roots, here and in `_directions`, are far quicker in bulk.
    """
    channels, height, width = smooth.shape
    plane, count = height * width, np.uint64(0)
    values, terms, seen = smooth.ravel(), tensor.ravel(), support.ravel()
    zero, half, one = np.float32(0), np.float32(0.5), np.float32(1)
    for i in range(len(found)):
        at, near, far, along = np.int64(found[i]), offsets[0, i], offsets[1, i], offsets[2, i]
        cos, sin = half * angles[2, i], half * angles[3, i]
        across = grey = sideways = step = grey_step = zero
        near_before = near_after = far_before = far_after = zero
        for c in range(channels):
            centre = c * plane + at
            slope = _across(values, centre, width, cos, sin)
            across += slope * slope
            sideways += _square(_across(values, centre, width, -sin, cos))
            near_before += _square(slope - _across(values, centre - near, width, cos, sin))
            near_after += _square(slope - _across(values, centre + near, width, cos, sin))
            far_before += _square(slope - _across(values, centre - far, width, cos, sin))
            far_after += _square(slope - _across(values, centre + far, width, cos, sin))
            step += _square(_at(values, centre + far) - _at(values, centre - far))
            if c == 0:
                grey, grey_step = across, step
        # Shading goes on unchanged beside its ridge, and an edge does not.
        before, after = max(near_before, far_before), max(near_after, far_after)
        prominence = _square(_at(seen, at)) * min(across, before, after)

        ahead, behind = _at(terms, at + along), _at(terms, at - along)
        per_pixel = np.float32(1 / (2 * _FAR) ** 2)
        cues[0, count] = _square(_at(terms, 3 * plane + at))
        cues[1, count] = across
        cues[2, count] = max(across - grey, zero)
        cues[3, count] = sideways
        cues[4, count] = min(before, after)
        cues[5, count] = _square(max(_at(terms, at + far), _at(terms, at - far)))
        cues[6, count] = _square(min(_at(terms, at + far), _at(terms, at - far)))
        cues[7, count] = _square(max(ahead, behind))
        cues[8, count] = _square(min(ahead, behind))
        cues[9, count] = grey_step * per_pixel
        cues[10, count] = max(step - grey_step, zero) * per_pixel
        cues[11, count], cues[12, count] = angles[0, i], angles[1, i]
        cues[13, count] = min(max(_at(values, at) * np.float32(HEADROOM), -one), one)
        row = np.uint32(at) // np.uint32(width)
        places[0, count], places[1, count] = row, at - np.int64(row) * width
        sure[count] = prominence > levels[1]
        count += np.uint64(prominence > levels[0])  # A branch here would be mispredicted often.
    return int(count)


@exact_kernel
def _as_inputs(cues: np.ndarray, count: int) -> np.ndarray:
    """The first `count` ridges' cues, with their squared sizes as cell inputs."""
    inputs = np.empty((CUES, count), np.float32)
    for cue in range(CUES):
        for i in range(count):
            inputs[cue, i] = log_size(math.sqrt(cues[cue, i])) if cue < SIZES else cues[cue, i]
    return inputs
