"""The default filter for noise: denoise the values, clear false rims, then let neighbours vote.

How far each goes follows from the measured noise, so an image with none keeps its own labels.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from swarmseg.cluster.validity import squared_gaps
from swarmseg.core.errors import check_number
from swarmseg.core.neighbours import Lattice, Neighbourhood
from swarmseg.core.noise import Noise, Variance, measure_noise
from swarmseg.core.sample_tiles import Tiles
from swarmseg.core.spread import scattered_values
from swarmseg.features.denoise import denoise_halo, denoised, denoised_planes
from swarmseg.features.filter_kernels import box_sums
from swarmseg.segmentation.filters.base import Assignment, LabelFilter
from swarmseg.segmentation.filters.patches import Patches, assigned
from swarmseg.segmentation.filters.rim_kernels import find_rims
from swarmseg.segmentation.filters.vote_kernels import relax
from swarmseg.segmentation.planes import PlaneScale

if TYPE_CHECKING:
    from swarmseg.segmentation.training import Training

# Pairs are the settings at no strength and at full strength, set on benchmarks/spatial.py.
_LOG_ODDS = (2.3, 3.1)  # that neighbours share a class, over those of any two pixels
_PULL = (1.0, 8.0)  # of all a pixel's neighbours together, in log-likelihood
_DENOISED_SHARE = (0.8, 0.3)  # of the value that is weighed against the vote
_ROUNDS = (2, 5)

_NOISE_REACH = 8
_FIRST_MARGIN = 0.8
_LEDGE_NOISE = 0.04  # of the gap between two centres
_RAMP_REACH = 10
_MANY_CLASSES = 64  # beyond which nearly all lie between others, and checking is slow
_FEWEST_RIM_PIXELS = 16
_FEWEST_RIMS = 0.03  # for each pair of neighbours in different classes
_RIM_STRAYING = 2.5  # how much further from their centres rim pixels lie than others, in a blur
_RIM_OFFSET = 0.05  # and at least so far, as a share of the gap between two centres
_STRAYING_PROBES = 1 << 13  # enough for a median to within a few percent

_CLOSEST = 0.75  # standard deviations of the noise between two classes that are counted
_UNMENDED = 0.05  # times the squared rate of impulses: the share that stays, in clumps


@dataclass(frozen=True)
class Smoothing(LabelFilter):
    """The fit learns the kind of image. Each image's noise is measured afresh."""

    name = "smoothing"
    strength: float = 1.0  # 0 for structure a pixel or two wide, 1 for broad patches
    rims: bool = False  # whether edges are blurred, so that they pass through other classes
    noise: Noise = field(default=Noise(Variance(), Variance()), compare=False)

    def __post_init__(self) -> None:
        check_number("strength", self.strength, 0, 1)
        if not isinstance(self.rims, bool):
            raise TypeError(f"rims must be true or false; got {self.rims!r}")

    @property
    def noise_reach(self) -> int:
        return _NOISE_REACH

    def prefilter(
        self, planes: np.ndarray, neighbourhood: Neighbourhood, noise: Noise
    ) -> np.ndarray:
        return denoised_planes(planes, neighbourhood, noise, self.strength)

    def adapt(self, training: "Training") -> None:
        """Having smoothed at full strength, ease off for fine structure and drop false rims."""
        patches = _patches_of(training)
        eased = Smoothing(strength_for(patches))
        training.set_filter(eased)
        if eased.strength < 1:
            training.prefilter()
            training.refit()
            patches = _patches_of(training)
        rims = [_false_rims(*each) for each in zip(patches, training.tiles, strict=True)]
        if any(rim.any() for rim in rims):
            pairs = zip(training.images, rims, strict=True)
            training.images = [replace(image, mask=image.mask & ~rim) for image, rim in pairs]
            training.set_filter(replace(eased, rims=True))
            training.refit()
        if training.settings.n_classes == "auto":
            _drop_traces(training)

    def for_image(self, tiles: Tiles, scale: PlaneScale) -> Self:
        return replace(self, noise=_noise(tiles, scale))

    def halo(self, neighbourhood: Neighbourhood) -> np.ndarray:
        voters, _, rounds = self._voters(neighbourhood)
        votes = rounds * np.abs(voters).max(axis=0, initial=0)
        rims = self.rims * (_RAMP_REACH + 1) * neighbourhood.unit
        return denoise_halo(neighbourhood, self.noise, self.strength) + rims + votes

    def apply(self, assignment: Assignment) -> Assignment:
        classes, neighbourhood, noise = assignment.classes, assignment.neighbourhood, self.noise
        lattice = Lattice.around(assignment.planes, neighbourhood.radii)
        rows = lattice.pack(assignment.planes)
        quiet = denoised(rows, lattice, neighbourhood, noise, self.strength)
        labels = assigned(quiet, classes, lattice)
        if self.rims:
            # Denoising leaves ledges on a noisy ramp, which would pass for real bands.
            ledged = _LEDGE_NOISE**2 * squared_gaps(classes.centers).min() < noise.fine.peak
            ramps = _box_means(quiet, lattice) if ledged else quiet
            rims, sources = _rims(ramps, labels, classes.centers, lattice, neighbourhood)
            rows[:, rims] = quiet[:, rims] = quiet[:, sources]
            labels[rims] = labels[sources]
        voters, weights, rounds = self._voters(neighbourhood)
        if rounds:
            change = quiet - rows
            change *= np.float32(self._at(_DENOISED_SHARE))
            rows += change
            noisy, precision = classes.under_noise(noise.blend(self.strength).peak)
            costs, own = noisy.costs(rows), assigned(rows, noisy, lattice)
            steps, pulls = lattice.steps(voters), self._at(_PULL) * weights
            state = labels, np.full(len(labels), _FIRST_MARGIN, np.float32)
            for _ in range(rounds):
                before, state = state, (np.empty_like(state[0]), np.empty_like(state[1]))
                relax(costs, precision, own, steps, pulls, *before, *state)
            labels = state[0]
        return replace(assignment, planes=lattice.planes(quiet), labels=lattice.unpack(labels))

    def notes(self, scale: PlaneScale) -> tuple[str, ...]:
        variance = scale.frame.cost(self.noise.fine.total) / len(scale.frame.offset)
        smoothed = (
            f"Smoothed noise of sd {math.sqrt(variance) / scale.factor:.3g}, at strength "
            f"{self.strength} (0 is for fine structure, 1 for broad patches)."
        )
        rims = ("Gave the rims of blurred edges to the classes on either side.",) * self.rims
        return (smoothed if variance else "Found no noise to smooth.", *rims)

    def _voters(self, neighbourhood: Neighbourhood) -> tuple[np.ndarray, np.ndarray, int]:
        """Which neighbours vote, their weights, and how many times."""
        rounds = round(self._at(_ROUNDS)) if self.noise.fine.total else 0
        if self.noise.mottled:  # The nearest share a pixel's blotch, so they tell little.
            return neighbourhood.window, neighbourhood.weights(neighbourhood.window, 1), 2 * rounds
        return neighbourhood.ring, neighbourhood.weights(neighbourhood.ring), rounds

    def _at(self, ends: tuple[float, float]) -> float:
        return ends[0] + self.strength * (ends[1] - ends[0])


