"""Colour spaces for red, green and blue."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from swarmseg.core.errors import InputError
from swarmseg.core.sample import PixelSample
from swarmseg.core.white import white_level
from swarmseg.features.base import PointTransform, check_rgb
from swarmseg.features.lab import to_lab

LUMINANCE = np.array([0.2125, 0.7154, 0.0721])  # Rec. 709


def brightness(centers: np.ndarray, rgb: bool) -> np.ndarray:
    return centers @ LUMINANCE if rgb else centers.mean(axis=1)


class Luminance(PointTransform):
    name = "luminance"

    @classmethod
    def fit(cls, sample: PixelSample) -> Self:
        if not sample.images[0].rgb or sample.n_channels != 3:
            raise InputError(
                f"thresholds need one band or RGB, and this image has {sample.n_channels} "
                "bands; pick one with --bands, or use kmeans"
            )
        return cls()

    def map_values(self, values: np.ndarray) -> np.ndarray:
        return np.einsum("nc,c->n", values, LUMINANCE)[:, None]


@dataclass(frozen=True, eq=False)
class _ColourTransform(PointTransform):
    white: float  # the value of full brightness

    @classmethod
    def fit(cls, sample: PixelSample) -> Self:
        check_rgb(sample, f"colorspace {cls.name}")
        return cls(white_level(sample.images[0], sample.thinned))


class Lab(_ColourTransform):
    """CIE L*a*b* of sRGB, under D65."""

    name = "lab"

    def map_values(self, values: np.ndarray) -> np.ndarray:
        return to_lab(values.T, self.white).T


class YCbCr(_ColourTransform):
    """Luma and chroma, by Rec. 601."""

    name = "ycbcr"

    def map_values(self, values: np.ndarray) -> np.ndarray:
        from skimage.color import rgb2ycbcr

        return rgb2ycbcr(values.astype(np.float64) / self.white)
