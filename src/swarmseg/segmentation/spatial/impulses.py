"""Salt and pepper: values that have nothing to do with the pixel that holds them."""

from dataclasses import dataclass

import numpy as np

from swarmseg.segmentation.spatial.filter_kernels import mend
from swarmseg.segmentation.spatial.lattice import Lattice, Neighbourhood
from swarmseg.segmentation.spatial.noise import (
    around,
    axis_differences,
    choose_probes,
    quiet_variance,
)

PASSES = 4
_PROBES = 1 << 15
_PROBE_VALUES = 1 << 19
_RAREST = 1e-3  # fewer lone peaks than this may well be real
_FEWEST = 12
_TALL_SHARE = (
    0.35  # of lone peaks that are twice as tall again; in texture and noise, far fewer are
)
_LARGEST = 1e30  # in units of the tolerance


@dataclass(frozen=True)
class ChannelImpulses:
    """A value is an impulse if far more of its neighbours agree on another."""

    rate: float
    level: float  # a typical value
    tolerance: float  # within which values agree
    dark: float  # values between these two are never impulses
    bright: float

    def remove(self, values: np.ndarray, lattice: Lattice, neighbourhood: Neighbourhood) -> None:
        """Replace the impulses in (Z, Y, X) float64 `values`."""
        scaled = np.clip((values - self.level) / self.tolerance, -_LARGEST, _LARGEST)
        row, ring = lattice.pack(scaled, np.nan), lattice.steps(neighbourhood.ring)
        suspects = np.flatnonzero(lattice.pack((values <= self.dark) | (values >= self.bright)))
        # The rarer impulses are, the less company a value needs: thin lines then stay.
        odds = 1 + 0.1 / max(self.rate, 0.02)
        current, sources = row.copy(), np.empty_like(suspects)
        for _ in range(PASSES):
            mend(row, suspects, current, ring, neighbourhood.ring_weights, odds, sources)
            current[suspects] = np.where(sources < 0, row[suspects], current[sources])
        mended = lattice.unpack(current).astype(np.float64) * self.tolerance + self.level
        np.copyto(values, mended, where=lattice.unpack(np.abs(current - row) > 0))


Impulses = dict[int, ChannelImpulses]  # by channel, for those that have any


def find_impulses(pixels: np.ndarray, valid: np.ndarray, neighbourhood: Neighbourhood) -> Impulses:
    """Measure each channel of (Z, Y, X, C) pixels."""
    probes = choose_probes(valid, min(_PROBES, _PROBE_VALUES // pixels.shape[-1]))
    found = {}
    for channel in range(pixels.shape[-1] if len(neighbourhood.ring) and len(probes) else 0):
        plane = np.where(valid, pixels[..., channel].astype(np.float64), np.nan)
        if impulses := _measure(plane, probes, neighbourhood):
            found[channel] = impulses
    return found


def without_impulses(
    pixels: np.ndarray, valid: np.ndarray, impulses: Impulses, neighbourhood: Neighbourhood
) -> np.ndarray:
    """(Z, Y, X, C) pixels with their impulses mended."""
    if not impulses:
        return pixels
    lattice, mended = Lattice(valid, neighbourhood.unit), pixels.astype(np.float64)
    for channel, found in impulses.items():
        found.remove(mended[..., channel], lattice, neighbourhood)
    return mended


def _measure(
    plane: np.ndarray, probes: np.ndarray, neighbourhood: Neighbourhood
) -> ChannelImpulses | None:
    values = plane[*probes.T]
    low, level, high = np.quantile(values, [0.01, 0.5, 0.99])
    span = (high - low) or np.abs(values - level).max()
    if span == 0:
        return None
    differences = axis_differences(plane[None], probes, neighbourhood, 1) / span
    deviation = span * np.sqrt(quiet_variance(differences, 0.25).total)
    rises = values - around(plane[None], probes, neighbourhood.ring)[0]
    present = (~np.isnan(rises)).sum(axis=0)
    heights = np.fmax(np.fmin.reduce(rises), -np.fmax.reduce(rises)) * (2 * present > len(rises))
    tall = max(0.25 * span, 4 * deviation)
    peaks = heights > tall
    if peaks.sum() < max(_FEWEST, _RAREST * len(values), _TALL_SHARE * (heights > tall / 2).sum()):
        return None
    dark, bright = values.min(), values.max()
    suspect = (values == dark) | (values == bright)
    tolerance = max(0.05 * span, 2.5 * deviation)
    if suspect[peaks].mean() < 0.9:  # They take any value, not only the ends of the range.
        dark, suspect = bright, np.ones_like(suspect)
    outvoted = 4 * (np.abs(rises) <= tolerance).sum(axis=0) < present
    return ChannelImpulses(float((outvoted & suspect).mean()), level, tolerance, dark, bright)
