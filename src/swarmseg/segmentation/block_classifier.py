"""The classes of one block's pixels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from swarmseg.cluster.models import ClassModel
from swarmseg.cluster.samples import Samples
from swarmseg.cluster.validity import Tally
from swarmseg.cluster.validity_kernels import trade
from swarmseg.core.blocks import Block, Chosen, picked, placed
from swarmseg.core.device import accelerated
from swarmseg.core.neighbours import Neighbourhood, bounding_box
from swarmseg.core.threads import spans
from swarmseg.features.base import Chain
from swarmseg.segmentation.filters.base import Assignment, LabelFilter
from swarmseg.segmentation.legend import Legend
from swarmseg.segmentation.line_classes import line_pass
from swarmseg.segmentation.planes import PlaneScale

# Each filter's influence fades well within its reach, and a volume pays dearly for its halo.
_DEEPEST, _DEEPEST_IN_VOLUME = 24, 12
MEMBERSHIPS_AT_ONCE = 1 << 19


@dataclass(frozen=True, eq=False)
class ClassifiedPixels:
    """The valid pixels of a block's core, in order."""

    place: Chosen  # which of the block's pixels those are
    labels: np.ndarray  # int32, from 0
    values: np.ndarray  # (n, channels) as measured, before the pointwise transforms
    basis: np.ndarray  # (k, n) memberships, or the (features, n) rows that give them
    classes: ClassModel | None  # among those rows; None if they are memberships already

    def memberships(self, k: int) -> Iterator[tuple[slice, np.ndarray]]:
        """(k, n) pieces, in which the largest is always the label's."""
        for span in spans(len(self.labels), MEMBERSHIPS_AT_ONCE // k):
            shares = np.array(self.basis[:, span], order="C")
            if self.classes is not None:
                shares = self.classes.memberships(shares)
            yield span, traded(shares, self.labels[span])


@dataclass(frozen=True, eq=False)
class BlockClassifier:
    """A model with what it measured on one image; small enough to send to every worker."""

    spatial: Chain  # the transforms up to the last that looks beyond a pixel
    scale: PlaneScale  # the rest
    classes: ClassModel
    filters: tuple[LabelFilter, ...]  # those that read values
    neighbourhood: Neighbourhood
    legend: Legend

    @property
    def k(self) -> int:
        return len(self.classes.centers)

    @property
    def pointwise(self) -> bool:
        return not (self.spatial or self.filters)

    @property
    def halo(self) -> list[int]:
        mending = Chain(tuple(step for step in self.spatial if step.replaces_pixels)).halo
        fading = sum((each.halo(self.neighbourhood) for each in self.filters), mending)
        deepest = _DEEPEST_IN_VOLUME if fading.all() else _DEEPEST
        return (self.spatial.halo - mending + np.minimum(fading, deepest)).tolist()

    @accelerated("sfcm.labels")
    def labels(self, block: Block, tallied: bool) -> tuple[np.ndarray, Tally | None]:
        """The block's labels from 1, and at least if it is `tallied`, the tally of its core."""
        if self.filters:
            pixels = self.classify(block)
            place, labels = pixels.place, self._from_one(pixels.labels)
            tally = self.tally(pixels) if tallied else None
        else:
            place = self._place(block)
            labels, tally = self.label_values(
                picked(self.spatial.apply(block).pixels, place), tallied
            )
        return placed(labels, place, block.pixels.shape[:-1]), tally

    @accelerated("clusters.label_values")
    def label_values(
        self, values: np.ndarray, tallied: bool, weights: np.ndarray | None = None
    ) -> tuple[np.ndarray, Tally | None]:
        """`labels` for (n, channels) values that have been through the spatial transforms."""
        if weights is None and (line := line_pass(values, self.scale.chain, self.classes)):
            labels, cost, sums = line
            return labels, Tally(sums[:, 1], cost, len(values), 0.0)
        rows = self.scale.chain.rows(values)
        if not tallied:
            return self._from_one(self.classes.assign(rows)), None
        labels, tally = self.classes.measure(Samples.of(rows, weights))
        return self._from_one(labels), tally

    @accelerated("clusters.memberships")
    def memberships(self, block: Block) -> np.ndarray:
        """(Z, Y, X, classes). The block's extra, if it has one, is its final labels."""
        pixels, owners = self.classify(block), self.legend.owners
        if block.extras:
            pixels = self._overruled(pixels, block.extras[0])
        shares = np.empty((len(pixels.labels), len(self.legend.numbers)), np.float32)
        for span, piece in pixels.memberships(self.k):
            if not self.legend.plain:
                joined = np.array([piece[owners == row].sum(0) for row in range(shares.shape[1])])
                piece = traded(joined, owners[pixels.labels[span]])
            shares[span] = piece.T
        return placed(shares, pixels.place, block.pixels.shape[:-1])

    def tally_change(self, block: Block) -> Tally:
        """What the tally gains from the block's first extra, its final labels, over its second."""
        final, first = block.extras
        changed = np.zeros(final.shape, bool)
        changed[block.core] = final[block.core] != first[block.core]
        if not changed.any():
            return Tally(np.zeros(self.k), 0.0, 0.0, 0.0)
        pixels = self.classify(block, changed)
        before, after = self.tally(pixels), self.tally(self._overruled(pixels, final))
        return Tally(after.counts - before.counts, after.cost - before.cost, 0.0, 0.0)

    def classify(self, block: Block, place: Chosen = None) -> ClassifiedPixels:
        place = self._place(block) if place is None else place
        corrected = self.spatial.apply(block).pixels
        measured = Chain(tuple(step for step in self.spatial if not step.replaces_pixels))
        mended = any(step.replaces_pixels and step.halo.any() for step in self.spatial)
        values = picked(measured.apply(block).pixels if mended else corrected, place)
        if self.filters and len(values):
            return self._filtered(corrected, block.counted, place, values)
        rows = self.scale.chain.rows(values)
        return ClassifiedPixels(place, self.classes.assign(rows), values, rows, self.classes)

    def tally(self, pixels: ClassifiedPixels) -> Tally:
        """The objective is that of these memberships on the values as they were measured."""
        parts = []
        for span, shares in pixels.memberships(self.k):
            costs = self.classes.costs(self.scale.chain.rows(pixels.values[span]))
            labels = pixels.labels[span]
            parts.append(Tally.of_memberships(shares, costs, labels, self.classes.fuzzifier))
        return Tally.merge(parts)

    def _filtered(
        self, pixels: np.ndarray, valid: np.ndarray, place: Chosen, values: np.ndarray
    ) -> ClassifiedPixels:
        box = bounding_box(valid)
        inside = place[box] if isinstance(place, np.ndarray) else place  # Else all are valid.
        planes, classes = (
            self.scale.planes(pixels[box], valid[box]),
            self.scale.scaled(self.classes),
        )
        state = Assignment(planes, classes, self.neighbourhood)
        for each in self.filters:
            state = each.apply(state)
        if state.memberships is not None:
            shares = _rows_of(state.memberships, inside)
            labels = shares.argmax(axis=0).astype(np.int32)
            return ClassifiedPixels(place, labels, values, shares, None)
        rows, decided = _rows_of(state.planes, inside), state.labels
        labels = classes.assign(rows) if decided is None else _rows_of(decided[None], inside)[0]
        return ClassifiedPixels(place, labels, values, rows, classes)

    def _overruled(self, pixels: ClassifiedPixels, final: np.ndarray) -> ClassifiedPixels:
        """Each pixel whose final label is another class's goes to that class's first component."""
        labels, final = self.legend.labels[1:], picked(final[..., None], pixels.place)[:, 0]
        numbers, firsts = np.unique(labels, return_index=True)
        moved = firsts.astype(np.int32)[numbers.searchsorted(final)]
        return replace(
            pixels, labels=np.where(labels[pixels.labels] == final, pixels.labels, moved)
        )

    def _place(self, block: Block) -> Chosen:
        if block.pixels[block.core].shape == block.pixels.shape:
            return block.valid
        if block.valid is None:
            return block.core
        place = np.zeros(block.pixels.shape[:-1], bool)
        place[block.core] = block.counted[block.core]
        return place

    def _from_one(self, labels: np.ndarray) -> np.ndarray:
        return labels.astype(np.min_scalar_type(self.k)) + 1


def _rows_of(planes: np.ndarray, chosen: Chosen) -> np.ndarray:
    return np.ascontiguousarray(picked(np.moveaxis(planes, 0, -1), chosen).T)


def traded(shares: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(k, n) memberships, in place. Where a label is not the largest's, the two change places."""
    trade(shares, labels.astype(np.int32, copy=False))
    return shares
