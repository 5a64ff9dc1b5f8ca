"""Spatial fuzzy c-means (Chuang et al., 2006).

Each step takes the plain memberships u, sums them over a window to h, and moves the centres by
memberships proportional to u^p h^q.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from swarmseg.cluster.objective import FuzzyObjective
from swarmseg.cluster.validity import squared_gaps
from swarmseg.core.blocks import Block, collect, map_blocks
from swarmseg.core.device import accelerated, on_host
from swarmseg.core.errors import check_integer
from swarmseg.core.image import Image
from swarmseg.core.neighbours import Lattice, Neighbourhood
from swarmseg.core.noise import measure_noise
from swarmseg.core.threads import one_blas_thread, thread_map
from swarmseg.features.denoise import denoised_planes
from swarmseg.features.filter_kernels import box_sums
from swarmseg.segmentation.filters.base import Assignment, LabelFilter
from swarmseg.segmentation.filters.patches import Patches
from swarmseg.segmentation.filters.smoothing import Smoothing, strength_for

if TYPE_CHECKING:
    from swarmseg.segmentation.training import Training

_BLOCK_MEMBERSHIPS = 1 << 20
_STEPS = 50
_TOLERANCE = 1e-3  # of the values' usual spread
_OVERLAPPING = 5  # classes fewer standard deviations of the noise apart need the firm vote


@dataclass(frozen=True)
class SpatialMemberships(LabelFilter):
    name = "sfcm"
    on_gpu = True
    p: int = 1
    q: int = 1

    def __post_init__(self) -> None:
        for power in (self.p, self.q):
            check_integer("a power", power, 0, 2)

    def adapt(self, training: "Training") -> None:
        chosen = SpatialMemberships(0, 2) if _needs_firm_vote(training) else SpatialMemberships()
        training.set_filter(chosen)
        scale, planes, classes = training.planes()
        start, m, radii = classes.centers, classes.objective.m, training.neighbourhood.radii
        settings = radii, m, chosen.p, chosen.q, _STEPS, _TOLERANCE
        moved = spatial_fcm(planes, start, *settings, training.weights())[0]
        fit = training.fit
        training.fit = fit.moved(fit.classes.centers + (moved - start) / scale.factor)

    def halo(self, neighbourhood: Neighbourhood) -> np.ndarray:
        return neighbourhood.radii

    def apply(self, assignment: Assignment) -> Assignment:
        classes, radii = assignment.classes, assignment.neighbourhood.radii
        shares = spatial_memberships(
            assignment.planes, classes.centers, radii, classes.objective.m, self.p, self.q
        )
        return replace(assignment, labels=None, memberships=shares)


def _needs_firm_vote(training: "Training") -> bool:
    """Whether a pixel's own membership misleads, and patches are broad enough to do without it."""
    if any(isinstance(each, Smoothing) for each in training.filters):
        return False
    if training.has_impulses():
        return True
    scale, planes, classes = training.planes(training.images[:1])
    noise = measure_noise(planes, training.neighbourhood)
    if squared_gaps(classes.centers).min() >= _OVERLAPPING**2 * noise.fine.peak:
        return False
    quiet = denoised_planes(planes, training.neighbourhood, noise, 1.0)
    return strength_for([Patches(scale, quiet, classes, training.neighbourhood)]) > 0.5


class Passes(NamedTuple):
    """What can be asked of one set of planes, given centres."""

    sums: Callable[[np.ndarray], np.ndarray]  # (k, C + 1), whose ratios are the next centres
    labels: Callable[[np.ndarray], np.ndarray]


class _PackedBlock(NamedTuple):
    lattice: Lattice
    rows: np.ndarray
    weights: np.ndarray  # 0 in the halo


def spatial_fcm(
    planes: np.ndarray,
    centers: np.ndarray,
    radii: np.ndarray,
    m: float,
    p: int,
    q: int,
    max_steps: int,
    tolerance: float,
    weights: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The (k, C) centres and (Z, Y, X) uint16 labels, 0 at NaN, of (C, Z, Y, X) float32 planes.

    The window has these `radii` along Z, Y and X. Steps end once no coordinate of a centre moves by
    more than `tolerance`; labels are those of the final centres, so no steps at all only labels.
    Pixels pull on the centres by their (Z, Y, X) float32 `weights`, or else all alike.
    """
    centers = np.array(centers, np.float64)
    passes = _passes(planes, len(centers), radii, m, p, q, weights)
    for _ in range(max_steps):
        total = passes.sums(centers)
        before, masses = centers.copy(), total[:, -1:]
        np.divide(total[:, :-1], masses, out=centers, where=masses > 0)
        if np.abs(centers - before).max() <= tolerance:
            break
    return centers, passes.labels(centers)


@accelerated("sfcm.passes")
def _passes(
    planes: np.ndarray,
    k: int,
    radii: np.ndarray,
    m: float,
    p: int,
    q: int,
    weights: np.ndarray | None,
) -> Passes:
    image = Image(np.moveaxis(on_host(planes), 0, -1), "ZYXC")
    extras = [] if weights is None else [weights[None]]
    halo, size = radii.tolist(), _BLOCK_MEMBERSHIPS // k * len(planes)

    def packed(block: Block) -> _PackedBlock:
        piece = np.moveaxis(block.pixels, -1, 0)
        lattice, counted = Lattice.around(piece, radii), np.zeros(piece.shape[1:], np.float32)
        counted[block.core] = block.extras[0][block.core] if block.extras else 1
        return _PackedBlock(lattice, lattice.pack(piece), lattice.pack(counted))

    def sums(centers: np.ndarray, block: _PackedBlock) -> np.ndarray:
        pull = _row_memberships(block.rows, block.lattice, centers, radii, m, p, q)
        pull **= m
        pull *= block.weights
        return np.column_stack([pull @ block.rows.T, pull.sum(axis=1)]).astype(np.float64)

    def labels(centers: np.ndarray, block: Block) -> np.ndarray:
        shares = spatial_memberships(np.moveaxis(block.pixels, -1, 0), centers, radii, m, p, q)
        return (shares.argmax(axis=0) + 1) * ~np.isnan(block.pixels[..., 0])

    blocks = collect(packed, image, "Spatial FCM", halo, size, extras=extras)

    def all_sums(centers: np.ndarray) -> np.ndarray:
        with one_blas_thread():
            return np.sum(thread_map(partial(sums, centers), blocks), axis=0)

    def all_labels(centers: np.ndarray) -> np.ndarray:
        label = partial(labels, centers)
        return map_blocks(label, image, "Labelling", np.uint16, (), halo, size)[0]

    return Passes(all_sums, all_labels)


def spatial_memberships(
    planes: np.ndarray, centers: np.ndarray, radii: np.ndarray, m: float, p: int, q: int
) -> np.ndarray:
    """(k, Z, Y, X) memberships of one block; 0 at NaN."""
    lattice = Lattice.around(planes, radii)
    return lattice.unpack(_row_memberships(lattice.pack(planes), lattice, centers, radii, m, p, q))


def _row_memberships(
    rows: np.ndarray,
    lattice: Lattice,
    centers: np.ndarray,
    radii: np.ndarray,
    m: float,
    p: int,
    q: int,
) -> np.ndarray:
    own = FuzzyObjective(m).memberships(rows, centers)
    own[:, lattice.absent] = 0
    votes = own.copy()
    box_sums(votes, lattice.axes, radii[radii > 0])
    if q != 1:
        votes **= q
    for _ in range(p):
        votes *= own
    votes *= lattice.valid / np.maximum(votes.sum(axis=0), np.finfo(np.float32).tiny)
    return votes
