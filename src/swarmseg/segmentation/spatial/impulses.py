"""Salt and pepper: values that have nothing to do with the pixel that holds them."""

from dataclasses import dataclass

import numpy as np

from swarmseg.segmentation.spatial.filter_kernels import mend
from swarmseg.segmentation.spatial.lattice import Lattice, Neighbourhood
from swarmseg.segmentation.spatial.noise import Probes, quiet_variance

PASSES = 4
_PROBES = 1 << 15
_PROBE_VALUES = 1 << 19
_RAREST = 1e-3  # fewer lone peaks than this may well be real
_FEWEST = 12
# The share of lone peaks that are twice as tall again; in texture and noise, far fewer are.
_TALL_SHARE = 0.35
_LARGEST = 1e30  # in units of the tolerance


@dataclass(frozen=True)
class ChannelImpulses:
    """A value is an impulse if far more of its neighbours agree on another."""

    rate: float
    level: float  # a typical value
    tolerance: float  # within which values agree
    dark: float  # values between these two are never impulses
    bright: float

    def mended(
        self, values: np.ndarray, lattice: Lattice, neighbourhood: Neighbourhood
    ) -> np.ndarray:
        """(Z, Y, X) `values` with each impulse replaced by a value from nearby."""
        scaled = (values.astype(np.float64) - self.level) / self.tolerance
        row = lattice.pack(np.clip(scaled, -_LARGEST, _LARGEST), np.nan)
        suspects = np.flatnonzero(lattice.pack((values <= self.dark) | (values >= self.bright)))
        ring, weights = lattice.steps(neighbourhood.ring), neighbourhood.weights(neighbourhood.ring)
        # The rarer impulses are, the less company a value needs: thin lines then stay.
        odds = 1 + 0.1 / max(self.rate, 0.02)
        current, origins, sources = row.copy(), np.arange(len(row)), np.empty_like(suspects)
        for _ in range(PASSES):
            mend(row, suspects, current, ring, weights, odds, sources)
            origins[suspects] = np.where(sources < 0, suspects, origins[sources])
            current[suspects] = row[origins[suspects]]
        return lattice.unpack(lattice.pack(values, dtype=values.dtype.type)[origins])


Impulses = dict[int, ChannelImpulses]  # by channel, for those that have any


def find_impulses(pixels: np.ndarray, valid: np.ndarray, neighbourhood: Neighbourhood) -> Impulses:
    """Measure each channel of (Z, Y, X, C) pixels."""
    count = min(_PROBES, _PROBE_VALUES // pixels.shape[-1])
    found = {}
    for channel in range(pixels.shape[-1] if len(neighbourhood.ring) and valid.any() else 0):
        plane = np.where(valid, pixels[..., channel].astype(np.float64), np.nan)
        if impulses := _measure(Probes(plane[None], neighbourhood, count)):
            found[channel] = impulses
    return found


def without_impulses(
    pixels: np.ndarray, valid: np.ndarray, impulses: Impulses, neighbourhood: Neighbourhood
) -> np.ndarray:
    """(Z, Y, X, C) pixels with their impulses mended."""
    if not impulses:
        return pixels
    lattice, mended = Lattice(valid, neighbourhood.unit), pixels.copy()
    for channel, found in impulses.items():
        mended[..., channel] = found.mended(pixels[..., channel], lattice, neighbourhood)
    return mended


def _measure(probes: Probes) -> ChannelImpulses | None:
    values = probes.values[0]
    low, level, high = np.quantile(values, [0.01, 0.5, 0.99])
    span = (high - low) or np.abs(values - level).max()
    if span == 0:
        return None
    differences = probes.differences(1) / span
    deviation = span * np.sqrt(quiet_variance(differences, 0.25).total)
    rises = values - probes.around(probes.neighbourhood.ring)[0]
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
