"""Options and shapes of input that are easily slow, each beside a peer or our own plain run."""

import itertools
import statistics
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from PIL import Image
from skimage import data, filters

import swarmseg as ss
from benchmarks.harness import Skipped, Table, duration, timed

HEADER = ["Work", "Beside", "Ours", "Theirs", "Ratio", "Target"]
METHOD = "Medians of 5, in turns. The ratio is their time over ours."


def with_noise(pixels: np.ndarray) -> np.ndarray:
    noise = np.random.default_rng(0).integers(-3, 4, pixels.shape, np.int16)
    return (pixels + noise).clip(0, 255).astype(np.uint8)


@cache
def photograph() -> np.ndarray:
    """scikit-image's coffee cup at 6 megapixels, with a camera's noise."""
    return with_noise(np.array(Image.fromarray(data.coffee()).resize((3000, 2000))))


def row(work: str, peer: str, ours: Callable, theirs: Callable, target: float) -> list[str]:
    turns = [[timed(job, 1, warm=False)[0] for job in (ours, theirs)] for _ in range(6)]
    own, other = map(statistics.median, zip(*turns[1:], strict=True))
    return [work, peer, duration(own), duration(other), f"{other / own:.2f}", f"{target:g}"]


def fcm(image: Any, **options: Any) -> Callable:
    return partial(ss.segment, image, 5, "fcm", **options)


def otsu() -> Table:
    try:
        import cv2
    except ImportError:
        raise Skipped("OpenCV is not installed") from None
    grey = photograph()[..., 1].copy()
    floats = (grey + np.random.default_rng(0).random(grey.shape, np.float32)) / 256
    ours = [partial(ss.segment, each, 2, "otsu") for each in (grey, floats)]
    rows = [
        row("8 bits", "OpenCV", ours[0], lambda: cv2.threshold(grey, 0, 1, cv2.THRESH_OTSU), 0.8),
        row("float32", "scikit-image", ours[1], lambda: floats > filters.threshold_otsu(floats), 2),
    ]
    caption = f"From 6 megapixels to their labels. {METHOD}"
    return Table("Two-class Otsu", caption, HEADER, rows)


def options() -> Table:
    image = photograph()
    choices = [("colorspace", "lab", 0.66), ("min_size", 20, 0.66), ("smooth", True, 0.33)]
    rows = [
        row(f"`{name}={value!r}`", "No option", fcm(image, **{name: value}), fcm(image), target)
        for name, value, target in choices
    ]
    caption = f"Fuzzy c-means at k = 5 on a 6-megapixel photograph. {METHOD}"
    return Table("What options cost", caption, HEADER, rows)


def series() -> Table:
    still = with_noise(np.broadcast_to(data.coffee()[100:164, 200:264], (2000, 64, 64, 3)))
    fading = (still * np.linspace(1, 0.7, len(still))[:, None, None, None]).astype(np.uint8)
    strip = data.coffee()[100:164]
    pan = with_noise(np.array([strip[:, time // 5 :][:, :64] for time in range(2000)]))
    corners = [(y, x) for y in range(0, 1880, 47) for x in range(0, 2900, 58)]
    crops = np.array([photograph()[y : y + 64, x : x + 64] for y, x in corners])
    kinds = {"still": still, "fading": fading, "a pan": pan, "crops": crops}
    rows = []
    for (kind, colour), grey in itertools.product(kinds.items(), (False, True)):
        name = f"{'Grey' if grey else 'Colour'}, {kind}"
        frames = colour[..., 1:2].copy() if grey else colour
        joined = ss.Image(frames.reshape(2000, -1, frames.shape[-1]), "YXC")
        rows.append(row(name, "One image", fcm(ss.Image(frames, "TYXC")), fcm(joined), 0.5))
    caption = (
        "Fuzzy c-means at k = 5 on 8-bit frames, beside the same pixels as one image. Each frame "
        "of the fading series has its gain and offset corrected. The pan moves a pixel in five "
        f"frames, and the crops are all different parts of a photograph. {METHOD}"
    )
    return Table("2,000 frames of 64 x 64", caption, HEADER, rows)


TABLES = (otsu, options, series)
