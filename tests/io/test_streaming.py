"""Any window of any file, and any chunking into any writer, match the plain array."""

import pickle
import subprocess
import sys
from collections import Counter

import dask.array
import nibabel
import numpy as np
import pytest
import rasterio
import tifffile
import zarr
from numpy.testing import assert_array_equal
from sample_files import geotiff, nifti, noise

from swarmseg import Image, InputError, io
from swarmseg.io import source, streaming
from swarmseg.io.opening import open_source

VOLUME = noise((9, 37, 50), "uint16")
COLOUR = noise((5, 37, 50, 3))
SAVERS = {
    "c.npy": lambda path: np.save(path, VOLUME),
    "fortran.npy": lambda path: np.save(path, np.asfortranarray(VOLUME)),
    "a.nii": lambda path: nifti(path, VOLUME),
    "a.zarr": lambda path: zarr.create_array(
        path, data=VOLUME, chunks=(2, 8, 8), shards=(4, 16, 16)
    ),
    "big.tif": lambda path: tifffile.imwrite(path, VOLUME, bigtiff=True, byteorder=">"),
    "one_page.tif": lambda path: tifffile.imwrite(path, VOLUME, imagej=True, truncate=True),
    "strips.tif": lambda path: tifffile.imwrite(path, VOLUME, compression="lzw", rowsperstrip=5),
    "tiles.tif": lambda path: tifffile.imwrite(path, VOLUME, tile=(16, 32), compression="zstd"),
    "cubes.tif": lambda path: tifffile.imwrite(path, VOLUME, tile=(4, 16, 16), volumetric=True),
}


@pytest.mark.parametrize("name", SAVERS)
def test_windows_and_chunks_match_the_array(tmp_path, monkeypatch, name):
    SAVERS[name](tmp_path / name)
    monkeypatch.chdir(tmp_path)
    opened = open_source(tmp_path.joinpath(name).relative_to(tmp_path), False)
    monkeypatch.chdir("/")
    rng = np.random.default_rng(0)
    for _ in range(20):
        window = tuple(slice(*sorted(rng.choice(n + 1, 2, False).tolist())) for n in VOLUME.shape)
        assert_array_equal(opened.window(window), VOLUME[window], strict=True)
    for chunk_bytes in (1000, 9000):
        lazy = pickle.loads(pickle.dumps(opened.load(True, chunk_bytes)))
        assert lazy.npartitions > 3
        assert_array_equal(lazy.compute(), VOLUME, strict=True)


def test_a_large_file_streams_unasked(tmp_path, monkeypatch):
    path = geotiff(tmp_path / "a.tif", VOLUME)
    assert not io.read_image(path).lazy
    monkeypatch.setattr(source, "LARGE_BYTES", 1000)
    assert io.read_image(path).lazy and not io.read_image(path, lazy=False).lazy


def test_a_file_that_was_replaced_is_read_afresh(tmp_path):
    for plane, tile in (VOLUME[0], (16, 16)), (VOLUME[1], (32, 48)):
        tifffile.imwrite(tmp_path / "a.tif", plane, tile=tile, compression="zlib")
        assert_array_equal(open_source(tmp_path / "a.tif", False).load(True, 600).compute(), plane)


def test_gdal_reads_tiles_of_runs_and_of_noise(tmp_path):
    labels = noise((300, 600)) % 4
    labels[:, :256] = np.arange(256) // 50
    image = io.read_image(geotiff(tmp_path / "a.tif", labels[None]))
    io.write_labels(tmp_path / "geo.tif", labels, image)
    assert_array_equal(reopened(tmp_path / "geo.tif", False)[0], labels, strict=True)


def reopened(path, channels):
    """As (Z, Y, X) or (Z, Y, X, C), through the format's own library."""
    if path.name == "geo.tif":
        with rasterio.open(path) as dataset:
            return dataset.read()
    if ".nii" in path.name:
        return np.asanyarray(nibabel.load(path).dataobj).swapaxes(0, 2)
    if path.suffix == ".tif":
        return np.moveaxis(tifffile.imread(path), 1, -1) if channels else tifffile.imread(path)
    if path.name == "b.ome.zarr":
        return np.moveaxis(zarr.open(path)["0"][:], 0, -1 if channels else 0)
    return np.load(path) if path.suffix == ".npy" else zarr.open(path)[:]


