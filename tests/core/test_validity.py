"""Which pixels and bands count, against one look at each band."""

import dask.array
import numpy as np
import pytest

from swarmseg.core import validity


@pytest.mark.parametrize("bands", [1, 2, 3, 4, 8])
@pytest.mark.parametrize(("dtype", "fill"), [("u2", 0), ("u1", 7), ("i2", 0), ("f4", -9)])
@pytest.mark.parametrize("layout", ["pixels", "planes", "window"])
def test_a_pixel_counts_if_no_band_has_its_fill(bands, dtype, fill, layout):
    rng = np.random.default_rng(0)
    pixels = rng.choice([-20 if dtype == "i2" else 20, 30], (9, 14, bands)).astype(dtype)
    if layout == "planes":
        pixels = np.moveaxis(np.moveaxis(pixels, -1, 0).copy(), 0, -1)
    pixels = pixels[:, 2:-1] if layout == "window" else pixels
    mask = rng.random(pixels.shape[:2]) < 0.8
    assert validity.valid_pixels(pixels, None, [fill] * bands) is None
    assert validity.valid_pixels(pixels, mask, [fill] * bands) is mask

    pixels[rng.random(pixels.shape) < 0.1] = fill
    found = validity.valid_pixels(pixels, mask, [fill] * bands)
    np.testing.assert_array_equal(found, (pixels != fill).all(-1) & mask, strict=True)
    found = validity.valid_pixels(pixels, None, [fill] + [None] * (bands - 1))
    np.testing.assert_array_equal(found, pixels[..., 0] != fill, strict=True)


@pytest.mark.parametrize("lazy", [False, True])
def test_one_valid_pixel_anywhere_keeps_a_band(lazy, monkeypatch):
    monkeypatch.setattr(validity, "_SCAN_VALUES", 100)
    grid = np.zeros((1, 2, 10, 11, 3), np.uint16)
    grid[..., 0], grid[0, -1, -1, -1, 2] = 5, 5
    grid = dask.array.from_array(grid, (1, 1, 4, 4, 3)) if lazy else grid
    assert validity.measured_bands(grid, [0, 0, 0]).tolist() == [True, False, True]


def test_full_bands_are_known_from_one_chunk():
    reads = []

    def counted(block):
        reads.append(block.size)
        return block

    grid = np.ones((1, 1, 10, 11, 3), np.uint16)
    lazy = dask.array.from_array(grid, (1, 1, 4, 4, 3)).map_blocks(counted, meta=grid[:0])
    assert validity.measured_bands(lazy, [0, 0, 0]).all()
    assert sum(reads) == 4 * 4 * 3
