import numpy as np
import pytest
from crossing import crossing_flats
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import check_estimator

from swarmseg import KMeans, LocalPCA, UsageError
from swarmseg.cluster import subspace_search
from swarmseg.cluster.subspace_kernels import cost_change, run_chain
from swarmseg.cluster.subspaces import SubspaceProblem
from swarmseg.metrics import matched_accuracy


def slow_cost(rows, labels, components, charge):
    total = 0.0
    for label in np.unique(labels):
        members = rows[labels == label]
        squares = np.linalg.svd(members - members.mean(0), compute_uv=False) ** 2
        total += charge * squares[:components].sum() + squares[components:].sum()
    return total


def cloud(seed=0, length=120, size=6):
    return np.random.default_rng(seed).normal(size=(length, size)) * np.linspace(2, 0.5, size)


@pytest.mark.filterwarnings("ignore")
def test_keeps_the_estimator_contract():
    check_estimator(LocalPCA(n_clusters=3, n_init=2, cooling=0.5))


@pytest.mark.parametrize("components", [0, 1, 2, 3])
@pytest.mark.parametrize("joins", [True, False])
def test_a_move_is_priced_as_a_refit_would_price_it(components, joins):
    # With one dimension to spare, the subspace and the row span everything, so this is exact.
    for seed in range(20):
        rows = cloud(seed, 25, components + 1)
        own = rows[1:] if joins else rows
        centred = own - own.mean(0)
        spreads, axes = np.linalg.eigh(centred.T @ centred)
        change = cost_change(
            rows[0],
            24 / 25 if joins else -25 / 24,
            0.3,
            own.mean(0),
            centred.T @ centred,
            axes.T[:0:-1].copy(),
            spreads[:0:-1].copy(),
            np.empty((3, components + 1)),
        )
        larger, smaller = (
            slow_cost(r, np.zeros(len(r)), components, 0.3) for r in (rows, rows[1:])
        )
        assert change == pytest.approx((larger - smaller) * (1 if joins else -1), rel=0.01)


def test_a_chain_keeps_each_cluster_up_to_date():
    rng, rows = np.random.default_rng(0), cloud()
    weights, labels = rng.uniform(0.5, 2, 120), np.arange(120) % 3
    problem = SubspaceProblem(rows, weights, 3, 2, 0.2, 4, 100)

    def statistics():
        fitted = problem.fit(labels)
        centred = [problem.members(labels == cluster)[1] for cluster in range(3)]
        scatters = np.array([members.T @ members for members in centred])
        counts = np.bincount(labels), np.bincount(labels, weights)
        return *counts, fitted.subspaces.means, scatters, fitted.subspaces.axes, fitted.spreads

    kept, before = statistics(), problem.fit(labels).cost
    offers = np.tile(np.arange(3), (120, 1)), rng.integers(360, size=3000), np.zeros(3000)
    run_chain(rows, weights, labels, *offers, 0.2, 1, *kept, np.empty((3, 6)))
    fresh = statistics()
    assert problem.fit(labels).cost < 0.8 * before
    for ours, expected in zip(kept[:4], fresh[:4], strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-8)
    np.testing.assert_allclose(kept[5].sum(1), fresh[5].sum(1), rtol=0.02)


@pytest.mark.parametrize(
    ("dimension", "space", "count", "angle"),
    [(1, 2, 2, None), (1, 2, 2, 20), (1, 20, 3, None), (2, 3, 3, None), (2, 100, 3, None)],
)
def test_separates_crossing_flats_that_kmeans_cannot(dimension, space, count, angle):
    points, truth = crossing_flats(dimension, space, count, 0, angle=angle)
    assert matched_accuracy(LocalPCA(count, dimension).fit_predict(points) + 1, truth + 1) > 0.92
    assert matched_accuracy(KMeans(count).fit_predict(points) + 1, truth + 1) < 0.7


def test_blobs_in_a_row_are_not_taken_for_a_line():
    centers = [(0, 0), (8, 0), (16, 0), (8, 9)]
    points, truth = make_blobs(300, centers=centers, random_state=0)
    assert adjusted_rand_score(truth, LocalPCA(4).fit_predict(points)) > 0.98


@pytest.mark.parametrize("charge", [0, 0.3, 1])
@pytest.mark.parametrize("shape", [(120, 6), (40, 90)])
def test_annealing_lowers_the_cost_that_it_reports(charge, shape):
    rows = cloud(1, *shape) + 1e6
    model = LocalPCA(4, charge=charge).fit(rows)
    assert model.cost_ == pytest.approx(slow_cost(rows, model.labels_, 2, charge))
    assert model.reconstruction_error_ == pytest.approx(slow_cost(rows, model.labels_, 2, 0))
    assert model.score(rows) == pytest.approx(-model.cost_)
    plain = LocalPCA(4, charge=charge, anneal=False).fit(rows).cost_
    assert model.cost_ < plain or (charge == 1 and model.cost_ == pytest.approx(plain))


def test_the_published_cost_leaves_no_cluster_too_small_for_its_subspace():
    rows = np.r_[cloud(length=30), np.full((1, 6), 500)]
    assert np.bincount(LocalPCA(5, charge=0).fit_predict(rows)).min() >= 4


def test_order_and_threads_change_nothing(monkeypatch):
    rows, order = cloud(), np.random.default_rng(1).permutation(120)
    monkeypatch.setenv("SWARMSEG_THREADS", "3")
    labels = LocalPCA(4).fit_predict(rows)
    monkeypatch.setenv("SWARMSEG_THREADS", "1")
    np.testing.assert_array_equal(LocalPCA(4).fit_predict(rows[order]), labels[order])


def test_a_search_on_a_sample_labels_every_row(monkeypatch):
    monkeypatch.setattr(subspace_search, "_SEARCH_ROWS", 100)
    points, truth = crossing_flats(1, 2, 2, 0, size=1000)
    model = LocalPCA(2).fit(points, sample_weight=np.arange(2000) % 3)
    assert adjusted_rand_score(truth, model.labels_) > 0.85


def test_follows_the_schedule_and_both_stopping_rules():
    schedule = {"initial_temperature": 80.0, "cooling": 0.5, "chain_length": 500}
    history = LocalPCA(3, final_temperature=10, **schedule).fit(cloud()).history_
    np.testing.assert_allclose(history[:, 0], [80, 40, 20, 10])
    history = (
        LocalPCA(3, final_temperature=1e-30, patience=3, tol=0, **schedule).fit(cloud()).history_
    )
    assert len(history) < 40
    assert len(set(history[-4:, 1])) == 1
    assert history[-5, 1] != history[-4, 1]


def test_repeated_rows_give_the_clusters_that_exist():
    with pytest.warns(ConvergenceWarning):
        model = LocalPCA(3).fit([[0, 1]] * 5 + [[4, 1]] * 5)
    assert model.cost_ == 0
    assert sorted(model.cluster_centers_.tolist()) == [[0, 1], [4, 1]]


@pytest.mark.parametrize(
    "settings",
    [
        {"cooling": 1},
        {"cooling": 1 - 1e-12},
        {"charge": 2},
        {"charge": "all"},
        {"chain_length": 0},
        {"n_components": -1},
        {"anneal": "no"},
        {"initial_temperature": 1, "final_temperature": 2},
    ],
)
def test_refuses_absurd_settings(settings):
    with pytest.raises(UsageError):
        LocalPCA(2, **settings).fit(cloud())
