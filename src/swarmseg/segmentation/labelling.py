"""Classes applied to an image pixel by pixel: labels, memberships and their tally."""

from dataclasses import dataclass

import numpy as np

from swarmseg import blocks
from swarmseg.blocks import Block
from swarmseg.cluster.objective import nearest
from swarmseg.cluster.samples import Samples
from swarmseg.cluster.validity import Tally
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

        def of_values(values: np.ndarray) -> np.ndarray:
            return nearest(classes.features.rows(values), classes.points)[0].astype(dtype) + 1

        table = None
        if survey.has_few_levels(image):
            table = of_values(survey.levels_of(image.pixels.dtype)[:, None])

        def label(block: Block) -> np.ndarray:
            if table is None:
                return _placed(block, of_values(survey.valid_values(block)))
            labels = table.take(survey.level_codes(block.pixels[..., 0]))
            return labels if block.valid is None else labels * block.valid

        return image.from_grid(blocks.map_blocks(label, image, "Labelling", dtype))

    def memberships(self) -> Array:
        classes, k = self.classes, len(self.classes.points)

        def shares(block: Block) -> np.ndarray:
            rows = classes.features.rows(survey.valid_values(block))
            return _placed(block, classes.objective.memberships(rows, classes.points).T)

        grid = blocks.map_blocks(
            shares, self.image, "Memberships", np.float32, (k,), block_values=self._block_values
        )
        return self.image.from_grid(grid)

    def tally(self) -> Tally:
        classes = self.classes

        def of_values(values: np.ndarray, weights: np.ndarray | None = None) -> Tally:
            samples = Samples.of(classes.features.rows(values), weights)
            return Tally.of(samples, classes.points, classes.objective)

        if survey.has_few_levels(self.image) and (seen := survey.histogram(self.image)):
            return of_values(seen.values, seen.weights)
        return blocks.collect(
            lambda block: of_values(survey.valid_values(block)),
            self.image,
            "Measuring",
            block_values=self._block_values,
            merge=Tally.merge,
        )[0]

    @property
    def _block_values(self) -> int:
        pixels = _MEMBERSHIPS_A_BLOCK // len(self.classes.points)
        return min(blocks.BLOCK_VALUES, pixels * self.image.n_channels)


def _placed(block: Block, values: np.ndarray) -> np.ndarray:
    """What was found for the block's valid pixels, in their places among zeros."""
    shape = (*block.pixels.shape[:-1], *values.shape[1:])
    if block.valid is None:
        return values.reshape(shape)
    whole = np.zeros(shape, values.dtype)
    whole[block.valid] = values
    return whole
