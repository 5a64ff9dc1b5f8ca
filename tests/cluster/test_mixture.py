import numpy as np
import pytest
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal
from sklearn import mixture
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import check_estimator

from swarmseg.cluster.fit import Levels, Strategy
from swarmseg.cluster.frame import Frame
from swarmseg.cluster.mixture.cells import Cells
from swarmseg.cluster.mixture.estimator import GaussianMixture
from swarmseg.cluster.mixture.fit import fit_mixture
from swarmseg.cluster.mixture.floor import channel_scales
from swarmseg.cluster.mixture.objective import COVARIANCE_TYPES
from swarmseg.cluster.models import GaussianModel
from swarmseg.cluster.samples import Samples


def ellipses(count=3000, channels=2, seed=0):
    """Three classes of unequal size and shape, and their labels."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(3, count, p=[0.7, 0.2, 0.1])
    shapes = rng.normal(size=(3, channels, channels)) + 2 * np.eye(channels)
    noise = np.einsum("nab,nb->na", shapes[labels], rng.normal(size=(count, channels)))
    return noise * np.array([3, 1, 0.5])[labels, None] + 25 * labels[:, None], labels


def fitted(points, k, kind="full", **strategy):
    frame = Frame.fit(points)
    levels = Levels(Samples.of(frame.rows(points)))
    fit = fit_mixture(levels, k, kind, Strategy(**strategy), np.random.default_rng(0))
    return fit, fit.model.assign(levels.samples.rows)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("channels", [1, 3, 6])
@pytest.mark.parametrize("kind", COVARIANCE_TYPES)
def test_a_step_is_the_textbook_em_step(kind, channels, dtype):
    points, labels = ellipses(700, channels)
    weights = np.random.default_rng(1).integers(1, 4, 700)
    samples = Samples.of(points.T.astype(dtype), weights)
    labels[::5] = 1
    model = GaussianModel.from_labels(samples, labels, kind, np.full(channels, 1e-6))
    matrices = (
        map(np.diag, model.covariances) if kind in ("diag", "spherical") else model.covariances
    )
    classes = map(multivariate_normal, model.centers, matrices)
    logs = np.array([each.logpdf(points) for each in classes]) + np.log(model.weights)[:, None]
    close = {"rel": 1e-3, "abs": 1e-3} if dtype == np.float32 else {"rel": 1e-9, "abs": 1e-9}
    shares = softmax(logs, axis=0)
    assert model.costs(samples.rows) == pytest.approx(-2 * logs, **close)
    assert model.memberships(samples.rows) == pytest.approx(shares, **close)
    assert model.log_density(samples.rows) == pytest.approx(logsumexp(logs, axis=0), **close)
    squares = ((points - model.centers[:, None]) ** 2).sum(axis=2)
    scatter = (weights * shares**2 * squares).sum()
    assert model.measure(samples)[1].scatter == pytest.approx(scatter, **close)

    pulls = shares * weights
    sizes = pulls.sum(axis=1) / pulls.sum()
    full = np.array([np.atleast_2d(np.cov(points.T, aweights=pull, ddof=0)) for pull in pulls])
    variances = full.diagonal(0, 1, 2)
    expected = {
        "full": full,
        "tied": np.array([np.tensordot(sizes, full, 1)] * 3),
        "diag": variances,
        "spherical": variances.mean(axis=1, keepdims=True).repeat(channels, axis=1),
    }
    for after in (
        model.update(model.statistics(samples)),
        GaussianModel.from_memberships(samples, shares, kind, model.floor),
    ):
        assert after.covariances == pytest.approx(expected[kind], **close)
        assert after.weights == pytest.approx(sizes, **close)


@pytest.mark.parametrize("kind", COVARIANCE_TYPES)
def test_cells_bound_the_cost_and_keep_the_covariance(kind):
    points, labels = ellipses(channels=3)
    samples = Samples.of(points.T)
    for k, excess in ((1, 1e-9), (3, 1e-2)):
        model = GaussianModel.from_labels(samples, labels % k, kind)
        objective, exact = model.objective, model.statistics(samples)
        cells = Cells.of(samples)
        for size in (500, 100):
            cells = cells.merged(size, np.ones(3), objective.pairs)
        [cost], [sums] = objective.sums(cells, objective.terms(model.table[None], points.dtype))
        assert -1e-9 < cost / exact.cost - 1 < excess
        assert k > 1 or sums == pytest.approx(exact.sums, abs=1e-6)


@pytest.mark.parametrize("optimizer", ["auto", "de", "pso"])
def test_unequal_classes_are_found(optimizer):
    points, truth = ellipses()
    fit, labels = fitted(points, 3, optimizer=optimizer)
    assert adjusted_rand_score(truth, labels) > 0.97
    assert fit.cost <= fit.history[-1, 1] + 1e-3 and (np.diff(fit.history[:, 1]) <= 0).all()


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (3.7, 1e6), ([1e4, 1e-3], [0, 5])])
def test_scale_and_offset_change_nothing(scale, offset):
    points = ellipses()[0]
    plain = GaussianMixture(3).fit(points)
    moved = GaussianMixture(3).fit(points * scale + offset)
    assert np.mean(plain.predict(points) == moved.predict(points * scale + offset)) > 0.999
    volume = np.log(np.broadcast_to(scale, 2)).sum()
    assert moved.lower_bound_ + volume == pytest.approx(plain.lower_bound_, abs=1e-4)


@pytest.mark.parametrize("channels", [1, 3])
def test_a_repeated_value_takes_no_class(channels):
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=5000)
    points = (rng.normal(size=(5000, 1)) + 6 * truth[:, None]).repeat(channels, axis=1)
    points[np.flatnonzero(truth)[:250]] = 6.1
    assert adjusted_rand_score(truth, fitted(points, 2)[1]) > 0.97


def test_the_floor_is_the_variance_of_rounding():
    values = np.random.default_rng(0).integers(0, 100, (2, 5000)) * np.array([[1], [0.01]])
    assert channel_scales(Samples.of(values))[1] == pytest.approx(np.array([1, 1e-4]) / 12)
    grey = GaussianMixture(2).fit(values[[0, 0, 0]].T)
    assert np.linalg.eigvalsh(grey.covariances_)[:, :2] == pytest.approx(1 / 12)


def test_each_of_a_few_values_is_a_class_however_rare():
    points = np.zeros((50_000, 1))
    points[7] = 1
    assert np.flatnonzero(fitted(points, 3)[1]).tolist() == [7]


def test_no_class_is_spent_on_too_few_points_for_a_covariance():
    rng = np.random.default_rng(0)
    truth = np.arange(100) % 2
    points = rng.normal(size=(100, 8)) + 3 * truth[:, None]
    assert adjusted_rand_score(truth, GaussianMixture(2).fit_predict(points)) == 1


def test_em_from_a_few_labelled_samples_keeps_their_order():
    points, truth = ellipses(channels=3)
    samples = Samples.of(points.T.astype(np.float32))
    given = np.where(np.arange(len(truth)) < 100, 2 - truth, -1)
    model = GaussianModel.from_labels(samples, given)
    for _ in range(30):
        model = model.update(model.statistics(samples))
    assert np.mean(model.assign(samples.rows) == 2 - truth) > 0.99


def test_the_same_mixture_at_any_thread_count(monkeypatch):
    points, tables = ellipses(120_000, 3)[0], []
    for threads in "13":
        monkeypatch.setenv("SWARMSEG_THREADS", threads)
        tables.append(fitted(points, 4, effort="fast")[0].model.table)
    assert np.array_equal(*tables)


@pytest.mark.parametrize("kind", COVARIANCE_TYPES)
def test_beside_scikit_learn(kind):
    points = load_iris().data
    ours = GaussianMixture(3, kind, reg_covar=1e-3).fit(points)
    theirs = mixture.GaussianMixture(3, covariance_type=kind, reg_covar=1e-3, random_state=0)
    theirs.fit(points)
    assert ours.lower_bound_ == pytest.approx(ours.score(points))
    assert ours.score(points) >= theirs.score(points)
    assert ours.covariances_.shape == ours.precisions_.shape == theirs.covariances_.shape
    assert ours.bic(points) - ours.aic(points) == pytest.approx(
        theirs.bic(points) - theirs.aic(points)
    )
    drawn, labels = ours.sample(3000)
    assert drawn[labels == 0].mean(axis=0) == pytest.approx(ours.means_[0], abs=0.05)


@pytest.mark.filterwarnings("ignore")
def test_the_scikit_learn_contract():
    checks = check_estimator(GaussianMixture(2, effort="fast"))
    assert {check["status"] for check in checks} <= {"passed", "skipped"}
