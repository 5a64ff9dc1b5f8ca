"""The shift and scale that bring values of any type and size to where floats are precise."""

from dataclasses import dataclass

import numpy as np

from swarmseg.core.spread import scattered_values, sorted_channels
from swarmseg.core.threads import spans, thread_map

_PILOT, _PILOT_VALUES = 1024, 1 << 14
_CACHED_VALUES, _LEAST_RUN = 1 << 17, 256
_SCANNED_VALUES = 1 << 19
_FLOAT32_RANGE = 1e5  # the most that values may span, in units of their fine detail
_EXACT_INTEGERS = 2**52


@dataclass(frozen=True, eq=False)
class Frame:
    """features = (values - offset) * scale * gain.

    The offset is one of the values, and the scale undoes their common step or is a power of two.
    So whole numbers stay exact, and a rescaled picture has the very same features.
    """

    offset: np.ndarray  # per channel; integer where a float would round it
    scale: float
    gain: np.ndarray | None  # per channel, when standardising
    dtype: type

    @classmethod
    def fit(
        cls,
        values: np.ndarray,
        weights: np.ndarray | None = None,
        standardize: bool = False,
        precise: bool = False,
        bounds: tuple[float, float] | None = None,
    ) -> "Frame":
        """The frame for (n, channels) values; float64 if `precise`, or if float32 blurs them.

        `bounds` are their `value_bounds`, if the caller has those.
        """
        size = min(_PILOT, max(_PILOT // 8, _PILOT_VALUES // values.shape[1]))
        pilot = scattered_values(values, size)
        median = sorted_channels(pilot)[:, len(pilot) // 2].copy()
        low, high = bounds or value_bounds(values)
        huge = values.dtype.kind in "iu" and max(-low, high) > _EXACT_INTEGERS > high - low
        offset = median if huge else median.astype(np.float64)
        centred = cls(offset, 1.0, None, np.float64)
        distances = np.abs(centred.rows(pilot))
        deviations = distances.max(axis=0)
        deviations = np.sort(deviations[deviations > 0])
        # The bounds of the whole array are quick to find; those of each channel are tighter.
        reach = max(high - float(median.min()), float(median.max()) - low)
        detail = deviations[len(deviations) // 10] if len(deviations) else 0.0
        if reach >= _FLOAT32_RANGE * detail or huge:
            reach = float(np.abs(centred.rows(values)).max())
        wide = 0 < _FLOAT32_RANGE * detail < reach
        dtype = np.float64 if precise or wide or values.shape[1] == 1 else np.float32
        scale = 1.0 if reach == 0 or 1e-3 < reach < 1e6 else 2.0 ** -np.frexp(reach)[1].item()
        if dtype == np.float32 and (step := _lattice_step(distances)):
            scale = 1 / step
        if not standardize:
            return cls(offset, scale, None, dtype)
        rows = cls(offset, scale, None, np.float64).rows(values)
        rows -= np.average(rows, axis=1, weights=weights, keepdims=True)
        spread = np.sqrt(np.average(rows**2, axis=1, weights=weights))
        return cls(offset, scale, 1 / np.where(spread > 0, spread, 1), dtype)

    def rows(self, values: np.ndarray) -> np.ndarray:
        """(n, channels) values as contiguous (channels, n) features."""
        rows: np.ndarray = np.empty(values.shape[::-1], self.dtype)
        # Transposing is several times faster in pieces that stay in the cache.
        size = max(_LEAST_RUN, _CACHED_VALUES // values.shape[1])
        thread_map(lambda span: self._fill(rows[:, span], values[span]), spans(len(values), size))
        return rows

    def _fill(self, rows: np.ndarray, values: np.ndarray) -> None:
        if self.offset.dtype.kind != "f" and values.dtype.kind in "iu":
            rows[:] = (values.astype(np.int64) - self.offset.astype(np.int64)).T
        elif self.scale == 1 and np.can_cast(values.dtype, self.dtype):
            rows[:] = values.T
            rows -= self.offset.astype(self.dtype)[:, None]
        elif self.scale == 1:
            np.subtract(values.T, self.offset.astype(np.float64)[:, None], out=rows)
        else:
            rows[:] = (values.T - self.offset.astype(np.float64)[:, None]) * self.scale
            return self._add_gain(rows)
        if self.scale != 1:
            rows *= self.scale
        return self._add_gain(rows)

    def _add_gain(self, rows: np.ndarray) -> None:
        if self.gain is not None:
            rows *= self.gain.astype(self.dtype)[:, None]

    def values(self, centers: np.ndarray) -> np.ndarray:
        """(k, channels) features back in the values' own units."""
        return self.differences(centers) + self.offset

    def differences(self, centers: np.ndarray) -> np.ndarray:
        """`values`, less the offset."""
        return centers / (1 if self.gain is None else self.gain) / self.scale

    @property
    def factors(self) -> np.ndarray:
        """What each channel is multiplied by."""
        return self.scale * (np.ones(len(self.offset)) if self.gain is None else self.gain)

    def cost(self, cost: float) -> float:
        """A sum of squared features in the values' own units, or in standard deviations."""
        return cost if self.gain is not None else cost / self.scale / self.scale


def value_bounds(values: np.ndarray) -> tuple[float, float]:
    """The least and greatest of (n, channels) values; NaN if any is."""
    pieces = [values[span] for span in spans(len(values), _SCANNED_VALUES // values.shape[1])]
    ends = np.array(thread_map(lambda piece: (piece.min(), piece.max()), pieces))
    return float(ends.min()), float(ends.max())


def _lattice_step(distances: np.ndarray) -> float | None:
    """The least distance, if every other is a modest multiple of it."""
    step = float(np.where(distances > 0, distances, np.inf).min())
    if not 1e-300 < step < 1e300 or distances.max() > _FLOAT32_RANGE * step:
        return None
    multiples = distances / step
    return step if np.abs(multiples - np.rint(multiples)).max() < 1e-3 else None
