"""Windows of a TIFF's pages, decoding only the strips or tiles that they touch."""

import itertools
import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION

from swarmseg.core.threads import spans, thread_map
from swarmseg.io.faults import DEFLATE_RATIO, Unusable, check_length
from swarmseg.io.geotiff import sidecar
from swarmseg.io.raw import RawReader
from swarmseg.io.source import Reader, Source, Window, cropped, extent, overlap, whole

# With these off, opening a file reads its first page and follows no pointer to another file.
PLAIN: dict[str, Any] = {"is_ome": False, "is_mmstack": False, "is_ndtiff": False}
_BEST_RATIOS = {COMPRESSION.NONE: 1, COMPRESSION.PACKBITS: 64, COMPRESSION.LZW: 4096}
_BEST_RATIOS |= dict.fromkeys([COMPRESSION.DEFLATE, COMPRESSION.ADOBE_DEFLATE], DEFLATE_RATIO)
_BEST_RATIOS |= dict.fromkeys([COMPRESSION.JPEG, COMPRESSION.LZMA, COMPRESSION.ZSTD], 1 << 15)
_BATCH_BYTES = 1 << 21  # of decoded segments, for one thread at a time


@dataclass(frozen=True, eq=False)
class _PageReader:
    path: Path
    directories: np.ndarray  # where each page's tags are, in the shape of the axes across pages
    page_axes: tuple[int, ...]  # which of (plane, depth, row, column, sample) a page really has
    dtype: np.dtype

    def __call__(self, window: Window) -> np.ndarray:
        across = self.directories.ndim
        inside = [slice(0, 1)] * 5
        for axis, side in zip(self.page_axes, window[across:], strict=True):
            inside[axis] = side
        directories = np.ravel(self.directories[window[:across]])
        values = np.empty((len(directories), *extent(tuple(inside))), self.dtype)
        parse = _remembered_pages if len(directories) == 1 else _pages
        pages, batches = parse(self, tuple(directories.tolist())), []
        for (page, decode), target in zip(pages, values, strict=True):
            found = _segments(page, tuple(inside))
            size = _BATCH_BYTES // (math.prod(page.chunks) * self.dtype.itemsize)
            batches += [(page, decode, found[span], target) for span in spans(len(found), size)]
        thread_map(lambda batch: self._decode(tuple(inside), *batch), batches)
        return values.reshape(extent(window))

    def _decode(
        self, window: Window, page: Any, decode: Any, indices: Sequence[int], target: np.ndarray
    ) -> None:
        with self.path.open("rb") as file:
            for index in indices:
                data = None
                if page.dataoffsets[index] and page.databytecounts[index]:
                    file.seek(page.dataoffsets[index])
                    data = file.read(page.databytecounts[index])
                segment, corner, shape = decode(
                    data, index, jpegtables=page.jpegtables, jpegheader=page.jpegheader
                )
                if segment is None:
                    segment = np.broadcast_to(page.nodata, shape)
                elif page.compression == COMPRESSION.LERC and self.dtype.kind == "f":
                    segment = _with_lerc_gaps(segment, data)
                sides = zip(corner, (1, *segment.shape), strict=True)
                if shared := overlap(window, tuple(slice(at, at + n) for at, n in sides)):
                    target[shared[0]] = segment[None][shared[1]]


def _pages(reader: _PageReader, directories: tuple[int, ...]) -> list[tuple[Any, Any]]:
    """Each page's tags, and its decoder."""
    with tifffile.TiffFile(reader.path, **PLAIN) as tiff:
        pages = []
        for directory in directories:
            tiff.filehandle.seek(directory)
            page = tifffile.TiffPage(tiff, index=0)
            pages.append((page, page.decode))
        return pages


# Each chunk of one large page would parse it again. There is room for a stack of bands.
_remembered_pages = lru_cache(maxsize=16)(_pages)


def check_directories(tiff: Any) -> None:
    """tifffile stops without complaint where a cut-off file's chain of pages breaks."""
    if not len(tiff.pages):
        raise Unusable("it is cut off, or has no pages")
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    pointer = tiff.filehandle.read(tiff.tiff.offsetsize)
    if len(pointer) < tiff.tiff.offsetsize:
        raise Unusable("it is cut off")
    if struct.unpack(tiff.tiff.offsetformat, pointer)[0] + 16 > tiff.filehandle.size:
        raise Unusable(f"it is cut off after page {len(tiff.pages)}")


