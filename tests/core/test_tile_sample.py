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


def test_thinned_tiles_are_where_they_say_and_keep_the_extremes(picture):
    whole = take_tiles(ss.Image(picture, "YX"))
    tiles = whole.thinned()
    _, y, x = tiles.positions(*np.nonzero(tiles.valid)).T
    np.testing.assert_array_equal(tiles.pixels[tiles.valid][:, 0], picture[y, x])
    assert tiles.valid.sum() < whole.valid.sum() / 3
    assert (picture[y, x].min(), picture[y, x].max()) == (picture.min(), picture.max())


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


@pytest.mark.parametrize(
    ("options", "tolerance"),
    [({"smooth": True}, 0.7), ({"method": "frfcm"}, 0.7), ({"method": "sfcm"}, 1.5)],
)
def test_tiles_give_the_classes_of_the_whole(picture, options, tolerance, monkeypatch):
    options = {"method": "fcm", **options}
    found = ss.segment(picture, 3, **options).centers
    monkeypatch.setattr("swarmseg.core.tile_choice._MOST_PIXELS", picture.size)
    np.testing.assert_allclose(found, ss.segment(picture, 3, **options).centers, atol=tolerance)
