import numpy as np
import pytest
from skimage import data
from sklearn import cluster
from sklearn.datasets import make_blobs
from sklearn.utils.estimator_checks import check_estimator

import swarmseg as ss
from swarmseg.cluster.mean_shift import class_modes, estimate_bandwidth, find_modes
from swarmseg.cluster.samples import Samples


def blobs(features, count=400):
    return make_blobs(count, features, centers=4, random_state=features)[0]


def test_the_estimator_contract():
    check_estimator(ss.MeanShift(), on_skip=None)


@pytest.mark.parametrize(
    ("points", "options"),
    [
        (blobs(1), {"bandwidth": 0.8, "bin_seeding": True}),
        (blobs(2), {"bin_seeding": True}),
        (
            blobs(2),
            {"bandwidth": 1.5, "bin_seeding": True, "min_bin_freq": 5, "cluster_all": False},
        ),
        (blobs(7, 100), {"bandwidth": 4, "bin_seeding": False}),
        (data.chelsea()[::9, ::9].reshape(-1, 3), {"bandwidth": 24, "bin_seeding": True}),
    ],
)
def test_flat_weights_find_scikit_learns_modes(points, options):
    ours, theirs = ss.MeanShift(**options).fit(points), cluster.MeanShift(**options).fit(points)
    assert ours.cluster_centers_ == pytest.approx(theirs.cluster_centers_, abs=1e-6)
    assert (ours.labels_ == theirs.labels_).mean() > 0.999


@pytest.mark.parametrize("features", [1, 3, 5])
@pytest.mark.parametrize(
    ("kernel", "weigh"),
    [
        ("flat", lambda squares: squares <= 1),
        ("epanechnikov", lambda squares: np.maximum(1 - squares, 0)),
        ("gaussian", lambda squares: np.exp(-squares / 2)),
    ],
)
def test_a_step_is_the_weighted_mean(features, kernel, weigh):
    points, weights = blobs(features, 3000), np.random.default_rng(0).random(3000)
    modes = find_modes(Samples.of(points.T, weights), 2.5, kernel, points[:1], max_iter=0)
    pull = weights * weigh(((points - points[0]) ** 2).sum(1) / 2.5**2)
    assert modes.centers[0] == pytest.approx(pull @ points / pull.sum(), abs=0.01)
    assert modes.support[0] == pytest.approx(pull.sum(), rel=0.01)


def test_the_bandwidth_of_many_samples_is_near_scikit_learns():
    points = blobs(3, 3000)
    expected = cluster.estimate_bandwidth(points)
    assert estimate_bandwidth(Samples.of(points.T)) == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("kernel", ["flat", "epanechnikov", "gaussian"])
@pytest.mark.parametrize("counts", [[9000], [6000, 3000], [90_000, 1]])
def test_flat_images_keep_their_values(kernel, counts):
    values = 1e9 + np.arange(len(counts))
    fitted = ss.MeanShift(kernel=kernel).fit(values.repeat(counts)[:, None])
    found = fitted.cluster_centers_[:, 0] - 1e9
    assert found[0] == pytest.approx(0, abs=0.01)
    assert len(found) == len(counts) or (kernel, counts[-1]) == ("gaussian", 1)


@pytest.mark.parametrize("channels", [1, 3, 8])
@pytest.mark.parametrize("classes", [1, 2, 3, 6])
def test_the_default_classes_are_the_real_ones(channels, classes):
    rng = np.random.default_rng(classes)
    levels = 40.0 * rng.choice(classes, 20_000)
    modes = class_modes(Samples.of(rng.normal(levels, 6, (channels, len(levels)))))
    assert np.sort(modes.centers[:, 0]) == pytest.approx(40 * np.arange(classes), abs=2.5)


@pytest.mark.parametrize(
    "options",
    [{"bandwidth": 0}, {"kernel": "x"}, {"seeds": [[1e9, 0]]}, {"seeds": [[0]]}, {"max_iter": -1}],
)
def test_wrong_options_are_refused(options):
    with pytest.raises(ss.UsageError):
        ss.MeanShift(**options).fit(blobs(2))
