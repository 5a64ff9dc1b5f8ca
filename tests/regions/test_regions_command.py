import csv
import json

import numpy as np
import pytest
import rasterio
from PIL import Image

import swarmseg as ss
from swarmseg.cli.main import run


@pytest.fixture
def quarters(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    image = np.kron([[40, 100], [160, 220]], np.ones((30, 40))).astype(np.uint8)
    Image.fromarray(image).save("a.png")
    return image


def regions(arguments):
    return run(["regions", *arguments.split()])


def rows_of(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_every_product_of_a_georeferenced_scene(quarters, tmp_path, capsys):
    transform = rasterio.Affine(10, 0, 500_000, 0, -10, 4_000_000)
    place = {"crs": "EPSG:32633", "transform": transform}
    with rasterio.open("s.tif", "w", "GTiff", 80, 60, 2, dtype="uint16", **place) as scene:
        scene.write(np.stack([quarters, quarters]).astype(np.uint16) * 100)
    extras = "--csv t.csv --report r.json --preview p.png --filtered f.tif"
    assert regions(f"s.tif -o out.tif {extras}") == 0
    assert "4 regions" in capsys.readouterr().out
    with rasterio.open("out.tif") as result:
        assert (result.transform, result.crs.to_epsg()) == (transform, 32633)
        assert (result.read(1) == quarters // 60 + 1).all()
    first = rows_of(tmp_path / "t.csv")[0]
    names = ("pixels", "area (m²)", "map x", "map y", "last X", "mean 2")
    assert [float(first[name]) for name in names] == [1200, 120_000, 500_200, 3_999_850, 39, 4000]
    assert json.loads((tmp_path / "r.json").read_bytes())["images"][0]["n_regions"] == 4
    assert np.allclose(ss.read_image("f.tif").pixels[..., 0], quarters * 100.0)
    assert ss.read_image("p.png").spatial_shape[1] > 1000


def test_a_batch_of_unlike_images_shares_one_table_and_outlives_a_bad_file(quarters, tmp_path):
    Image.fromarray(quarters).convert("RGB").save("b.png")
    (tmp_path / "c.png").write_bytes(b"")
    assert regions("a.png b.png c.png -o out --n-regions 2 --csv t.csv") == 1
    rows = rows_of(tmp_path / "t.csv")
    assert [row["file"] for row in rows] == ["a.png"] * 2 + ["b.png"] * 2
    assert [bool(row["mean B"]) for row in rows] == [False, False, True, True]


def test_a_count_that_cannot_be_met_is_noted(quarters, capsys):
    assert regions("a.png --n-regions 9") == 0
    assert "9 regions were asked for" in capsys.readouterr().err


def test_clashing_options_are_wrong_usage(quarters, tmp_path):
    assert regions("a.png -o out.png --classic --scale 2") == 2
    assert not (tmp_path / "out.png").exists()
