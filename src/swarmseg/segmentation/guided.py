"""Builds a model's chain from a user's examples, which choose the features too."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from swarmseg.cluster.frame import Frame
from swarmseg.cluster.models import GaussianModel
from swarmseg.core.arrays import Array
from swarmseg.core.errors import InputError, UsageError
from swarmseg.core.image import Image
from swarmseg.core.sample import PixelSample
from swarmseg.core.spread import scattered_values
from swarmseg.core.threads import one_blas_thread
from swarmseg.features.base import Chain
from swarmseg.features.concatenation import Concatenation
from swarmseg.features.linear import Projection
from swarmseg.features.local import LocalMean
from swarmseg.features.scaling import Scaling
from swarmseg.features.texture import Texture
from swarmseg.segmentation.auto import choose_features, has_spectra, in_unlike_units
from swarmseg.segmentation.chain_fit import ChainFit, corrected_samples, fit_features
from swarmseg.segmentation.consensus import quick_kmeans, spectral_spaces
from swarmseg.segmentation.discriminant import Discriminant
from swarmseg.segmentation.example_sample import ExampleSample
from swarmseg.segmentation.filters.smoothing import Smoothing
from swarmseg.segmentation.legend import Legend
from swarmseg.segmentation.model import Model
from swarmseg.segmentation.preparation import Preparation
from swarmseg.segmentation.result import FitReport
from swarmseg.segmentation.settings import Settings

_RADIUS = 4  # of the local means
_SHARP_GAIN = 0.015  # held-out accuracy that the values alone must add, to do without local means
_NEEDS_TEXTURE, _TEXTURE_GAIN = 0.85, 0.08  # held-out accuracy without it, and what it must add
_FOUND_EXAMPLES = 64
_LEAST_VARIANCE = 1e-6


@dataclass(frozen=True, eq=False)
class _Candidate:
    name: str
    features: Chain
    labelled: np.ndarray
    unlabelled: np.ndarray
    discriminant: Discriminant
    accuracy: float


def fit_guided(image: Image, examples: Array, settings: Settings) -> ChainFit:
    """A model of a checked image, whose classes have the numbers of its (T, Z, Y, X) examples."""
    if not (settings.row.automatic or settings.row.gaussian) or settings.merge or settings.index:
        raise UsageError("examples go with method auto, and with none of m, merge and index")
    for each in settings.filters:
        each.check(image)
    preparation, [image], notes, _ = Preparation.fit(
        [image], replace(settings, n_classes="auto"), True
    )
    corrections, [corrected], source = corrected_samples([image], settings, False)
    base = _base_features(source, settings)
    # The first columns are the values themselves, which give the classes' centres.
    spatial = settings.chooses_features and not settings.smooth
    blur = [Chain((LocalMean(_RADIUS),))] * spatial
    described = base + Chain((Concatenation((Chain(), *blur)),))
    found = _gather(image, examples, corrections, Concatenation((Chain(), described)))
    if lost := ", ".join(map(str, found.hidden)):
        notes += (f"No example of class {lost} lies on a pixel that counts, so it was left out.",)
    values, channels = found.unlabelled[:, : image.n_channels], image.n_channels
    width = (found.labelled.shape[1] - channels) // (1 + spatial)
    with one_blas_thread():
        found, stand_ins = _with_further_classes(found, slice(channels, channels + width), settings)
        labelled, unlabelled = found.labelled[:, channels:], found.unlabelled[:, channels:]
        labels = found.labels

        def candidate(name: str, chain: Chain, ours: np.ndarray, rest: np.ndarray) -> _Candidate:
            fitted = Discriminant.fit(ours, labels, rest)
            return _Candidate(
                name, chain, ours, rest, fitted, fitted.held_out_accuracy(ours, labels)
            )

        best = candidate("each pixel's values", base, labelled[:, :width], unlabelled[:, :width])
        if spatial:
            wider = candidate("values and their local means", described, labelled, unlabelled)
            best = wider if wider.accuracy > best.accuracy - _SHARP_GAIN else best
        if spatial and best.accuracy < _NEEDS_TEXTURE and not has_spectra(source):
            texture = Texture.fit(source)
            more = _gather(image, examples, corrections, Concatenation((Chain((texture,)),)))
            gain = 1 / (np.linalg.norm(more.unlabelled.std(axis=0)) or 1)  # as much say as values
            both = Concatenation((base, Chain((replace(texture, matrix=gain * texture.matrix),))))
            ours = np.vstack([more.labelled, more.unlabelled[stand_ins]])
            textured = candidate(
                "values and texture",
                Chain((both,)),
                np.hstack([labelled[:, :width], gain * ours]),
                np.hstack([unlabelled[:, :width], gain * more.unlabelled]),
            )
            best = textured if textured.accuracy > best.accuracy + _TEXTURE_GAIN else best
        projection, classes, clumps = _classes(best, labels)
    owners, k = best.discriminant.owners, len(found.numbers)
    members = np.append(owners[clumps], labels)
    every = np.vstack([values, found.labelled[:, :channels]])
    centers = np.array([every[members == row].mean(axis=0) for row in range(k)])
    shares = np.bincount(owners, classes.weights, k)
    scaling = Scaling(Frame(np.zeros(len(projection.matrix)), 1.0, None, np.float32))
    legend = Legend(owners, found.numbers, centers + float(preparation.offset), shares, (None,) * k)
    names = settings.names
    if isinstance(names, Mapping):
        names = {number: name for number, name in names.items() if number not in found.hidden}
    note = f"Learnt {k} classes from the examples, by {best.name}."
    model = Model(
        settings.method,
        replace(preparation, bands=preparation.bands.with_ranges(source, centers)),
        corrections + best.features + Chain((projection, scaling)),
        classes,
        # Examples may well mark thin structure, which full strength would remove.
        tuple(Smoothing(0.5) if each == Smoothing() else each for each in settings.filters),
        legend.grouped(np.argsort(np.argsort(found.numbers)), np.sort(found.numbers)),
        FitReport((*notes, note)),
    )
    return ChainFit(model.relabel(None, names), image, corrections, corrected, examples)


def _gather(
    image: Image, examples: Array, corrections: Chain, last: Concatenation
) -> ExampleSample:
    chain = corrections + Chain((last,))
    return ExampleSample.gather(image, examples, chain.apply, chain.halo)


def _base_features(source: PixelSample, settings: Settings) -> Chain:
    if not settings.chooses_features:
        chains = [fit_features(source, settings)[0]]
    elif has_spectra(source):
        spaces = spectral_spaces(source, not in_unlike_units(source)).values()
        chains = [chain + Chain((axes,)) for chain, axes in spaces]
    else:
        chains = [choose_features(source, settings).features]
    return Chain((Concatenation.balanced([(each, each.transformed(source)) for each in chains]),))


def _with_further_classes(
    found: ExampleSample, columns: slice, settings: Settings
) -> tuple[ExampleSample, np.ndarray]:
    """With stand-in examples for the classes that are wanted but not marked; and which they are."""
    marked = len(found.numbers)
    wanted = max(marked, 2) if settings.n_classes == "auto" else settings.n_classes
    if wanted < marked:
        raise InputError(f"the examples mark {marked} classes, but {wanted} were asked for")
    if wanted == marked:
        return found, np.empty(0, int)
    values, examples = found.unlabelled[:, columns], found.labelled[:, columns]
    # The new classes are the clusters that the examples claim least, and lie furthest from.
    centers, clusters = quick_kmeans(values, wanted, settings.seed)
    gaps = ((examples[:, None] - centers) ** 2).sum(axis=-1)
    claims = np.bincount(
        gaps.argmin(axis=1), 1 / np.bincount(found.labels)[found.labels], len(centers)
    )
    unclaimed = np.lexsort((-gaps.min(axis=0), claims))[: max(0, len(centers) - marked)]
    new = sorted(
        unclaimed, key=lambda cluster: found.unlabelled[clusters == cluster, : columns.start].mean()
    )
    members = [np.flatnonzero(clusters == cluster) for cluster in new]
    members = [scattered_values(each, _FOUND_EXAMPLES) for each in members]
    stand_ins = np.concatenate([np.empty(0, int), *members])
    free = np.setdiff1d(np.arange(1, wanted + 1), found.numbers)[: len(new)]
    labels = np.repeat(marked + np.arange(len(new)), [len(each) for each in members])
    return replace(
        found,
        numbers=np.append(found.numbers, free),
        labels=np.append(found.labels, labels),
        labelled=np.vstack([found.labelled, found.unlabelled[stand_ins]]),
    ), stand_ins


def _classes(best: _Candidate, labels: np.ndarray) -> tuple[Projection, GaussianModel, np.ndarray]:
    """The discriminant as a transform and round Gaussian classes; and the unlabelled's clumps."""
    fitted = best.discriminant
    middle, width = fitted.means.mean(axis=0), len(fitted.axes)
    centers = (fitted.means - middle) @ fitted.axes.T
    variances = fitted.variances(best.labelled, labels)
    floor, shares = np.full(width, _LEAST_VARIANCE), fitted.shares(best.unlabelled, variances)
    classes = GaussianModel(
        centers, np.outer(variances, np.ones(width)), shares, "spherical", floor
    )
    projection = Projection(middle, fitted.axes)
    return projection, classes, classes.assign(Chain((projection,)).rows(best.unlabelled))
