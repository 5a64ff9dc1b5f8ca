"""Fits classes to tiles as the label filters will see them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from swarmseg.cluster.frame import Frame
from swarmseg.cluster.models import ClassModel
from swarmseg.core.image import Image
from swarmseg.core.neighbours import stacked
from swarmseg.core.noise import Noise, measure_noise
from swarmseg.core.sample import PixelSample
from swarmseg.core.sample_tiles import Tiles
from swarmseg.core.spread import some_valid
from swarmseg.features.base import Chain
from swarmseg.features.impulses import ImpulseRemoval
from swarmseg.features.scaling import Scaling
from swarmseg.segmentation.count import Count
from swarmseg.segmentation.feature_sample import FilteredSample
from swarmseg.segmentation.filters.base import LabelFilter
from swarmseg.segmentation.fit import fit_classes
from swarmseg.segmentation.planes import PlaneScale
from swarmseg.segmentation.settings import Settings

_FRAME_PROBES = 1 << 14


class Training:
    """Tiles of features, their filtered `images` and the `fit` to those, for filters to amend.

    `impulse_rate` is that of the impulses which were mended in the first image.
    """

    def __init__(
        self, sample: PixelSample, settings: Settings, impulse_rate: float, count: Count | None
    ) -> None:
        self.tiles = [tiles for tiles in sample.tiles if not tiles.empty]
        if settings.smooth:  # Denoising them all would take a third of the whole job.
            self.tiles = [tiles.thinned() for tiles in self.tiles]
        self.neighbourhood, self.impulse_rate = self.tiles[0].neighbourhood, impulse_rate
        self.filters = list(settings.filters)
        self.settings = settings
        self._like, self._count = sample.images[0], count
        self._tiled = PixelSample.of_tiles(self.tiles, self._like)
        self.prefilter()
        self.refit()
        for each in settings.filters:
            each.adapt(self)

    def set_filter(self, chosen: LabelFilter) -> None:
        self.filters = [chosen if each.name == chosen.name else each for each in self.filters]

    def prefilter(self) -> None:
        self.images = [self._filtered(*each) for each in self._unfiltered]

    def refit(self) -> None:
        sample = FilteredSample(self.images, self._tiled, max(f.noise_reach for f in self.filters))
        self.fit = fit_classes(sample, Chain(), self.settings, self._count)

    def has_impulses(self) -> bool:
        return bool(ImpulseRemoval.fit(PixelSample.of_tiles(self.tiles[:1], self._like)).found)

    def planes(
        self, images: Sequence[Image] | None = None
    ) -> tuple[PlaneScale, np.ndarray, ClassModel]:
        """The filtered images as one set of planes, with the classes among them."""
        images = images or self.images
        scale = PlaneScale.fit(self.fit.sample.chain, images[0].pixels, images[0].valid)
        planes = stacked([scale.planes(image.pixels, image.valid) for image in images], np.nan)
        return scale, planes, scale.scaled(self.fit.classes)

    def weights(self) -> np.ndarray | None:
        """For each pixel of `planes`, how many it stands for; None if that is 1 for all."""
        if all(tiles.sampling is None for tiles in self.tiles):
            return None
        planes = [np.ones(tiles.valid.shape, np.float32) for tiles in self.tiles]
        for plane, tiles in zip(planes, self.tiles, strict=True):
            if tiles.sampling:
                plane[tiles.valid] = tiles.weights(np.flatnonzero(tiles.valid))
        return stacked(planes, 0)

    @cached_property
    def _unfiltered(self) -> list[tuple[Tiles, PlaneScale, np.ndarray, Noise]]:
        found = []
        for tiles in self.tiles:
            some = tiles.pixels[some_valid(tiles.valid, _FRAME_PROBES)]
            scaling = Scaling(Frame.fit(some, None, self.settings.standardize, precise=True))
            scale = PlaneScale.fit(Chain((scaling,)), tiles.pixels, tiles.valid)
            planes = scale.planes(tiles.pixels, tiles.valid)
            found.append((tiles, scale, planes, measure_noise(planes, tiles.neighbourhood)))
        return found

    def _filtered(self, tiles: Tiles, scale: PlaneScale, planes: np.ndarray, noise: Noise) -> Image:
        filtered, values = planes, tiles.pixels
        for each in self.filters:
            filtered = each.prefilter(filtered, tiles.neighbourhood, noise)
        change = np.subtract(filtered, planes, order="C")
        change.reshape(len(change), -1)[:, np.flatnonzero(~tiles.valid)] = 0
        if change.any():  # As a change, so that what no filter touched stays exact.
            change = change.astype(np.result_type(values.dtype, np.float32), copy=False)
            change /= (scale.factor * scale.frame.factors).astype(change.dtype)[:, None, None, None]
            change += np.moveaxis(values, -1, 0)
            values = np.moveaxis(change, 0, -1)
        return Image(values, "ZYXC", tiles.valid)