def strength_for(patches: Sequence[Patches]) -> float:
    """How broad the classes' patches are in denoised planes, from 0 to 1 in tenths."""
    sizes = np.add.reduce([each.sizes for each in patches])
    same, different = np.add.reduce([each.adjacent_pairs for each in patches]).tolist()
    chance = ((sizes / sizes.sum()) ** 2).sum()
    if chance == 1:
        return 1.0
    log_odds = math.log((same + 1) / (different + 1) * (1 - chance) / chance)
    return round(float(np.interp(log_odds, _LOG_ODDS, (0, 1))), 1)


def _patches_of(training: "Training") -> list[Patches]:
    pairs = zip(training.images, training.tiles, strict=True)
    return [Patches(*training.planes([image]), tiles.neighbourhood) for image, tiles in pairs]


def _noise(tiles: Tiles, scale: PlaneScale) -> Noise:
    return measure_noise(scale.planes(tiles.pixels, tiles.valid), tiles.neighbourhood)


def _drop_traces(training: "Training") -> None:
    """Drop the classes that are only what filtering left of the impulses or of the noise."""
    scale, planes, classes = training.planes()
    rows, k = np.ascontiguousarray(planes[:, ~np.isnan(planes[0])]), len(classes.centers)
    shares = np.bincount(classes.assign(rows), minlength=k) / rows.shape[1]
    struck = training.impulse_rate / max(1, len(rows) / 3)
    gaps, variance = squared_gaps(classes.centers), _noise(training.tiles[0], scale).fine.peak
    blends: dict[int, np.ndarray] = {}  # for each class that is kept, the shares that it takes in
    for j in np.argsort(-shares, kind="stable"):
        twins = [kept for kept in blends if gaps[j, kept] <= _CLOSEST**2 * variance]
        if twins:
            blends[twins[0]][j] = shares[j]
        elif not blends or shares[j] > _UNMENDED * struck**2:
            blends[j] = shares * (np.arange(k) == j)
    if len(blends) < k:
        fit, mix = training.fit, np.array([blends[j] / blends[j].sum() for j in sorted(blends)])
        kept = replace(fit, classes=fit.classes.take(sorted(blends)))
        training.fit = kept.moved(mix @ fit.classes.centers).noting(
            f"Kept {len(mix)} of those classes: the rest were traces of noise."
        )


