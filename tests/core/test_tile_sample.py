"""The tiles of a large image stand for the whole of it."""

import dask.array
import numpy as np
import pytest
from scipy import ndimage

import swarmseg as ss
from swarmseg.core.sample import PixelSample
from swarmseg.core.tile_choice import take_tiles


@pytest.fixture(scope="module")
def picture():
    """Broad shades, and one bright spot that the extreme tiles are sure to take."""
    rng = np.random.default_rng(0)
    shades = ndimage.zoom(ndimage.gaussian_filter(rng.normal(size=(200, 200)), 4), 8, order=1)
    shades = 100 + 25 * shades / shades.std()
    shades[700:800, 700:820] = 235
    return (shades + rng.normal(0, 3, shades.shape)).astype(np.float32)


@pytest.mark.parametrize("thin", [False, True])
def test_weighted_tiles_have_the_histogram_of_the_whole(picture, thin):
    image = ss.Image(picture, "YX")
    tiles = take_tiles(image).thinned() if thin else take_tiles(image)
    sample = PixelSample.of_tiles([tiles], image)
    weighted = sample.weighted
    assert weighted.count == picture.size == pytest.approx(weighted.weights.sum())
    for level, tolerance in ((80, 0.03), (100, 0.02), (130, 0.05), (215, 0.1)):
        share = pytest.approx((picture > level).mean(), rel=tolerance)
        assert np.average(weighted.values[:, 0] > level, weights=weighted.weights) == share
    assert np.median(sample.some(1024)) == pytest.approx(np.median(picture), abs=1)
    assert (tiles.pixels[tiles.valid] > 215).mean() > 1.9 * (picture > 215).mean()


def test_thinned_tiles_are_where_they_say_and_keep_rare_values(picture):
    whole = take_tiles(ss.Image(picture, "YX"))
    tiles = whole.thinned()
    _, y, x = tiles.positions(*np.nonzero(tiles.valid)).T
    np.testing.assert_array_equal(tiles.pixels[tiles.valid][:, 0], picture[y, x])
    assert tiles.valid.sum() < whole.valid.sum() / 3
    assert (picture[y, x] > 215).sum() > 0.6 * (picture > 215).sum()


def test_the_weights_do_not_depend_on_chunks(picture):
    mask = picture > 60
    arrays = picture, dask.array.from_array(picture, (701, 533))
    first, second = (take_tiles(ss.Image(each, "YX", mask)) for each in arrays)
    places = np.flatnonzero(first.valid)
    np.testing.assert_array_equal(first.weights(places), second.weights(places))
    assert first.sampling.census.pixels == mask.sum()


def test_tiles_that_hold_every_valid_pixel_need_no_weights(picture):
    mask = np.zeros(picture.shape, bool)
    mask[650:750, 650:750] = True
    image = ss.Image(picture, "YX", mask)
    weighted = PixelSample.of_tiles([take_tiles(image)], image).weighted
    assert weighted.complete and weighted.count == mask.sum()


@pytest.mark.parametrize("options", [{"smooth": True}, {"method": "frfcm"}, {"method": "sfcm"}])
def test_tiles_give_the_classes_of_the_whole(picture, options, monkeypatch):
    options = {"method": "fcm", **options}
    found = ss.segment(picture, 3, **options).centers
    monkeypatch.setattr("swarmseg.core.tile_choice._MOST_PIXELS", picture.size)
    np.testing.assert_allclose(found, ss.segment(picture, 3, **options).centers, atol=0.7)


def halves_with_squares(count, side, seed):
    """Classes 0 and 1, and a few small squares of class 2."""
    truth = np.zeros((1600, 1600), int)
    truth[:, 800:] = 1
    for y, x in np.random.default_rng(seed).integers(20, 1580, (count, 2)):
        truth[y : y + side, x : x + side] = 2
    return truth


def noisy(truth, colours):
    pixels = np.array(colours, np.float32)[truth]
    pixels += 8 * np.random.default_rng(0).standard_normal(pixels.shape, np.float32)
    return pixels.clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("options", [{"smooth": True}, {"effort": "fast"}])
def test_rare_objects_of_an_ordinary_brightness_keep_their_class(options, seed):
    picture = noisy(halves_with_squares(3, 20, seed), [[60] * 3, [160] * 3, [220, 55, 55]])
    assert ss.segment(picture, 3, **options).centers[:, 0].max() > 200


def test_spatial_fcm_leaves_a_rare_class_where_it_is():
    picture = noisy(halves_with_squares(6, 6, 1), [60, 110, 230])
    assert ss.segment(picture, 3, "sfcm").centers[-1, 0] == pytest.approx(230, abs=3)


@pytest.mark.parametrize("seed", range(4))
def test_a_value_that_one_pixel_has_is_not_lost_from_the_tiles(seed):
    picture = np.array([10, 100, 200], np.uint8)[halves_with_squares(1, 1, seed)]
    assert ss.segment(picture, 3, "sfcm").n_classes == 3
