"""Features as float32 planes, on which label filters work."""

from dataclasses import dataclass, replace

import numpy as np

from swarmseg.cluster.frame import Frame
from swarmseg.cluster.models import ClassModel
from swarmseg.core.blocks import picked, placed
from swarmseg.core.spread import some_valid
from swarmseg.features.base import Chain

LARGEST = 1e15  # in planes, so that squared distances stay within float32
_PROBES = 4096


@dataclass(frozen=True, eq=False)
class PlaneScale:
    """Pointwise transforms, and the power of two that brings their usual spread near 1."""

    chain: Chain
    factor: float = 1.0

    @classmethod
    def fit(cls, chain: Chain, pixels: np.ndarray, valid: np.ndarray) -> "PlaneScale":
        rows = chain.rows(pixels[some_valid(valid, _PROBES)])
        spreads = np.abs(rows - np.median(rows, axis=1, keepdims=True)).max(axis=0)
        usual = np.median(spreads[spreads > 0]) if spreads.any() else 1.0
        return cls(chain, 2.0 ** -int(np.frexp(usual)[1]))

    @property
    def frame(self) -> Frame:
        return self.chain.steps[-1].frame

    def planes(self, pixels: np.ndarray, valid: np.ndarray) -> np.ndarray:
        # A plain scaling can take any value, which is quicker than picking out the valid ones.
        chosen = None if len(self.chain) == 1 or valid.all() else valid
        with np.errstate(all="ignore"):
            rows = self.chain.rows(picked(pixels, chosen))
            rows *= self.factor
        rows = np.clip(rows, -LARGEST, LARGEST, out=rows).astype(np.float32, copy=False)
        planes = np.moveaxis(placed(rows.T, chosen, valid.shape), -1, 0)
        planes = np.ascontiguousarray(planes)
        planes.reshape(len(planes), -1)[:, np.flatnonzero(~valid)] = np.nan
        return planes

    def scaled(self, classes: ClassModel) -> ClassModel:
        """The same classes among the planes."""
        scaled = classes.scaled(self.factor)
        return replace(scaled, centers=np.clip(scaled.centers, -LARGEST, LARGEST))
