import json

import numpy as np
import pytest
from scipy import ndimage
from skimage import data as samples
from skimage import draw

import swarmseg as ss
from swarmseg.edges import LIBRARY, Template, load_template, load_templates, save_templates
from swarmseg.metrics import boundary_score, label_boundaries


def speckle(seed):
    return np.random.default_rng(seed).random((40, 40)) < 0.55


def blobs(seed):
    return ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(64, 64)), 1.5) > 0


def outline(image):
    return image & ~ndimage.binary_erosion(image, np.ones((3, 3)))


def disc(deviation, radius=30):
    picture = np.zeros((100, 100))
    picture[draw.disk((50, 50), radius)] = 1
    noise = np.random.default_rng(0).normal(0, deviation, picture.shape)
    return picture + noise, label_boundaries(picture)


@pytest.mark.parametrize("operation", [outline, ndimage.binary_fill_holes])
@pytest.mark.parametrize("pictures", [speckle, blobs])
def test_examples_teach_an_operation_for_unseen_images(operation, pictures):
    template = ss.design_template(pictures(0), operation(pictures(0)))
    assert template.stable
    for unseen in speckle(1), blobs(2), speckle(3) * np.uint8(255):
        found = ss.detect_edges(unseen, template=template)
        np.testing.assert_array_equal(found, operation(unseen > 0))


def test_several_examples_a_wider_radius_and_another_optimiser():
    def grown(image):
        return ndimage.binary_dilation(image, np.ones((5, 5)))

    dots = list(np.random.default_rng(0).random((3, 40, 40)) < 0.03)
    template = ss.design_template(dots[:2], [grown(one) for one in dots[:2]], "de", radius=2)
    np.testing.assert_array_equal(ss.detect_edges(dots[2], template=template), grown(dots[2]))


def test_masked_pixels_of_an_example_teach_nothing():
    wanted, valid = outline(blobs(0)), np.arange(64) < np.full((64, 1), 40)
    wanted[:, 40:] = True
    template = ss.design_template(blobs(0), wanted, mask=valid)
    np.testing.assert_array_equal(ss.detect_edges(blobs(1), template=template), outline(blobs(1)))


@pytest.mark.parametrize("deviation", [0.05, 0.1, 0.2])
def test_a_design_from_the_image_beats_the_fixed_template_in_noise(deviation):
    picture, truth = disc(deviation)
    designed, fixed = (
        boundary_score(ss.detect_edges(picture, template=template), truth, 2).f
        for template in (ss.design_template(picture), "grey-edges")
    )
    assert designed > fixed + 0.15


@pytest.mark.parametrize(
    "picture",
    [samples.camera(), disc(0)[0], disc(0, 1)[0], disc(50)[0], speckle(0), np.pad([[1]], 300)],
    ids=["photograph", "disc", "dot", "noise", "speckle", "lone pixel"],
)
def test_a_design_from_the_image_is_stable_and_neither_blank_nor_solid(picture):
    template = ss.design_template(picture, max_evals=600)
    assert template.stable
    assert template.B.sum() == pytest.approx(0, abs=1e-9)
    assert 0 < ss.detect_edges(picture, template=template).mean() < 0.45


def test_the_same_seed_gives_the_same_design():
    first, again, other = (
        ss.design_template(disc(0.1)[0], seed=s, max_evals=400) for s in (1, 1, 2)
    )
    assert first == again != other


@pytest.mark.parametrize(
    ("picture", "target", "message"),
    [
        (np.ones((9, 9)), None, "no edges"),
        (speckle(0), np.zeros((40, 40)), "one value"),
        (speckle(0), blobs(0), "shape"),
        (np.zeros((3000, 3000), bool),) * 2 + ("crop",),
    ],
)
def test_what_cannot_be_designed_from_is_refused(picture, target, message):
    with pytest.raises(ss.InputError, match=message):
        ss.design_template(picture, target)


def test_templates_survive_a_file(tmp_path):
    path = tmp_path / "template.json"
    for template in LIBRARY.values():
        template.save(path)
        assert load_template(path) == template
    save_templates(list(LIBRARY.values()), path)
    assert load_templates(path) == tuple(LIBRARY.values())


def test_a_template_typed_in_notepad(tmp_path):
    (tmp_path / "t.json").write_text(json.dumps({"A": 2, "B": [1, -2, 1]}), "utf-16")
    assert load_template(tmp_path / "t.json") == Template(2, [[1, -2, 1]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not JSON"),
        ("[1]", "not a swarmseg-template"),
        ("{}", "needs A or B"),
        ('{"A": 1, "version": 2}', "version 2"),
        ('{"A": [[1, 2], [3, 4]]}', "odd sides"),
        ('{"A": [[1, 2, 3], [4]]}', "odd sides"),
        ('{"A": NaN}', "finite"),
        ('{"A": 1, "bias": 2}', "no 'bias'"),
        ('{"A": 1, "border": "open"}', "zero-flux"),
        ('{"layers": []}', "list of templates"),
    ],
)
def test_a_bad_template_file_is_refused(text, message, tmp_path):
    (tmp_path / "t.json").write_text(text)
    with pytest.raises(ss.InputError, match=message):
        load_template(tmp_path / "t.json")
