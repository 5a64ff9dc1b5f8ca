"""How many classes an image has."""

from dataclasses import dataclass

import numpy as np

from swarmseg.cluster import summary
from swarmseg.cluster.fit import Levels, Strategy, fit_centers
from swarmseg.cluster.objective import Objective
from swarmseg.cluster.search import spread_centers
from swarmseg.cluster.thresholds import best_levels
from swarmseg.cluster.validity import INDICES
from swarmseg.cluster.valleys import SEPARATED, Groups
from swarmseg.segmentation.evidence import Evidence

_PRICE = 0.015  # the share of the variance that one more class must explain
_ONLY_NOISE = 0.25  # a correlation between neighbours below this is not worth more classes
_EXPLAINED_BY_TWO, _EXPLAINED_BY_MORE = 0.93, 0.85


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
    groups = evidence.valleys.groups(most)
    if explains_image(evidence, groups):
        reason = f"the most that valleys part (score: the shallowest valley; {SEPARATED} is enough)"
        return Count(len(groups.centers), {1: 1.0, **groups.depths}, reason, groups.centers)
    scores = {k: left + _PRICE * k for k, left in _unexplained(evidence.levels, most).items()}
    fewest = min(max(3, len(groups.centers)), max(scores))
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


def explains_image(evidence: Evidence, groups: Groups) -> bool:
    """Whether these groups leave only noise, or too little else to need more classes."""
    if evidence.leftover_correlation(groups.centers) < _ONLY_NOISE:
        return True
    samples, hard = evidence.valleys.samples, Objective()
    left = hard.cost(samples, groups.centers) / hard.cost(samples, samples.mean[None])
    return 1 - left >= (_EXPLAINED_BY_TWO if len(groups.centers) == 2 else _EXPLAINED_BY_MORE)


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
