"""Whatever the spatial options, a result is consistent, survives saving, and ignores chunks."""

import json

import dask.array
import numpy as np
import phantoms
import pytest
from scipy import ndimage

import swarmseg as ss
from swarmseg.core import tile_choice as sample
from swarmseg.segmentation import fit_model

WAYS = {
    "smooth": {"smooth": True},
    "field": {"bias_field": True},
    "specks": {"min_size": 12},
    "sfcm": {"method": "sfcm"},
    "frfcm": {"method": "frfcm"},
    "hard": {"method": "kmeans", "smooth": True, "min_size": 5},
    "all": {"smooth": True, "bias_field": True, "min_size": 30},
}
each_way = pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)


def scene(shape, seed=0, deviation=18, channels=()):
    """Blurred, shaded, noisy patches with salt and pepper and a hole of NaN; and their classes."""
    truth = phantoms.patches(shape, 3, 7, seed)
    values = ndimage.gaussian_filter(65.0 * truth, 0.8) * phantoms.shading(shape, 0.2, seed)
    values = phantoms.with_noise(np.multiply.outer(values, np.ones(channels)), deviation, seed + 1)
    values = phantoms.with_salt_and_pepper(values.clip(0, 255), 0.02, seed + 2).astype(np.float32)
    values[5:15, 10:30] = np.nan
    return values, truth


def smallest_patch(labels):
    classes = range(1, labels.max() + 1)
    return min(np.bincount(ndimage.label(labels == c)[0].ravel())[1:].min() for c in classes)


@each_way
@pytest.mark.parametrize("channels", [(), (3,)])
def test_labels_memberships_counts_and_objective_agree(way, channels):
    values, _ = scene((70, 90), channels=channels)
    result = ss.segment(values, 3, **way)
    values, shares = np.atleast_3d(values), result.memberships()
    valid = ~np.isnan(values[..., 0])
    np.testing.assert_array_equal(result.labels, (shares.argmax(axis=-1) + 1) * valid)
    np.testing.assert_allclose(shares.sum(axis=-1), valid, atol=1e-5)
    np.testing.assert_array_equal(result.counts, np.bincount(result.labels.ravel())[1:])
    if result.bias_field is not None:
        values = values / result.bias_field[..., None]
    distances = ((values[valid][:, None] - result.centers) ** 2).sum(axis=-1)
    objective = (shares[valid] ** (result.model.m or 1) * distances).sum()
    assert result.objective == pytest.approx(objective, rel=1e-4)
    assert result.scores["vpc"] == pytest.approx((shares[valid] ** 2).sum(1).mean(), rel=1e-4)


@each_way
def test_a_saved_model_keeps_its_settings(way, tmp_path):
    values, _ = scene((70, 90))
    result = ss.segment(values, 3, **way)
    result.model.save(tmp_path / "model.json")
    model = ss.load_model(tmp_path / "model.json")
    assert (model.filters, model.bias_field) == (result.model.filters, result.model.bias_field)
    np.testing.assert_array_equal(model.apply(values).labels, result.labels)
    assert not model.apply(values * np.nan).labels.any()


@pytest.mark.parametrize(
    "damage", [{"name": "specks", "min_size": -1}, {"name": "sfcm", "p": 1}, {"strength": 9}]
)
def test_damaged_settings_are_refused(damage, tmp_path):
    path = tmp_path / "model.json"
    ss.segment(np.eye(20), 2, smooth=True).model.save(path)
    document = json.loads(path.read_bytes())
    document["filters"][0].update(damage)
    path.write_text(json.dumps(document))
    with pytest.raises(ss.InputError, match="damaged"):
        ss.load_model(path)


def test_a_model_measures_each_images_own_noise_and_field():
    clean = 65.0 * phantoms.patches((120, 120), 3)
    model = ss.segment(clean, 3, smooth=True, bias_field=True).model
    truth = phantoms.patches((150, 130), 3, seed=5)
    field = phantoms.shading(truth.shape, 0.5)
    result = model.apply(phantoms.with_noise(65 * truth * field / field.mean(), 22))
    assert np.mean(result.labels == truth) > 0.98


@pytest.mark.parametrize("way", [WAYS["all"], {"method": "sfcm", "colorspace": "lab"}])
def test_one_model_for_several_images(way):
    pairs = [scene(shape, seed, channels=(3,)) for seed, shape in enumerate([(70, 90), (110, 60)])]
    model = fit_model([np.full((9, 9, 3), np.nan), *(v for v, _ in pairs)], 3, **way)
    for values, truth in pairs:
        assert np.mean(model.apply(values).labels == truth) > 0.85


