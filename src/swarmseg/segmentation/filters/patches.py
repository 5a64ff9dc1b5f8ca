"""The patches that classes make of planes, before any neighbour has had a say."""

from functools import cached_property

import numpy as np

from swarmseg.cluster.models import ClassModel
from swarmseg.cluster.validity_kernels import add_sizes
from swarmseg.core.neighbours import Lattice, Neighbourhood
from swarmseg.segmentation.planes import PlaneScale


class Patches:
    """`rows` and `labels` are on the `lattice`."""

    def __init__(
        self,
        scale: PlaneScale,
        planes: np.ndarray,
        classes: ClassModel,
        neighbourhood: Neighbourhood,
    ) -> None:
        self.scale, self.classes = scale, classes
        self.lattice = Lattice.around(planes, neighbourhood.unit)
        self.rows = self.lattice.pack(planes)
        self.labels = assigned(self.rows, classes, self.lattice)

    @property
    def sizes(self) -> np.ndarray:
        """The pixels in each class."""
        sizes = np.zeros(len(self.classes.centers))
        add_sizes(self.labels, self.lattice.valid, sizes)  # A label of -1 has no weight.
        return sizes

    @cached_property
    def adjacent_pairs(self) -> tuple[int, int]:
        """How many pairs of adjacent pixels are in one class, and how many in two."""
        labels, present, same, different = self.labels, self.labels >= 0, 0, 0
        for step in self.lattice.axes:
            both, equal = present[step:] & present[:-step], labels[step:] == labels[:-step]
            same += int(np.count_nonzero(both & equal))
            different += int(np.count_nonzero(both & ~equal))
        return same, different


def assigned(rows: np.ndarray, classes: ClassModel, lattice: Lattice) -> np.ndarray:
    """Each pixel's class from 0, and -1 where there is no pixel."""
    labels = classes.assign(rows)
    labels[lattice.absent] = -1
    return labels
