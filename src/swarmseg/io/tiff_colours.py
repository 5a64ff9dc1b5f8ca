"""A TIFF picture as a viewer shows it. In a scientific TIFF the stored values are the data."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC

from swarmseg.io.display import ORIENTATION_TAG, colour_table, turned_note, upright
from swarmseg.io.source import Source, converted, cropped

_LUMA_TO_RGB = np.array([[1, 1, 1], [0, -0.344136, 1.772], [1.402, -0.714136, 0]], np.float32)


def as_shown(source: Source, tiff: Any, page: Any, as_labels: bool) -> Source:
    scientific = tiff.is_imagej or source.geometry.kind != "tiff"
    if page.photometric == PHOTOMETRIC.MINISWHITE and not scientific:
        # tifffile tags every bool array as min-is-white, though True is what its owner means.
        bilevel = source.dtype == bool
        if not (tiff.is_shaped if bilevel else as_labels):
            invert = partial(_inverted, bits=page.bitspersample, alpha=bool(source.alpha))
            source = replace(source, read=partial(converted, source.read, invert))
    if scientific or source.axes not in ("YX", "YXC", "CYX"):
        return source
    orientation = page.tags.valueof(ORIENTATION_TAG)
    orientation = int(orientation) if orientation in range(1, 9) else 1
    indexed = page.photometric == PHOTOMETRIC.PALETTE and page.bitspersample <= 8
    indexed = indexed and source.axes == "YX" and not as_labels
    inked = page.photometric == PHOTOMETRIC.SEPARATED and page.samplesperpixel >= 4
    jpeg = page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG)
    luma = page.photometric == PHOTOMETRIC.YCBCR and not jpeg and source.dtype == np.uint8
    if not (indexed or inked or luma or orientation > 1):
        return source

    pixels = source.load(lazy=False)
    pixels = upright(np.moveaxis(pixels, 0, -1) if source.axes == "CYX" else pixels, orientation)
    if indexed:
        pixels = _coloured(pixels.astype(np.uint8), page.colormap.T)
    elif inked:
        pixels = _from_inks(pixels)
    elif luma:
        colours = (pixels - np.array([0, 128, 128], np.float32)) @ _LUMA_TO_RGB
        pixels = colours.round().clip(0, 255).astype(np.uint8)
    return replace(
        source,
        shape=pixels.shape,
        dtype=pixels.dtype,
        axes="YXC"[: pixels.ndim],
        read=partial(cropped, partial(np.asarray, pixels)),
        tile=None,
        rgb=source.rgb or ((indexed or inked) and pixels.ndim == 3),
        alpha=tuple(band - inked for band in source.alpha),
        notes=source.notes + turned_note(orientation),
    )


def _inverted(values: np.ndarray, bits: int, alpha: bool) -> np.ndarray:
    if values.dtype.kind in "bi":
        inverted = ~values
    else:
        inverted = (1 if values.dtype.kind == "f" else 2**bits - 1) - values
    if alpha:
        inverted[..., 1:] = values[..., 1:]
    return inverted


def _coloured(indices: np.ndarray, palette: np.ndarray) -> np.ndarray:
    # The standard asks for 16-bit colours, but some writers store 8.
    table = colour_table((palette >> 8 if palette.max() > 255 else palette).astype("u1"), indices)
    return indices if table is None else table.squeeze()[indices]


def _from_inks(pixels: np.ndarray) -> np.ndarray:
    """CMYK, and any alpha after it, as RGB and alpha."""
    full = np.float32(1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max)
    colours = (full - pixels[..., :3]) * (1 - pixels[..., 3:4] / full)
    colours = colours if pixels.dtype.kind == "f" else colours.round()
    return np.dstack([colours.astype(pixels.dtype), pixels[..., 4:]])
