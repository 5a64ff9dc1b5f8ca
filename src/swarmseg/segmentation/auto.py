"""How method "auto" chooses features without labels. docs/segmenting.md gives the reasons."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from swarmseg.cluster.objective import nearest
from swarmseg.core.image import Image
from swarmseg.core.sample import STRAY_SHARE, PixelSample
from swarmseg.features.background import BackgroundLevelling, background
from swarmseg.features.base import Chain
from swarmseg.features.components import PrincipalComponents
from swarmseg.features.denoise import SimilarMean
from swarmseg.features.linear import standardized
from swarmseg.features.log import PLAIN_SHIFT, Log
from swarmseg.features.whiten import BESIDE_COVERS, Whitening
from swarmseg.segmentation.consensus import (
    Spaces,
    Vote,
    consensus_features,
    quick_kmeans,
    spectral_spaces,
)
from swarmseg.segmentation.count import Count
from swarmseg.segmentation.feature_sample import LAG, RELATED
from swarmseg.segmentation.fit import count_classes
from swarmseg.segmentation.fitted_bands import some_values
from swarmseg.segmentation.settings import Settings

_SPECTRUM_BANDS = 4  # Fewer have too little shape for spaces to disagree on usefully.
_MANY_BANDS = 6  # From here on, averaging a few features costs little beside reading the bands.
_UNLIKE_SPREADS = 20  # Bands of one sensor, or the channels of a picture, stay within this ratio.
# On the public photographs, scans and rock a logarithm gains under 0.2, and on nuclei 0.2 to 1.4.
_LOG_GAIN = 0.25  # in nats a pixel and channel
_LONG_TAIL = (
    3.0  # the least ratio of the bright end to the median that makes a logarithm worth trying
)
_FLAT = 0.15  # of the contrast: the most that the darker pixels of a field with a background vary
_FILLED = 0.6  # of the contrast, above the usual background
_KNEE = 0.25  # of a typical object's contrast: the logarithm is near straight below it
_CLEAR = 8  # gauges of the background's noise, which are about five standard deviations
_FEWEST_LEVELS = 24  # With fewer, steps of rounding would pass for tight classes.
_PILOT_CLASSES, _MOST_PILOTS = 3, 5
_FEWEST_PAIRS = 64


@dataclass(frozen=True)
class FeatureChoice:
    features: Chain
    note: str = ""
    count: Count | None = None  # if the features depend on a count that had to be found
    vote: Vote | None = None  # if choosing the features found the classes too
    finishing: Chain = field(default_factory=Chain)  # steps that do not move the classes

    @property
    def notes(self) -> tuple[str, ...]:
        return (self.note,) if self.note else ()


def choose_features(sample: PixelSample, settings: Settings, filled: bool = False) -> FeatureChoice:
    """`filled` is whether gaps were filled in, which hides the noise that whitening needs."""
    k = None if settings.n_classes == "auto" else settings.n_classes
    native = FeatureChoice(Chain(), "Chose fuzzy c-means on the values as they are.")
    if k == 1 or sample.weighted.count < _FEWEST_PAIRS:
        return native
    if has_spectra(sample):
        return _for_spectra(sample, settings, k, filled) or native
    if in_unlike_units(sample):
        note = "Chose fuzzy c-means on whitened bands, since their units differ."
        return FeatureChoice(Chain((Whitening.fit(sample, trends=BESIDE_COVERS),)), note)
    if log := _suitable_log(sample, k):
        note = "Chose fuzzy c-means on logarithms, since brighter classes spread far more."
        return FeatureChoice(Chain((log,)), note)
    return native


def has_spectra(sample: PixelSample) -> bool:
    """A constant band, such as an opaque alpha, does not count."""
    spreads = np.ptp(sample.thinned[:: 1 + len(sample.thinned) // 512].astype(float), axis=0)
    return bool(np.count_nonzero(spreads) >= _SPECTRUM_BANDS)


def levelling(samples: Sequence[PixelSample], pooled: PixelSample) -> BackgroundLevelling | None:
    """For fields of bright objects on backgrounds that differ, as in the wells of a plate."""
    image = pooled.images[0]
    if image.geometry.georeferenced or any(band.calibrated for band in image.band_info):
        return None
    if image.n_channels >= _SPECTRUM_BANDS or _has_gamma(image):
        return None
    fields = [found.astype(float) for each in samples if len(found := some_values(each.images[0]))]
    if not fields:
        return None
    levels, noise = np.array([background(each) for each in fields]).swapaxes(0, 1)
    contrasts = [_contrast(*each) for each in zip(fields, levels, noise, strict=True)]
    if 2 * np.count_nonzero(contrasts) < len(fields):
        return None
    contrast = np.median([each for each in contrasts if each])
    # In a field that objects fill, the darker pixels are objects too.
    levels = levels[(levels - np.median(levels, axis=0)).max(axis=1) < _FILLED * contrast]
    drift = np.ptp(levels, axis=0).max() if len(levels) else 0
    if np.median(noise) > _FLAT * contrast or not np.median(noise) < drift < contrast:
        return None
    return BackgroundLevelling(np.median(levels, axis=0), float(_FILLED * contrast))


def _contrast(values: np.ndarray, level: np.ndarray, noise: np.ndarray) -> float:
    """How far a typical object stands above a background; 0 unless that holds most pixels."""
    rises = values - level
    bright = (rises > _CLEAR * noise).any(axis=1)
    return float(np.median(rises[bright].max(axis=1))) if STRAY_SHARE < bright.mean() < 0.5 else 0.0


def _log_over_background(sample: PixelSample) -> Log | None:
    """If most pixels are a dark background: a logarithm that does not magnify its noise."""
    values = sample.thinned[::2].astype(float)
    level, noise = background(values)
    if not (contrast := _contrast(values, level, noise)):
        return None
    centers, labels = quick_kmeans(Log.fit(sample).map_values(values), 2)
    if np.mean(labels == centers.sum(axis=1).argmin()) < 0.5:  # It is two classes, not one.
        return None
    return Log(level - _CLEAR / 2 * noise, np.full(len(level), _KNEE * contrast))


def _has_gamma(image: Image) -> bool:
    """Whether it is an ordinary picture, whose bright values are compressed already."""
    return image.rgb and image.pixels.dtype == np.uint8


def _suitable_log(sample: PixelSample, k: int | None) -> Log | None:
    """A logarithm, if classes of equal spread explain it clearly better than they do the values.

    As in Box and Cox (1964), the Jacobian makes the two likelihoods comparable.
    """
    values = sample.thinned[::4].astype(float)
    lit = (values > 0).all(axis=1)  # A spike at 0 would have any likelihood.
    if _has_gamma(sample.images[0]) or lit.mean() < 0.5:
        return None
    values = values[lit]
    middle, high = np.quantile(values, [0.5, 1 - STRAY_SHARE], axis=0)
    if (high < _LONG_TAIL * middle).all() or len(np.unique(values)) < _FEWEST_LEVELS:
        return None
    values, log = values[(values <= 2 * high).all(axis=1)], _log_over_background(sample)
    logs, k = (log or Log.fit(sample)).map_values(values), min(k or _PILOT_CLASSES, _MOST_PILOTS)
    if _likelihood(logs, k) - logs.mean() - _likelihood(values, k) <= _LOG_GAIN:
        return None
    return log or Log.fit(sample, PLAIN_SHIFT)


def _likelihood(values: np.ndarray, k: int) -> float:
    """Of hard classes with one variance, for each value, less a constant."""
    centers, labels = quick_kmeans(values, k)
    shares = np.bincount(labels) / len(labels)
    variance = np.mean((values - centers[labels]) ** 2)
    entropy = -np.log(shares[labels]).mean()
    return (
        -np.log(variance) / 2 - entropy / values.shape[1]
        if variance > 1e-12 * values.var()
        else 1e9
    )


def in_unlike_units(sample: PixelSample) -> bool:
    if len({band.unit for band in sample.images[0].band_info} - {None}) > 1:
        return True
    image = sample.images[0]
    from_a_camera = image.pixels.dtype.kind == "u" and not image.geometry.georeferenced
    if image.pixels.dtype.itemsize == 1 or from_a_camera:  # A faint channel is no other unit.
        return False
    values = sample.thinned[::8].astype(float)
    spreads = np.sort(standardized(values)[2][np.ptp(values, axis=0) > 0])
    return len(spreads) > 1 and bool(spreads[-1] > _UNLIKE_SPREADS * np.median(spreads[:-1]))


def _for_spectra(
    sample: PixelSample, settings: Settings, k: int | None, filled: bool
) -> FeatureChoice | None:
    count, unlike = None, in_unlike_units(sample)
    if k is None:
        even = Chain((Whitening.fit(sample, trends=BESIDE_COVERS),)) if unlike else Chain()
        count = count_classes(sample, even, settings)
        if count.k == 1 or (count.centers is not None and not even):
            return None
        k, count = count.k, replace(count, centers=None)
    if _is_classes_and_noise(sample, k):
        return None
    if filled and not unlike:
        voters: Spaces = {"principal components": (Chain(), PrincipalComponents.fit(sample))}
    else:
        voters = spectral_spaces(sample, light=not unlike)
    found = consensus_features(sample, voters, k, settings.seed)
    if found is None:
        return None
    features, vote, spaces = found
    note = f"Chose Gaussian classes from k-means on {spaces}."
    choice = FeatureChoice(features, note, count, vote if vote.labels.max() + 1 == k else None)
    if sample.n_channels < _MANY_BANDS or any(each.reads_values for each in settings.filters):
        return choice
    finishing = Chain((SimilarMean.fit(features.transformed(sample)),))
    return replace(choice, note=f"{note[:-1]}, averaging like neighbours.", finishing=finishing)


def _is_classes_and_noise(sample: PixelSample, k: int) -> bool:
    """Whether, given plain k-means, no band has anything left that neighbours share."""
    pairs = sample.pairs(LAG)[:, ::3].astype(float)
    if pairs.shape[1] < _FEWEST_PAIRS:
        return True
    pairs -= pairs[0].mean(axis=0)
    centers, labels = quick_kmeans(pairs[0], k)
    beside = nearest(np.ascontiguousarray(pairs[1].T), centers)[0]
    first, second = pairs[0] - centers[labels], pairs[1] - centers[beside]
    scale = np.sqrt((first**2).sum(axis=0) * (second**2).sum(axis=0))
    shared = (first * second).sum(axis=0)
    return bool((shared <= RELATED * scale + 1e-12 * (pairs[0] ** 2).sum(axis=0)).all())
