"""TIFF out: tiled GeoTIFF with overviews, OME-TIFF with a pyramid, or an ImageJ stack."""

import math
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import imagecodecs
import numpy as np
import tifffile

from swarmseg.core.arrays import Array
from swarmseg.core.threads import thread_map
from swarmseg.io import geotiff, tiff_metadata
from swarmseg.io.marks import MARK
from swarmseg.io.output import Output, numbers
from swarmseg.io.pyramids import level_sides
from swarmseg.io.source import CHUNK_BYTES
from swarmseg.io.streaming import regrouped, runs

Batches = Iterator[list[np.ndarray]]  # strips or tiles, some at a time

_TILE = 256
_STRIP_BYTES = 1 << 18
_CLASSIC_BYTES = 4_000_000_000  # more might not fit the 32-bit offsets of a classic TIFF
_PYRAMID_GROWTH = 4 / 3
# Both libraries write Deflate. zlib-ng is several times quicker on long runs, as most labels have,
# and libdeflate twice as quick on noise. They tie where this share of neighbours differ.
_FEW_CHANGES = 0.1
_ROW_STEP = 32  # between the rows in which changes are counted


def write_tiff(path: Path, output: Output) -> None:
    """GDAL's own notes, if a GeoTIFF needs any, go beside it."""
    if output.geometry.georeferenced:
        _write_geotiff(path, output)
        return
    geometry = output.geometry
    axes = "".join(axis for axis in "TZCYX" if axis in output.axes)
    array = numbers(output.arranged(axes), true=255)
    options = _options(output, array, coloured=output.array.dtype == np.uint8)
    wants_ome = geometry.kind == "ome" or ".ome." in path.name.lower()
    ome = wants_ome or array.dtype == np.uint32 or array.nbytes > _CLASSIC_BYTES
    described = (tiff_metadata.ome_options if ome else tiff_metadata.imagej_options)(geometry, axes)
    reduced = len(level_sides(*array.shape[-2:])) - 1 if ome else 0
    big = array.nbytes * (_PYRAMID_GROWTH if reduced else 1) > _CLASSIC_BYTES
    with tifffile.TiffWriter(path, bigtiff=big, ome=ome, imagej=not ome) as writer:
        if reduced:
            described["subifds"] = reduced
            _write_levels(writer, array, array.ndim - 2, path.parent, options, described)
            return
        height, width = array.shape[-2:]
        rows = min(height, max(1, _STRIP_BYTES // (width * array.itemsize)))
        strips = _packed(_strips(runs(array, path.parent), (height, width), rows))
        writer.write(strips, shape=array.shape, rowsperstrip=rows, **options, **described)


def _write_geotiff(path: Path, output: Output) -> None:
    bands = next((axis for axis in "CZT" if output.length(axis) > 1), "")
    array = numbers(output.arranged("YX" + bands))
    tags, whole = geotiff.tags_for(output.geometry, 0 if output.is_labels else math.nan)
    options = _options(output, array, not bands and array.dtype in (np.uint8, np.uint16))
    options |= {"metadata": None, "planarconfig": "contig" if bands else None}
    options["extratags"] = [tag for tag in tags if tag[0] == geotiff.NODATA_TAG]  # in overviews too
    big = array.nbytes * _PYRAMID_GROWTH > _CLASSIC_BYTES
    with tifffile.TiffWriter(path, bigtiff=big, ome=False) as writer:
        _write_levels(writer, array, 0, path.parent, options, {"extratags": tags})
    if output.names or not whole:
        crs = None if whole else output.geometry.crs
        geotiff.write_notes(path, crs, output.names, output.length(bands) if bands else 1)


def _options(output: Output, array: Array, coloured: bool) -> dict[str, Any]:
    options = {"dtype": array.dtype, "compression": "zlib", "software": MARK}
    if coloured and (colours := output.colours(256**array.itemsize)) is not None:
        return options | {"photometric": "palette", "colormap": colours.T.astype(np.uint16) * 257}
    return options | {"photometric": "minisblack"}


def _write_levels(
    writer: tifffile.TiffWriter,
    array: Array,
    y_axis: int,
    scratch: Path,
    options: dict[str, Any],
    first: dict[str, Any],
) -> None:
    """In tiles. Each level waits on disk while the last is written, so no chunk is made twice."""
    flat = runs(array, scratch)
    levels = level_sides(*array.shape[y_axis : y_axis + 2])
    with ExitStack() as files:
        for level, sides in enumerate(levels):
            shape = (*array.shape[:y_axis], *sides, *array.shape[y_axis + 2 :])
            strips = _strips(flat, shape[y_axis:], _TILE)
            if level < len(levels) - 1:
                halved = files.enter_context(tempfile.TemporaryFile(dir=scratch))
                strips, flat = _halving(strips, halved), _contents(halved, array.dtype)
            own = {"subfiletype": 1, "metadata": None} if level else first
            writer.write(_packed(_tiles(strips)), shape=shape, tile=(_TILE, _TILE), **options | own)


def _halving(batches: Batches, file: IO[bytes]) -> Batches:
    for batch in batches:
        file.writelines(np.ascontiguousarray(strip[::2, ::2]).data for strip in batch)
        yield batch


def _contents(file: IO[bytes], dtype: np.dtype) -> Iterator[np.ndarray]:
    file.seek(0)
    while data := file.read(CHUNK_BYTES):
        yield np.frombuffer(data, dtype)


def _strips(flat: Iterable[np.ndarray], page: tuple[int, ...], rows: int) -> Batches:
    """The strips of pages of shape (Y, X, ...). Each page starts a new strip."""
    waiting, row = None, 0
    for run in regrouped(flat, math.prod(page[1:])):
        lines = run.reshape(-1, *page[1:])
        waiting = lines if waiting is None or not len(waiting) else np.concatenate([waiting, lines])
        batch = []
        while len(waiting) >= (count := min(rows, page[0] - row)):
            batch.append(waiting[:count])
            waiting, row = waiting[count:], (row + count) % page[0]
        yield batch


def _tiles(batches: Batches) -> Batches:
    for batch in batches:
        for strip in batch:
            lefts = range(0, strip.shape[1], _TILE)
            yield [_full_tile(strip[:, left : left + _TILE]) for left in lefts]


def _full_tile(part: np.ndarray) -> np.ndarray:
    if part.shape[:2] == (_TILE, _TILE):
        return part
    tile = np.zeros((_TILE, _TILE, *part.shape[2:]), part.dtype)
    tile[: part.shape[0], : part.shape[1]] = part
    return tile


def _packed(batches: Batches) -> Iterator[bytes]:
    return (data for batch in batches for data in thread_map(_compress, batch))


def _compress(segment: np.ndarray) -> bytes:
    # `tobytes` alone copies a strided array value by value.
    data, some = np.ascontiguousarray(segment).tobytes(), segment[::_ROW_STEP]
    if np.count_nonzero(some[:, 1:] != some[:, :-1]) < _FEW_CHANGES * some.size:
        return bytes(imagecodecs.zlibng_encode(data, level=2))
    return bytes(imagecodecs.deflate_encode(data, level=1))
