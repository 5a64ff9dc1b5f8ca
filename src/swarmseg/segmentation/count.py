"""How many classes an image has."""

from dataclasses import dataclass

import numpy as np

from swarmseg.cluster import summary
from swarmseg.cluster.fit import Levels, Strategy, fit_centers
from swarmseg.cluster.objective import Objective
from swarmseg.cluster.search import spread_centers
from swarmseg.cluster.thresholds import best_levels
from swarmseg.cluster.validity import INDICES
from swarmseg.cluster.valleys import SEPARATED, Groups, most_parted
from swarmseg.segmentation.evidence import Evidence

_PRICE = 0.015  # the share of the variance that one more class must explain
_DEEP, _SHALLOW = 0.4, 0.06
_HANDFUL = 5
_BY_VALLEYS = "those that valleys part (score: the depth of the shallowest valley; {} is enough)"
_EXPLAINED_BY_TWO, _EXPLAINED_BY_MORE = 0.93, 0.84


@dataclass(frozen=True)
class Count:
    k: int
    scores: dict[int, float]
    reason: str  # what the scores are, and how they gave the count
    centers: np.ndarray | None = None  # where the classes lie, if the image itself shows that


def choose_count(evidence: Evidence, most: int) -> Count:
    """The classes that valleys part, if those are all that there is; otherwise a useful handful."""
    few = summary.distinct(evidence.levels.samples, most)
    if few and not _is_quantised_noise(evidence, few.points):
        scores = dict.fromkeys(range(1, len(few) + 1), 1.0)
        return Count(len(few), scores, "one for each distinct value, so every valley has depth 1")
    hierarchy = evidence.valleys.hierarchy(most)
    groups = most_parted(hierarchy)
    depths = {len(level): level.depth for level in reversed(hierarchy)}

    def by_valleys(parted: Groups, depth: float, held: bool) -> Count:
        centers = evidence.without_rims(parted.centers)
        rims = ", less blurred borders" * (len(centers) < len(parted))
        reason = _BY_VALLEYS.format(depth) + rims
        return Count(len(centers), depths, reason, centers if held else None)

    if evidence.leaves_only_noise(groups.centers):
        return by_valleys(groups, SEPARATED, held=True)
    # Blur and texture leave more than noise: take all the deep valleys, or a few shallow ones.
    deep = most_parted(hierarchy, _DEEP)
    if _explains_enough(evidence.levels, deep):
        return by_valleys(deep, _DEEP, held=False)
    for level in hierarchy[::-1][1:_HANDFUL]:
        if level.depth >= _SHALLOW and _explains_enough(evidence.levels, level):
            return by_valleys(level, _SHALLOW, held=False)
    scores = {k: left + _PRICE * k for k, left in _unexplained(evidence.levels, most).items()}
    fewest = min(3, max(scores))
    reason = (
        "the image has no separate classes, so this is a useful handful "
        f"(score: the share of variance left, plus {_PRICE} a class; lower is better)"
    )
    return Count(min((k for k in scores if k >= fewest), key=scores.__getitem__), scores, reason)


def count_by_index(
    levels: Levels, most: int, index: str, objective: Objective, rng: np.random.Generator
) -> Count:
    """The count whose best centres have the lowest validity index."""
    coarse, scores = Levels(levels.coarse(most)), {}
    for k in range(1, min(most, len(coarse.samples)) + 1):
        centers = fit_centers(coarse, k, objective, Strategy(), rng).centers
        scores[k] = float(INDICES[index](levels.fine, centers, objective))
    best = min(scores, key=scores.__getitem__)
    judged = {k: score for k, score in scores.items() if np.isfinite(score)}
    return Count(best, judged, f"the lowest {index} index")


def _explains_enough(levels: Levels, groups: Groups) -> bool:
    samples, hard = levels.fine, Objective()
    left = hard.cost(samples, groups.centers) / hard.cost(samples, samples.mean[None])
    return 1 - left >= (_EXPLAINED_BY_TWO if len(groups) == 2 else _EXPLAINED_BY_MORE)


def _is_quantised_noise(evidence: Evidence, points: np.ndarray) -> bool:
    """Faint noise leaves a run of whole numbers, scattered at random."""
    steps = np.diff(np.unique(points[:, 0])) / evidence.features.frame.scale
    if len(points) < 3 or not len(steps) or np.median(steps) != 1:
        return False
    return evidence.splits_noise(points)


def _unexplained(levels: Levels, most: int) -> dict[int, float]:
    coarse, hard, rng = levels.coarse(most), Objective(), np.random.default_rng(0)
    total, left = hard.cost(coarse, coarse.mean[None]), {1: 1.0}
    for k in range(2, min(most, len(coarse)) + 1):
        if coarse.n_channels == 1:
            left[k] = hard.cost(coarse, best_levels(coarse, k)) / total
        else:
            left[k] = (
                hard.descend(coarse, spread_centers(coarse, k, 6, rng), 20, 1e-4)[0].min() / total
            )
    return {k: float(share) for k, share in left.items()}