def page_reader(
    path: Path, pages: Sequence[Any], shape: tuple[int, ...]
) -> tuple[Reader, tuple[int, ...] | None]:
    """The reader of these pages as one array of `shape`, and the least that it can read."""
    if any(page is None for page in pages):
        raise Unusable("it is cut off: some of its planes are missing")
    first = pages[0].keyframe
    for page in pages:
        _check_page(path, page)
    stored = first.dtype.newbyteorder(first.parent.byteorder)
    starts = [page.dataoffsets[0] for page in pages]
    if all(page.is_final for page in pages) and (np.diff(starts) == first.nbytes).all():
        # This also serves ImageJ's stacks above 4 GB, which have tags for one page only.
        return RawReader(path.absolute(), starts[0], shape, stored), (1,) * len(shape)
    if len(pages) * first.size != math.prod(shape):
        raise Unusable("it is cut off: some of its planes are missing")

    page_axes = tuple(a for a, length in enumerate(first.shaped) if length > 1 or a in (2, 3))
    page_shape = tuple(first.shaped[axis] for axis in page_axes)
    aligned = shape[-len(page_shape) :] == page_shape
    across = shape[: -len(page_shape)] if aligned else (len(pages),)
    directories = np.reshape([page.offset for page in pages], across)
    read = _PageReader(path.absolute(), directories, page_axes, first.dtype)
    if not aligned:
        return partial(cropped, partial(_reshaped, read, across + page_shape, shape)), None
    return read, (1,) * len(across) + tuple(_segment_shape(first)[axis] for axis in page_axes)


def mask_beside(path: Path, shape: tuple[int, ...]) -> Source | None:
    """GDAL may keep a picture's mask of valid pixels in a TIFF file, NAME.msk."""
    if (beside := sidecar(path, path.suffix + ".msk")) is None:
        return None
    with tifffile.TiffFile(beside, **PLAIN) as tiff:
        page = tiff.pages.first
        return mask_source(beside, page) if page.shape == shape else None


def mask_source(path: Path, page: Any) -> Source:
    return Source(path, page.shape, page.dtype, "YX", *page_reader(path, [page], page.shape))


def _reshaped(read: Reader, stored: tuple[int, ...], shape: tuple[int, ...]) -> np.ndarray:
    return read(whole(stored)).reshape(shape)


def _check_page(path: Path, page: Any) -> None:
    layout = page.keyframe
    offsets, counts = page.dataoffsets, page.databytecounts
    if layout.dtype is None:
        raise Unusable(f"its {layout.bitspersample}-bit samples are not supported")
    if not layout.size or min(len(offsets), len(counts)) < math.prod(_segment_counts(layout)):
        raise Unusable("it is cut off or its header is wrong: it lists too few strips or tiles")
    check_length(path, max(map(sum, zip(offsets, counts, strict=False))))
    if all(counts) and layout.compression in _BEST_RATIOS and not layout.is_subsampled:
        bits = np.min(layout.bitspersample).item()
        check_length(path, layout.size * bits / 8 / _BEST_RATIOS[layout.compression])


def _segment_shape(page: Any) -> tuple[int, ...]:
    _, _, height, width, samples = page.shaped
    if page.is_tiled:
        return 1, page.tiledepth, page.tilelength, page.tilewidth, samples
    return 1, 1, min(page.rowsperstrip, height), width, samples


def _segment_counts(page: Any) -> list[int]:
    return [-(-n // side) for n, side in zip(page.shaped, _segment_shape(page), strict=True)]


def _segments(page: Any, window: Window) -> list[int]:
    sides = zip(window, _segment_shape(page), strict=True)
    places = itertools.product(*(range(w.start // n, -(-w.stop // n)) for w, n in sides))
    return np.ravel_multi_index(tuple(zip(*places, strict=True)), _segment_counts(page)).tolist()


def _with_lerc_gaps(segment: np.ndarray, data: Any) -> np.ndarray:
    """LERC stores NaN as a mask of its own, which tifffile leaves out."""
    import imagecodecs

    _, valid = imagecodecs.lerc_decode(data, masks=True)
    if valid is None:
        return segment
    planes = valid.reshape(-1, *segment.shape[1:3])
    return np.where(np.moveaxis(planes, 0, -1), segment, np.nan)
