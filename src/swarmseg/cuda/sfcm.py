"""Spatial fuzzy c-means on the GPU."""

import math
from collections.abc import Sequence

import numpy as np

from swarmseg.cluster.validity import Tally
from swarmseg.core.blocks import Block
from swarmseg.cuda import gpu
from swarmseg.cuda.cluster_kernels import sent_centers
from swarmseg.cuda.gpu import GpuArray
from swarmseg.cuda.pixels import feature_sender
from swarmseg.cuda.sfcm_kernel import fitting_tile, spatial_kernel
from swarmseg.cuda.shares import TALLIED, as_tally, constants
from swarmseg.cuda.sums import Split, totals
from swarmseg.segmentation.block_classifier import BlockClassifier
from swarmseg.segmentation.filters.sfcm import Passes, SpatialMemberships
from swarmseg.segmentation.planes import LARGEST


class Volume:
    """Planes of this (Z, Y, X) shape that stay on the GPU, and the passes over their `core`."""

    def __init__(
        self,
        planes: GpuArray,
        shape: Sequence[int],
        core: Sequence[slice],
        k: int,
        radii: np.ndarray,
        m: float,
        p: int,
        q: int,
        weights: np.ndarray | None = None,
    ) -> None:
        tile = fitting_tile(k, tuple(radii.tolist()))
        assert tile is not None
        self._planes, self._shape, self._threads = planes, tuple(shape), math.prod(tile)
        self._channels = planes.size // math.prod(shape)
        self._form = self._channels, k, tuple(radii.tolist()), tile
        starts, stops = np.array([(side.start, side.stop) for side in core]).T
        self._box = gpu.to_gpu([shape, starts, stops], np.int64)
        self._weights = gpu.to_gpu([1] if weights is None else weights, np.float32)
        self._split = Split.of(self._channels, k, self._threads, self._threads)
        tiles = int(np.prod(-((starts - stops) // tile)))
        self._blocks = gpu.share_out(tiles, self._split.lanes)
        self._settings = (*constants(m, np.float32), int(p), int(q))

    @gpu.task
    def sums(self, centers: np.ndarray) -> np.ndarray:
        split, unused = self._split, gpu.scratch("classes", 1, np.uint8)
        sums = self._run(centers, False, unused, split.rounds * len(centers), split.lanes)
        return split.by_class(sums, self._channels)

    @gpu.task
    def classify(self, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Labels from 1, set only in the core, and the sums of their tally."""
        labels = gpu.empty(math.prod(self._shape), np.uint8)
        sums = self._run(centers, True, labels, len(centers) + TALLIED, 1)
        return labels.copy_to_host().reshape(self._shape), sums

    def _run(
        self, centers: np.ndarray, labelling: bool, labels: GpuArray, kept: int, lanes: int
    ) -> np.ndarray:
        partial = gpu.scratch("sums", kept * self._blocks * self._threads, np.float32)
        near = sent_centers(centers, np.float32)
        spatial_kernel(*self._form, labelling)[self._blocks, self._threads](
            self._planes, self._weights, near, self._box, *self._settings, labels, partial
        )
        return totals(partial, kept * lanes)


@gpu.task
def passes(
    planes: np.ndarray,
    k: int,
    radii: np.ndarray,
    m: float,
    p: int,
    q: int,
    weights: np.ndarray | None,
) -> Passes | None:
    size, shape = math.prod(planes.shape), tuple(planes.shape[1:])
    if not (_suits(size, k, radii) and gpu.has_room(4 * size)):
        return None
    whole = [slice(0, side) for side in shape]
    volume = Volume(gpu.to_gpu(planes, np.float32), shape, whole, k, radii, m, p, q, weights)
    return Passes(volume.sums, lambda centers: volume.classify(centers)[0].astype(np.uint16))


def labels(
    classifier: BlockClassifier, block: Block, tallied: bool
) -> tuple[np.ndarray, Tally] | None:
    radii, scale, k = classifier.neighbourhood.radii, classifier.scale, classifier.k
    match classifier.filters:
        case [SpatialMemberships(p, q)] if _suits(block.pixels.size, k, radii):
            pixels = classifier.spatial.apply(block).pixels
        case _:
            return None
    values, classes = pixels.reshape(-1, pixels.shape[-1]), scale.scaled(classifier.classes)
    send = feature_sender(scale.chain, values, block.valid, scale.factor, LARGEST, np.float32)
    with gpu.turn():
        volume = Volume(send(), pixels.shape[:-1], block.core, k, radii, classes.objective.m, p, q)
        found, sums = volume.classify(classes.centers)
    return found, as_tally(sums, 1 / scale.factor / scale.factor)


def _suits(values: int, k: int, radii: np.ndarray) -> bool:
    return gpu.repays(values) and fitting_tile(k, tuple(radii.tolist())) is not None
