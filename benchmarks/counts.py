"""The automatic class count: how often it is right, what it costs, and what photographs get."""

from collections import Counter
from functools import partial

import numpy as np

import swarmseg as ss
from benchmarks import bsds
from benchmarks.harness import Table, data_folder, timed
from tests.pictures import separated_classes

CRITERIA = {
    "default": {},
    **{f"`index={name}`": {"index": name} for name in ("xb", "db", "pbm", "bic")},
    "`defcm`": {"method": "defcm"},
}


def generated() -> Table:
    rows = []
    for kind, channels in (("Grey", 1), ("Colour", 3)):
        cases = [
            (k, separated_classes(k, channels, np.random.default_rng([k, seed]), (256, 256))[0])
            for k in range(1, 9)
            for seed in range(12)
        ]
        right = [
            np.mean([ss.segment(picture, **options).n_classes == k for k, picture in cases])
            for options in CRITERIA.values()
        ]
        times = np.array(
            [[timed(partial(ss.segment, p, n), 3)[0] for n in ("auto", k)] for k, p in cases[::4]]
        )
        cost = f"{times[:, 0].sum() / times[:, 1].sum():.1f} / {max(times[:, 0] / times[:, 1]):.1f}"
        rows.append([kind, *(f"{share:.0%}" for share in right), cost])
    return Table(
        "Right counts",
        "96 generated 256 x 256 pictures of each kind, with 1 to 8 classes of unequal size and "
        "noise, at least 5 standard deviations apart. The cost is the default's time in runs at "
        "the true count: overall / at worst.",
        ["Pictures", *CRITERIA, "Cost"],
        rows,
    )


def photographs() -> Table:
    counts = Counter(ss.segment(bsds.photograph(name)).n_classes for name in bsds.names())
    chosen = sorted(counts)
    return Table(
        "Counts chosen for photographs",
        "The 100 Berkeley photographs, at default settings.",
        ["Classes", *map(str, chosen)],
        [["Photographs", *(counts[k] for k in chosen)]],
    )


def many_bands() -> Table:
    scene = np.load(data_folder() / "aerial" / "indian_pines.npz")
    rows = []
    for name, options in (("default", {}), ("`method=kmeans`", {"method": "kmeans"})):
        result = ss.segment(scene["cube"], 16, channel_axis=-1, **options)
        nmi = ss.metrics.nmi(result.labels, scene["labels"], mask=scene["labels"] > 0)
        rows.append([name, result.model.m or "", np.count_nonzero(result.counts), f"{nmi:.3f}"])
    return Table(
        "Many bands",
        "Indian Pines (Baumgardner, Biehl and Landgrebe) at k = 16, scored on its labelled pixels.",
        ["Settings", "m", "Classes with pixels", "NMI"],
        rows,
    )


TABLES = (generated, photographs, many_bands)
