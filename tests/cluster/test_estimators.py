import json

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import swarmseg as ss

ESTIMATORS = [ss.KMeans, ss.FuzzyCMeans]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_the_scikit_learn_contract(estimator):
    assert {check["status"] for check in check_estimator(estimator())} <= {"passed", "skipped"}


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_in_a_pipeline(estimator):
    points, truth = make_blobs(300, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    pipeline = make_pipeline(StandardScaler(), estimator(3))
    assert (
        adjusted_rand_score(truth, pipeline.fit(points * [1, 1000]).predict(points * [1, 1000]))
        == 1
    )


@pytest.mark.parametrize("name", ["iris", "ruspini", "german_postal"])
def test_known_optima(data, name):
    points = np.loadtxt(data / "points" / f"{name}.txt")
    optima = json.loads((data / "points" / "optimal_sse.json").read_text())[name]
    for k, optimum in optima.items():
        found = [ss.KMeans(int(k), random_state=seed).fit(points).inertia_ for seed in range(10)]
        assert found == pytest.approx([optimum] * 10, rel=1e-9), k


@pytest.mark.parametrize("name", ["s1", "s2", "s3", "s4", "a1", "a2", "a3", "unbalance"])
def test_every_true_cluster_is_found(data, name):
    points = np.loadtxt(data / "points" / f"{name}.data.gz")
    truth = np.loadtxt(data / "points" / f"{name}.labels0.gz")
    true_centers = np.array([points[truth == label].mean(axis=0) for label in np.unique(truth)])
    for seed in range(10):
        centers = ss.KMeans(len(true_centers), random_state=seed).fit(points).cluster_centers_
        gaps = cdist(centers, true_centers)
        assert len(set(gaps.argmin(axis=0))) == len(set(gaps.argmin(axis=1))) == len(centers)


def test_fuzzy_centres_do_not_collapse_on_many_features():
    digits = load_digits().data
    fitted = ss.FuzzyCMeans(10).fit(digits)
    assert fitted.m_ < 2
    assert pdist(fitted.cluster_centers_).min() > 10
    with pytest.warns(UserWarning, match="collapsed"):
        assert ss.FuzzyCMeans(10, m=2).fit(digits).m_ == 2


def test_attributes_agree_with_each_other():
    points = np.random.default_rng(0).normal(1e9, 1, (5000, 2))
    fitted = ss.KMeans(4).fit(points)
    distances = cdist(points, fitted.cluster_centers_)
    assert np.array_equal(fitted.labels_, distances.argmin(axis=1))
    assert fitted.transform(points) == pytest.approx(distances, abs=1e-5)
    assert fitted.inertia_ == pytest.approx((distances.min(axis=1) ** 2).sum())
    assert fitted.score(points) == pytest.approx(-fitted.inertia_)
