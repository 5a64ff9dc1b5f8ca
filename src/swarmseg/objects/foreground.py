"""Which pixels belong to objects: those well up the local rise from the background to a peak.

The background and the peaks vary slowly, so they are found on a coarse grid. Unless a constant
says otherwise, it was set on the tuning half of the labelled nuclei.
"""

from dataclasses import dataclass

import numpy as np

from swarmseg.features.local import local_extreme
from swarmseg.objects.filters import (
    blur,
    blurred_noise,
    enlarge,
    shrink,
    without_impulses,
)
from swarmseg.objects.holes import fill_holes
from swarmseg.objects.plan import ObjectPlan

_BACKGROUND_REACH = 3.0  # radii: half the side of a box that fits in no object
_NESTED_REACH = 1.0  # the same, where the objects lie on something larger
_CELLS_PER_RADIUS = 3.5
_PEAK_REACH = 0.5  # radii: short, so that a dim object keeps its own peak beside a bright one
_CUT = 0.34  # of the rise; people draw outlines wider than half height
_VOLUME_CUT = 0.41  # volumes grow faster with the outline; this keeps generated ones true
_STAINED_CUT = 0.46  # nuclei lie in cytoplasm that takes some of their stain
_CUT_PER_BLUR = 0.5  # a blur of our own spreads edges evenly, so it moves the cut towards a half
_GLARING, _GLARE_POWER = 1.0, 0.3  # a peak over this contrast is cut lower, as the eye saturates
_FAINTEST = 0.01  # of the typical contrast
_NOISE_MARGIN = 2.5  # deviations of the noise that is left after the blur
_IMPULSE = 6.0  # deviations of noise; a hot pixel also stands higher than a typical object
_LEAST_BLUR = 0.7  # pixels
_BLUR, _STAINED_BLUR = 0.05, 0.09  # radii
# The blur widens, up to so many radii, until the noise is this share of the typical contrast: a
# little for the sake of dim objects, and then, closing the necks between objects, for any at all.
_WIDENINGS = ((0.12, 0.005), (0.3, 0.05))
_BACKGROUND_CUT = 0.4  # of the rise: lower cells are averaged into the background
_BACKGROUND_BLUR = 2.0  # radii
_EDGE = 0.2  # of the typical contrast, from one cell to the next
_LARGEST_HOLE = 0.05  # of a typical object's section; a larger one may be a gap between objects


@dataclass(frozen=True)
class Foreground:
    """(Z, Y, X) arrays. Brightness is over the background, in units of the typical contrast."""

    inside: np.ndarray
    brightness: np.ndarray
    rise: np.ndarray | None  # brightness as a share of the local cut
    noise: float  # what is left of it
    clutter: np.ndarray  # the background's own roughness, on a coarser grid


def find_foreground(values: np.ndarray, plan: ObjectPlan, time: int) -> Foreground:
    """The foreground of one frame's (Z, Y, X) brightness."""
    if plan.brightness.kind == "class":
        return Foreground(values > 0, values, None, 0.0, np.zeros((1, 1, 1)))
    stained, radius = plan.brightness.kind == "haematoxylin", plan.radius
    per_length = (np.array(values.shape) > 1) / np.array(plan.spacing)  # pixels; 0 on a flat axis
    contrast, noise = plan.contrasts[time], plan.noises[time] / plan.contrasts[time]
    sigma = max(_LEAST_BLUR, (_STAINED_BLUR if stained else _BLUR) * radius)
    for widest, left in _WIDENINGS:
        while sigma < widest * radius and noise * blurred_noise(sigma * per_length) > left:
            sigma *= 1.1
    noise *= blurred_noise(sigma * per_length)
    values = without_impulses(values, max(contrast, _IMPULSE * plan.noises[time]))
    smooth = blur(values, sigma * per_length)
    smooth *= np.float32(1 / contrast)

    factors = [max(1, round(radius * each / _CELLS_PER_RADIUS)) for each in per_length]
    cells = radius * per_length / factors  # the radius, in coarse cells along each axis
    coarse = blur(shrink(smooth, factors), cells / 6)
    ground = _without_pits(coarse, cells) if plan.two_sided else coarse
    background, clutter = _background(ground, cells, plan.largest / radius)
    share = _STAINED_CUT if stained else _VOLUME_CUT if per_length.all() else _CUT
    share += _CUT_PER_BLUR * min(sigma / radius, 0.25)
    peaks = blur(_peaks(coarse - background, cells), cells / 7)
    cut = share * peaks / np.maximum(peaks / _GLARING, 1) ** _GLARE_POWER
    cut = np.maximum(cut, np.float32(max(_FAINTEST, _NOISE_MARGIN * noise)), dtype=np.float32)

    smooth -= enlarge(background, factors, values.shape)
    rise = enlarge(cut, factors, values.shape)
    np.divide(smooth, rise, out=rise)
    inside = rise > 1
    fill_holes(inside, int(_LARGEST_HOLE * plan.section))
    return Foreground(inside, smooth, rise, noise, clutter)


def _background(
    coarse: np.ndarray, cells: np.ndarray, largest: float
) -> tuple[np.ndarray, np.ndarray]:
    """The background and its roughness: a floor under it, lifted by the low cells' mean height."""
    floor = _floor(coarse, cells, largest)
    floor = np.maximum(floor, blur(floor, cells))  # Blurred alone, it leaves a ridge along a step.
    above = coarse - floor
    low = above < _BACKGROUND_CUT * np.maximum(_peaks(above, cells), 0.5)
    sigmas = _BACKGROUND_BLUR * cells
    weights = blur(low, sigmas) + np.float32(0.01)
    lift = blur(low * above, sigmas) / weights
    return floor + lift, blur(low * np.abs(above - lift), sigmas) / weights


def _without_pits(coarse: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """The floor would sink into objects of the other polarity; but it must, into a crowd's gaps."""
    mean = blur(coarse, _BACKGROUND_REACH * cells)
    rise = coarse - mean
    level_ground = np.mean(np.abs(rise) < _EDGE) > 0.5 and rise.max() > 0.5
    return np.maximum(coarse, mean) if level_ground else coarse


def _floor(coarse: np.ndarray, cells: np.ndarray, largest: float) -> np.ndarray:
    """The opening. Broad bright areas may be cells round nuclei, large objects, or shading."""
    usual = _opening(coarse, _BACKGROUND_REACH * cells)
    if largest <= _BACKGROUND_REACH:
        return usual
    wide = _opening(usual, largest * cells)
    if all(np.abs(np.diff(usual - wide, axis=axis)).max(initial=0) < _EDGE for axis in range(3)):
        return usual
    tight = _opening(coarse, _NESTED_REACH * cells)
    under_objects = (usual - wide)[coarse - tight > 0.5]
    return tight if 2 * np.count_nonzero(under_objects > _EDGE / 2) > len(under_objects) else wide


def _opening(coarse: np.ndarray, reaches: np.ndarray) -> np.ndarray:
    whole = np.ceil(reaches).astype(int).tolist()
    return local_extreme(local_extreme(coarse, whole, np.minimum), whole, np.maximum)


def _peaks(coarse: np.ndarray, cells: np.ndarray) -> np.ndarray:
    return local_extreme(coarse, np.rint(_PEAK_REACH * cells).astype(int), np.maximum)
