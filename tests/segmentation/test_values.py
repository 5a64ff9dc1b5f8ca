"""Values on which segmenters commonly go wrong."""

import numpy as np
import pytest
from skimage import data as samples

import swarmseg as ss

METHODS = ["fcm", "kmeans", "otsu"]


@pytest.mark.parametrize("method", METHODS)
def test_a_tiny_histogram(method):
    picture = np.array([[0, 0, 0, 0], [0, 0, 1, 2]], np.uint8)
    assert ss.segment(picture, 2, method).labels.ravel().tolist() == [1] * 6 + [2, 2]


@pytest.mark.parametrize("method", METHODS)
def test_close_floats_each_get_a_class(method):
    picture = np.array([[0, 0.0007, 0.1257]] * 5)
    result = ss.segment(picture, 3, method)
    assert np.array_equal(result.labels, [[1, 2, 3]] * 5)
    assert result.centers.ravel().tolist() == [0, 0.0007, 0.1257]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [
        (17, 18, "u1"),
        (-1, 127, "i1"),
        (254, 255, "u1"),
        (False, True, "?"),
        (-300, 2, ">i2"),
        (0.5, 60000, "f2"),
        (2**62, 2**62 + 1, "i8"),
        (2**64 - 2, 2**64 - 1, "u8"),
        (-(2**63), 2**63 - 1, "i8"),
        (1e-200, 2e-200, "f8"),
        (-1e200, 1e200, "f8"),
    ],
)
def test_two_values_are_two_classes(method, low, high, dtype):
    result = ss.segment(np.array([[low, high, high], [high, low, low]], dtype), 2, method)
    assert result.labels.tolist() == [[1, 2, 2], [2, 1, 1]]


@pytest.mark.parametrize("method", ["fcm", "kmeans"])
@pytest.mark.parametrize("picture", [samples.coins()[::2, ::2], samples.astronaut()[::4, ::4]])
def test_scale_and_offset_change_no_label(method, picture):
    expected = ss.segment(picture, 4, method).labels
    wide = picture.astype(np.int64)
    for changed in (
        picture * np.uint16(257),
        picture / np.float32(255),
        wide + 2**60,
        wide * 2.0**-30 - 3,
        wide * 1e30,
        wide + 1e12,
    ):
        assert np.array_equal(ss.segment(changed, 4, method).labels, expected)
    # Here storing the values rounds them, which can tip a pixel that lies on a border.
    rounded = ss.segment(wide * 1e-9 - 3, 4, method).labels
    assert np.mean(rounded == expected) >= 0.9999


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("levels", [[7], [7, 90]])
@pytest.mark.parametrize("channels", [(), (3,)])
def test_only_the_classes_that_exist(method, levels, channels):
    picture = np.multiply.outer(np.resize(levels, (6, 6)), np.ones(channels, int))
    result = ss.segment(picture, 3, method)
    assert result.centers[:, 0].tolist() == levels
    assert result.labels.max() == len(levels)
    assert result.objective == pytest.approx(0, abs=1e-20)
    assert "Asked for 3" in result.notes[0]


@pytest.mark.parametrize("method", METHODS)
def test_millions_of_pixels_give_exact_centres(method):
    picture = np.repeat(np.float32([51, 201]), 10**6).reshape(2000, 1000)
    result = ss.segment(picture, 2, method)
    assert result.centers.ravel().tolist() == [51, 201]
    assert result.counts.tolist() == [10**6, 10**6]


@pytest.mark.parametrize("m", [1.0001, 2, 40])
@pytest.mark.parametrize("picture", [np.array([[0, 0, 5, 9, 9]]), samples.astronaut()[::16, ::16]])
def test_memberships_are_finite_and_sum_to_one(m, picture, recwarn):
    shares = ss.segment(picture, 3, m=m).memberships()
    assert shares.dtype == np.float32
    assert shares.sum(axis=-1) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("m", [1, 0.5, np.nan, np.inf, "2"])
def test_m_must_exceed_one(m):
    with pytest.raises(ss.UsageError, match="m must be"):
        ss.segment(np.eye(4), 2, m=m)


@pytest.mark.parametrize("channels", [(), (3,)])
def test_invalid_pixels_are_left_out(channels):
    rng = np.random.default_rng(0)
    clean = rng.normal(size=(30, 40, *channels)) + 9 * rng.integers(
        0, 3, (30, 40, *(1,) * len(channels))
    )
    bad = rng.random((30, 40)) < 0.2
    expected = ss.segment(clean, 3, mask=~bad)
    assert np.array_equal(expected.labels == 0, bad)
    assert not expected.memberships()[bad].any()
    spoiled = np.zeros(clean.shape, bool)
    spoiled.reshape(30, 40, -1)[bad, -1] = True
    fills = [np.where(spoiled, fill, clean) for fill in (np.nan, np.inf, -np.inf)]
    for picture in (*fills, np.ma.array(np.where(spoiled, 1e6, clean), mask=spoiled)):
        result = ss.segment(picture, 3)
        assert np.array_equal(result.labels, expected.labels)
        assert result.objective == expected.objective


def test_a_band_with_no_valid_pixel_is_dropped():
    picture = samples.astronaut()[::8, ::8].astype(float)
    padded = np.insert(picture, 1, np.nan, axis=2)
    for image in (padded, np.ma.masked_invalid(padded)):
        result = ss.segment(image, 3)
        assert result.centers == pytest.approx(ss.segment(picture, 3).centers)
        assert "Dropped band 2" in result.notes[0]


@pytest.mark.parametrize("fill", [-3.4e38, -9999])
def test_an_unmarked_fill_value_does_not_blur_the_rest(fill):
    picture = np.float32(samples.astronaut()[::4, ::4] / 255)
    expected = ss.segment(picture[20:], 3, "kmeans").labels
    picture[:20] = fill
    labels = ss.segment(picture, 4, "kmeans").labels
    assert (labels[:20] == 1).all()
    assert (labels[20:] == expected + 1).mean() > 0.995
