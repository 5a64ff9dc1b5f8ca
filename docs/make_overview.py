"""Draws the README's picture from scikit-image's samples: `python docs/make_overview.py`."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from skimage import data, segmentation

import swarmseg as ss
from swarmseg.report.palette import label_palette

stain, cup, portrait = data.immunohistochemistry(), data.coffee()[:, 90:490], data.camera()
classes = ss.segment(stain, 3).labels
outlines = segmentation.mark_boundaries(cup, ss.find_regions(cup), (1, 1, 0), mode="thick")
columns = {
    "segment": (stain, label_palette(3)[classes]),
    "regions": (cup, outlines),
    "edges": (portrait, np.where(ss.detect_edges(portrait), 0, 255)),
}
figure = Figure(figsize=(12, 2.3), layout="constrained")
for part, (command, pictures) in zip(figure.subfigures(1, 3), columns.items(), strict=True):
    part.suptitle(f"swarmseg {command}", family="monospace")
    for axes, picture in zip(part.subplots(1, 2), pictures, strict=True):
        axes.imshow(picture, cmap="gray")
        axes.set_axis_off()
figure.savefig(Path(__file__).with_name("overview.jpg"), dpi=130, pil_kwargs={"quality": 88})
