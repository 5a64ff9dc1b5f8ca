import itertools

import numpy as np
import pytest
from tsplib import instances

from swarmseg import InputError, UsageError, shortest_tour
from swarmseg.optimize import tour_kernels

pytestmark = pytest.mark.filterwarnings("error")


def length(distances, order):
    return distances[order, np.roll(order, -1)].sum()


def plane(count, seed=0):
    cities = np.random.default_rng(seed).random((count, 2))
    return np.linalg.norm(cities[:, None] - cities, axis=-1)


def test_default_tours_are_within_one_percent_of_optimal(data):
    for name, distances, optimum in instances(data):
        tour = shortest_tour(distances)
        assert sorted(tour.order) == list(range(len(distances))), name
        assert optimum <= tour.length == length(distances, tour.order) <= 1.01 * optimum, name


@pytest.mark.parametrize("one_way", [False, True])
@pytest.mark.parametrize("count", [2, 3, 4, 5, 8])
def test_small_tours_match_brute_force(count, one_way):
    distances = np.random.default_rng(count).random((count, count)) if one_way else plane(count)
    orders = itertools.permutations(range(1, count))
    best = min(length(distances, [0, *order]) for order in orders)
    tour = shortest_tour(distances, iterations=20)
    assert tour.order[0] == 0
    assert tour.length == pytest.approx(best) == length(distances, tour.order)


@pytest.mark.parametrize("method", ["ant-system", "max-min"])
def test_trails_teach_the_ants(method):
    options = {"method": method, "beta": 1, "local_search": False, "iterations": 100}
    taught, blind = (shortest_tour(plane(40), alpha=alpha, **options) for alpha in (1, 0))
    assert taught.length < 0.7 * blind.length
    assert (np.diff(taught.history) <= 0).all()


def test_ants_choose_in_proportion_to_appeal():
    near = np.array([[1, 2], [0, 2], [0, 1]])
    draws = np.random.default_rng(0).random((4000, 3)) * [0, 1, 1]
    tours = np.empty((4000, 3), np.int64)
    tour_kernels.build_tours(np.ones((3, 3)), near, np.array([[3.0, 1]] * 3), draws, tours)
    assert (tours[:, 1] == 1).mean() == pytest.approx(0.75, abs=0.02)


def test_local_search_ends_where_no_two_opt_move_helps():
    distances = plane(30)
    near = distances.argsort()[:, 1:].copy()
    tours = np.array([np.random.default_rng(seed).permutation(30) for seed in range(5)])
    for _ in range(5):  # A call looks again only at cities whose edges changed.
        tour_kernels.shorten_tours(distances, near, tours, True)
    for tour, (i, j) in itertools.product(tours, itertools.combinations(range(31), 2)):
        moved = np.concatenate([tour[:i], tour[i:j][::-1], tour[j:]])
        assert length(distances, moved) >= length(distances, tour) - 1e-9


def test_a_seed_fixes_the_tour_at_any_scale():
    scales = (1, 2.0**-200, 2.0**200)
    orders = [shortest_tour(plane(60) * scale, 3, iterations=3).order for scale in scales]
    assert np.array_equal(orders[0], orders[1]) and np.array_equal(orders[0], orders[2])


@pytest.mark.parametrize("method", ["ant-system", "max-min"])
def test_coincident_cities_and_missing_roads(method):
    assert shortest_tour([[0]], method=method).length == 0
    assert shortest_tour(np.zeros((6, 6), np.uint8), method=method).length == 0
    ring = np.full((30, 30), np.inf)
    ring[np.arange(30), np.roll(np.arange(30), -1)] = 2
    assert shortest_tour(ring, method=method, iterations=5).order.tolist() == list(range(30))
    ring[3] = np.inf
    assert shortest_tour(ring, method=method, iterations=5).length == np.inf


@pytest.mark.parametrize(
    "distances",
    [[], [1, 2], [[0, 1]], [[0, 1], [1]], [["a"]], [[0, -1], [1, 0]], [[0, np.nan]] * 2],
)
def test_bad_matrices_are_refused(distances):
    with pytest.raises(InputError, match="distances"):
        shortest_tour(distances)


@pytest.mark.parametrize("option", ["method", "iterations", "ants", "evaporation", "neighbours"])
def test_bad_settings_are_refused(option):
    with pytest.raises(UsageError, match=option):
        shortest_tour(plane(4), **{option: 0})
