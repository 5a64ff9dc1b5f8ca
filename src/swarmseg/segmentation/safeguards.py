"""Where the lowest objective is the wrong answer: faulty pixels, rare objects and split noise."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from swarmseg.cluster import summary
from swarmseg.cluster.fit import Levels, polish
from swarmseg.cluster.models.base import CenterModel
from swarmseg.cluster.objective import nearest
from swarmseg.cluster.samples import Samples
from swarmseg.cluster.valleys import Peaks, Valleys, most_parted
from swarmseg.core import blocks
from swarmseg.core.blocks import Block
from swarmseg.core.sample import STRAY_SHARE, PixelSample
from swarmseg.segmentation.class_fit import ClassFit
from swarmseg.segmentation.count import Count
from swarmseg.segmentation.feature_sample import FeatureSample
from swarmseg.segmentation.settings import Settings
from swarmseg.segmentation.whole_peaks import with_whole_peaks

_FAULTY_SHARE = STRAY_SHARE / 2  # so that the robust range leaves all faults out
_RARE_SHARE = 0.03
_MOST_CLASSES = 12  # With more, some class is spare for any object that stands out.
_STRAY = 4.5  # root-mean-square distances from its centre, beyond which a cell may be another class
_FEW_SAMPLED = 100  # With more in the sample, the valleys have had their chance to show an object.
_SUMMARISED = 8  # With more channels, the search has left no summary to reuse.
_RARE_NOTE = "Gave a class to rare objects, where the lowest objective splits noise."
_HALO = (0, 1, 1)  # In the plane only: a camera's bad pixel is at the same place in every slice.


class Safeguards:
    """One stage after the search, whether the count was given or found."""

    def __init__(self, sample: FeatureSample, settings: Settings) -> None:
        self._sample, self._settings = sample, settings

    @cached_property
    def sound(self) -> FeatureSample | None:
        """The sample without its faulty pixels, if it has some."""
        rest = _without_faults(self._sample.source) if self._settings.guarded else None
        return FeatureSample(rest, self._sample.features, self._settings) if rest else None

    def apply(self, search: Callable[[FeatureSample], ClassFit], count: Count | None) -> ClassFit:
        """What `search` finds, put right. `count` was chosen on the sound sample."""
        fit = search(self._sample)
        if not self._settings.guarded:
            return fit
        if _has_tiny_class(fit) and self.sound:
            rest = self._with_every_group(search(self.sound), count)
            whole = len(rest.classes.centers) == len(fit.classes.centers)
            # Faults may keep a class that was asked for, if nothing else needs it.
            if count or (whole and not rest.sample.splits_noise(rest.classes.centers)):
                faults = self._sample.source.weighted.count - self.sound.source.weighted.count
                return rest.noting(
                    f"Left {faults} faulty pixel(s) out of the fit (extreme and isolated); "
                    "all are labelled."
                )
        return self._with_every_group(fit, count)

    def _with_every_group(self, fit: ClassFit, count: Count | None) -> ClassFit:
        if not isinstance(fit.classes, CenterModel):  # Other models fit classes of any size.
            return fit
        if count is None or (peaks := count.centers) is None:
            # On many bands, the look would take several times as long as a fast search.
            many = fit.sample.levels.samples.n_channels > _SUMMARISED
            hurried = many and self._settings.strategy.effort == "fast"
            held = fit if count or hurried else _with_rare_objects(fit)
            phases = count is None or count.enough is not None
            automatic = self._settings.row.automatic and phases and not held.settled
            return with_whole_peaks(held, count is None) if automatic else held
        if self.sound and fit.sample is not self.sound:
            peaks = fit.sample.frame.rows(self.sound.frame.values(peaks)).T.astype(float)
        fit = _with_a_centre_on_each(fit, peaks)
        if len(peaks) < self._settings.max_classes:
            return _with_unsampled_objects(fit, peaks, self._settings.max_classes) or fit
        return fit


def _has_tiny_class(fit: ClassFit) -> bool:
    k, levels = len(fit.classes.centers), fit.sample.levels
    cells = levels.samples if levels.samples.n_channels > _SUMMARISED else levels.fine
    sizes = np.bincount(fit.classes.assign(cells.rows), cells.weights, k)
    return bool(sizes.min() < _FAULTY_SHARE * cells.total)


def _without_faults(source: PixelSample) -> PixelSample | None:
    """The sample with extreme, isolated pixels masked, if there are some but not too many."""
    low, middle, high = source.robust_range
    low, high = low - (high - low) / 2, high + (high - low) / 2
    channels = np.ascontiguousarray(source.weighted.values.T)
    if (channels.min(axis=1) >= low).all() and (channels.max(axis=1) <= high).all():
        return None

    def sound(block: Block) -> np.ndarray:
        extreme = ((block.pixels < low) | (block.pixels > high)).any(axis=-1)
        return ~_isolated(block, extreme, middle)

    images = []
    for image in source.images:
        mask = image.from_grid(blocks.map_blocks(sound, image, "Finding faults", bool, halo=_HALO))
        images.append(replace(image, mask=mask if image.mask is None else mask & image.mask))
    rest, count = source.with_images(images), source.weighted.count
    return rest if 0 < count - rest.weighted.count < _FAULTY_SHARE * count else None


def _with_a_centre_on_each(fit: ClassFit, peaks: np.ndarray) -> ClassFit:
    """Move the centres so that each density peak has one.

    The lowest objective may halve a large class and join two small ones.
    """

    def one_each(centers: np.ndarray) -> bool:
        return len(set(_owners(peaks, centers, fit.sample))) == len(peaks)

    if one_each(fit.classes.centers):
        return fit
    local = polish(fit.sample.levels, fit.classes.objective, peaks).centers
    held = fit.moved(local) if one_each(local) else fit.moved(peaks, settled=True)
    return held.noting("Kept a centre in each class, where the lowest objective splits one.")


def _with_rare_objects(fit: ClassFit) -> ClassFit:
    """A centre for every group, if the fit splits noise while rare, real objects have none."""
    sample, centers, k = fit.sample, fit.classes.centers, len(fit.classes.centers)
    if not 2 <= k <= _MOST_CLASSES:
        return fit
    cells, complete = sample.levels.coarse(k), sample.source.weighted.complete
    least = nearest(cells.rows, centers)[1]
    strays = least.max() > _STRAY**2 * np.average(least, weights=cells.weights)
    if (complete and not strays) or not sample.splits_noise(centers):
        return fit
    groups = most_parted(sample.valleys.hierarchy(max(k + 1, 6)))
    if len(groups) > k or not sample.leaves_only_noise(groups.centers):
        return fit
    rare = groups.weights < _RARE_SHARE * groups.weights.sum()
    rare[_owners(groups.centers, centers, sample)] = False
    if strays and any(_clumped(sample, groups, int(j)) for j in np.flatnonzero(rare)):
        return _with_spares_in_largest(fit, groups.centers, k)
    found = None if len(groups) == k else _with_unsampled_objects(fit, groups.centers, k)
    return _with_spares_in_largest(fit, found.classes.centers, k) if found else fit


def _with_spares_in_largest(fit: ClassFit, centers: np.ndarray, k: int) -> ClassFit:
    if spare := k - len(centers):
        cells = fit.sample.levels.fine
        labels = nearest(cells.rows, centers)[0]
        largest = np.bincount(labels, cells.weights).argmax()
        members = cells.take(labels == largest)
        start = summary.summarize(members, spare + 1).points
        parts = fit.classes.objective.converge(members, start).centers
        centers = np.vstack([np.delete(centers, largest, axis=0), parts])
    return fit.moved(centers, settled=True).noting(_RARE_NOTE)


def _with_unsampled_objects(fit: ClassFit, peaks: np.ndarray, most: int) -> ClassFit | None:
    """`peaks`, and centres for clumps far from them all that are too small for a sample."""
    sample, unit = fit.sample, fit.sample.source.weighted.unit
    if unit == 1:
        return None
    labels, least = nearest(sample.levels.samples.rows, peaks)
    weights = sample.levels.samples.weights
    sizes, errors = (np.bincount(labels, each, len(peaks)) for each in (weights, weights * least))
    limits = _STRAY**2 * errors / np.maximum(sizes, 1)

    def strays(block: Block) -> np.ndarray:
        labels, least = nearest(sample.chain.rows(block.values), peaks)
        far = blocks.placed(least > limits[labels], block.valid, block.pixels.shape[:-1])
        # Noise strays too, but singly; a blurred border does, but in a thin line.
        inner = far[:, 1:-1, 1:-1].copy()
        for down, right in itertools.product(range(3), repeat=2) if inner.any() else ():
            inner &= far[:, down : down + inner.shape[1], right : right + inner.shape[2]]
        far[:] = False
        far[:, 1:-1, 1:-1] = inner
        return block.pixels[block.core][far[block.core]]

    images = sample.source.images
    parts = [
        part for each in images for part in blocks.collect(strays, each, "Finding objects", _HALO)
    ]
    if not 0 < len(values := np.concatenate(parts)) < _FEW_SAMPLED * unit:
        return None
    rows = sample.chain.rows(np.unique(values, axis=0))
    found = most_parted(Valleys(Levels(Samples.of(rows)), 1).hierarchy(most - len(peaks)))
    return fit.moved(np.vstack([peaks, found.centers]), settled=True).noting(_RARE_NOTE)


def _owners(groups: np.ndarray, centers: np.ndarray, sample: FeatureSample) -> np.ndarray:
    """The group in which each centre lies."""
    return nearest(np.ascontiguousarray(centers.T, sample.frame.dtype), groups)[0]


def _clumped(sample: FeatureSample, groups: Peaks, group: int) -> bool:
    chain, middle = sample.chain, sample.source.robust_range[1]

    def surplus(block: Block) -> int:
        labels = nearest(chain.rows(block.values), groups.centers)[0]
        members = blocks.placed(labels == group, block.valid, block.pixels.shape[:-1])
        alone = _isolated(block, members, middle)
        # The far tail of the noise is among the members too, so a quarter in clumps is enough.
        return 3 * int((members & ~alone)[block.core].sum()) - int(alone[block.core].sum())

    images = sample.source.images
    return sum(sum(blocks.collect(surplus, each, "Finding objects", _HALO)) for each in images) > 0


def _isolated(block: Block, chosen: np.ndarray, middle: np.ndarray) -> np.ndarray:
    """The chosen pixels that are like at most one of their eight neighbours."""
    valid = block.counted
    z, y, x = np.nonzero(chosen & valid)
    values = block.pixels[z, y, x].astype(np.float64)
    reach = np.abs(values - middle).max(axis=1) / 2
    alike = np.zeros(len(z), int)
    for down, right in itertools.product((-1, 0, 1), repeat=2):
        row, column = y + down, x + right
        inside = (row >= 0) & (row < chosen.shape[1]) & (column >= 0) & (column < chosen.shape[2])
        near = z, row * inside, column * inside
        alike += inside & valid[near] & (np.abs(block.pixels[near] - values).max(axis=1) < reach)
    isolated = np.zeros_like(chosen)
    isolated[z, y, x] = alike <= 2  # Each is like itself.
    return isolated
