"""TIFF stacks: encodings, axes and voxel sizes, in and out."""

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image
from sample_files import noise

from swarmseg import InputError, UsageError, io


@pytest.mark.parametrize("options", [{}, {"imagej": True}, {"ome": True}])
def test_three_grey_slices_stay_slices_in_and_out(tmp_path, options):
    stack = noise((3, 20, 30))
    metadata = {"axes": "ZYX"} if options else None
    path, result = tmp_path / "a.tif", tmp_path / "b.tif"
    tifffile.imwrite(path, stack, photometric="minisblack", metadata=metadata, **options)
    image = io.read_image(path)
    assert image.axes == "ZYX"
    io.write_labels(result, stack % 3, image)
    with tifffile.TiffFile(result) as tiff:
        assert (len(tiff.pages), tiff.series[0].axes) == (3, "ZYX")
        assert tiff.is_ome == ("ome" in options)
        assert_array_equal(tiff.asarray(), stack % 3)


def test_pages_saved_one_at_a_time_are_slices(tmp_path):
    stack = noise((4, 20, 30))
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        for plane in stack:
            tiff.write(plane)
    first, *rest = map(Image.fromarray, stack)
    first.save(tmp_path / "b.tif", save_all=True, append_images=rest, compression="tiff_lzw")
    for name in ("a.tif", "b.tif"):
        assert_array_equal(io.read_image(tmp_path / name).pixels, stack)


def test_an_imagej_hyperstack_keeps_its_axes_and_calibration(tmp_path):
    pixels = noise((2, 5, 3, 20, 30), "uint16")
    notes = {"axes": "TZCYX", "unit": "micron", "spacing": 2.0, "finterval": 0.5, "xorigin": -4.0}
    tifffile.imwrite(tmp_path / "a.tif", pixels, imagej=True, resolution=(4, 2), metadata=notes)
    image = io.read_image(tmp_path / "a.tif")
    assert (image.axes, image.rgb) == ("TZYXC", False)
    assert_array_equal(image.pixels, np.moveaxis(pixels, 2, -1))
    assert image.geometry.pixel_size(image.grid_shape) == (0.25, "µm³")

    io.write_labels(tmp_path / "b.tif", pixels[:, :, 0], image)
    io.write_values(tmp_path / "c.tif", image.pixels, image)
    for name, axes, expected in [("b.tif", "TZYX", pixels[:, :, 0]), ("c.tif", "TZCYX", pixels)]:
        with tifffile.TiffFile(tmp_path / name) as tiff:
            assert (tiff.series[0].axes, tiff.pages[0].resolution) == (axes, (4, 2))
            kept = [
                tiff.imagej_metadata[key] for key in ("unit", "spacing", "finterval", "xorigin")
            ]
            assert kept == ["um", 2, 0.5, -4]
            assert_array_equal(tiff.asarray(), expected)


def test_ome_sizes_in_mixed_units(tmp_path):
    sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 2000}
    metadata = {"axes": "CZYX", "PhysicalSizeZUnit": "nm", **sizes}
    tifffile.imwrite(tmp_path / "a.ome.tif", noise((2, 5, 20, 30)), metadata=metadata)
    image = io.read_image(tmp_path / "a.ome.tif")
    result = io.default_output(tmp_path / "a.ome.tif", image)
    io.write_labels(result, image.pixels[..., 0], image, palette=noise((4, 3)))
    with tifffile.TiffFile(result) as tiff:
        written = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]
        assert_array_equal(tiff.asarray(), image.pixels[..., 0])
    assert [written[key] for key in sizes] == pytest.approx([0.5, 0.5, 2])
    assert (result.name, written["PhysicalSizeZUnit"]) == ("a.labels.ome.tif", "µm")


@pytest.mark.parametrize(
    ("per_unit", "unit", "size"),
    [(72, "inch", None), (300, "inch", None), (1, "none", None), (20, "centimeter", 0.0025)],
)
def test_a_printing_resolution_is_no_measurement(tmp_path, per_unit, unit, size):
    tifffile.imwrite(
        tmp_path / "a.tif", noise((9, 9)), resolution=(per_unit, per_unit), resolutionunit=unit
    )
    image = io.read_image(tmp_path / "a.tif")
    io.write_labels(tmp_path / "b.tif", image.pixels, image)
    for read in (image, io.read_image(tmp_path / "b.tif")):
        found = read.geometry.pixel_size(read.grid_shape)
        assert found is None if size is None else found == (pytest.approx(size), "cm²")


@pytest.mark.parametrize(
    ("shape", "options", "axes"),
    [
        ((20, 30, 1), {}, "YX"),
        ((1, 5, 20, 30), {}, "TZYX"),
        ((2, 20, 30, 3), {"imagej": True}, "ZYXC"),
        ((20, 30, 3), {"photometric": "minisblack"}, "YXC"),
    ],
)
def test_axes_that_can_mean_only_one_thing(tmp_path, shape, options, axes):
    tifffile.imwrite(tmp_path / "a.tif", pixels := noise(shape), compression="zlib", **options)
    image = io.read_image(tmp_path / "a.tif")
    assert image.axes == axes
    assert_array_equal(image.pixels.squeeze(), pixels.squeeze())


def test_unexplained_axes_need_the_option(tmp_path):
    for shape, axes in [((40, 30, 6), "YXC"), ((5, 2, 20, 30), "ZCYX")]:
        tifffile.imwrite(tmp_path / "a.tif", pixels := noise(shape))
        with pytest.raises(InputError, match="--axes"):
            io.read_image(tmp_path / "a.tif")
        image = io.read_image(tmp_path / "a.tif", axes=axes.lower())
        assert_array_equal(image.pixels, np.moveaxis(pixels, axes.index("C"), -1))
    with pytest.raises(InputError, match="do not fit"):
        io.read_image(tmp_path / "a.tif", axes="ZYX")
    with pytest.raises(UsageError, match="once each"):
        io.read_image(tmp_path / "a.tif", axes="ZZYX")


@pytest.mark.parametrize("suffix", [".tif", ".ome.tif", ".nii.gz", ".npy", ".zarr", ".png"])
@pytest.mark.parametrize("top", [1, 255, 256, 65_535, 70_000])
def test_labels_of_any_width_come_back_exactly(tmp_path, suffix, top):
    np.save(tmp_path / "a.npy", noise((20, 30)))
    image = io.read_image(tmp_path / "a.npy")
    labels = np.linspace(0, top, 600).astype(np.int64).reshape(20, 30)
    path = tmp_path / f"b{suffix}"
    if suffix == ".png" and top > 65_535:
        with pytest.raises(InputError, match="up to 65535"):
            io.write_labels(path, labels, image)
    else:
        io.write_labels(path, labels, image, palette=noise((9, 3)))
        assert_array_equal(io.read_labels(path, like=image).pixels, labels)


@pytest.mark.parametrize("suffix", [".tif", ".nii", ".npy", ".ome.zarr", ".png"])
def test_an_edge_map_can_be_seen(tmp_path, suffix):
    np.save(tmp_path / "a.npy", noise((20, 30)))
    image = io.read_image(tmp_path / "a.npy")
    io.write_labels(tmp_path / f"b{suffix}", image.pixels > 99, image)
    found = io.read_labels(tmp_path / f"b{suffix}", like=image).pixels
    assert_array_equal(found, (image.pixels > 99) * (255 if suffix in (".tif", ".png") else 1))
