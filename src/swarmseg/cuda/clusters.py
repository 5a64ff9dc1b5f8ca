"""Polish and labelling on the GPU."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from swarmseg.cluster.models.base import CenterModel
from swarmseg.cluster.objective import Objective, Pass, add_passes
from swarmseg.cluster.samples import Samples
from swarmseg.cluster.validity import Tally
from swarmseg.core import blocks
from swarmseg.core.blocks import Block, placed
from swarmseg.core.device import block_size
from swarmseg.core.image import Image
from swarmseg.core.threads import spans
from swarmseg.cuda import gpu
from swarmseg.cuda.cluster_kernels import (
    LABELS,
    MEMBERSHIPS,
    TALLY,
    Layout,
    classify_kernel,
    sent_centers,
    sums_kernel,
)
from swarmseg.cuda.gpu import THREADS, GpuArray
from swarmseg.cuda.pixels import feature_sender
from swarmseg.cuda.shares import MOST_CLASSES, TALLIED, as_tally, at_once, constants
from swarmseg.cuda.sums import totals
from swarmseg.features.base import Chain
from swarmseg.segmentation.block_classifier import BlockClassifier


class Resident:
    """Weighted rows that stay on the GPU, as a `Pass` over them for `k` centres."""

    def __init__(self, rows: GpuArray, weights: GpuArray, m: float | None, k: int) -> None:
        self._rows, self._weights, real = rows, weights, rows.dtype.type
        self._channels = rows.size // weights.size
        layout = Layout.fitting(self._channels, k, rows.dtype.itemsize)
        assert layout is not None
        self._split = split = layout.split
        grid = gpu.share_out(-(-weights.size // layout.tile), layout.tile // split.slices)
        self._launch = sums_kernel(self._channels, k, real, layout)[grid, layout.threads]
        self._kept, self._threads = split.rounds * k + 1, grid * layout.threads
        self._constants = constants(m, real)

    @gpu.task
    def __call__(self, centers: np.ndarray) -> tuple[float, np.ndarray]:
        real, lanes = self._rows.dtype.type, self._split.lanes
        partial = gpu.scratch("sums", self._kept * self._threads, real)
        near = sent_centers(centers, real)
        self._launch(self._rows, self._weights, near, *self._constants, partial)
        sums = totals(partial, self._kept * lanes)
        return float(sums[-lanes:].sum()), self._split.by_class(sums[:-lanes], self._channels)


@gpu.task
def sample_passes(objective: Objective, samples: Samples, k: int) -> Pass | None:
    rows = samples.rows
    if not (gpu.repays(rows.size) and Layout.fitting(len(rows), k, rows.itemsize)):
        return None

    @gpu.task
    def resident(part: Samples) -> Resident:
        return Resident(gpu.to_gpu(part.rows), gpu.to_gpu(part.weights), objective.m, k)

    if gpu.has_room(rows.nbytes):
        return resident(samples)
    pieces = spans(len(samples), block_size(rows.size) // len(rows))
    return lambda centers: add_passes([resident(samples.take(span))(centers) for span in pieces])


def pixel_passes(
    images: Sequence[Image], chain: Chain, objective: Objective, points: np.ndarray
) -> Pass | None:
    """The polish takes few enough pixels that they can all stay on the GPU."""
    (k, channels), real = points.shape, chain.steps[-1].frame.dtype
    if not Layout.fitting(channels, k, np.dtype(real).itemsize):
        return None

    def resident(values: np.ndarray) -> Resident:
        send = feature_sender(chain, values)
        with gpu.turn():
            return Resident(send(), gpu.to_gpu(np.ones(len(values), real)), objective.m, k)

    # A Dask worker may be another machine, so the values come here before they go to the GPU.
    gather = partial(
        blocks.collect, lambda block: block.values, block_values=block_size(blocks.BLOCK_VALUES)
    )
    parts = [resident(part) for image in images for part in gather(image, "Polishing") if len(part)]
    return lambda centers: add_passes([part(centers) for part in parts])


def label_values(
    classifier: BlockClassifier,
    values: np.ndarray,
    tallied: bool,
    weights: np.ndarray | None = None,
) -> tuple[np.ndarray, Tally | None] | None:
    if weights is not None or not _suits(classifier, values):  # Only a histogram has weights.
        return None
    return _classified(classifier, values, TALLY if tallied else LABELS)


def memberships(classifier: BlockClassifier, block: Block) -> np.ndarray | None:
    values = block.values
    if block.extras or not (
        classifier.pointwise and classifier.legend.plain and _suits(classifier, values)
    ):
        return None
    shares = _classified(classifier, values, MEMBERSHIPS)[0]
    return placed(shares.reshape(len(values), -1), block.valid, block.pixels.shape[:-1])


def classify(
    rows: GpuArray, centers: np.ndarray, m: float | None = None, wanted: int = LABELS
) -> tuple[GpuArray, Tally | None]:
    """One pass over rows on the GPU. Its labels or memberships stay there, as scratch."""
    (k, channels), real = centers.shape, rows.dtype.type
    count, pixels = rows.size // channels, at_once(k)
    grid = gpu.share_out(-(-count // (pixels * THREADS)), pixels)
    size, dtype = (count * k, np.float32) if wanted == MEMBERSHIPS else (count, np.uint8)
    out = gpu.scratch("classes", size, dtype)
    partial = gpu.scratch("sums", (k + TALLIED) * grid * THREADS if wanted == TALLY else 1, real)
    classify_kernel(channels, k, real, wanted)[grid, THREADS](
        rows, out, sent_centers(centers, real), *constants(m, real), partial
    )
    return out, as_tally(totals(partial, k + TALLIED)) if wanted == TALLY else None


def _classified(
    classifier: BlockClassifier, values: np.ndarray, wanted: int
) -> tuple[np.ndarray, Tally | None]:
    send, classes = feature_sender(classifier.scale.chain, values), classifier.classes
    with gpu.turn():
        out, tally = classify(send(), classes.centers, classes.objective.m, wanted)
        return out.copy_to_host(), tally


def _suits(classifier: BlockClassifier, values: np.ndarray) -> bool:
    nearest = isinstance(classifier.classes, CenterModel)  # Other classes stay on the CPU.
    return nearest and gpu.repays(values.size) and classifier.k <= MOST_CLASSES
