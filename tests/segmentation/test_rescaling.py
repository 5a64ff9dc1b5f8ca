import dask.array as da
import numpy as np
import pytest

from swarmseg.change.matching import Correction
from swarmseg.core.image import Image
from swarmseg.segmentation.rescaling import corrected, rescaled


def lines(rng, channels):
    return rng.uniform(0.5, 2, (300, channels)), rng.uniform(-50, 50, (300, channels))


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("channels", [1, 3])
def test_each_frame_and_band_gets_its_own_line(channels, lazy):
    rng = np.random.default_rng(0)
    pixels, (gain, offset) = (
        rng.integers(0, 256, (40, 300, 50, channels), "u1"),
        lines(rng, channels),
    )
    image = Image(da.from_array(pixels, 33) if lazy else pixels, "YTXC")
    expected = pixels * gain.astype("f4")[:, None] + offset.astype("f4")[:, None]
    assert np.array_equal(np.asarray(rescaled(image, gain, offset).pixels), expected)
    assert np.array_equal(np.asarray(rescaled(image, 0.5).pixels), pixels / 2)


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", ">i2"])
def test_whole_numbers_are_the_floats_rounded_and_clipped(dtype, lazy):
    rng, limits = np.random.default_rng(0), np.iinfo(dtype)
    pixels = rng.integers(limits.min, limits.max, (90, 300, 90), endpoint=True).astype(dtype)
    line, name = lines(rng, 1), np.dtype(dtype).name
    image = Image(da.from_array(pixels, (50, 70, 90)) if lazy else pixels, "YTX")
    found = np.asarray(corrected(image, Correction(*line, name)).pixels)
    floats = np.asarray(rescaled(image, *line).pixels)
    assert found.dtype == name
    assert np.array_equal(found, floats.round().clip(limits.min, limits.max))
