"""Long series: light is corrected, and movement is not taken for it."""

import json

import dask.array as da
import numpy as np
import pytest
from skimage import data

import swarmseg as ss
from swarmseg.change.matching import match_images
from swarmseg.core.bands import Band

LENGTH, DARK = 200, 10
TIMES = np.arange(LENGTH)
LIGHTS = {
    "steady": np.ones(LENGTH),
    "fading": np.geomspace(1, 0.5, LENGTH),
    "flicker": np.r_[1, np.random.default_rng(0).uniform(0.7, 1.2, LENGTH - 1)],
    "one dim frame": np.where(TIMES == 77, 0.8, 1),
}


def still(top=100, side=64):
    return np.repeat(data.camera()[None, top : top + side, 200 : 200 + side], LENGTH, 0) * 0.8


def cells(seed):
    """Eight spots that wander, but stay in view."""
    rng = np.random.default_rng(seed)
    paths = rng.uniform(0, 52, (8, 2)) + rng.normal(0, 0.8, (LENGTH, 8, 2)).cumsum(0)
    profiles = np.exp(-((np.arange(64) - 6 - abs(paths % 104 - 52)[..., None]) ** 2) / 18)
    return 20 + 100 * profiles[:, :, 0].swapaxes(1, 2) @ profiles[:, :, 1]


def pan(seed):
    rng = np.random.default_rng(seed)
    picture, (start, end) = data.camera(), rng.uniform(0, 448, (2, 2))
    path = np.linspace(start, start + (end - start) * rng.choice([0.1, 0.3, 1]), LENGTH)
    return np.array([picture[y : y + 64, x : x + 64] for y, x in path.astype(int)]) * 0.8


def shake(seed):
    picture, corners = data.camera(), np.random.default_rng(seed).integers(0, 4, (LENGTH, 2))
    return np.array([picture[100 + y :, 200 + x :][:64, :64] for y, x in corners]) * 0.8


def filmed(scene, light, seed=0):
    lit = scene * LIGHTS[light].reshape(-1, *[1] * (scene.ndim - 1))
    return np.random.default_rng(seed).normal(lit + DARK, 2)


def correction(frames, axes="TYX", **fields):
    return match_images([ss.Image(frames, axes, **fields)]).corrections[0]


def errors(found, light):
    return np.abs(found.gain * LIGHTS[light][:, None] - 1)


@pytest.mark.parametrize("light", list(LIGHTS)[1:])
@pytest.mark.parametrize("side", [16, 50, 64, 200])
def test_the_light_on_a_still_scene_is_found(side, light):
    found = correction(filmed(still(side=side), light))
    slack = 6 if side == 16 else 1  # its cells are single pixels, with all their noise
    assert errors(found, light).max() < 0.015 * slack
    assert np.allclose(found.gain * DARK + found.offset, DARK, atol=2 * slack)


def test_flicker_is_found_under_heavy_noise():
    noise = np.random.default_rng(1).normal(0, 16, (LENGTH, 64, 64))
    assert errors(correction(filmed(still(), "flicker") + noise), "flicker").max() < 0.05
    assert correction(filmed(still(), "steady") + noise) is None


