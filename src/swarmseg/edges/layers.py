"""The layers of the default detector, and the grids of cells that they run on."""

from dataclasses import dataclass, replace

import numpy as np

from swarmseg.edges.library import WHITE_BORDER
from swarmseg.edges.simulator import respond
from swarmseg.edges.template import Template


def _along_x_and_y(*weights: float) -> tuple[Template, Template]:
    row = np.array([weights])
    return Template(B=row), Template(B=row.T)


def _smoothing(*weights: int) -> tuple[Template, Template]:
    # The weights sum to a power of two, so a mask of ones is smoothed to exactly one.
    return _along_x_and_y(*np.divide(weights, sum(weights)))


NARROW = _smoothing(1, 4, 6, 4, 1)
WIDE = _smoothing(1, 2, 3, 4, 3, 2, 1)
SLOPES = _along_x_and_y(-0.5, 0, 0.5)


@dataclass(frozen=True)
class Field:
    """Planes of cells over part of a slice, with one cell for every 2**level pixels each way."""

    values: np.ndarray  # (planes, Y, X)
    support: np.ndarray | None  # (Y, X): the share of valid pixels behind a cell; None for all
    origin: tuple[int, ...]  # the first cell's place in the whole slice, in cells
    level: int = 0

    def smoothed(self, layers: tuple[Template, ...]) -> "Field":
        """Averages of valid pixels alone. They reach into a mask, so its border is no step."""
        if self.support is None:
            return replace(self, values=respond(self.values, *layers))
        support = respond(self.support, *layers)
        values = respond(self.values * self.support, *layers)
        values /= np.maximum(support, np.float32(1e-20))
        return replace(self, values=values, support=support)

    def halved(self) -> "Field":
        """Every other cell of the whole slice, so that neighbouring blocks share one grid."""
        rows, columns = (slice(start % 2, None, 2) for start in self.origin)
        support = None if self.support is None else self.support[rows, columns].copy()
        origin = tuple((start + 1) // 2 for start in self.origin)
        return Field(self.values[:, rows, columns].copy(), support, origin, self.level + 1)

    def slopes(self) -> tuple[np.ndarray, np.ndarray]:
        """The change per cell along X, and along Y."""
        return respond(self.values, SLOPES[0]), respond(self.values, SLOPES[1])

    def cells_at(self, ys: np.ndarray, xs: np.ndarray) -> np.ndarray:
        """Flat indices of the cells nearest to these pixels of the whole slice."""
        half = (1 << self.level) >> 1
        height, width = self.values.shape[1:]
        rows = (((ys + half) >> self.level) - self.origin[0]).clip(0, height - 1)
        return rows * width + (((xs + half) >> self.level) - self.origin[1]).clip(0, width - 1)


def _lead(distance: int, axis: int, margin: float) -> Template:
    """Positive where a cell exceeds `margin` times the one `distance` away."""
    row = np.zeros(2 * abs(distance) + 1)
    row[abs(distance)], row[abs(distance) + distance] = 1, -margin
    return Template(B=row[None] if axis == 0 else row[:, None])


# Lateral inhibition along X and along Y. The margins give a tie to the first of two cells.
NEAR_RIVALS = tuple((_lead(-1, axis, 1.0001), _lead(1, axis, 0.9999)) for axis in (0, 1))
FAR_RIVALS = tuple((_lead(-2, axis, 1), _lead(2, axis, 1)) for axis in (0, 1))

# Black spreads from the initial state to touching cells whose input is black, a cell a step.
LINK = Template(np.ones((3, 3)), 9, -1, step=1, steps=12, **WHITE_BORDER)


def _eraser(pattern: np.ndarray) -> Template:
    """Whitens a black cell whose neighbours match: +1 black, -1 white, 0 either."""
    weights = -pattern
    weights[1, 1] = 8
    return Template(B=weights, z=np.abs(pattern).sum() - 9, **WHITE_BORDER)


_SIDE = np.array([[-1, -1, -1], [0, 0, 0], [1, 1, 1]])
_CORNER = np.array([[0, -1, -1], [1, 0, -1], [0, 1, 0]])
THIN = tuple(_eraser(np.rot90(pattern, turn)) for turn in range(4) for pattern in (_SIDE, _CORNER))


# Whitens a black cell that has no black neighbour.
DROP_LONE = Template(B=np.array([[1, 1, 1], [1, 8, 1], [1, 1, 1]]), z=-1, **WHITE_BORDER)


def _any_black(cells: np.ndarray) -> Template:
    return Template(B=cells, z=cells.sum() - 1, **WHITE_BORDER)


def _all_black(cells: np.ndarray) -> Template:
    return Template(B=cells, z=1 - cells.sum(), **WHITE_BORDER)


def _ray(turn: int) -> tuple[Template, Template]:
    """Finds loose ends that point one way, and blackens the three cells ahead of each."""
    end = np.rot90([[1, -3, -3], [1, 3, -3], [1, -3, -3]], turn)
    ahead = np.rot90([[1, 1, 1, 0, 0, 0, 0]], turn)
    return Template(B=end, z=-16, **WHITE_BORDER), _any_black(ahead)


def _closing(turn: int) -> tuple[Template, Template]:
    """Fills gaps of up to four cells along a line, though their two sides be a cell apart."""
    return _any_black(np.rot90(np.ones((3, 5)), turn)), _all_black(np.rot90(np.ones((1, 5)), turn))


RAYS = tuple((_ray(turn), _ray(turn + 2)) for turn in (0, 1))  # both ways along X, and along Y
CLOSINGS = _closing(0), _closing(1)
