import numpy as np
import pytest
from skimage import data as samples

import swarmseg as ss
from swarmseg.segmentation.comparison import compare

GREY, COLOUR = samples.camera()[::8, ::8], samples.astronaut()[::8, ::8]
QUICK = {"seeds": 2, "max_evals": 200}


def by_name(comparison):
    return {e.name: runs for contest in comparison.contests for e, runs in contest.runs.items()}


@pytest.mark.parametrize("options", [{}, {"colorspace": "lab"}, {"standardize": True}])
def test_a_run_is_what_segment_gives(options):
    mask = np.tri(64, dtype=bool)
    comparison = compare(COLOUR, 4, ["pso-fcm"], mask=mask, seed=3, **QUICK, **options)
    run = by_name(comparison)["pso-fcm"][1]
    result = ss.segment(COLOUR, 4, "pso-fcm", mask=mask, seed=4, max_evals=200, **options)
    assert run.objective == pytest.approx(result.objective, rel=1e-5)
    assert run.scores == pytest.approx(result.scores, rel=1e-4)
    assert np.array_equal(comparison.labels(run, COLOUR[mask]), result.labels[mask])


def test_everyone_has_one_budget_and_each_objective_its_baseline():
    comparison = compare(GREY, 6, **QUICK)
    fuzzy, hard = comparison.contests
    assert [next(iter(c.runs)).name for c in (fuzzy, hard)] == ["fcm, restarts", "kmeans, restarts"]
    assert hard.exact and not fuzzy.exact
    assert hard.best == pytest.approx(ss.segment(GREY, 6, "otsu").objective)
    for name, runs in by_name(comparison).items():
        for run in runs:
            assert run.objective <= run.handover * (1 + 1e-9)
            assert name == "kmeans" or 120 < run.evaluations <= 200, name


def test_optimisers_alone_keep_their_gap():
    (contest,) = compare(COLOUR, 5, optimizers="PSO", refine=False, **QUICK).contests
    baseline, alone = contest.runs
    assert alone.name == "fcm, pso alone"
    for run in contest.runs[alone]:
        assert run.handover == run.objective and run.iterations == 0
        assert contest.gap(run) == run.objective / contest.best - 1 > 0.05
    assert max(map(contest.gap, contest.runs[baseline])) < 0.05


def test_a_run_with_other_classes_has_no_gap():
    picture = np.random.default_rng(0).normal(np.repeat([40, 120, 200], 500), 3)[None]
    (contest,) = compare(picture, 5, ["isodata"], **QUICK).contests
    assert np.isnan([contest.gap(run) for run in list(contest.runs.values())[1]]).all()


def test_named_optimisers_are_never_ignored():
    names = by_name(compare(GREY, 3, ["psok"], ["de"], **QUICK))
    assert list(names) == ["kmeans, restarts", "kmeans, de", "psok"]
