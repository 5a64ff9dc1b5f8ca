"""Builds a model's chain from images: corrections, features, classes and filters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from swarmseg.cluster import summary
from swarmseg.cluster.objective import nearest
from swarmseg.core.arrays import Array
from swarmseg.core.blocks import picked
from swarmseg.core.image import Image
from swarmseg.core.sample import PixelSample
from swarmseg.core.spread import scattered, some_valid
from swarmseg.features.base import Chain
from swarmseg.features.colour import brightness
from swarmseg.features.impulses import ImpulseRemoval
from swarmseg.segmentation.auto import FeatureChoice, choose_features, levelling
from swarmseg.segmentation.class_fit import ClassFit
from swarmseg.segmentation.fit import fit_classes
from swarmseg.segmentation.fitted_bands import some_values
from swarmseg.segmentation.legend import Legend
from swarmseg.segmentation.model import Model
from swarmseg.segmentation.preparation import Preparation
from swarmseg.segmentation.result import FitReport, Segmentation
from swarmseg.segmentation.settings import Settings
from swarmseg.segmentation.training import Training

_SHARE_SAMPLES, _COMPARED_IMAGES = 4096, 64
_SEPARATING = 0.6  # the share of the information in classes, or in images, that the other gives


@dataclass(frozen=True)
class ChainFit:
    """A model, with what the fit measured on the first image, which labelling needs too."""

    model: Model
    image: Image
    corrections: Chain
    corrected: PixelSample
    examples: Array | None = None

    def label(self) -> Segmentation:
        parts = self.image, self.corrections, self.corrected, self.model.report
        return self.model.label(*parts, self.examples)


def fit_chain(images: Sequence[Image], settings: Settings) -> ChainFit:
    """One model for checked images."""
    for image in images:
        for each in settings.filters:
            each.check(image)
    preparation, images, notes, kept_fill = Preparation.fit(images, settings)
    chooses = settings.chooses_features and not kept_fill
    corrections, samples, source = corrected_samples(
        images, settings, chooses and not preparation.corrections
    )
    if chooses:
        choice = choose_features(source, settings, filled=bool(preparation.gaps))
        featured = choice.features.transformed(source)
    else:
        features, featured = fit_features(source, settings)
        choice = FeatureChoice(features)
    filters = settings.filters
    if any(each.reads_values for each in filters) and not all(t.empty for t in source.tiles):
        rate = sum(step.rate for step in corrections if isinstance(step, ImpulseRemoval))
        training = Training(featured, settings, rate, choice.count)
        fit, filters = training.fit, tuple(training.filters)
    else:
        spatial, pointwise = choice.features.split()
        before = featured if spatial and not pointwise else spatial.transformed(source)
        fit = fit_classes(before, pointwise, settings, choice.count, choice.vote)
    centers, order = _centers(fit, source, choice.features, featured)
    cells = fit.sample.levels.samples.thinned(_SHARE_SAMPLES)
    shares = np.bincount(fit.classes.assign(cells.rows), cells.weights, len(order)) / cells.total
    features = choice.features + choice.finishing + Chain((fit.sample.scaling,))
    notes = (*notes, *fit.notes, *choice.notes)
    if len(images) > 1 and _separates_images(samples, choice.features, fit):
        notes += ("The classes mostly just tell the images apart, and not what is in them.",)
    model = Model(
        settings.method,
        replace(preparation, bands=preparation.bands.with_ranges(source, centers)),
        corrections + features,
        fit.classes.take(order),
        filters,
        Legend.of(centers[order] + float(preparation.offset), shares[order]),
        FitReport(notes, fit.history, fit.count),
    )
    return ChainFit(
        model.relabel(settings.merge, settings.names), images[0], corrections, samples[0]
    )


def corrected_samples(
    images: Sequence[Image], settings: Settings, automatic: bool
) -> tuple[Chain, list[PixelSample], PixelSample]:
    """The first image's own corrections, each image's sample after its own, and one of them all."""
    most, fits = settings.sample_pixels(images[0].n_channels), settings.corrections
    samples = [PixelSample([image], 1 / len(images), most) for image in images]
    pooled = samples[0] if len(images) == 1 else PixelSample(images, most=most)
    if automatic and len(images) > 1 and (step := levelling(samples, pooled)):
        fits = [*fits, step.refit]
    chains, samples = map(list, zip(*(Chain.fit(fits, each) for each in samples), strict=True))
    if fits or any(each.reads_values for each in settings.filters):
        pooled = PixelSample.of_tiles([each.tiles[0] for each in samples], images[0])
    return chains[0], samples, pooled


def _separates_images(samples: Sequence[PixelSample], features: Chain, fit: ClassFit) -> bool:
    k, tables = len(fit.classes.centers), []
    for sample in (samples[i] for i in scattered(len(samples), _COMPARED_IMAGES)):
        if sample.applied or features.split()[0]:
            [tiles] = features.transformed(sample).tiles
            values = tiles.pixels[some_valid(tiles.valid, _SHARE_SAMPLES)]
        else:
            values = features.map_values(some_values(sample.images[0]))
        tables.append(np.bincount(fit.classes.assign(fit.sample.frame.rows(values)), minlength=k))
    joint = np.array(tables) / max(1, int(np.sum(tables)))
    images, classes, both = (
        -float(each[each > 0] @ np.log(each[each > 0]))
        for each in (joint.sum(1), joint.sum(0), joint)
    )
    return images + classes - both > _SEPARATING * min(images, classes) > 0


def fit_features(source: PixelSample, settings: Settings) -> tuple[Chain, PixelSample]:
    """The transforms that the settings ask for, and the sample after them."""
    features, featured = Chain.fit(settings.feature_fits, source)
    if settings.row.one_channel and featured.n_channels > 1:
        step = settings.row.one_channel.fit(featured)
        return features + Chain((step,)), step.transformed(featured)
    return features, featured


def _centers(
    fit: ClassFit, source: PixelSample, features: Chain, featured: PixelSample
) -> tuple[np.ndarray, np.ndarray]:
    """The centres in the image's own units, and their order from dark to bright."""
    sample, points = fit.sample, fit.classes.centers
    values, rows, weights = sample.source.weighted.values, sample.levels.samples.rows, None
    if features:  # These need not be linear, so take the mean values of each class.
        if len(sample.features) == len(features):
            weights = sample.levels.samples.weights
        else:
            values, mapped = (
                np.concatenate([picked(tiles.pixels, tiles.valid) for tiles in each.tiles])
                for each in (source, featured)
            )
            rows = sample.frame.rows(mapped)
        labels = fit.classes.assign(rows)
        sizes = np.bincount(labels, weights, len(points))
        scaled = values.T if weights is None else values.T * weights
        sums = np.transpose([np.bincount(labels, band, len(points)) for band in scaled])
        centers, on_a_value = sums / np.where(sizes, sizes, 1)[:, None], sizes == 0
    else:
        centers = sample.frame.values(points)
        few = summary.distinct(sample.levels.samples, len(points))
        on_a_value = np.full(len(points), few is not None)
    for j in np.flatnonzero(on_a_value):  # The value itself, not its round trip through features.
        centers[j] = values[nearest(rows, points[j, None])[1].argmin()]
    # A huge offset rounds the centres together, but not their differences from it.
    shades = centers if features else sample.frame.differences(points)
    ranks = features.steps[-1].ranks(sample.frame.values(points)) if features else None
    keys = brightness(shades, source.images[0].rgb) if ranks is None else ranks
    return centers, np.lexsort([*shades.T[::-1], keys])
