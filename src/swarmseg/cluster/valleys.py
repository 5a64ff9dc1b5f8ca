"""The groups that the samples themselves form: those with a valley of density between them.

Likelihood would split any class that is not quite Gaussian, so this asks only about separation.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from swarmseg.cluster import valley_kernels
from swarmseg.cluster.fit import Levels
from swarmseg.cluster.objective import HardObjective, nearest
from swarmseg.cluster.samples import Samples
from swarmseg.cluster.search import spread_centers
from swarmseg.cluster.thresholds import best_levels
from swarmseg.core.spread import scattered_values

SEPARATED = 0.12  # a valley's least depth, as a share of the lower peak
_PIECE_SAMPLES = 2048
_CLIPPED_CHANNELS = 8
_LEAST_PILE = 0.0005  # of the weight, at the very end of the range
_STEP_SAMPLES = 8192
_FULL_LEVEL = 25  # samples at one value, among which a missing level is no accident
_COMB_WIDTH = 5  # steps; smoothed so far, one empty or doubled level leaves no valley

_Pieces = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, float]


@dataclass(frozen=True)
class Peaks:
    centers: np.ndarray  # their means
    weights: np.ndarray
    depth: float  # of the shallowest valley between two of them; 1 for a single group

    def __len__(self) -> int:
        return len(self.weights)


def most_parted(hierarchy: list[Peaks], depth: float = SEPARATED) -> Peaks:
    """The finest level whose groups all have at least this `depth` of valley between them."""
    return next(groups for groups in hierarchy if groups.depth >= depth)


class Valleys:
    """Measures valleys in samples, where `unit` is the weight of one thing that was counted."""

    def __init__(self, levels: Levels, unit: float) -> None:
        self._original, samples = levels.samples, _unclipped(levels.samples)
        self.levels, self.unit = levels if samples is levels.samples else Levels(samples), unit

    def depths(self, centers: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        """For (n, 2) pairs of classes: from 0 for one lump to 1 for an empty gap between them."""
        pieces, sums = self._cut(centers)
        groups = np.arange(len(centers))
        return np.array([valley_kernels.depth(*pieces, groups, sums, a, b) for a, b in pairs])

    def hierarchy(self, most: int) -> list[Peaks]:
        """From `most` groups down to one, by cutting many pieces and joining the least parted."""
        pieces, sums = self._cut(self._piece_centers(2 * most + 4))
        groups, depths = np.arange(len(sums)), np.full((len(sums), len(sums)), np.nan)
        levels = []

        def level(depth: float) -> Peaks:
            present = sums[sums[:, -1] > 0]
            return Peaks(present[:, :-1] / present[:, -1:], present[:, -1], depth)

        for count in range(np.count_nonzero(sums[:, -1]), 1, -1):
            # Any pair with next to no valley will do, which saves measuring them all.
            a, b = valley_kernels.least_parted(*pieces, groups, sums, depths, SEPARATED / 2)
            if count <= most:
                levels.append(level(float(depths[a, b])))
            groups[groups == b] = a
            sums[a], sums[b] = sums[a] + sums[b], 0
            depths[a] = depths[:, a] = np.nan
        return [*levels, level(1.0)]

    def _piece_centers(self, count: int) -> np.ndarray:
        coarse = self.levels.coarse(count // 2)
        # Flattened weights give a small class its piece even beside a very large one.
        coarse = Samples.of(coarse.rows, np.sqrt(coarse.weights))
        if coarse.n_channels == 1:
            return best_levels(coarse, count)
        starts = spread_centers(coarse, min(count, len(coarse)), 4, np.random.default_rng(0))
        return starts[HardObjective().descend(coarse, starts, 10, 1e-3)[0].argmin()]

    def _cut(self, centers: np.ndarray) -> tuple[_Pieces, np.ndarray]:
        """The kernels' view of the samples nearest to each centre, and each piece's sums.

        Means of cells would lie on a lattice with gaps of its own, so several channels use the
        real samples, thinned piece by piece so that a rare class keeps all that it has.
        """
        one_channel = self.levels.samples.n_channels == 1
        samples = self.levels.fine if one_channel else self.levels.samples
        labels = nearest(samples.rows, centers)[0].astype(np.uint16)
        sizes = np.bincount(labels, minlength=len(centers))
        members = np.split(labels.argsort(kind="stable"), np.cumsum(sizes)[:-1])
        if not one_channel:
            members = [scattered_values(piece, _PIECE_SAMPLES) for piece in members]
        kept = np.array([len(piece) for piece in members])
        thinning = sizes / np.maximum(kept, 1)
        chosen = samples.take(np.concatenate(members))
        rows, weights = chosen.rows.astype(np.float64), chosen.weights * np.repeat(thinning, kept)
        starts = np.concatenate([[0], np.cumsum(kept)])
        sums = np.zeros((len(centers), len(rows) + 1))
        sums[kept > 0] = np.add.reduceat([*rows * weights, weights], starts[:-1][kept > 0], 1).T
        return (rows, weights, starts, thinning * self.unit, self._quantum), sums

    @cached_property
    def _quantum(self) -> float:
        """The least width of a real valley: the gaps and spikes that rounding leaves are none."""
        samples = self._original
        pilot = samples.thinned(1 << 16 if samples.n_channels == 1 else _STEP_SAMPLES)
        widths, most = [0.0], 0
        for row in pilot.rows[:_CLIPPED_CHANNELS]:
            values, which = np.unique(row, return_inverse=True)
            if len(values) > 4:
                counts = np.bincount(which, pilot.weights) / self.unit
                step, most = float(np.median(np.diff(values))), max(most, len(values))
                widths.append(step * (_COMB_WIDTH if _is_combed(values, counts) else 1))
        # Grey that was saved as colour steps in every channel at once.
        summed = np.unique(pilot.rows.sum(axis=0, dtype=float) + pilot.rows[0])
        together = len(summed) <= most < len(pilot) // 4
        return max(widths) * (samples.n_channels**0.5 if together else 1)


def _is_combed(values: np.ndarray, counts: np.ndarray) -> bool:
    """Whether a gain or a gamma has left single levels empty, or poured two into one."""
    steps, beside = np.diff(values), np.maximum(counts[:-2], counts[2:])
    full = np.minimum(counts[:-1], counts[1:]) >= _FULL_LEVEL
    if not full.any():
        return False
    step = steps[full].min()
    gaps = full & (steps > 1.5 * step) & (steps < 3.5 * step)
    # A narrow peak towers over its neighbours too, but they over theirs.
    spikes = full[:-1] & full[1:] & (counts[1:-1] > 1.3 * beside + 4 * np.sqrt(beside))
    spikes = spikes[1:-1] & (np.maximum(counts[:-4], counts[4:]) > 0.6 * beside[1:-1])
    return bool(gaps.any() or spikes.any())


def _unclipped(samples: Samples) -> Samples:
    """Noise clipped at the end of a range piles up like a class: give it its tail back."""
    pilot, clipped = samples if samples.n_channels == 1 else samples.thinned(4096), samples
    for channel, row in enumerate(pilot.rows[:_CLIPPED_CHANNELS]):
        low, high = row.min(), row.max()
        for end, outwards in ((low, -1), (high, 1)):
            inside = np.abs(row - end)
            pile = pilot.weights[inside == 0].sum()
            if pile < _LEAST_PILE * pilot.total or low == high:
                continue
            reach = max((high - low) / 25, inside[inside > 0].min())
            # The length of an exponential tail that would carry on the density beside the pile.
            length = pile * reach / (pilot.weights[inside <= reach].sum() - pile)
            if length < 0.4 * (high - low) and reach < (high - low) / 8:
                # A longer tail would flatten a small saturated class until it was no peak.
                length = min(length, (0.05 + pile / pilot.total) * (high - low))
                clipped = _with_tail(clipped, channel, end, outwards * length)
    return clipped


def _with_tail(samples: Samples, channel: int, end: float, length: float) -> Samples:
    piled = samples.rows[channel] == end
    copies = np.where(piled, -(-256 // piled.sum()), 1)  # A histogram's pile is one heavy sample.
    rows, piled = samples.rows.repeat(copies, axis=1), piled.repeat(copies)
    draws = np.random.default_rng(channel).permutation(piled.sum()) + 0.5
    rows[channel, piled] -= length * np.log(draws / len(draws))
    return Samples.of(rows, (samples.weights / copies).repeat(copies))
