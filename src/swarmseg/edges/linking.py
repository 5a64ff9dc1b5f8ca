"""Black-and-white layers that link strong ridge pixels to weak ones, close gaps and thin lines."""

import numpy as np

from swarmseg.edges.binary import BitGrid
from swarmseg.edges.library import WHITE_BORDER
from swarmseg.edges.template import Template

_LINK_STEPS = 12  # pixels that an edge may run on along a weaker ridge
_CONFIDENT_SHARE = 3  # times the odds that start an edge; only such an end is extended
_LINK_SHARE = 0.7  # of the odds that start an edge, to carry one on; best on the tuning photographs


def _any_black(cells: np.ndarray) -> Template:
    return Template(B=cells, z=cells.sum() - 1, **WHITE_BORDER)


def _all_black(cells: np.ndarray) -> Template:
    return Template(B=cells, z=1 - cells.sum(), **WHITE_BORDER)


def _eraser(pattern: np.ndarray) -> Template:
    """Whitens a black cell whose neighbours match: +1 black, -1 white, 0 either."""
    weights = -pattern
    weights[1, 1] = 8
    return Template(B=weights, z=np.abs(pattern).sum() - 9, **WHITE_BORDER)


def _ray(turn: int) -> tuple[Template, Template]:
    """Finds loose ends that point one way, and blackens the three cells ahead of each."""
    end = np.rot90([[1, -3, -3], [1, 3, -3], [1, -3, -3]], turn)
    ahead = np.rot90([[1, 1, 1, 0, 0, 0, 0]], turn)
    return Template(B=end, z=-16, **WHITE_BORDER), _any_black(ahead)


def _closing(turn: int) -> tuple[Template, Template]:
    """Fills gaps of up to four cells along a line, though their two sides be a cell apart."""
    return _any_black(np.rot90(np.ones((3, 5)), turn)), _all_black(np.rot90(np.ones((1, 5)), turn))


GROW = _any_black(np.ones((3, 3)))
# Black where six or more of 7 x 7 cells are, which no speck of five cells can be.
CROWDED = Template(B=np.ones((7, 7)), z=49 - 11, **WHITE_BORDER)
RAYS = tuple((_ray(turn), _ray(turn + 2)) for turn in (0, 1))  # both ways along X, and along Y
CLOSINGS = _closing(0), _closing(1)
_SIDE = np.array([[-1, -1, -1], [0, 0, 0], [1, 1, 1]])
_CORNER = np.array([[0, -1, -1], [1, 0, -1], [0, 1, 0]])
THIN = tuple(_eraser(np.rot90(pattern, turn)) for turn in range(4) for pattern in (_SIDE, _CORNER))

REACH = _LINK_STEPS + sum(t.radius for t in (CROWDED, GROW, GROW, *RAYS[0][0], *CLOSINGS[0], *THIN))


def link(strength: np.ndarray, start: float) -> np.ndarray:
    """Thin edges from strengths, which are negated where an edge may go on but not begin."""
    grid = BitGrid(strength.shape)

    def above(values: np.ndarray, odds_share: float) -> np.ndarray:
        level = odds_share * start / (1 - start + odds_share * start)
        return grid.packed(values > level)

    size = np.abs(strength)
    edges, weak = above(strength, 1), above(size, _LINK_SHARE)
    for _ in range(_LINK_STEPS):
        edges = grid.respond(edges, GROW) & weak
    edges &= grid.respond(edges & grid.respond(edges, CROWDED), GROW, GROW)
    # Ridges stop short of corners and of stronger edges. A ray from a confident loose end is kept
    # as far as the edge, or the crossing ray, that it meets.
    confident = above(size, _CONFIDENT_SHARE)

    def cast(end: Template, ahead: Template) -> np.ndarray:
        return grid.respond(grid.respond(edges, end) & confident, ahead)

    rays = [cast(*on) | cast(*back) for on, back in RAYS]
    bridges = [
        ray & grid.respond(edges | crossing, *closing)
        for ray, crossing, closing in zip(rays, rays[::-1], CLOSINGS, strict=True)
    ]
    return grid.unpacked(grid.respond(edges | bridges[0] | bridges[1], *THIN))
