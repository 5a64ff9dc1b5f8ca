"""Accuracy under noise and shading, and speed beside ANTs."""

from functools import partial

import numpy as np
from skimage import data as samples
from sklearn.metrics import normalized_mutual_info_score

import swarmseg as ss
from benchmarks.harness import Skipped, Table, data_folder, duration, timed
from tests import phantoms

WAYS = {
    "fcm": {},
    "sfcm": {"method": "sfcm"},
    "frfcm": {"method": "frfcm"},
    "smooth": {"smooth": True},
}
NOISES = {
    "None": lambda values, seed: values,
    "Gaussian, sd 36": lambda values, seed: phantoms.with_noise(values, 36, seed),
    "The same, clipped to 0-255": lambda v, seed: phantoms.with_noise(v, 36, seed).clip(0, 255),
    "20% salt and pepper": lambda values, seed: phantoms.with_salt_and_pepper(values, 0.2, seed),
}


def patches() -> Table:
    truths = [phantoms.patches(seed=seed) for seed in range(3)]

    def row(spoil):
        images = [spoil(85.0 * (truth - 1), 10 + seed) for seed, truth in enumerate(truths)]
        for way in WAYS.values():
            labels = [ss.segment(image, 4, **way).labels for image in images]
            yield f"{np.mean(np.equal(labels, truths)):.1%}"

    return Table(
        "Four classes under noise",
        "Pixels right, over three 256 x 256 images of irregular patches whose levels are 85 apart.",
        ["Noise", *WAYS],
        [[name, *row(spoil)] for name, spoil in NOISES.items()],
    )


def harm() -> Table:
    lines, (disc, disc_truth) = phantoms.thin_lines(), phantoms.blurred_disc()
    cases = {
        f"Lines one pixel wide kept, {80 // sd} sd above the noise": (
            phantoms.with_noise(80.0 * lines, sd),
            lambda labels: np.mean(labels[lines == 2] == 2),
        )
        for sd in (4, 10, 20)
    }
    cases["Share of the middle class that is the real patch, beside a blurred disc"] = (
        phantoms.with_noise(disc, 4),
        lambda labels: np.mean(disc_truth[labels == 2] == 2),
    )
    plain = ss.segment(samples.camera(), 3).labels
    cases["Labels of scikit-image's camera unchanged"] = (
        samples.camera(),
        lambda labels: np.mean(labels == plain),
    )
    return Table(
        "What smoothing keeps",
        "Three classes in each case.",
        ["Measure", *WAYS],
        [
            [name, *(f"{score(ss.segment(image, 3, **way).labels):.1%}" for way in WAYS.values())]
            for name, (image, score) in cases.items()
        ],
    )


def _brain():
    folder = data_folder() / "brain"
    return (ss.read_image(folder / name).pixels for name in ("t1.nii.gz", "labels.nii.gz"))


def brain() -> Table:
    values, truth = _brain()
    ways = [{}, {"smooth": True}, {"bias_field": True}, {"smooth": True, "bias_field": True}]
    rows = []
    for noise in (0, 0.05, 0.09):
        spoiled = [phantoms.spoiled_brain(values, truth, noise, seed) for seed in range(3)]
        row = [f"{noise:.0%} Rician noise and a 40% field" if noise else "Nothing"]
        for way in ways:
            results = (
                ss.segment(v, 3, mask=truth > 0, **way) for v in (spoiled if noise else [values])
            )
            scores = [phantoms.mean_dice(result.labels, truth) for result in results]
            row.append(f"{np.mean(scores):.3f}" + (f" ({min(scores):.3f})" if noise else ""))
        rows.append(row)
    return Table(
        "Brain tissue",
        "Mean Dice of CSF, grey and white matter inside the mask of a BrainWeb T1 volume at 2 mm. "
        "With added noise: the mean of three random draws, and the worst in brackets.",
        ["Added", "Plain", "smooth", "bias_field", "Both"],
        rows,
    )


def brain_speed() -> Table:
    try:
        import ants
    except ImportError:
        raise Skipped("antspyx is not installed") from None
    values, truth = _brain()
    values = phantoms.spoiled_brain(values, truth, 0.05).astype(np.float32)
    volume, mask = (ants.from_numpy(np.float32(a), spacing=(2, 2, 2)) for a in (values, truth > 0))

    def peer(n4, weight):
        given = ants.n4_bias_field_correction(volume, mask) if n4 else volume
        found = ants.atropos(given, mask, i="kmeans[3]", m=f"[{weight},1x1x1]", c="[5,0]")
        return found["segmentation"].numpy()

    def best(n4):
        tries = [timed(partial(peer, n4, weight), 1, warm=False) for weight in (0.1, 0.2, 0.3, 0.5)]
        return max(tries, key=lambda run: phantoms.mean_dice(run[1], truth))

    def ours():
        return ss.segment(values, 3, mask=truth > 0, smooth=True, bias_field=True).labels

    runs = {"swarmseg": timed(ours), "N4, then Atropos": best(True), "Atropos alone": best(False)}
    return Table(
        "Brain tissue, beside ANTs",
        "The volume with 5% noise and a 40% field. N4 has its defaults; Atropos takes 5 "
        "iterations, at the best of four MRF weights from 0.1 to 0.5.",
        ["Tool", "Time", "Times ours", "Mean Dice"],
        [
            [
                name,
                duration(seconds),
                f"{seconds / runs['swarmseg'][0]:.1f}",
                f"{phantoms.mean_dice(labels, truth):.3f}",
            ]
            for name, (seconds, labels) in runs.items()
        ],
    )


def indian_pines() -> Table:
    with np.load(data_folder() / "aerial" / "indian_pines.npz") as stored:
        cube, truth = stored["cube"], stored["labels"]

    def score(way):
        labels = ss.segment(cube, 16, channel_axis=-1, **way).labels
        return f"{normalized_mutual_info_score(truth[truth > 0], labels[truth > 0]):.3f}"

    return Table(
        "Indian Pines",
        "NMI of 16 classes on the labelled pixels of the 200-band scene (Baumgardner, Biehl and "
        "Landgrebe). The smoothing of many bands was tuned on this scene.",
        list(WAYS),
        [[score(way) for way in WAYS.values()]],
    )


TABLES = (patches, harm, brain, brain_speed, indian_pines)
