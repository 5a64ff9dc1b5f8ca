"""Salt and pepper: values that have nothing to do with the pixel that holds them."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from swarmseg.core.blocks import Block
from swarmseg.core.neighbours import Lattice, Neighbourhood
from swarmseg.core.noise import Probes, quiet_variance
from swarmseg.core.sample import PixelSample
from swarmseg.core.spread import some_valid
from swarmseg.core.threads import thread_map
from swarmseg.features.base import Transform
from swarmseg.features.filter_kernels import mend

_PASSES = 4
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
        for _ in range(_PASSES):
            mend(row, suspects, current, ring, weights, odds, sources)
            origins[suspects] = np.where(sources < 0, suspects, origins[sources])
            current[suspects] = row[origins[suspects]]
        return lattice.unpack(lattice.pack(values, dtype=values.dtype.type)[origins])


@dataclass(frozen=True, eq=False)
class ImpulseRemoval(Transform):
    name = "impulses"
    per_image = replaces_pixels = True
    found: dict[int, ChannelImpulses] = field(default_factory=dict)  # for channels that have any
    neighbourhood: Neighbourhood | None = None
    channels: int = 1

    @classmethod
    def fit(cls, sample: PixelSample) -> Self:
        [tiles] = sample.tiles
        channels = tiles.pixels.shape[-1]
        if tiles.empty or not len(tiles.neighbourhood.ring):
            return cls(channels=channels)
        places = some_valid(tiles.valid, min(_PROBES, _PROBE_VALUES // channels))

        def measure(values: np.ndarray) -> ChannelImpulses | None:
            plane = values.astype(np.float64, order="C")
            plane[~tiles.valid] = np.nan
            return _measure(Probes(plane[None], tiles.neighbourhood, places))

        measured = thread_map(measure, np.moveaxis(tiles.pixels, -1, 0))
        found = {channel: each for channel, each in enumerate(measured) if each}
        return cls(found, tiles.neighbourhood if found else None, channels)

    @property
    def rate(self) -> float:
        """The share of impulses, summed over the channels."""
        return sum(each.rate for each in self.found.values())

    @property
    def halo(self) -> np.ndarray:
        return _PASSES * self.neighbourhood.unit if self.neighbourhood else super().halo

    @property
    def notes(self) -> tuple[str, ...]:
        share = 100 * self.rate / self.channels
        return (f"Mended salt and pepper in about {share:.2g}% of the values.",) * bool(self.found)

    def transformed(self, sample: PixelSample) -> PixelSample:
        if self.found:
            return super().transformed(sample)
        return PixelSample.of_tiles(sample.tiles, sample.images[0])

    def apply(self, block: Block) -> Block:
        if self.neighbourhood is None:
            return block
        lattice, pixels = Lattice(block.counted, self.neighbourhood.unit), block.pixels.copy()
        for channel, each in self.found.items():
            pixels[..., channel] = each.mended(pixels[..., channel], lattice, self.neighbourhood)
        return replace(block, pixels=pixels)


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
