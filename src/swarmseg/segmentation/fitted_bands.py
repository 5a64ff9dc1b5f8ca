"""The bands that a model was fitted to, and lining up another image's with them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from swarmseg.cluster.models.base import stored_numbers
from swarmseg.core.bands import name_key
from swarmseg.core.errors import InputError, check_integer, check_number
from swarmseg.core.image import Image
from swarmseg.core.probes import probe, spread_places
from swarmseg.core.sample import STRAY_SHARE, PixelSample
from swarmseg.core.spread import sorted_channels
from swarmseg.core.white import white_level
from swarmseg.segmentation.rescaling import rescaled

_PROBES, _PROBE_VALUES = 1024, 1 << 15
_DENSEST_SHARE = 0.05  # An empty field spreads at least as far as the densest part of a full one.
_FAR = 3  # ranges outside the fitted one; another season or exposure stays well within that
_SHOWN_NAMES = 8
# Names often hold the date or the number of the scene, which says nothing of the band.
_DATE_OR_SCENE = r"\d{4}\D\d\d\D\d\d|\d{6,}"


@dataclass(frozen=True, eq=False)
class FittedBands:
    numbers: tuple[int, ...]  # in the source, from 1
    count: int  # how many bands the source had
    names: tuple[str | None, ...]
    units: tuple[str | None, ...]
    names_inferred: bool = False  # from file names, which may well differ next time
    byte_step: float | None = None  # if they are an 8-bit picture's, the value of one of its steps
    ranges: np.ndarray | None = None  # (3, bands): low, high, and the spread of the densest part
    as_stored: bool = False  # fitted to stored numbers, not to the values that a file declares

    @classmethod
    def of(cls, image: Image) -> "FittedBands":
        info = image.band_info
        names, units = tuple(band.name for band in info), tuple(band.unit for band in info)
        inferred = any(band.inferred for band in info)
        return cls(image.bands, image.band_count, names, units, inferred, _byte_step(image))

    def with_ranges(self, sample: PixelSample, centers: np.ndarray) -> "FittedBands":
        """With the ranges of the sample's bands, widened to take in the class centres."""
        probes = min(_PROBES, max(_PROBES // 4, _PROBE_VALUES // sample.n_channels))
        ordered = sorted_channels(sample.some(probes)).astype(float)
        stray, densest = (int(share * ordered.shape[1]) for share in (STRAY_SHARE, _DENSEST_SHARE))
        spreads = ordered[:, densest + 1 :] - ordered[:, : -densest - 1]
        least = np.where(spreads > 0, spreads, np.inf).min(axis=1, initial=np.inf)
        low = np.minimum(ordered[:, stray], centers.min(axis=0))
        high = np.maximum(ordered[:, -1 - stray], centers.max(axis=0))
        # Between a few flat values there is only a gap, and no noise to go by.
        noisy = (ordered[:, 1:] > ordered[:, :-1]).sum(axis=1) > 1 / _DENSEST_SHARE
        spread = np.where(noisy, least, STRAY_SHARE * (high - low))
        return replace(self, ranges=np.array([low, high, spread]))

    def line_up(self, image: Image, owner: str = "the model") -> Image:
        """The channels of `image` that correspond to these, in their order and on their scale."""
        image = self._chosen(image.as_stored() if self.as_stored else image, owner)
        for name, ours, band in zip(self._shown, self.units, image.band_info, strict=True):
            if ours and band.unit and ours.casefold() != band.unit.casefold():
                raise InputError(
                    f"{owner} has band {name} in {ours}, but this image in {band.unit}"
                )
        if self.byte_step and (step := _byte_step(image)) and step != self.byte_step:
            image = rescaled(image, self.byte_step / step)
            return image.with_note(f"Brought the values to the bit depth of {owner}.")
        return image

    def check_range(self, image: Image) -> None:
        """Refuse lined-up values that cannot be of the kind that was fitted."""
        if self.ranges is None or not len(values := some_values(image)):
            return
        low, high, least_spread = self.ranges
        shares = [STRAY_SHARE, 0.5, 1 - STRAY_SHARE]
        first, middle, last = np.quantile(values.astype(float), shares, axis=0)
        far = np.maximum(low - middle, middle - high) > _FAR * (high - low)
        wrong = (far | (last - first < least_spread)) & (first < last) & (low < high)
        if image.pixels.dtype == np.uint8:
            wrong |= (low + high) / 2 > _FAR * 255
        if wrong.mean() > 0.5:
            raise InputError(
                f"the model was fitted to values from {low.min():.6g} to {high.max():.6g}, but "
                f"this image's are from {first.min():.6g} to {last.max():.6g}; bring them to one "
                "scale, or fit a model to this image"
            )

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "ranges": None if self.ranges is None else self.ranges.tolist()}

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> "FittedBands":
        count = check_integer("the count of bands", document["count"], 1)
        numbers = tuple(check_integer("a band", each, 1, count) for each in document["numbers"])
        names, units = (_texts(document[key], len(numbers)) for key in ("names", "units"))
        step, ranges = document["byte_step"], document["ranges"]
        return cls(
            numbers,
            count,
            names,
            units,
            document["names_inferred"] is True,
            None if step is None else check_number("byte_step", step, 1),
            None if ranges is None else stored_numbers("ranges", ranges, (3, len(numbers))),
            document["as_stored"] is True,
        )

    @property
    def _shown(self) -> list[str]:
        return [name or str(number) for name, number in zip(self.names, self.numbers, strict=True)]

    def _chosen(self, image: Image, owner: str) -> Image:
        names = [band.name for band in image.band_info]
        for ignored in ("", _DATE_OR_SCENE):
            ours, theirs = _keys(self.names, ignored), _keys(names, ignored)
            if ours and theirs and set(ours) <= set(theirs):
                return image.with_channels([theirs.index(key) for key in ours])
        as_many = image.n_channels == len(self.numbers)
        if as_many and image.bands_chosen:
            return image
        inferred = self.names_inferred or any(band.inferred for band in image.band_info)
        if not (ours and theirs) or inferred or self.count == image.band_count == 1:
            if image.band_count == self.count and set(self.numbers) <= set(image.bands):
                return image.with_channels([image.bands.index(band) for band in self.numbers])
            if as_many and (image.band_count != self.count or self.count == 1):
                return image
        raise InputError(
            f"{owner} uses {self._described()}, but this image has "
            f"{FittedBands.of(image)._described()}; --bands picks the ones that match, in order"
        )

    def _described(self) -> str:
        plural = "s" * (len(self.numbers) > 1)
        if len(self.numbers) == self.count and not any(self.names):
            return f"{self.count} band{plural}"
        listed = ", ".join(self._shown[:_SHOWN_NAMES]) + ", ..." * (len(self.names) > _SHOWN_NAMES)
        return f"band{plural} {listed} of {self.count}"


def _keys(names: Sequence[str | None], ignored: str) -> list[str]:
    """Comparable names, or none if they do not tell the bands apart."""
    keys = [name_key(re.sub(ignored, "", name)) for name in names if name]
    return keys if len(set(keys)) == len(names) else []


def _texts(texts: Any, count: int) -> tuple[str | None, ...]:
    if not isinstance(texts, list) or len(texts) != count:
        raise ValueError("each band needs a name and a unit, or null")
    return tuple(None if text is None else str(text) for text in texts)


def some_values(image: Image) -> np.ndarray:
    values, valid = probe(image, spread_places(image.grid_shape, image.n_channels, _PROBES))
    return values[valid]


def _byte_step(image: Image) -> float | None:
    if image.pixels.dtype == np.uint8:
        return 1
    if image.pixels.dtype.str[1:] != "u2" or not (values := some_values(image)).any():
        return None
    for step in (257, 256):  # Software widens a byte by repeating it, or by shifting it.
        if not (values % step).any():
            return step
    return 257 if image.rgb and white_level(image, values) == 65535 else None
