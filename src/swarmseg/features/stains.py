"""The amounts of haematoxylin and eosin, at the scale of a nucleus."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from swarmseg.core.blocks import Block
from swarmseg.core.sample import PixelSample
from swarmseg.core.white import white_level
from swarmseg.features.base import Transform, check_rgb
from swarmseg.features.local import in_plane, local_extreme, local_means, planes_of, with_planes
from swarmseg.features.unmixing import find_stains, optical_density, unmix

# These were set on the crops of benchmarks/classes.py.
_EOSIN_WEIGHT = 0.7  # of its spread, beside that of haematoxylin
_HOLE, _SPECK = 3, 5  # Pale spots in chromatin, and stain narrower than a nucleus, in pixels.
_SURROUND, _SURROUND_WEIGHT = 24, 0.3  # A nucleus stands out from the tissue round it.


@dataclass(frozen=True, eq=False)
class Stains(Transform):
    name = "stains"
    white: float
    vectors: np.ndarray  # (2, 3) optical densities, haematoxylin first
    gains: np.ndarray  # (2,)

    @classmethod
    def fit(cls, sample: PixelSample) -> Self:
        check_rgb(sample, "the feature stains")
        white = white_level(sample.images[0], sample.thinned)
        found = cls(white, find_stains(optical_density(sample.thinned, white)), np.ones(2))
        spreads = found._amounts(sample.thinned).std(axis=0)
        return replace(
            found, gains=np.array([1, _EOSIN_WEIGHT]) / np.where(spreads > 0, spreads, 1)
        )

    @property
    def halo(self) -> np.ndarray:
        return in_plane(_HOLE + _SPECK + 2 * _SURROUND)

    def apply(self, block: Block) -> Block:
        planes = planes_of(block.mapped(self._amounts))
        highest, lowest = (np.maximum, 0), (np.minimum, np.inf)
        steps = (highest, _HOLE), (lowest, _HOLE), (lowest, _SPECK), (highest, _SPECK)
        for (extreme, absent), size in steps:  # a closing, and then an opening
            present = planes if block.valid is None else np.where(block.valid, planes, absent)
            planes = local_extreme(present, (0, 0, size // 2, size // 2), extreme)
        planes = local_means(planes, block.valid, 1)
        planes[0] -= _SURROUND_WEIGHT * local_means(planes[0], block.valid, _SURROUND)
        return with_planes(block, planes)

    def ranks(self, centers: np.ndarray) -> np.ndarray:
        return -centers[:, 0]

    def _amounts(self, values: np.ndarray) -> np.ndarray:
        amounts = np.maximum(unmix(optical_density(values, self.white), self.vectors), 0)
        # The logarithm keeps dense nuclei from taking a class of their own.
        return np.log1p(amounts) * self.gains.astype(np.float32)
