"""Finding the classes: choose a count, search, apply the safeguards, and polish on the pixels."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from swarmseg.cluster.models import ClassModel, center_model
from swarmseg.cluster.models.base import CenterModel
from swarmseg.cluster.objective import Objective, Pass, add_passes, converge_by
from swarmseg.cluster.samples import Samples
from swarmseg.core import blocks
from swarmseg.core.blocks import Block
from swarmseg.core.device import accelerated
from swarmseg.core.image import Image
from swarmseg.core.sample import PixelSample, TileSample
from swarmseg.features.base import Chain
from swarmseg.segmentation.class_fit import ClassFit
from swarmseg.segmentation.consensus import Vote
from swarmseg.segmentation.count import Count, choose_count, count_by_index
from swarmseg.segmentation.feature_sample import FeatureSample
from swarmseg.segmentation.line_classes import line_pass
from swarmseg.segmentation.methods import Request
from swarmseg.segmentation.safeguards import Safeguards
from swarmseg.segmentation.settings import Settings

# Beyond this many values, steps on every pixel gain less than they cost: a sample's centres stand.
_POLISHED_VALUES = 1 << 26
_POLISH_STEPS = 6


def fit_classes(
    source: PixelSample,
    features: Chain,
    settings: Settings,
    count: Count | None = None,
    vote: Vote | None = None,
) -> ClassFit:
    """One set of classes for the sample's images, among these pointwise `features`.

    `count` and `vote` are given if choosing the features has found those already.
    """
    sample = FeatureSample(source, features, settings)
    safeguards = Safeguards(sample, settings)
    k = None if settings.n_classes == "auto" else settings.n_classes
    if k is None and not settings.row.counts:
        count = count or _count(safeguards.sound or sample, settings)
        k = count.k
    if vote is None:
        fit = safeguards.apply(partial(_search, settings=settings, k=k), count)
    else:
        fit = ClassFit(sample, vote.classes(sample.frame), settled=True)
    strategy = settings.strategy
    if settings.row.polished and strategy.refine and strategy.effort != "fast" and not fit.settled:
        fit = replace(fit, classes=_polish_on_pixels(fit.sample, fit.classes))
    found = len(fit.classes.centers)
    if count:
        note = f"Found {count.k} class{'es' * (count.k > 1)}: {count.reason}."
        note += f" The checks below make that {found}." * (found != count.k)
        return replace(fit, count=count, notes=(note, *fit.notes))
    if k and found < k:
        note = f"Asked for {k} classes, but the image has {found}."
        return replace(fit, notes=(note, *fit.notes))
    return fit


def count_classes(source: PixelSample, features: Chain, settings: Settings) -> Count:
    sample = FeatureSample(source, features, settings)
    return _count(Safeguards(sample, settings).sound or sample, settings)


def _count(sample: FeatureSample, settings: Settings) -> Count:
    if settings.index is None:
        return choose_count(sample, settings.max_classes)
    rng = np.random.default_rng(settings.seed)
    return count_by_index(
        sample.levels, settings.max_classes, settings.index, settings.objective, rng
    )


def _search(sample: FeatureSample, settings: Settings, k: int | None) -> ClassFit:
    """The method on its plain objective."""
    bandwidth = settings.bandwidth and settings.bandwidth / np.sqrt(sample.frame.cost(1.0))
    limits = settings.max_classes, settings.index, bandwidth, settings.m, settings.covariance_type
    request = Request(
        sample.levels, k, settings.objective, settings.strategy, settings.seed, *limits
    )
    found, classes = settings.row.fit(request)
    history = found.history.astype(float)
    history[:, 1] = classes.cost_in_units(history[:, 1], sample.levels.samples.total, sample.frame)
    scores = found.count_scores
    count = Count(len(classes.centers), scores, "the lowest validity index") if scores else None
    return ClassFit(sample, classes, history, found.notes, count)


def _polish_on_pixels(sample: FeatureSample, classes: ClassModel) -> ClassModel:
    weighted = sample.source.weighted
    # Other features cost too much to compute for every pixel, several times over.
    if weighted.complete or len(sample.features) or not isinstance(classes, CenterModel):
        return classes
    tiled = isinstance(sample.source, TileSample)  # Its pixels are themselves a sample.
    if tiled or weighted.count * weighted.values.shape[1] > _POLISHED_VALUES:
        return classes
    objective, centers = classes.objective, classes.centers
    one_pass = _pixel_passes(sample.source.images, sample.chain, objective, centers)
    descent = converge_by(one_pass, centers, _POLISH_STEPS, objective.pixel_tolerance)
    return center_model(objective, descent.centers)


@accelerated("clusters.pixel_passes")
def _pixel_passes(
    images: Sequence[Image], chain: Chain, objective: Objective, centers: np.ndarray
) -> Pass:
    def one_pass(trial: np.ndarray) -> tuple[float, np.ndarray]:
        classes = center_model(objective, trial)

        def sums(block: Block) -> tuple[float, np.ndarray]:
            values = block.values
            line = line_pass(values, chain, classes)
            return line[1:] if line else objective.sums(Samples.of(chain.rows(values)), trial)

        joined = (blocks.in_memory_order(image)[0] for image in images)
        parts = [blocks.collect(sums, image, "Polishing", merge=add_passes) for image in joined]
        return add_passes([part for [part] in parts])

    return one_pass
