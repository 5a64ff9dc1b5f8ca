"""Pictures read as a viewer shows them; scientific files and labels keep their indices."""

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from sample_files import noise

from swarmseg import io

INDICES = np.arange(24 * 32).reshape(24, 32).astype(np.uint8)
COLOURS = noise((256, 3))
GAMMA_RAMP = np.repeat((np.linspace(0, 1, 256) ** 2 * 255).astype(np.uint8)[:, None], 3, 1)


def indexed(path, indices, palette, **options):
    picture = Image.fromarray(indices)
    picture.putpalette(palette.tobytes())
    picture.save(path, **options)
    return path


@pytest.mark.parametrize("shape", [(9, 7), (9, 7, 3)])
def test_png_keeps_all_16_bits(tmp_path, shape):
    pixels = noise(shape, "uint16")
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(pixels))
    assert_array_equal(io.read_image(tmp_path / "a.png").pixels, pixels, strict=True)


@pytest.mark.parametrize("suffix", [".png", ".webp", ".tif"])
def test_alpha_zero_is_left_out(tmp_path, suffix):
    pixels = noise((9, 7, 4))
    pixels[..., 3] = 255
    pixels[0, :, 3], pixels[1, :, 3] = 0, 90
    Image.fromarray(pixels).save(tmp_path / f"a{suffix}", lossless=True)
    image = io.read_image(tmp_path / f"a{suffix}")
    assert image.rgb and image.band_count == 3
    assert_array_equal(image.valid, pixels[..., 3] > 0)
    assert_array_equal(image.pixels[1:], pixels[1:, :, :3])


def test_a_transparent_palette_entry_or_grey_is_left_out(tmp_path):
    indexed(tmp_path / "p.png", INDICES, COLOURS, transparency=7)
    Image.fromarray(INDICES).save(tmp_path / "g.png", transparency=7)
    for name, pixels in [("p.png", COLOURS[INDICES]), ("g.png", INDICES)]:
        image = io.read_image(tmp_path / name)
        assert_array_equal(image.valid, INDICES != 7)
        assert_array_equal(image.pixels, pixels)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(noise((16, 24, 3))).save(path := tmp_path / f"a{suffix}", exif=exif)
    with Image.open(path) as picture:
        assert_array_equal(io.read_image(path).pixels, ImageOps.exif_transpose(picture))


@pytest.mark.parametrize(("mode", "suffix"), [("CMYK", ".jpg"), ("CMYK", ".tif")])
def test_inks_become_rgb(tmp_path, mode, suffix):
    Image.fromarray(noise((16, 24, 4)), mode).save(path := tmp_path / f"a{suffix}")
    image = io.read_image(path)
    with Image.open(path) as picture:
        assert image.rgb
        assert_allclose(image.pixels.astype(int), picture.convert("RGB"), atol=1)


def test_uncompressed_ycbcr_becomes_rgb(tmp_path):
    pixels = noise((16, 24, 3))
    Image.fromarray(pixels).convert("YCbCr").save(tmp_path / "a.tif")
    assert_allclose(io.read_image(tmp_path / "a.tif").pixels.astype(int), pixels, atol=4)


@pytest.mark.parametrize("suffix", [".png", ".bmp", ".tif"])
def test_a_palette_gives_colours_but_a_ramp_or_labels_give_indices(tmp_path, suffix):
    path = indexed(tmp_path / f"a{suffix}", INDICES, COLOURS)
    assert_array_equal(io.read_image(path).pixels, COLOURS[INDICES])
    assert_array_equal(io.read_labels(path).pixels, INDICES)
    assert_array_equal(io.read_image(indexed(path, INDICES, GAMMA_RAMP)).pixels, INDICES)
    for greys in ([10, 20, 200], [200, 10, 90], [255, 128, 0]):
        palette = np.repeat(np.uint8(greys)[:, None], 3, 1)
        image = io.read_image(indexed(path, INDICES % 3, palette))
        assert_array_equal(image.pixels, palette[INDICES % 3, 0])


@pytest.mark.parametrize(
    ("pixels", "options"),
    [(INDICES, {"imagej": True}), (INDICES, {"ome": True}), (np.stack([INDICES] * 5), {})],
)
def test_a_colour_table_on_a_scientific_tiff_is_only_for_display(tmp_path, pixels, options):
    table = COLOURS.T.astype(np.uint16) * 257
    tifffile.imwrite(tmp_path / "a.tif", pixels, colormap=table, **options)
    assert_array_equal(io.read_image(tmp_path / "a.tif").pixels, pixels)


@pytest.mark.parametrize("bits", [4, 8, 16])
def test_min_is_white(tmp_path, bits):
    stored = (INDICES % 16).astype(np.min_scalar_type(2**bits - 1))
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="miniswhite", bitspersample=bits)
    assert_array_equal(io.read_image(tmp_path / "a.tif").pixels, 2**bits - 1 - stored)
    assert_array_equal(io.read_labels(tmp_path / "a.tif").pixels, stored)


def test_damaged_exif_data_does_not_hide_a_picture(tmp_path):
    for exif in (b"Exif\0\0nonsense", b"Exif\0\0II*\0"):
        Image.fromarray(INDICES).save(tmp_path / "a.png", exif=exif)
        assert_array_equal(io.read_image(tmp_path / "a.png").pixels, INDICES)


def test_bilevel_files_keep_their_meaning(tmp_path):
    inside = INDICES > 99
    tifffile.imwrite(tmp_path / "array.tif", inside)
    tifffile.imwrite(tmp_path / "fax.tif", ~inside, photometric="miniswhite", metadata=None)
    for suffix in ("tif", "png", "bmp"):
        Image.fromarray(inside).save(tmp_path / f"pillow.{suffix}")
    for path in tmp_path.iterdir():
        assert_array_equal(io.read_image(path).pixels != 0, inside)
        assert_array_equal(io.read_labels(path).pixels != 0, inside)


def test_each_colour_of_a_true_colour_label_picture_is_a_label(tmp_path):
    colours = np.uint8([[0, 0, 0], [0, 0, 255], [0, 255, 0], [255, 0, 0]])
    Image.fromarray(colours[INDICES % 4]).save(tmp_path / "a.png")
    assert_array_equal(io.read_labels(tmp_path / "a.png").pixels, INDICES % 4)


@pytest.mark.parametrize(("shortest", "shape"), [(20, (21, 26)), (41, (81, 102)), (99, (161, 203))])
def test_a_jpeg_decodes_reduced(tmp_path, shortest, shape):
    Image.new("RGB", (203, 161), (200, 100, 0)).save(tmp_path / "a.jpg")
    pixels = io.read_image(tmp_path / "a.jpg", shortest=shortest).pixels
    assert_allclose(pixels.astype(int), np.broadcast_to([200, 100, 0], (*shape, 3)), atol=2)


@pytest.mark.filterwarnings("error")
def test_a_picture_above_pillows_limit_opens(tmp_path):
    Image.new("L", (15_000, 12_000), 7).save(tmp_path / "a.jpg")
    image = io.read_image(tmp_path / "a.jpg")
    assert image.spatial_shape == (12_000, 15_000) and image.pixels[-1, -1] == 7
