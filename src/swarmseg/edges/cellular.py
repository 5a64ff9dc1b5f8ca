"""The default detector: weighs each ridge's cues, then links, joins and thins the strong ones."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from swarmseg.edges.cues import Ridges
from swarmseg.edges.layers import CLOSINGS, DROP_LONE, LINK, RAYS, THIN
from swarmseg.edges.simulator import respond
from swarmseg.edges.template import Template

CONSTANTS_FILE = Path(__file__).with_name("constants.json")
LINK_REACH = int(sum(layer.reach for layer in (LINK, DROP_LONE, *RAYS[0][0], *CLOSINGS[0], *THIN)))

# In standard deviations of the noise's slope: to start an edge, and to carry one on.
SURE, LIKELY = 6.5, 2.5
_TOP_SHARE = 0.005
_TEXTURED_SHARE = 0.45
_WEAKEST_ODDS = 0.02
_CONFIDENT_SHARE = 8  # times the odds that start an edge


@dataclass(frozen=True)
class Constants:
    """What benchmarks/evolve_edges.py evolves. Weights give log odds from cues, and a bias."""

    textured: Mapping[str, float]  # for boundaries among texture, as in photographs
    plain: Mapping[str, float]  # for edges of any contrast between plain areas
    start_odds: float  # an edge starts at these odds,
    start_share: float  # or at this share of the image's top odds if that is less,
    link_share: float  # and carries on down to this share of the odds that start one


@cache
def evolved() -> Constants:
    return Constants(**json.loads(CONSTANTS_FILE.read_bytes()))


def weigh(ridges: Ridges, shape: tuple[int, ...], constants: Constants) -> np.ndarray:
    """The chance that each pixel is an edge, negated where noise could have made its slope."""

    def log_odds(weights: Mapping[str, float]) -> np.ndarray:
        total = np.full(len(ridges.cells), weights["bias"], np.float32)
        for name, cue in ridges.cues.items():
            total += weights[name] * cue
        return total

    best = np.maximum(log_odds(constants.textured), log_odds(constants.plain))
    chance = 1 / (1 + np.exp(-best.clip(-30, 30)))
    sign = np.select([ridges.significance > SURE, ridges.significance > LIKELY], [1, -1])
    strength = np.zeros(shape, np.float32)
    strength.ravel()[ridges.cells] = chance * sign
    return strength


def start_level(counts: np.ndarray, constants: Constants) -> float:
    """The strength that starts an edge, from the histogram of positive strengths over 0 to 1."""
    top = (np.searchsorted(counts.cumsum(), (1 - _TOP_SHARE) * counts.sum()) + 0.5) / len(counts)
    odds = min(constants.start_odds, constants.start_share * top / (1 - top))
    # Texture makes many weak ridges. Where there are few, they are faint edges instead.
    weak = counts[: int(len(counts) * odds / (1 + odds))].sum() / max(counts.sum(), 1)
    odds = max(odds * min(1, weak / _TEXTURED_SHARE) ** 3, _WEAKEST_ODDS)
    return float(odds / (1 + odds))


def link(strength: np.ndarray, start: float, constants: Constants) -> np.ndarray:
    """Thin edges from signed strengths."""

    def above(values: np.ndarray, odds_share: float) -> np.ndarray:
        level = odds_share * start / (1 - start + odds_share * start)
        return (values > level) * np.float32(2) - 1

    size = np.abs(strength)
    edges = respond(above(size, constants.link_share), LINK, initial=above(strength, 1))
    edges = respond(edges, DROP_LONE)
    # Ridges stop short of corners and of stronger edges. A ray from a confident loose end is kept
    # as far as the edge, or the crossing ray, that it meets.
    confident = above(size, _CONFIDENT_SHARE)

    def cast(end: Template, ahead: Template) -> np.ndarray:
        return respond(np.minimum(respond(edges, end), confident), ahead)

    rays = [np.maximum(cast(*on), cast(*back)) for on, back in RAYS]
    bridges = [
        np.minimum(ray, respond(np.maximum(edges, crossing), *closing))
        for ray, crossing, closing in zip(rays, rays[::-1], CLOSINGS, strict=True)
    ]
    return respond(np.maximum(edges, np.maximum(*bridges)), *THIN) > 0
