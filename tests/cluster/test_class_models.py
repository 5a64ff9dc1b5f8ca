"""The contract that every row of `CLASS_MODELS` keeps."""

import json
import pickle

import numpy as np
import pytest
from cluster_reference import slow_tally

from swarmseg.cluster.models import (
    CLASS_MODELS,
    GaussianModel,
    KMeansModel,
    Statistics,
    center_model,
    class_model_from_json,
)
from swarmseg.cluster.objective import FuzzyObjective, HardObjective
from swarmseg.cluster.samples import Samples

RNG = np.random.default_rng(0)
CENTERS = np.array([[0.0, 0, 0], [4, 1, 0], [0, 5, 2]])
POINTS = CENTERS[RNG.integers(3, size=1500)] + RNG.normal(size=(1500, 3))
SAMPLES = Samples.of(POINTS.T.astype(np.float32), RNG.integers(1, 5, 1500))
PARTS = [SAMPLES.take(part) for part in (slice(0, 1), slice(1, 700), slice(700, None))]
EXAMPLES = {
    "kmeans": lambda: center_model(HardObjective(), CENTERS + 0.5),
    "fcm": lambda: center_model(FuzzyObjective(1.7), CENTERS + 0.5),
    "gmm": lambda: GaussianModel.from_labels(
        SAMPLES, KMeansModel(CENTERS + 1).assign(SAMPLES.rows)
    ),
}


@pytest.fixture(params=CLASS_MODELS)
def model(request):
    example = EXAMPLES[request.param]()
    assert type(example) is CLASS_MODELS[request.param] and example.name == request.param
    return example


def test_labels_costs_and_memberships_agree(model):
    rows = SAMPLES.rows
    labels, costs, shares = model.assign(rows), model.costs(rows), model.memberships(rows)
    assert labels.dtype == np.int32 and costs.dtype == shares.dtype == rows.dtype
    assert np.array_equal(labels, costs.argmin(axis=0))
    assert np.array_equal(labels, shares.argmax(axis=0))
    assert shares.sum(axis=0) == pytest.approx(1, abs=1e-5)
    measured, tally = model.measure(SAMPLES)
    counts = np.bincount(labels, SAMPLES.weights)
    expected = slow_tally(shares, SAMPLES.weights, counts, model.statistics(SAMPLES).cost)
    assert np.array_equal(measured, labels) and np.array_equal(tally.counts, counts)
    for name in ("cost", "squares", "entropy"):
        assert getattr(tally, name) == pytest.approx(getattr(expected, name), 1e-4, 1e-6)


def test_blocks_add_up_to_the_whole(model):
    whole, summed = model.statistics(SAMPLES), Statistics.merge([*map(model.statistics, PARTS)])
    assert summed.cost == pytest.approx(whole.cost, 1e-5)
    assert model.update(summed).centers == pytest.approx(model.update(whole).centers, abs=1e-5)
    labels = np.concatenate([model.assign(part.rows) for part in PARTS])
    assert np.array_equal(labels, model.assign(SAMPLES.rows))


def test_an_update_moves_to_the_weighted_means_and_lowers_the_cost(model):
    before = model.statistics(SAMPLES)
    after = model.update(before)
    pulls = model.memberships(SAMPLES.rows) ** model.fuzzifier * SAMPLES.weights
    assert after.centers == pytest.approx(pulls @ POINTS / pulls.sum(axis=1)[:, None], abs=1e-4)
    assert after.statistics(SAMPLES).cost < before.cost


def test_no_samples_change_nothing(model):
    nothing = SAMPLES.take(slice(0, 0))
    assert model.costs(nothing.rows).shape == model.memberships(nothing.rows).shape == (3, 0)
    assert not model.measure(nothing)[1].counts.any()
    assert np.array_equal(model.update(model.statistics(nothing)).centers, model.centers)


def test_take_reorders_the_classes(model):
    order = [2, 0, 1]
    assert model.take(order).costs(SAMPLES.rows) == pytest.approx(model.costs(SAMPLES.rows)[order])


def test_scaled_classes_suit_scaled_rows(model):
    shares = model.scaled(8).memberships(SAMPLES.rows * 8)
    assert shares == pytest.approx(model.memberships(SAMPLES.rows), abs=1e-5)


def test_under_heavy_noise_costs_are_those_of_the_noise(model):
    noisy, factor = model.under_noise(1e6)
    rows = np.array([[0.0, 3000], [0, 0], [0, 0]])
    assert np.diff(noisy.costs(rows) * factor) == pytest.approx(4.5, 0.01)


def test_json_and_pickle_give_the_same_model(model):
    for copy in (
        class_model_from_json(json.loads(json.dumps(model.to_json()))),
        pickle.loads(pickle.dumps(model)),
    ):
        assert copy.objective == model.objective
        assert np.array_equal(copy.memberships(SAMPLES.rows), model.memberships(SAMPLES.rows))


@pytest.mark.parametrize("damage", [None, "text", [], [[np.nan]], [[1.0], [1.0, 2.0]], -1])
def test_a_damaged_field_is_refused(model, damage):
    for field in model.to_json():
        with pytest.raises((TypeError, ValueError)):
            class_model_from_json({**model.to_json(), field: damage})
