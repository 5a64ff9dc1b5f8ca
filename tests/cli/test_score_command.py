import json
from pathlib import Path

import numpy as np
import pytest
from command_line import CLASSES, save, swarmseg
from scipy.io import savemat

from swarmseg import metrics

TRUTH = CLASSES.astype(np.uint8)
LABELS = 4 - TRUTH[:, np.r_[0, 0, 0:22]]  # renumbered, with both borders two pixels out


def scores_of(line):
    ran = swarmseg(f"score {line} --report r.json --overwrite")
    assert ran.status == 0, ran.err
    return json.loads(Path("r.json").read_bytes())


def test_classes_are_paired_and_scored():
    save("l.png", LABELS), save("t.tif", TRUTH), save("m.png", CLASSES == 3)
    scores = scores_of("l.png t.tif")
    assert scores["accuracy"] == 20 / 24
    assert [(row["label"], row["dice"]) for row in scores["classes"]] == [
        (3, 0.8),
        (2, 0.75),
        (1, 20 / 22),
    ]
    assert scores["pri"] == metrics.probabilistic_rand_index(LABELS, TRUTH)
    assert scores_of("l.png t.tif l.png")["accuracy"] == pytest.approx(22 / 24)
    assert scores_of("l.png t.tif --mask m.png")["accuracy"] == 10 / 12
    assert "0.8333" in swarmseg("score l.png t.tif").out


def test_pixels_that_are_left_out_are_announced():
    save("l.png", TRUTH), save("t.png", TRUTH - 1)
    assert "left out 80 labelled pixels" in swarmseg("score l.png t.png").err
    assert len(scores_of("l.png t.png --zero class")["classes"]) == 3


def test_a_berkeley_file_gives_every_annotator_s_regions_or_boundaries():
    people = [
        {"Segmentation": each, "Boundaries": metrics.label_boundaries(each)}
        for each in (TRUTH, LABELS)
    ]
    savemat("t.mat", {"groundTruth": np.array([people], object)})
    save("l.png", LABELS), save("e.png", metrics.label_boundaries(LABELS))
    assert scores_of("l.png t.mat")["covering"] == metrics.covering(LABELS, [TRUTH, LABELS])
    edges = scores_of("e.png t.mat")
    assert (edges["precision"], edges["recall"]) == (1, 0.5)


def test_labels_and_filled_shapes_are_outlined_to_score_edges():
    save("l.png", LABELS), save("t.png", TRUTH), save("shape.png", TRUTH == 3)
    assert scores_of("l.png t.png --as edges --tolerance 1")["f"] == 0
    assert scores_of("l.png t.png --as edges --tolerance 2")["f"] == 1
    scores = scores_of("t.png shape.png --as edges")
    assert (scores["precision"], scores["recall"]) == (0.5, 1)
    assert scores_of("shape.png shape.png")["settings"]["as"] == "classes"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("small.png", "grid"),
        ("gone.mat", "gone.mat"),
        ("bad.mat", "Berkeley"),
        ("l.png --as x", "--as"),
    ],
)
def test_a_bad_truth_gets_one_line(line, cause):
    save("l.png", LABELS), save("small.png", TRUTH[1:])
    Path("bad.mat").write_text("not MATLAB")
    assert cause in swarmseg(f"score l.png {line}").error
