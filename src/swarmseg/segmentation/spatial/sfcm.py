"""Spatial fuzzy c-means (Chuang et al., 2006).

Each step takes the plain memberships u, sums them over a window to h, and moves the centres by
memberships proportional to u^p h^q.
"""

import numpy as np

from swarmseg.blocks import Block, collect, map_blocks
from swarmseg.cluster.objective import Objective
from swarmseg.image import Image
from swarmseg.segmentation.spatial.filter_kernels import box_sums
from swarmseg.segmentation.spatial.lattice import Lattice

_BLOCK_MEMBERSHIPS = 1 << 20


def spatial_fcm(
    planes: np.ndarray,
    centers: np.ndarray,
    radii: np.ndarray,
    m: float,
    p: int,
    q: int,
    max_steps: int,
    tolerance: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The (k, C) centres and (Z, Y, X) uint16 labels, 0 at NaN, of (C, Z, Y, X) float32 planes.

    The window has these `radii` along Z, Y and X. Steps end once no coordinate of a centre moves by
    more than `tolerance`; labels are those of the final centres, so no steps at all only labels.
    """
    image = Image(np.moveaxis(planes, 0, -1), "ZYXC")
    halo, size = radii.tolist(), _BLOCK_MEMBERSHIPS // len(centers) * len(planes)
    centers = np.array(centers, np.float64)

    def memberships(block: Block) -> np.ndarray:
        return spatial_memberships(np.moveaxis(block.pixels, -1, 0), centers, radii, m, p, q)

    def sums(block: Block) -> np.ndarray:
        pull = memberships(block)[:, *block.core].reshape(len(centers), -1) ** np.float32(m)
        values = np.nan_to_num(block.pixels[block.core]).reshape(-1, len(planes))
        return np.column_stack([pull @ values, pull.sum(axis=1)]).astype(np.float64)

    def labels(block: Block) -> np.ndarray:
        return (memberships(block).argmax(axis=0) + 1) * ~np.isnan(block.pixels[..., 0])

    for _ in range(max_steps):
        total = np.sum(collect(sums, image, "Spatial FCM", halo, size), axis=0)
        before, weights = centers.copy(), total[:, -1:]
        np.divide(total[:, :-1], weights, out=centers, where=weights > 0)
        if np.abs(centers - before).max() <= tolerance:
            break
    return centers, map_blocks(labels, image, "Labelling", np.uint16, (), halo, size)[0]


def spatial_memberships(
    planes: np.ndarray, centers: np.ndarray, radii: np.ndarray, m: float, p: int, q: int
) -> np.ndarray:
    """(k, Z, Y, X) memberships of one block; 0 at NaN."""
    lattice = Lattice.around(planes, radii)
    own = Objective(m).memberships(lattice.pack(planes), centers)
    own *= lattice.valid
    votes = own.copy()
    box_sums(votes, lattice.axes, radii[radii > 0])
    votes **= q
    votes *= own**p
    votes *= lattice.valid / np.maximum(votes.sum(axis=0), np.finfo(np.float32).tiny)
    return lattice.unpack(votes)
