"""What holds for every optimiser in the registry."""

import dataclasses
import itertools

import numpy as np
import pytest

from swarmseg import UsageError, minimize
from swarmseg.optimize import OPTIMIZERS, Hybrid
from swarmseg.optimize.driver import Problem, drive

pytestmark = [
    pytest.mark.filterwarnings("error"),
    pytest.mark.parametrize("kind", [Hybrid, *OPTIMIZERS.values()]),
]


def run(method, func, bounds, max_evals, seed=0):
    """The result, and every point that was evaluated."""
    calls = []

    def recorded(points):
        calls.append(points.copy())
        return func(points)

    return minimize(recorded, bounds, method, max_evals, seed, True), np.concatenate(calls)


def bowl(points):
    return ((points - 0.8) ** 2).sum(axis=1)


def test_a_shifted_bowl_is_solved(kind):
    bottom = np.array([7.3, -8.1, 2.2, -4.4, 9.0])
    result, _ = run(kind(), lambda x: ((x - bottom) ** 2).sum(axis=1), [(-10, 10)] * 5, 10_000)
    assert result.fun < 1e-6 * 20**2
    assert result.fun == ((result.x - bottom) ** 2).sum()


def test_the_corner_is_found_from_inside_the_box(kind):
    result, points = run(kind(), lambda x: x.sum(axis=1), [(0, 10)] * 2, 3000)
    assert points.min() >= 0 and points.max() <= 10
    assert result.fun < 0.01


@pytest.mark.parametrize("budget", [1, 2, 7, 61, 333])
def test_the_budget_is_spent_and_never_exceeded(kind, budget):
    result, points = run(kind(), bowl, [(0, 1)] * 3, budget)
    assert len(points) == result.nfev == budget == result.history[-1, 0]
    assert result.fun == bowl(points).min() == result.history[-1, 1]
    assert (np.diff(result.history[:, 1]) <= 0).all()


def test_one_object_repeats_its_trace_for_a_seed(kind):
    method = kind()
    first, other, again = (run(method, bowl, [(0, 1)] * 3, 300, seed)[1] for seed in (4, 5, 4))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e308])
def test_nan_ranks_worst(kind, bad):
    result, points = run(
        kind(), lambda x: np.where(x[:, 0] < 0.6, bad, bowl(x)), [(0, 1)] * 2, 1000
    )
    assert result.success and result.fun < 1e-3
    assert np.isfinite(points).all()


def test_all_nan_is_a_failure(kind):
    result, points = run(kind(), lambda x: np.full(len(x), np.nan), [(0, 1)] * 2, 300)
    assert not result.success and "NaN" in result.message
    assert np.isfinite(points).all()


@pytest.mark.parametrize("bounds", [[(0, 1)], [(0.8, 0.8), (0, 1)], [(0.8, 0.8)] * 2])
def test_one_coordinate_and_fixed_coordinates(kind, bounds):
    assert run(kind(), bowl, bounds, 600)[0].fun < 1e-3


def test_a_flat_function_is_no_trouble(kind):
    assert run(kind(), lambda x: np.full(len(x), -3), [(0, 1)] * 2, 300)[0].fun == -3


def test_scale_of_box_and_cost_do_not_matter(kind):
    widths = np.array([2.0**-30, 1, 2.0**30])
    plain = run(kind(), bowl, [(0, 1)] * 3, 200)[1]
    scaled = run(kind(), lambda x: 2.0**40 * bowl(x / widths), [(0, w) for w in widths], 200)[1]
    np.testing.assert_allclose(scaled / widths, plain, atol=1e-9)


def test_improved_candidates_are_adopted(kind):
    """The problem starts far away and returns all candidates near 0.9; later ones follow."""

    class Teleporting(Problem):
        lower, upper, evaluations_per_candidate = np.zeros(4), np.ones(4), 10

        def starts(self, count, rng):
            return rng.uniform(0, 0.01, (count, 4))

        def evaluate(self, candidates, rng):
            asked.append(candidates)
            moved = rng.uniform(0.89, 0.91, candidates.shape)
            return moved, bowl(moved), 10 * len(moved)

    asked = []
    result = drive(kind(), Teleporting(), 600, np.random.default_rng(0))
    assert result.nfev == 600 and len(asked[0]) <= 8
    assert np.median(asked[1]) > 0.6


def test_settings_are_checked_and_frozen(kind):
    for item, bad in itertools.product(dataclasses.fields(kind), [-1, np.nan, "x"]):
        with pytest.raises(UsageError, match=item.name):
            kind(**{item.name: bad})
    with pytest.raises(dataclasses.FrozenInstanceError):
        setattr(kind(), item.name, 1)
