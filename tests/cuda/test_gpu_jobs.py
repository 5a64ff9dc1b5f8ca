"""Whole jobs on the GPU against the same jobs on the CPU."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import swarmseg as ss
from swarmseg.core import sample, sample_values
from swarmseg.cuda import gpu
from swarmseg.edges import simulate
from swarmseg.features.base import Chain
from swarmseg.regions import mean_shift_filter

SHAPE = (5, 6) if gpu.SIMULATED else (301, 403)
needs_hardware = pytest.mark.skipif(gpu.SIMULATED, reason="needs a real GPU")


def picture(channels, dtype="u1", shape=SHAPE):
    """Three noisy stripes."""
    rng = np.random.default_rng(channels)
    stripes = np.arange(shape[-1]) * 3 // shape[-1]
    means = np.array([[20], [60], [100]]) + rng.uniform(-9, 9, (3, channels))
    return (means[stripes] + rng.uniform(-9, 9, (*shape, channels))).astype(dtype)


def holes(shape=SHAPE):
    return np.random.default_rng(0).random(shape) > 0.2


def assert_same_classes(found, expected):
    assert (np.asarray(found.labels) == np.asarray(expected.labels)).mean() >= 0.999
    assert found.labels.dtype == expected.labels.dtype
    np.testing.assert_allclose(found.centers, expected.centers, rtol=1e-3)
    np.testing.assert_allclose(found.counts, expected.counts, rtol=1e-3)
    np.testing.assert_allclose(found.memberships(), expected.memberships(), atol=1e-3)
    assert found.objective == pytest.approx(expected.objective, rel=1e-3)
    assert found.scores == pytest.approx(expected.scores, rel=1e-3, abs=1e-6)


@pytest.mark.parametrize(
    ("image", "options"),
    [
        (picture(5, "u2"), {"mask": holes(), "standardize": True}),
        (picture(3), {"method": "kmeans", "colorspace": "lab"}),
        (picture(3, ">f4")[::-1], {"m": 1.5}),
        (picture(3, "f2"), {}),
        (picture(3, "i8") + 2**60, {}),
        (picture(1, "f8") * 1e-20, {}),
        (np.moveaxis(np.moveaxis(picture(5, "i2"), -1, 0).copy(), 0, -1), {}),
        (picture(1), {"method": "sfcm", "mask": holes()}),
        (picture(1, "u2") + 100, {"method": "sfcm", "bias_field": True}),
    ],
)
def test_segment(used, image, options):
    expected = ss.segment(image, 3, channel_axis=-1, **options)
    assert not used
    assert_same_classes(ss.segment(image, 3, channel_axis=-1, device="cuda", **options), expected)
    assert used


def strokes():
    examples = np.zeros(SHAPE, "u1")
    examples[:, 0], examples[:, SHAPE[1] // 2], examples[:, -1] = 1, 2, 3
    return examples


def with_fill(image):
    image[: len(image) // 4] = 0
    return image


@needs_hardware
@pytest.mark.parametrize(
    ("image", "options"),
    [
        (picture(3), {"n_classes": "auto"}),
        (with_fill(picture(6, "u2")), {}),
        (picture(60, "u2"), {}),
        (picture(3), {"effort": "fast"}),
        (picture(3), {"effort": "thorough"}),
        (picture(3), {"examples": strokes()}),
        (picture(3), {"merge": "1+3"}),
        (picture(3), {"min_size": 9}),
        (picture(3), {"smooth": True}),
        *[(picture(3), {"method": name}) for name in ("gmm", "otsu", "frfcm", "meanshift")],
        *[
            (picture(3), {"features": name})
            for name in ("log", "unit", "whiten", "pca", "stains", "texture", "nd:1:2")
        ],
    ],
)
def test_every_option_gives_the_answer_of_the_cpu(used, image, options):
    options = {"n_classes": 3, "channel_axis": -1, **options}
    expected = ss.segment(image, **options)
    assert_same_classes(ss.segment(image, device="cuda", **options), expected)


@needs_hardware
@pytest.mark.parametrize(
    "job",
    [
        lambda image: ss.detect_change(image, np.roll(image, 40, axis=1)),
        lambda image: ss.segment(ss.Image(np.stack([image, image // 2]), "TYXC"), 3).labels,
        ss.detect_edges,
        ss.find_objects,
    ],
)
def test_other_jobs_give_the_answer_of_the_cpu(used, job):
    expected = job(picture(3))
    with ss.on_device("cuda"):
        assert np.mean(job(picture(3)) == expected) >= 0.999


def test_the_polish_on_pixels(used, monkeypatch):
    image = picture(3, "f4")
    whole = sample_values.weighted_values([ss.Image(image, "YXC")])
    fifth = sample_values.WeightedValues(whole.values[::5], None, whole.count, 5)
    monkeypatch.setattr(sample, "weighted_values", lambda *asked: fifth)
    expected = ss.segmentation.fit_model([image], 3).centers
    found = ss.segmentation.fit_model([image], 3, device="cuda").centers
    np.testing.assert_allclose(found, expected, atol=1e-3)
    assert used


@pytest.mark.parametrize("method", ["fcm", "sfcm"])
def test_blocks_leave_no_seam(used, monkeypatch, method):
    shape = (14, 2, 3) if gpu.SIMULATED else (70, 50, 60)
    image, options = picture(1, "f4", shape)[..., 0], {"channel_axis": None, "mask": holes(shape)}
    expected = ss.segment(image, 3, method, **options)
    monkeypatch.setattr("swarmseg.core.device._GPU_BLOCK_VALUES", image.size // 3)
    assert_same_classes(expected.model.apply(image, **options, device="cuda"), expected)
    assert used


def test_a_lazy_result_keeps_its_device(used):
    dask_array = pytest.importorskip("dask.array")
    expected = ss.segment(picture(3), 3)
    lazy = dask_array.from_array(picture(3), (SHAPE[0] // 2 + 1, -1, -1))
    found = expected.model.apply(lazy, device="cuda")
    for ask in (lambda: found.counts, found.labels.compute, lambda: found.memberships().compute()):
        used.clear()
        ask()
        assert used
    assert_same_classes(found, expected)


@pytest.mark.parametrize("method", ["fcm", "sfcm"])
def test_the_gpu_is_free_while_the_cpu_finds_features(used, monkeypatch, method):
    expected, free = ss.segment(picture(3), 3, method, features="log"), []

    def try_turn():
        free.append(gpu._turn.acquire(blocking=False))
        if free[-1]:
            gpu._turn.release()

    def rows(chain, values, find=Chain.rows):
        other.submit(try_turn).result()
        return find(chain, values)

    monkeypatch.setattr(Chain, "rows", rows)
    monkeypatch.setattr("swarmseg.cuda.pixels.BLOCK_VALUES", picture(3).size // 4)
    with ThreadPoolExecutor(1) as other:
        assert_same_classes(expected.model.apply(picture(3), device="cuda"), expected)
    assert used
    assert set(free) == {True}


@needs_hardware
def test_jobs_on_new_threads_do_not_mix(used):
    results = [ss.segment(picture(3), k, "fcm") for k in (2, 3)] * 4
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda each: each.model.apply(picture(3), device="cuda"), results)
    for pair in zip(found, results, strict=True):
        assert_same_classes(*pair)


def test_too_many_classes_are_left_to_the_cpu(used):
    image = np.arange(70.0).reshape(7, 10)
    assert ss.segment(image, 70, "kmeans", device="cuda").labels.ravel().tolist() == [*range(1, 71)]
    assert not used


@pytest.mark.parametrize("channels", [1, 3, 5])
def test_the_mean_shift_filter(used, channels):
    image, options = picture(channels), {"channel_axis": -1, "mask": holes()}
    expected = mean_shift_filter(image, 2, **options)
    found = mean_shift_filter(image, 2, device="cuda", **options)
    assert np.isclose(found, expected, atol=0.01, equal_nan=True).all(-1).mean() >= 0.999
    assert used


def test_regions(used):
    np.testing.assert_array_equal(
        ss.find_regions(picture(3), 3, device="cuda"), ss.find_regions(picture(3), 3)
    )
    assert used


def test_a_template(used):
    expected = ss.detect_edges(holes(), template="hole-filling")
    found = ss.detect_edges(holes(), template="hole-filling", device="cuda")
    np.testing.assert_array_equal(found, expected)
    assert used


@needs_hardware
@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_arrays_that_are_on_the_gpu(library):
    module = pytest.importorskip(library)
    send = module.asarray if library == "cupy" else lambda array: module.tensor(array).cuda()
    expected = ss.segment(picture(3), 3, mask=holes())
    for device in ("cpu", "cuda"):
        found = ss.segment(send(picture(3)), 3, mask=send(holes()), device=device)
        assert_same_classes(found, expected)
    found = simulate("hole-filling", send(holes()).T, device="cuda")
    np.testing.assert_array_equal(found.output, simulate("hole-filling", holes().T).output)
    there = send(picture(3, "f4"))
    address = gpu.to_gpu(there, np.float32).__cuda_array_interface__["data"][0]
    assert address == there.__cuda_array_interface__["data"][0]


@needs_hardware
def test_every_run_gives_one_answer():
    image = picture(40, "u2", (700, 700))
    first, second = (ss.segment(image, 3, channel_axis=-1, device="cuda") for _ in range(2))
    assert first.objective == second.objective
    np.testing.assert_array_equal(first.centers, second.centers)


@needs_hardware
def test_running_out_of_memory_is_one_line():
    with pytest.raises(ss.InputError, match="GPU is out of memory"):
        gpu.task(gpu.empty)(1 << 42, np.uint8)