@pytest.mark.parametrize(
    "name", ["b.tif", "b.ome.tif", "geo.tif", "b.nii", "b.nii.gz", "b.npy", "b.zarr", "b.ome.zarr"]
)
@pytest.mark.parametrize(
    "chunks", [(2, 37, 50), (1, 10, 50), (5, 37, 20), ((1, 4), (30, 7), (11, 19, 20))]
)
@pytest.mark.parametrize("slab_bytes", [100, 1 << 20])
def test_writers_compute_each_chunk_once(tmp_path, monkeypatch, name, chunks, slab_bytes):
    monkeypatch.setattr(streaming, "_SLAB_BYTES", slab_bytes)
    monkeypatch.setattr(streaming, "CHUNK_BYTES", 3000)
    like = Image(COLOUR, "ZYXC")
    if name == "geo.tif":
        like = io.read_image(
            geotiff(tmp_path / "a.tif", COLOUR[..., 0], interleave="band"), axes="ZYX"
        )
    computed = Counter()

    def count(block, block_id=None):
        computed[block_id] += 1
        return block

    lazy = dask.array.from_array(COLOUR, (*chunks, 3)).map_blocks(count, meta=COLOUR[:0])
    io.write_labels(tmp_path / name, lazy[..., 0], like)
    assert list(computed.values()) == [1] * lazy.npartitions
    assert_array_equal(reopened(tmp_path / name, False), COLOUR[..., 0], strict=True)
    if name == "geo.tif":
        with pytest.raises(InputError, match="one axis of bands"):
            io.write_values(tmp_path / name, lazy, like)
    else:
        io.write_values(tmp_path / name, lazy, like)
        assert_array_equal(reopened(tmp_path / name, True), np.float32(COLOUR), strict=True)


@pytest.mark.parametrize("name", ["geo.tif", "b.tif", "b.png"])
def test_rows_of_tiles_and_strips_need_not_line_up_with_chunks(tmp_path, name):
    labels = noise((1, 1300, 700))
    like = io.read_image(geotiff(tmp_path / "a.tif", labels))
    like = like if name == "geo.tif" else Image(like.pixels, "YX")
    io.write_labels(
        tmp_path / name, dask.array.from_array(labels[0].astype("u4"), (333, 400)), like
    )
    assert_array_equal(io.read_labels(tmp_path / name).pixels, labels[0])


def test_zarr_loses_nothing_when_pieces_straddle_its_chunks(tmp_path):
    labels = noise((150, 300, 40))
    lazy = dask.array.from_array(labels, ((67, 3, 80), (7, 263, 30), 33))
    io.write_labels(tmp_path / "a.zarr", lazy, Image(labels, "ZYX"))
    result = zarr.open(tmp_path / "a.zarr")
    assert 67 % result.chunks[0] and 7 % result.chunks[1]
    assert_array_equal(result[:], labels)


@pytest.mark.parametrize("version", [2, 3])
def test_ome_zarr_keeps_its_axes_scale_and_version(tmp_path, version):
    axes = [{"name": "t", "type": "time", "unit": "second"}, {"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    steps = [
        {"type": "scale", "scale": [5, 1, 2, 0.5, 0.5]},
        {"type": "translation", "translation": [0, 0, 0, 10, 20]},
    ]
    levels = [{"path": "s0", "coordinateTransformations": steps}]
    metadata = {"multiscales": [{"axes": axes, "datasets": levels}]}
    attributes = metadata if version == 2 else {"ome": metadata}
    group = zarr.create_group(tmp_path / "a.zarr", zarr_format=version, attributes=attributes)
    group.create_array("s0", data=np.moveaxis(COLOUR, -1, 0)[None])
    image = io.read_image(tmp_path / "a.zarr")
    assert image.axes == "TZYXC" and image.geometry.pixel_size(image.grid_shape) == (0.5, "µm³")
    assert_array_equal(image.pixels[0], COLOUR)

    io.write_labels(
        path := io.default_output(tmp_path / "a.zarr", image), image.pixels[..., 0], image
    )
    result = zarr.open(path)
    written = (result.attrs if version == 2 else result.attrs["ome"])["multiscales"][0]
    assert result.metadata.zarr_format == version and written["axes"] == [axes[0], *axes[2:]]
    scale, shift = written["datasets"][0]["coordinateTransformations"]
    assert (scale["scale"], shift["translation"]) == ([5, 2, 0.5, 0.5], [0, 0, 10, 20])
    assert_array_equal(result["0"][0], COLOUR[..., 0])


def test_zarr_keeps_a_scenes_geometry(tmp_path):
    scene = io.read_image(geotiff(tmp_path / "a.tif", VOLUME[:1]))
    io.write_labels(tmp_path / "b.zarr", scene.pixels, scene)
    geometry = io.read_image(tmp_path / "b.zarr").geometry
    assert (geometry.crs, geometry.transform) == (scene.geometry.crs, scene.geometry.transform)


def test_a_small_file_imports_only_its_own_library(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", VOLUME)
    script = (
        "import sys; from swarmseg import io; image = io.read_image('a.tif');"
        "io.write_labels('b.tif', image.pixels, image);"
        "print({'dask', 'rasterio', 'nibabel', 'pydicom', 'zarr', 'PIL'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).strip() == b"set()"
