"""Windows of an uncompressed array that sits in a file: .npy, .nii and plain TIFF stacks."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from swarmseg.io.faults import check_length
from swarmseg.io.source import Window, extent


@dataclass(frozen=True)
class RawReader:
    path: Path
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype
    fortran: bool = False

    def __post_init__(self) -> None:
        self._check()

    def __call__(self, window: Window) -> np.ndarray:
        self._check()
        order = slice(None, None, -1 if self.fortran else 1)
        shape, window = self.shape[order], window[order]
        values = np.empty(extent(window), self.dtype)
        # Plain reads, since the pages of a memory map count as this process's memory.
        cut = max((a for a, side in enumerate(values.shape) if side < shape[a]), default=0)
        corner = np.array([side.start for side in window])
        strides = [math.prod(shape[axis + 1 :]) * self.dtype.itemsize for axis in range(len(shape))]
        with self.path.open("rb") as file:
            for index in np.ndindex(values.shape[:cut]):
                file.seek(self.offset + int(corner @ strides + np.dot(index, strides[:cut])))
                file.readinto(values[index].reshape(-1).view(np.uint8).data)
        return values.T if self.fortran else values

    def _check(self) -> None:
        check_length(self.path, self.offset + math.prod(self.shape) * self.dtype.itemsize)