@each_way
@pytest.mark.parametrize(
    ("shape", "chunks"),
    [((130, 150), (67, 9)), ((34, 40, 36), (17, 20, 36))],
)
def test_chunks_change_nothing(way, shape, chunks, monkeypatch):
    monkeypatch.setattr(
        sample, "_MOST_PIXELS", 1 << 14
    )  # so that these images are sampled in tiles
    values, _ = scene(shape)
    whole, lazy = (ss.segment(v, 3, **way) for v in (values, dask.array.from_array(values, chunks)))
    assert isinstance(lazy.labels, dask.array.Array)
    labels = lazy.labels.compute()
    assert np.mean(labels == whole.labels) >= 0.9999
    np.testing.assert_allclose(lazy.centers, whole.centers)
    np.testing.assert_array_equal(lazy.counts, np.bincount(labels.ravel())[1:])
    if len(shape) == 2:
        np.testing.assert_allclose(lazy.memberships(), whole.memberships(), atol=1e-4)
    if whole.bias_field is not None:
        np.testing.assert_allclose(lazy.bias_field, whole.bias_field, rtol=1e-6)


def test_tiles_find_a_small_mask_and_a_rare_class(monkeypatch):
    monkeypatch.setattr(sample, "_MOST_PIXELS", 1 << 13)
    truth = np.ones((500, 600), int)
    truth[301:309, 411:419] = 2
    values, mask = phantoms.with_noise(100.0 * truth, 5), np.zeros(truth.shape, bool)
    mask[290:320, 400:430] = True
    np.testing.assert_array_equal(ss.segment(values, 2, smooth=True).labels, truth)
    np.testing.assert_array_equal(
        ss.segment(values, 2, mask=mask, smooth=True).labels, truth * mask
    )


@pytest.mark.parametrize("shape", [(80, 90), (20, 24, 28), (1, 400)])
@pytest.mark.parametrize("min_size", [2, 7, 50])
def test_no_speck_is_left_and_larger_patches_stay(shape, min_size):
    values = phantoms.with_noise(60.0 * phantoms.patches(shape, 3, 5), 25)
    plain, result = (ss.segment(values, 3, min_size=size) for size in (0, min_size))
    assert smallest_patch(plain.labels) < min_size <= smallest_patch(result.labels)
    np.testing.assert_array_equal(result.centers, plain.centers)
    for label in (1, 2, 3):
        patches = ndimage.label(plain.labels == label)[0]
        large = (np.bincount(patches.ravel()) >= min_size)[patches] & (patches > 0)
        assert (result.labels[large] == label).all()


def test_a_speck_that_the_mask_surrounds_stays():
    values, mask = np.zeros((20, 20)), np.ones((20, 20), bool)
    values[5, 5] = values[15, 15] = 9
    mask[4:7, 4:7] = values[4:7, 4:7] > 0
    labels = ss.segment(values, 2, mask=mask, min_size=10**12).labels
    assert (labels[5, 5], labels[15, 15]) == (2, 1)


def test_a_size_that_cannot_stream_is_refused_before_reading():
    def unreadable(block):
        raise AssertionError("read")

    volume = dask.array.zeros((900,) * 3, np.uint8).map_blocks(unreadable, meta=np.uint8([[[0]]]))
    with pytest.raises(ss.InputError, match=r"min_size above 1728 .* about 12 GB"):
        ss.segment(volume, 2, min_size=5000)


@pytest.mark.parametrize("option", [{"smooth": 2.5}, {"bias_field": "no"}, {"min_size": -1}])
def test_wrong_options_are_refused(option):
    with pytest.raises(ss.UsageError, match=next(iter(option))):
        ss.segment(np.eye(20), **option)


@each_way
def test_awkward_images_get_their_plain_labels(way):
    way = {**way, "min_size": 0}
    halves = np.repeat([[0, 1]], 12, axis=1).repeat(9, axis=0)
    images = [np.ones((1, 1)), np.full((30, 30), 7), halves[:1], halves > 0, halves.astype("f2")]
    for values in [*images, halves + 2**40]:
        expected = 1 + (values > values.min())
        np.testing.assert_array_equal(ss.segment(values, 2, **way).labels, expected)
    with pytest.raises(ss.InputError, match="valid"):
        ss.segment(np.full((9, 9), np.nan), 2, **way)
