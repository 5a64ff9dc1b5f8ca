"""The groups that the samples themselves form: those with a valley of density between them.

Likelihood would split any class that is not quite Gaussian, so this asks only about separation.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from swarmseg.cluster.fit import Levels
from swarmseg.cluster.objective import Objective, nearest
from swarmseg.cluster.samples import Samples
from swarmseg.cluster.search import spread_centers
from swarmseg.cluster.thresholds import best_levels
from swarmseg.jit import kernel

SEPARATED = 0.2  # a valley's least depth, as a share of the lower peak
_BINS_PER_GAP = 24
_BANDWIDTH = 0.08  # of the gap between the two means
_CHANCE = 3.0  # standard errors of counting that are taken off a valley's depth


@dataclass(frozen=True)
class Groups:
    centers: np.ndarray  # their means
    weights: np.ndarray
    depths: dict[int, float]  # for each count of groups, the shallowest valley between two


class Valleys:
    """Measures valleys in samples, each of which stands for `unit` of weight."""

    def __init__(self, levels: Levels, unit: float) -> None:
        self.levels, self.unit = levels, unit
        many_channels = levels.samples.n_channels > 4  # where cell means would hide the noise
        self.samples = levels.samples.thinned(8192) if many_channels else levels.fine
        self.quantum = _quantum(levels.samples)

    def depth(self, first: Samples, second: Samples) -> float:
        """From 0 for one lump to 1 for an empty gap, along the line through their means."""
        axis = second.mean - first.mean
        gap = float(np.sqrt((axis**2).sum()))
        if gap == 0:
            return 0.0
        counts = np.zeros(3 * _BINS_PER_GAP + 1)
        for group in (first, second):
            _project(
                group.rows, group.weights, first.mean - axis, axis / gap**2 * _BINS_PER_GAP, counts
            )
        width = max(_BANDWIDTH, 0.6 * self.quantum / gap) * _BINS_PER_GAP
        return _deepest(counts / self.unit, width, _CHANCE)

    def split(self, centers: np.ndarray) -> dict[int, Samples]:
        """The samples nearest to each centre that has any."""
        labels = nearest(self.samples.rows, centers)[0]
        members = {j: np.flatnonzero(labels == j) for j in range(len(centers))}
        return {j: self.samples.take(chosen) for j, chosen in members.items() if len(chosen)}

    def groups(self, most: int) -> Groups:
        """Cut the samples into many pieces, and join pieces until valleys part all that are left.

        If that leaves more than `most`, joining goes on across the shallowest.
        """
        pieces = self.split(self._pieces(2 * most + 4))
        names = itertools.count(max(pieces) + 1)
        depths: dict[tuple[int, int], float] = {}
        shallowest: dict[int, float] = {}
        found = None
        while len(pieces) > 1:
            keys = list(pieces)
            means = np.array([pieces[key].mean for key in keys])
            rows, columns = np.triu_indices(len(keys), 1)
            order = ((means[rows] - means[columns]) ** 2).sum(axis=1).argsort(kind="stable")
            tried = {}
            for index in order:
                pair = keys[rows[index]], keys[columns[index]]
                if pair not in depths:
                    depths[pair] = self.depth(pieces[pair[0]], pieces[pair[1]])
                tried[pair] = depths[pair]
                if depths[pair] < SEPARATED / 2:
                    break
            pair = min(tried, key=tried.__getitem__)
            if len(pieces) <= most:
                shallowest[len(pieces)] = depths[pair]
                if found is None and depths[pair] >= SEPARATED:
                    found = list(pieces.values())
            first, second = pieces.pop(pair[0]), pieces.pop(pair[1])
            pieces[next(names)] = Samples(
                np.hstack([first.rows, second.rows]), np.hstack([first.weights, second.weights])
            )
        found = found or list(pieces.values())
        centers, weights = zip(*((group.mean, group.total) for group in found), strict=True)
        return Groups(np.array(centers), np.array(weights), dict(sorted(shallowest.items())))

    def _pieces(self, count: int) -> np.ndarray:
        coarse = self.levels.coarse(count // 2)
        # Flattened weights give a small class its piece even beside a very large one.
        coarse = Samples.of(coarse.rows, np.sqrt(coarse.weights))
        if coarse.n_channels == 1:
            return best_levels(coarse, count)
        starts = spread_centers(coarse, min(count, len(coarse)), 4, np.random.default_rng(0))
        return starts[Objective().descend(coarse, starts, 10, 1e-3)[0].argmin()]


def _quantum(samples: Samples) -> float:
    """The usual step between neighbouring values: the gaps of a comb are no valleys."""
    pilot = samples.thinned(1 << 16 if samples.n_channels == 1 else 2048).rows[:8]
    steps = [np.diff(np.unique(row)) for row in pilot]
    return max((float(np.median(step)) for step in steps if len(step) > 3), default=0.0)


@kernel
def _project(
    rows: np.ndarray, weights: np.ndarray, origin: np.ndarray, axis: np.ndarray, counts: np.ndarray
) -> None:
    for i in range(len(weights)):
        place = 0.5
        for channel in range(len(rows)):
            place += (rows[channel, i] - origin[channel]) * axis[channel]
        if 0 <= place < len(counts):
            counts[int(place)] += weights[i]


@kernel
def _deepest(counts: np.ndarray, width: float, chance: float) -> float:
    """The depth of the deepest valley in the middle third of a histogram, once it is smoothed."""
    size = len(counts)
    bell, density = np.empty(size), np.empty(size)
    for i in range(size):
        bell[i] = np.exp(-0.5 * (i / width) ** 2)
    for i in range(size):
        density[i] = 0
        for j in range(size):
            density[i] += counts[j] * bell[abs(i - j)]
    deepest = 0.0
    for low in range(size // 3, size - size // 3):
        left, right = 0.0, 0.0
        for i in range(low):
            left = max(left, density[i])
        for i in range(low + 1, size):
            right = max(right, density[i])
        peak = min(left, right)
        if peak > 0:
            doubt = chance * np.sqrt(
                0.71 * (peak + density[low])
            )  # 0.71: the bell's sum of squares
            deepest = max(deepest, (peak - density[low] - doubt) / peak)
    return deepest
