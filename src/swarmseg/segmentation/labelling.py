"""Classes applied to an image pixel by pixel: labels, memberships and their tally."""

from dataclasses import dataclass

import numpy as np

from swarmseg import blocks
from swarmseg.blocks import Block
from swarmseg.cluster.objective import nearest
from swarmseg.cluster.samples import Samples
from swarmseg.cluster.validity import Tally
from swarmseg.device import accelerated, block_size
from swarmseg.image import Array, Image
from swarmseg.segmentation import survey
from swarmseg.segmentation.classes import Classes

_MEMBERSHIPS_A_BLOCK = 1 << 19


@dataclass(frozen=True)
class Labelling:
    """Arrays come back in the image's spatial shape, lazy if it is."""

    classes: Classes
    image: Image

    def labels(self) -> Array:
        classes, image = self.classes, self.image
        dtype = np.min_scalar_type(len(classes.points))
        table, size = None, block_size(blocks.BLOCK_VALUES)
        if survey.has_few_levels(image):
            table = _labels_of(classes, survey.levels_of(image.pixels.dtype)[:, None])
            size = blocks.BLOCK_VALUES

        def label(block: Block) -> np.ndarray:
            if table is None:
                return _placed(block, _labels_of(classes, survey.valid_values(block)))
            labels = table.take(survey.level_codes(block.pixels[..., 0]))
            return labels if block.valid is None else labels * block.valid

        grid = blocks.map_blocks(label, image, "Labelling", dtype, block_values=size)
        return image.from_grid(grid)

    def memberships(self) -> Array:
        classes, k = self.classes, len(self.classes.points)

        def shares(block: Block) -> np.ndarray:
            return _placed(block, _memberships_of(classes, survey.valid_values(block)))

        grid = blocks.map_blocks(
            shares, self.image, "Memberships", np.float32, (k,), block_values=self._block_values
        )
        return self.image.from_grid(grid)

    def tally(self) -> Tally:
        classes = self.classes
        if survey.has_few_levels(self.image) and (seen := survey.histogram(self.image)):
            return _tally_of(classes, seen.values, seen.weights)
        return blocks.collect(
            lambda block: _tally_of(classes, survey.valid_values(block)),
            self.image,
            "Measuring",
            block_values=self._block_values,
            merge=Tally.merge,
        )[0]

    @property
    def _block_values(self) -> int:
        growth = len(self.classes.points) / self.image.n_channels
        return block_size(min(blocks.BLOCK_VALUES, int(_MEMBERSHIPS_A_BLOCK / growth)), growth)


@accelerated("clusters.labels_of")
def _labels_of(classes: Classes, values: np.ndarray) -> np.ndarray:
    labels = nearest(classes.features.rows(values), classes.points)[0]
    return labels.astype(np.min_scalar_type(len(classes.points))) + 1


@accelerated("clusters.memberships_of")
def _memberships_of(classes: Classes, values: np.ndarray) -> np.ndarray:
    return classes.objective.memberships(classes.features.rows(values), classes.points).T


@accelerated("clusters.tally_of")
def _tally_of(classes: Classes, values: np.ndarray, weights: np.ndarray | None = None) -> Tally:
    samples = Samples.of(classes.features.rows(values), weights)
    return Tally.of(samples, classes.points, classes.objective)


def _placed(block: Block, values: np.ndarray) -> np.ndarray:
    """What was found for the block's valid pixels, in their places among zeros."""
    shape = (*block.pixels.shape[:-1], *values.shape[1:])
    if block.valid is None:
        return values.reshape(shape)
    whole = np.zeros(shape, values.dtype)
    whole[block.valid] = values
    return whole
