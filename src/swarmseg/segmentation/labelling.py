"""Runs a model's chain over an image: labels, memberships and their tally."""

from collections.abc import Callable
from typing import Any

import numpy as np

from swarmseg.cluster.models import ClassModel
from swarmseg.cluster.models.base import CenterModel
from swarmseg.cluster.validity import Tally
from swarmseg.core import blocks, sample_values
from swarmseg.core.arrays import Array
from swarmseg.core.blocks import Block
from swarmseg.core.device import block_size
from swarmseg.core.image import Image
from swarmseg.core.levels import BLOCK_LEVELS, has_few_levels, levels_of, looked_up
from swarmseg.core.neighbours import Neighbourhood
from swarmseg.core.sample import PixelSample
from swarmseg.features.base import Chain
from swarmseg.features.fusing import fused
from swarmseg.features.shading import Shading
from swarmseg.segmentation.block_classifier import MEMBERSHIPS_AT_ONCE, BlockClassifier
from swarmseg.segmentation.block_tallies import BlockTallies
from swarmseg.segmentation.filters.base import LabelFilter
from swarmseg.segmentation.legend import Legend
from swarmseg.segmentation.planes import PlaneScale

_SPATIAL_VALUES = 5 << 20  # in a block, of pixels x (classes + working copies of the channels)
_SPARSE_VALUES = 1 << 21  # in a block, where only the few pixels whose label changed are read
_WORKING_COPIES = 5
_FEW_CLASSES = 4


class Labelling:
    """Arrays are (T, Z, Y, X, ...), and lazy if the image is.

    `corrections` were fitted to `image`, and `corrected` is its sample after them. `examples`
    are labels that stay as they are, wherever they are not 0.
    """

    def __init__(
        self,
        image: Image,
        corrections: Chain,
        corrected: PixelSample,
        features: Chain,
        classes: ClassModel,
        filters: tuple[LabelFilter, ...],
        legend: Legend,
        examples: Array | None,
    ) -> None:
        self.image, self._examples = image, examples
        spatial, pointwise = fused(features).split()
        reading, scale = tuple(each for each in filters if each.reads_values), PlaneScale(pointwise)
        if reading and not (tiles := spatial.transformed(corrected).tiles[0]).empty:
            scale = PlaneScale.fit(pointwise, tiles.pixels, tiles.valid)
            reading = tuple(each.for_image(tiles, scale) for each in reading)
        self.notes = (
            *(note for step in corrections for note in step.notes),
            *(note for each in reading for note in each.notes(scale)),
        )
        self._classifier = BlockClassifier(
            corrections + spatial, scale, classes, reading, Neighbourhood.of(image), legend
        )
        self._relabelling = [each for each in filters if not each.reads_values]
        self._tallies = BlockTallies(image.n_pixels)
        self._by_table = self._classifier.pointwise and has_few_levels(image)
        # The fit may have made the histogram already.
        self._histogram = vars(corrected).get("weighted") if self._by_table else None
        self._first = self._classify()
        self.labels = self._relabelled(self._first)

    def find_labels(self) -> Array:
        """`labels`, from the image as it is now."""
        return self._relabelled(self._classify())

    def memberships(self) -> Array:
        classifier, k = self._classifier, len(self._classifier.legend.numbers)
        size, growth = self._spatial_size(), classifier.k / self.image.n_channels
        if classifier.pointwise:
            size = block_size(min(blocks.BLOCK_VALUES, int(MEMBERSHIPS_AT_ONCE / growth)), growth)
        extras = [] if self.labels is self._first else [self.labels]
        details = np.float32, (k,), classifier.halo, size, extras
        return blocks.map_blocks(classifier.memberships, self.image, "Memberships", *details)

    def tally(self) -> Tally:
        """By component. Blocks leave theirs as they are labelled, which spares a second pass."""
        classifier, total = self._classifier, self._tallies.total()

        def measured(function: Callable[[Block], Any], size: int, *extras: Array) -> Tally:
            details = classifier.halo, size, Tally.merge, extras
            return blocks.collect(function, self.image, "Measuring", *details)[0]

        if self._by_table and (levels := self._histogram or sample_values.histogram(self.image)):
            total = classifier.label_values(levels.values, True, levels.weights)[1]
        total = total or measured(lambda block: classifier.labels(block, True)[1], self._size())
        if self.labels is self._first:
            return total
        size = max(self._size(), _SPARSE_VALUES * classifier.pointwise)
        change = measured(classifier.tally_change, size, self.labels, self._first)
        return Tally.merge([total, change])

    def bias_field(self) -> Array | None:
        for step in self._classifier.spatial:
            if isinstance(step, Shading):
                return blocks.map_blocks(step.of_block, self.image, "Bias field", np.float32)
        return None

    def _classify(self) -> Array:
        classifier, tallies, numbers = (
            self._classifier,
            self._tallies,
            self._classifier.legend.labels,
        )
        if self._by_table:
            levels = levels_of(self.image.pixels.dtype)[:, None]
            table = numbers[classifier.label_values(levels, False)[0]]

        def look_up(block: Block) -> np.ndarray:
            labels = looked_up(table, block.pixels[..., 0], block.out)
            return labels if block.valid is None else labels * block.valid

        def label(block: Block) -> np.ndarray:
            labels, tally = classifier.labels(block, tallies.open)
            if tally:
                tallies.record(block, tally)
            # A GPU leaves the halo unset.
            return labels if classifier.legend.plain else numbers.take(labels, mode="clip")

        function, size = (look_up, BLOCK_LEVELS) if self._by_table else (label, self._size())
        details = numbers.dtype, (), classifier.halo, size
        if not classifier.pointwise:
            return blocks.map_blocks(function, self.image, "Labelling", *details)
        image, restored = blocks.in_memory_order(self.image)
        return restored(blocks.map_blocks(function, image, "Labelling", *details))

    def _relabelled(self, labels: Array) -> Array:
        for each in self._relabelling:
            labels = each.relabel(labels, self.image, int(self._classifier.legend.numbers.max()))
        if self._examples is None:
            return labels
        return np.where(
            (self._examples > 0) & (labels > 0), self._examples.astype(labels.dtype), labels
        )

    def _size(self) -> int:
        classifier = self._classifier
        if classifier.pointwise:
            on_gpu = isinstance(classifier.classes, CenterModel)
            return block_size(blocks.BLOCK_VALUES) if on_gpu else blocks.BLOCK_VALUES
        if [each.on_gpu for each in classifier.filters] == [True]:
            # With very many classes the CPU takes the block, so keep it small.
            return block_size(self._spatial_size(), classifier.k / _FEW_CLASSES)
        return self._spatial_size()

    def _spatial_size(self) -> int:
        width = max(self.image.n_channels, self._classifier.classes.centers.shape[1])
        pixels = _SPATIAL_VALUES // (self._classifier.k + _WORKING_COPIES * width)
        return pixels * self.image.n_channels