def _false_rims(patches: Patches, tiles: Tiles) -> np.ndarray:
    """(Z, Y, X): where blurred edges of denoised planes pass through a third class, if they do.

    A real thin band between two classes sits on its centre as well as other pixels do. The rim of a
    blurred edge merely passes by.
    """
    rows, labels, centers = patches.rows, patches.labels, patches.classes.centers
    places = _rims(rows, labels, centers, patches.lattice, tiles.neighbourhood)[0]
    rims = np.zeros(len(labels), bool)
    if len(places) < max(_FEWEST_RIM_PIXELS, _FEWEST_RIMS * patches.adjacent_pairs[1]):
        return patches.lattice.unpack(rims)

    def straying(among: np.ndarray) -> float:
        some = scattered_values(among, _STRAYING_PROBES)
        return float(np.median(((rows.T[some] - centers[labels[some]]) ** 2).sum(axis=1)))

    rims[places], strayed = True, straying(places)
    blurred = (
        strayed > _RIM_OFFSET**2 * squared_gaps(centers).min(axis=1)[labels[places]].mean()
        and strayed > _RIM_STRAYING**2 * straying(np.flatnonzero((labels >= 0) & ~rims))
        and strayed > _noise(tiles, patches.scale).fine.total
    )
    return patches.lattice.unpack(rims & blurred)


def _box_means(rows: np.ndarray, lattice: Lattice) -> np.ndarray:
    sums = np.vstack([rows, lattice.valid])
    box_sums(sums, lattice.axes, np.ones_like(lattice.axes))
    return sums[:-1] / np.maximum(sums[-1], 1)


def _rims(
    rows: np.ndarray,
    labels: np.ndarray,
    centers: np.ndarray,
    lattice: Lattice,
    neighbourhood: Neighbourhood,
) -> tuple[np.ndarray, np.ndarray]:
    """The pixels on a rim, and for each the pixel whose value it should take."""
    # A ramp between two centres enters a third class only if they lie either side of it.
    middling = np.array(
        [
            len(centers) > _MANY_CLASSES or (a @ a.T).min() < 0
            for a in (centers - c for c in centers)
        ]
    )
    ring = neighbourhood.ring[lattice.steps(neighbourhood.ring) > 0]
    steps, distances = lattice.steps(ring), neighbourhood.distances(ring)
    return find_rims(rows, labels, middling, steps, distances, _RAMP_REACH)
