"""Spectra of unit length, which keep their shape and lose their brightness."""

import numpy as np

from swarmseg.core.errors import InputError
from swarmseg.core.sample import PixelSample
from swarmseg.features.base import PointTransform, float_rows


class UnitLength(PointTransform):
    name = "unit"

    @classmethod
    def fit(cls, sample: PixelSample) -> "UnitLength":
        if sample.n_channels < 2:
            raise InputError("the feature unit needs two bands or more")
        return cls()

    def map_values(self, values: np.ndarray) -> np.ndarray:
        rows = float_rows(values)
        lengths = np.sqrt(np.einsum("cn,cn->n", rows, rows))
        rows *= 1 / np.maximum(lengths, np.sqrt(np.finfo(rows.dtype).tiny))
        return rows.T
