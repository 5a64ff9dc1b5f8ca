"""Which pixels are neighbours, and the flat layout in which kernels reach them.

Values travel as *planes*: (C, Z, Y, X) float32, NaN where a pixel does not count.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from swarmseg.core.image import Image

REACH = 2  # the furthest that a neighbour lies along any axis
LINE_FLOATS = 16  # in a cache line
_WORTH_ALIGNING = 128  # pixels in a row, which is then padded to whole cache lines
_WINDOW_SIZE = 24  # 5x5 in a picture; ties make it 3x3x3 in a volume


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """(n, 3) offsets along Z, Y and X. Nearness is physical, so thick slices are left apart."""

    window: np.ndarray  # the nearest two dozen pixels
    ring: np.ndarray  # those of them that touch the pixel
    spacing: np.ndarray

    @classmethod
    def of(cls, image: Image) -> "Neighbourhood":
        reaches = tuple(min(REACH, side - 1) for side in image.grid_shape[1:])
        return cls._within(reaches, image.spacing)

    @classmethod
    @lru_cache(maxsize=16)
    def _within(cls, reaches: tuple[int, ...], spacing: tuple[float, ...]) -> "Neighbourhood":
        offsets = np.array(list(itertools.product(*(range(-r, r + 1) for r in reaches))))
        distances = np.linalg.norm(offsets * spacing, axis=1)
        furthest = np.sort(distances)[: _WINDOW_SIZE + 1][-1]
        near = (distances > 0) & (distances <= furthest * (1 + 1e-6))
        touching = near & (np.abs(offsets).max(axis=1) == 1)
        return cls(offsets[near], offsets[touching], np.array(spacing))

    @property
    def radii(self) -> np.ndarray:
        """How far the window reaches along each axis."""
        return np.abs(self.window).max(axis=0, initial=0)

    def distances(self, offsets: np.ndarray) -> np.ndarray:
        return np.linalg.norm(offsets * self.spacing, axis=1)

    def weights(self, offsets: np.ndarray, power: int = 2) -> np.ndarray:
        """These neighbours' shares of a vote, which fall with a `power` of their distance."""
        weights = self.distances(offsets) ** -float(power)
        return weights / weights.sum()

    @property
    def unit(self) -> np.ndarray:
        """How far the ring reaches along each axis: 1 or 0."""
        return np.minimum(self.radii, 1)


class Lattice:
    """A block as one padded row, in which each neighbour lies at a fixed distance.

    Kernels then need no bounds checks and no loop per axis, and they vectorise.
    """

    def __init__(self, valid: np.ndarray, radii: np.ndarray) -> None:
        sides = list(zip(valid.shape, radii, strict=True))
        depth, height, width = (size + 2 * pad for size, pad in sides)
        self._shape = depth, height, whole_lines(width) if width >= _WORTH_ALIGNING else width
        self._core: tuple[Any, ...] = (..., *(slice(pad, pad + size) for size, pad in sides))
        self._strides = np.array([math.prod(self._shape[axis + 1 :]) for axis in range(3)])
        padded = np.zeros(math.prod(self._shape), bool)
        self.unpack(padded)[...] = valid
        self.valid = aligned(padded.shape)  # 1 or 0
        self.valid[:] = padded
        self.absent = np.flatnonzero(~padded)  # padding, and the pixels that do not count
        self.axes = self._strides[radii > 0]  # the step along each axis that has neighbours

    @classmethod
    def around(cls, planes: np.ndarray, radii: np.ndarray) -> "Lattice":
        return cls(~np.isnan(planes[0]), radii)

    def steps(self, offsets: np.ndarray) -> np.ndarray:
        """(n, 3) offsets as distances along a row."""
        return offsets @ self._strides

    def pack(self, values: np.ndarray, absent: float = 0, dtype: type = np.float32) -> np.ndarray:
        """(..., Z, Y, X) values as rows."""
        rows = aligned((*values.shape[:-3], len(self.valid)), dtype)
        with np.errstate(all="ignore"):  # Pixels that do not count may hold anything.
            np.copyto(self.unpack(rows), values)
        rows[..., self.absent] = absent
        return rows

    def unpack(self, rows: np.ndarray) -> np.ndarray:
        """A (..., Z, Y, X) view of rows."""
        return rows.reshape(*rows.shape[:-1], *self._shape)[self._core]

    def planes(self, rows: np.ndarray) -> np.ndarray:
        """Rows as planes, in place."""
        rows[..., self.absent] = np.nan
        return self.unpack(rows)


def whole_lines(count: int) -> int:
    """A count of floats, rounded up to whole cache lines."""
    return count + -count % LINE_FLOATS


def aligned(shape: tuple[int, ...], dtype: type = np.float32) -> np.ndarray:
    """An empty array that starts on a cache line, so that no vector of it straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.empty(size + 4 * LINE_FLOATS, np.uint8)
    return room[-room.ctypes.data % (4 * LINE_FLOATS) :][:size].view(dtype).reshape(shape)


def stacked(pieces: Sequence[np.ndarray], fill: float) -> np.ndarray:
    """(..., Z, Y, X) pieces laid out along Y, far enough apart that none is another's neighbour."""
    if len(pieces) == 1:
        return pieces[0]
    *leading, _, width = np.max([piece.shape for piece in pieces], axis=0)
    tops = np.cumsum([0, *(piece.shape[-2] + REACH for piece in pieces)])
    whole = np.full((*leading, tops[-1] - REACH, width), fill, pieces[0].dtype)
    for top, piece in zip(tops, pieces, strict=False):
        depth, height, across = piece.shape[-3:]
        whole[..., :depth, top : top + height, :across] = piece
    return whole


def bounding_box(valid: np.ndarray) -> tuple[slice, ...]:
    """The least (Z, Y, X) box that holds every valid pixel, of which there are some."""
    hits = [np.flatnonzero(valid.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
    return tuple(slice(hit[0], hit[-1] + 1) for hit in hits)
