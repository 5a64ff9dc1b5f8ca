import csv
import re
from pathlib import Path

import numpy as np
import pytest
from command_line import CLASSES, files, save, swarmseg
from skimage import data

PHOTO = data.astronaut()[::8, ::8]
QUICK = "--seeds 2 --max-evals 120"


def test_the_page_stands_alone_and_the_csv_has_every_run():
    source = save("<b>$x$.png", PHOTO)
    line = f"compare -k 4 --methods fcm,psok --method dpsok --optimizers none,ga {QUICK}"
    ran = swarmseg(f"{line} -o page.html --csv runs.csv", source)
    assert ran.status == 0 and "fcm, restarts" in ran.out

    page = Path("page.html").read_text("utf-8")
    assert "&lt;b&gt;$x$.png" in page and "<script" not in page
    sources = re.findall(r'(?:src|href)="(.{0,14})', page)
    assert sources == ["data:image/png"] * (2 * (1 + 1 + 3))  # curves, original and entrants

    rows = list(csv.DictReader(Path("runs.csv").read_text().splitlines()))
    entrants = ["fcm restarts", "fcm none", "fcm ga", "kmeans restarts", "psok auto", "dpsok auto"]
    assert [f"{row['method']} {row['optimizer']}" for row in rows[::2]] == entrants
    assert [row["seed"] for row in rows] == ["0", "1"] * 6
    assert f"{max(float(row['handover']) for row in rows[-2:]):,.0f}" in page


def test_a_masked_volume_with_every_method():
    volume = np.random.default_rng(0).random((20, 20, 20))
    volume[:, :5] = np.nan
    np.save("scan.npy", volume)
    assert swarmseg("compare scan.npy -k 3 --methods all --seeds 1 --max-evals 100").status == 0
    assert "Z = 10" in Path("scan.comparison.html").read_text("utf-8")


def test_edge_detectors_are_scored_against_regions():
    save("bands.png", np.dstack([(60 * CLASSES).astype(np.uint8)] * 3))
    save("truth.png", CLASSES.astype(np.uint8))
    ran = swarmseg("compare bands.png --edges --methods sobel --truth truth.png --csv edges.csv")
    (row,) = csv.DictReader(Path("edges.csv").read_text().splitlines())
    assert ran.status == 0 and row["Method"] == "sobel" and float(row["Pratt's merit"]) > 0.8
    assert "sobel" in Path("bands.comparison.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("photo.png", 2, "-k"),
        ("photo.png -k 1", 2, "from 2 to 64"),
        ("photo.png -k 3 --methods sfcm", 2, "one of fcm"),
        ("photo.png -k 3 --optimizers bees", 2, "one of auto"),
        ("photo.png -k 3 --seeds 0", 2, "seeds"),
        ("photo.png -k 3 --max-evals 0", 2, "max_evals"),
        ("photo.png -k 3 --methods fcm --no-refine", 2, "name one"),
        ("photo.png -k 3 -o page.png", 2, ".html"),
        ("photo.png -k 3 -o old.html", 2, "--overwrite"),
        ("photo.png -k 3 --csv photo.png --overwrite", 2, "input"),
        ("photo.png -k 3 --edges", 2, "--edges"),
        ("photo.png -k 3 --truth bands.png", 2, "--edges"),
        ("photo.png --edges --methods fcm", 2, "canny"),
        ("photo.png -k 3 --methods otsu", 1, "--bands"),
        ("bands.png -k 3", 1, "3 distinct"),
        ("absent.png -k 3", 1, "absent.png"),
    ],
)
def test_refusals_name_the_cause_and_write_nothing(line, status, words):
    save("photo.png", PHOTO)
    save("bands.png")
    Path("old.html").write_text("kept")
    before = files()
    ran = swarmseg(f"compare {line}")
    assert ran.status == status and words in ran.error
    assert files() == before