@pytest.mark.parametrize("seed", range(3))
def test_clouds_hide_no_flicker(seed):
    rng, scene = np.random.default_rng(seed), still()
    for frame, (y, x) in zip(scene[::2], rng.integers(0, 40, (LENGTH // 2, 2)), strict=True):
        frame[y : y + 24, x : x + 24] = rng.uniform(0, 255)
    assert np.quantile(errors(correction(filmed(scene, "flicker")), "flicker"), 0.97) < 0.01
    assert correction(filmed(scene, "steady")) is None


@pytest.mark.parametrize("light", ["fading", "flicker"])
@pytest.mark.parametrize("seed", range(5))
def test_the_light_on_moving_cells_is_found(seed, light):
    found = correction(filmed(cells(seed), light))
    assert (found.gain[:, 0] * LIGHTS[light]).std() < 0.6 * LIGHTS[light].std()


@pytest.mark.parametrize("seed", range(3))
def test_flicker_is_found_in_a_pan(seed):
    frames = filmed(pan(seed), "flicker")
    found, levels = correction(frames), frames.mean((1, 2))
    after = found.gain[:, 0] * levels + found.offset[:, 0]
    assert np.median(abs(np.diff(after))) < 0.2 * np.median(abs(np.diff(levels)))


@pytest.mark.parametrize(("scene", "count"), [(cells, 10), (pan, 40), (shake, 3)])
def test_movement_is_not_taken_for_light(scene, count):
    assert [seed for seed in range(count) if correction(filmed(scene(seed), "steady"))] == []


@pytest.mark.parametrize("seed", range(8))
def test_the_bleaching_of_cells_that_flash_is_found(seed):
    rng = np.random.default_rng(seed)
    y, x = np.indices((128, 128))
    spots = [
        np.exp(-((((y - u) ** 2 + (x - v) ** 2) / 16) ** 2))
        for u, v in rng.uniform(4, 124, (40, 2))
    ]
    scene = 100 + 200 * np.tensordot(1 + 2 * (rng.random((LENGTH, 40)) < 0.15), spots, 1)
    assert np.median(errors(correction(filmed(scene, "fading")), "fading")) < 0.15


@pytest.mark.parametrize("shape", [(1, 500), (500, 1), (4, 300), (256, 256)])
def test_thin_frames_and_masks_are_matched(shape):
    scene = np.random.default_rng(0).uniform(100, 300, shape)
    frames, (y, x) = filmed(np.broadcast_to(scene, (LENGTH, *shape)), "fading"), np.indices(shape)
    mask = np.broadcast_to((abs(y - x) < 8) | (min(shape) < 256), frames.shape)
    assert errors(correction(frames, mask=mask), "fading").max() < 0.05


def test_unrelated_frames_are_left_alone():
    corners = np.random.default_rng(0).integers(0, 448, (LENGTH, 2))
    picture = data.camera()
    crops = np.array([picture[y : y + 64, x : x + 64] for y, x in corners])
    for scene in (crops, crops[::10].repeat(10, 0), np.full(crops.shape, 100)):
        found = match_images([ss.Image(filmed(scene, "flicker"), "TYX")])
        assert (found.corrections, found.matched) == ((None,), (False,))


@pytest.mark.parametrize("elsewhere", [TIMES >= 120, TIMES % 2 == 1])
def test_bleaching_outlasts_an_empty_frame_and_a_jump_of_the_stage(elsewhere):
    scene = np.where(elsewhere[:, None, None], still(300), still())
    scene[50] = 0
    assert errors(correction(filmed(scene, "fading")), "fading").max() < 0.02


def test_each_band_has_its_own_light_unless_it_is_calibrated():
    lights = ["fading", "flicker", "fading"]
    frames = np.stack([filmed(still(), light) for light in lights], -1)
    found = correction(frames, "TYXC", band_info=(Band(), Band(), Band(unit="HU")))
    expected = 1 / np.transpose([LIGHTS["fading"], LIGHTS["flicker"], LIGHTS["steady"]])
    assert np.allclose(found.gain, expected, rtol=0.01)


def test_a_volume_a_small_mask_and_hot_pixels():
    volume = np.stack([still(top) for top in range(100, 340, 40)], 1)
    assert errors(correction(filmed(volume, "fading"), "TZYX"), "fading").max() < 0.01
    frames, mask = filmed(still(side=200), "fading"), np.zeros((LENGTH, 200, 200), bool)
    mask[:, 5:35, 10:45] = True
    assert errors(correction(np.where(mask, frames, 0), mask=mask), "fading").max() < 0.03
    frames = filmed(still(), "fading")
    frames[:, [9, 40], [50, 22]] = 60000
    assert errors(correction(frames), "fading").max() < 0.01


@pytest.mark.parametrize("scene", [still, lambda: cells(0)])
@pytest.mark.parametrize(("scale", "shift"), [(1e-30, 0), (1e30, 0), (1, 1e9)])
def test_the_gain_does_not_depend_on_the_units(scale, shift, scene):
    frames = filmed(scene(), "fading")
    assert np.allclose(correction(frames * scale + shift).gain, correction(frames).gain, rtol=1e-3)


@pytest.mark.parametrize("side", [64, 150])
def test_threads_chunks_and_layout_make_no_difference(side, monkeypatch):
    frames = filmed(still(side=side), "flicker").astype("f4")
    mask = np.random.default_rng(0).random(frames.shape) < 0.8
    frames[:, :9], frames[30] = np.nan, np.inf
    expected = correction(frames, mask=mask)
    assert np.median(errors(expected, "flicker")) < 0.01
    lazy = da.from_array(frames, (7, 50, 33))
    others = [
        correction(lazy, mask=mask),
        correction(lazy, mask=da.from_array(mask, 60)),
        correction(frames.transpose(1, 2, 0).copy(), "YXT", mask=mask.transpose(1, 2, 0)),
    ]
    for threads in "13":
        monkeypatch.setenv("SWARMSEG_THREADS", threads)
        others.append(correction(frames, mask=mask))
    for found in others:
        assert np.array_equal([found.gain, found.offset], [expected.gain, expected.offset])


def test_a_series_meets_other_images_at_its_ends():
    """The second film goes on from where the cells of the first came to rest."""
    scene = cells(0)
    first, second = filmed(scene, "fading"), filmed(scene[[-1] * LENGTH] / 2, "fading", 1)
    found = match_images(
        [ss.Image(2 * first[0], "YX"), *(ss.Image(f, "TYX") for f in (first, second))]
    )
    assert found.matched == (False, True, True)
    earlier, later = (each.gain[:, 0] for each in found.corrections[1:])
    assert earlier[0] == pytest.approx(2, rel=0.01)
    assert np.allclose(later * LIGHTS["fading"], earlier[-1], rtol=0.05)


@pytest.mark.parametrize(
    ("dtype", "scale", "kept"),
    [("u1", 1, "uint8"), (">i2", 20, "int16"), ("u1", 0.05, None), ("f4", 1, None)],
)
def test_whole_numbers_stay_whole_unless_they_are_coarse(dtype, scale, kept):
    assert correction((filmed(still(), "fading") * scale).astype(dtype)).whole_type == kept


def test_whole_numbers_become_floats_if_they_would_overflow():
    scene = still()
    scene[150:, :16, :16] = 330
    found = correction(filmed(scene, "fading").astype("u1"))
    assert found.whole_type is None
    assert errors(found, "fading").max() < 0.02


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
def test_a_fading_series_keeps_its_classes_in_a_saved_model(dtype, tmp_path):
    frames, path = filmed(still(), "fading").astype(dtype), tmp_path / "model.json"
    result = ss.segment(ss.Image(frames, "TYX"), 3, "fcm")
    assert (result.labels[-1] == result.labels[0]).mean() > 0.95
    result.model.save(path)
    for pixels in (frames, da.from_array(frames, (30, 40, 64))):
        again = ss.load_model(path).apply(ss.Image(pixels, "TYX"))
        assert np.array_equal(np.asarray(again.labels), result.labels)
    kept = json.dumps(correction(frames).whole_type)
    path.write_text(path.read_text().replace(f'"whole_type": {kept}', '"whole_type": "object"'))
    with pytest.raises(ss.InputError, match="whole_type"):
        ss.load_model(path)
