"""What brings whole images to one footing before the chain: bands, fill, matching and gaps."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from swarmseg.change.matching import Correction, match_images
from swarmseg.cluster.models.base import stored_numbers
from swarmseg.core.bands import representable
from swarmseg.core.errors import InputError
from swarmseg.core.fill import Fill, find_fill, leave_out_fill
from swarmseg.core.image import Image
from swarmseg.core.offsets import huge_offset, less_offset
from swarmseg.core.probes import probe, spread_places
from swarmseg.core.sample import PixelSample
from swarmseg.features.base import Chain
from swarmseg.segmentation.fit import count_classes
from swarmseg.segmentation.fitted_bands import FittedBands, some_values
from swarmseg.segmentation.gaps import GapFilling, present_values
from swarmseg.segmentation.rescaling import corrected, with_nan, with_values
from swarmseg.segmentation.settings import Settings

_FINGERPRINT_PIXELS = 1024
_DENSEST_SPREAD = 0.125  # standard deviations that the densest 5% of a Gaussian span
_MOSTLY = 0.5  # With less, the rest of an image shows whether a value is fill there.
_WHOLE_TYPES = ("uint8", "int8", "uint16", "int16")
_OPT_OUT = " To keep the values as they are, turn match off."


@dataclass(frozen=True, eq=False)
class Preparation:
    bands: FittedBands
    seeks_fill: bool = False
    matches: bool = False  # whether the time points of a series are put on one scale
    corrections: Mapping[str, Correction] = field(default_factory=dict)  # by image's fingerprint
    gaps: GapFilling | None = None
    offset: int = 0  # taken from 64-bit integers, whose differences floats would lose
    fills: tuple[Fill, ...] = ()  # those that the fit found

    @classmethod
    def fit(
        cls, images: Sequence[Image], settings: Settings, in_floats: bool = False
    ) -> tuple["Preparation", list[Image], tuple[str, ...], bool]:
        """The preparation, the prepared images, notes, and whether fill was kept as a class."""
        bands = FittedBands.of(images[0])
        images = [images[0], *(bands.line_up(image, "the first image") for image in images[1:])]
        in_floats |= bool(settings.corrections or settings.row.filters or settings.feature_fits)
        in_floats |= settings.chooses_features and images[0].n_channels > 1
        if offset := huge_offset(images[0]) if in_floats else 0:
            images = [less_offset(image, offset) for image in images]
        seeks_fill, kept_fill = settings.row.automatic and settings.nodata == "auto", False
        fills: tuple[Fill, ...] = ()
        if seeks_fill:
            own = [find_fill(image) for image in images]
            fills = tuple(dict.fromkeys(fill for each in own for fill in each))
            rest = [_without_fill(*each, fills) for each in zip(images, own, strict=True)]
            if kept_fill := _counted_fill(rest, len(fills), settings):
                seeks_fill, fills = False, ()
            else:
                images = rest
        notes = ("Kept the fill as a class, since the rest has one class fewer.",) * kept_fill
        corrections = {}
        if settings.match:
            matching = match_images(images)
            notes += tuple(note + _OPT_OUT for note in matching.notes)
            for index, correction in enumerate(matching.corrections):
                if correction:
                    corrections[_fingerprint(images[index])] = correction
                    images[index] = corrected(images[index], correction)
        if gaps := GapFilling.fit(images):
            images = [gaps.apply(image) for image in images]
        found = cls(bands, seeks_fill, settings.match, corrections, gaps, offset, fills)
        return found, images, notes, kept_fill

    def apply(self, image: Image, seek_fill: bool, match: Image | bool) -> Image:
        """`match` is a reference of the same ground, or whether the model's matching applies."""
        image = self._lined_up(image, seek_fill)
        if isinstance(match, Image):
            image = _matched(image, self._corrected(self._lined_up(match, seek_fill)))
        elif match and self.matches:
            image = self._corrected(image)
        gaps = self.gaps or (None if self.bands.as_stored else GapFilling.fit([image], guess=False))
        bands = self.bands
        if self.gaps and bands.ranges is not None:
            # Filled values lie closer together than measured ones ever do.
            least = np.maximum(bands.ranges[2], _DENSEST_SPREAD * np.sqrt(self.gaps.variances))
            bands = replace(bands, ranges=np.array([*bands.ranges[:2], least]))
        bands.check_range(present_values(image) if gaps else image)
        return gaps.apply(image) if gaps else image

    def to_json(self) -> dict[str, Any]:
        return {
            "bands": self.bands.to_json(),
            "seeks_fill": self.seeks_fill,
            "fills": [vars(fill) for fill in self.fills],
            "offset": self.offset,
            "matches": self.matches,
            "corrections": {key: vars(each) for key, each in self.corrections.items()},
            "gaps": self.gaps and self.gaps.to_json(),
        }

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> "Preparation":
        bands, gaps, corrections = FittedBands.from_json(document["bands"]), document["gaps"], {}
        for key, each in dict(document["corrections"]).items():
            shape = len(each["gain"]), len(bands.numbers)
            gain, offset = (stored_numbers(n, each[n], shape) for n in ("gain", "offset"))
            if each.get("whole_type") not in (None, *_WHOLE_TYPES):
                raise ValueError(f"whole_type must be one of {', '.join(_WHOLE_TYPES)}")
            corrections[key] = Correction(gain, offset, each.get("whole_type"))
        switches = document["seeks_fill"], document["matches"]
        if not all(isinstance(each, bool) for each in switches):
            raise TypeError("seeks_fill and matches must be true or false")
        filling = None if gaps is None else GapFilling.from_json(gaps, len(bands.numbers))
        fills = tuple(_stored_fill(each, len(bands.numbers)) for each in document.get("fills", ()))
        return cls(bands, *switches, corrections, filling, int(document["offset"]), fills)

    def _lined_up(self, image: Image, seek_fill: bool) -> Image:
        if self.gaps and not image.bands_chosen and image.band_count == self.bands.count:
            image = _with_empty_bands(image, self.bands)
        image = less_offset(self.bands.line_up(image), self.offset)
        if seek_fill and self.seeks_fill:
            return _without_fill(image, find_fill(image), self.fills)
        return image

    def _corrected(self, image: Image) -> Image:
        """With the correction that the fit gave this very image, or else that of its own series."""
        if self.corrections and (known := self.corrections.get(_fingerprint(image))):
            note = "Corrected its gain and offset as in the fit."
            return corrected(image, known).with_note(note)
        found = match_images([image])
        if own := found.corrections[0]:
            return corrected(image, own).with_note(" ".join(found.notes) + _OPT_OUT)
        return image


