"""The 100 validation photographs of BSDS500 (Arbelaez, Maire, Fowlkes and Malik, 2011)."""

import numpy as np
from PIL import Image

from benchmarks.harness import data_folder
from swarmseg.metrics.berkeley import read_truths


def names() -> list[str]:
    return sorted(path.stem for path in (data_folder() / "bsds" / "images").glob("*.jpg"))


def tuning_half() -> list[str]:
    """The only photographs that defaults may be fitted to."""
    return names()[0::2]


def held_out_half() -> list[str]:
    return names()[1::2]


def photograph(name: str) -> np.ndarray:
    with Image.open(data_folder() / "bsds" / "images" / f"{name}.jpg") as picture:
        return np.array(picture.convert("RGB"))


def regions(name: str) -> list[np.ndarray]:
    """Each annotator's regions, numbered from 1."""
    return read_truths(data_folder() / "bsds" / "truth" / f"{name}.mat", "Segmentation")


def boundaries(name: str) -> list[np.ndarray]:
    """Each annotator's boundaries, as bool."""
    drawn = read_truths(data_folder() / "bsds" / "truth" / f"{name}.mat", "Boundaries")
    return [lines.astype(bool) for lines in drawn]