def _without_fill(image: Image, own: Sequence[Fill], known: Sequence[Fill]) -> Image:
    """A tile or slice that is nearly all fill does not show it, so other images' fill counts."""
    fills, dtype = list(own), image.pixels.dtype
    others = [
        fill
        for fill in known
        if fill not in own and all(representable(value, dtype) == value for value in fill.values)
    ]
    if others and len(values := some_values(image)):
        fills += [f for f in others if f.covers(values).mean() > (0 if f.remote else _MOSTLY)]
    return leave_out_fill(image, fills)


def _stored_fill(document: dict[str, Any], bands: int) -> Fill:
    values = document["values"]
    if len(values) != bands or not all(isinstance(value, int | float) for value in values):
        raise ValueError("a fill needs a number for each band")
    return Fill(tuple(values), document["remote"] is True)


def _counted_fill(rest: Sequence[Image], fills: int, settings: Settings) -> bool:
    """Whether the user's count takes in the fill: the rest clearly has that many classes fewer."""
    if not fills or settings.n_classes == "auto" or settings.n_classes > settings.max_classes:
        return False
    count = count_classes(PixelSample(rest), Chain(), settings)
    return count.clear and count.k + fills == settings.n_classes


def _matched(image: Image, reference: Image) -> Image:
    if all(band.calibrated for band in image.band_info):
        return image.with_note("Its values are calibrated, so they were not matched.")
    found = match_images([reference, image])
    if not found.matched[1]:
        raise InputError(
            "the image to match does not show the same ground: it needs the same shape and place, "
            "and detail in common"
        )
    if correction := found.corrections[1]:
        image = corrected(image, correction)
    return image.with_note("Matched its gain and offset to the reference.")


def _with_empty_bands(image: Image, wanted: FittedBands) -> Image:
    """With NaN for the bands that were dropped on reading, since they have no valid pixel."""
    missing = tuple(number for number in wanted.numbers if number not in image.bands)
    if not missing:
        return image
    grid = with_nan(image)
    grid = np.concatenate([grid, *[grid[..., :1] * np.nan] * len(missing)], axis=-1)
    names = (wanted.names[wanted.numbers.index(number)] for number in missing)
    info = (*image.band_info, *(replace(image.band_info[0], name=name) for name in names))
    axes, bands = image.spatial_axes + "C", image.bands + missing
    return with_values(replace(image, axes=axes, bands=bands, band_info=info), grid)


def _fingerprint(image: Image) -> str:
    """The same for the same pixels, whatever their file, type, chunks or mask."""
    places = spread_places(image.grid_shape, image.n_channels, _FINGERPRINT_PIXELS)
    values = np.nan_to_num(probe(image, places)[0].astype("<f8"))
    return hashlib.sha256(repr(image.grid_shape).encode() + values.tobytes()).hexdigest()[:32]
