"""Each kernel against the slow reference that the CPU's is held to."""

import cluster_reference
import network_reference
import numpy as np
import pytest
import sfcm_reference
from shift_reference import share_that_agrees, shift_cases, slow_shift_pixels

from swarmseg.cluster.objective import FuzzyObjective, HardObjective
from swarmseg.cuda import clusters, gpu, network
from swarmseg.cuda.cluster_kernels import MEMBERSHIPS, TALLY, Layout
from swarmseg.cuda.sums import Split, totals
from swarmseg.edges.library import cross
from swarmseg.edges.network import run_network
from swarmseg.regions.shift import shift_pixels
from swarmseg.segmentation.filters.sfcm import spatial_fcm

pytestmark = pytest.mark.usefixtures("on_gpu")

COUNT = 37 if gpu.SIMULATED else 20_011


@pytest.mark.parametrize("case", list(shift_cases()))
def test_the_filter_matches_the_slow_version(case):
    values, *settings = case
    if gpu.SIMULATED:
        values = values[:, :3, :5, :4]
    expected = slow_shift_pixels(values, *settings)
    assert share_that_agrees(shift_pixels(values, *settings), expected) >= 0.995


@pytest.mark.parametrize("seed", [seed for seed in range(15) if seed % 5])
def test_the_network_matches_the_slow_version(seed):
    case = network_reference.random_case(seed)
    if gpu.SIMULATED:
        case |= {
            name: case[name][:, :19, :7] for name in ("inputs", "states") if np.ndim(case[name])
        }
        case["max_steps"] = min(case["max_steps"], 3)
    case["feedback"].flat[0] += 0.1
    (states, steps), expected = run_network(**case), network_reference.reference_network(**case)
    np.testing.assert_allclose(states, expected[0], atol=1e-4)
    assert steps == expected[1]


def test_the_network_counts_steps_until_it_settles(monkeypatch):
    monkeypatch.setattr(network, "_STEPS_UNWATCHED", 4)
    ring = np.pad(np.pad([[-1]], 1, constant_values=1), 2, constant_values=-1)
    inputs, feedback = ring[None].astype(np.float32), cross(3, 1).astype(np.float32)
    case = (inputs, 1.0, feedback, np.float32([[4]]), -1.0, "fixed", -1.0, 1.0, 10**9, 1e-4)
    (states, steps), expected = run_network(*case), network_reference.reference_network(*case)
    np.testing.assert_array_equal(states, expected[0])
    assert steps == expected[1]
    assert (states[0, 2:5, 2:5] > 0).all()


@pytest.mark.parametrize("name", sfcm_reference.CASES)
def test_spatial_fcm_matches_the_slow_version(name):
    planes, *settings, max_steps, tolerance = sfcm_reference.CASES[name]
    if gpu.SIMULATED:
        planes, max_steps = planes[:, :3, :3, :5], min(max_steps, 2)
    sfcm_reference.assert_matches_reference(spatial_fcm, (planes, *settings, max_steps, tolerance))


def assert_textbook_step(samples, centers, m):
    objective = FuzzyObjective(m) if m else HardObjective()
    cost, sums = objective.passes(samples, len(centers))(centers)
    with np.errstate(invalid="ignore"):  # A hard class may be empty.
        expected_cost, expected_centers = cluster_reference.slow_step(samples, centers, m)
        np.testing.assert_allclose(sums[:, :-1] / sums[:, -1:], expected_centers, atol=1e-4)
    assert cost == pytest.approx(expected_cost, rel=1e-5)


def assert_textbook_classes(samples, centers, m):
    shares, squared = cluster_reference.slow_memberships(samples, centers, m)
    rows = gpu.to_gpu(samples.rows)
    labels = clusters.classify(rows, centers)[0].copy_to_host()
    assert (labels == squared.argmin(axis=1) + 1).mean() > 0.9999
    found = clusters.classify(rows, centers, m, MEMBERSHIPS)[0].copy_to_host()
    np.testing.assert_allclose(found.reshape(shares.shape), shares, atol=1e-5)
    tallied, tally = clusters.classify(rows, centers, m, TALLY)
    np.testing.assert_array_equal(tallied.copy_to_host(), labels)
    cost = (shares ** (m or 1) * squared).sum()
    expected = cluster_reference.slow_tally(
        shares.T, np.ones(len(labels)), np.bincount(labels - 1, None, len(centers)), cost
    )
    assert tally.counts.tolist() == expected.counts.tolist()
    for name in ("cost", "squares", "entropy"):
        assert getattr(tally, name) == pytest.approx(getattr(expected, name), rel=1e-5)


@pytest.mark.parametrize(
    ("channels", "dtype", "m"),
    [(1, "f8", 7.0), (2, "f4", 1.25), (3, "f4", 2.0), (3, "f4", None), (11, "f4", 1.7)],
)
def test_a_pass_is_the_textbook_step(channels, dtype, m):
    samples, centers = cluster_reference.random_case(channels, channels, dtype, COUNT)
    assert_textbook_step(samples, centers, m)
    assert_textbook_classes(samples, centers, m)


@pytest.mark.parametrize(
    "layout", [Layout(8, 1, 2, True, Split(8, 1, 2)), Layout(4, 2, 4, False, Split(2, 2, 5))]
)
def test_threads_that_share_a_pixel_agree(monkeypatch, layout):
    monkeypatch.setattr(Layout, "fitting", lambda *shape: layout)
    assert_textbook_step(*cluster_reference.random_case(0, 9, count=13, k=3), 2.0)


@pytest.mark.skipif(gpu.SIMULATED, reason="too slow to simulate")
@pytest.mark.parametrize(
    ("channels", "k", "dtype"),
    [
        *[(*shape, "f4") for shape in [(200, 8), (224, 16), (1000, 5), (45, 17), (6, 64), (4, 1)]],
        (40, 64, "f8"),
        (2000, 3, "f8"),
    ],
)
def test_many_bands_or_classes(channels, k, dtype):
    samples, centers = cluster_reference.random_case(0, channels, dtype, 3001, k)
    assert_textbook_step(samples, centers, 1.5)
    assert_textbook_classes(samples, centers, 1.5)


@pytest.mark.parametrize("channels", [3, 11])
def test_blocks_that_take_many_tiles(monkeypatch, channels):
    monkeypatch.setattr(gpu, "_BUSY_BLOCKS", gpu._FEWEST_BLOCKS)
    samples, centers = cluster_reference.random_case(
        0, channels, count=COUNT * (1 if gpu.SIMULATED else 9)
    )
    assert_textbook_step(samples, centers, 2.0)
    assert_textbook_classes(samples, centers, 2.0)


def test_totals_take_every_term_once():
    terms = np.random.default_rng(0).integers(1, 1 << 24, (3, 33 * gpu.THREADS + 1))
    assert totals(gpu.to_gpu(terms, np.float32), 3).tolist() == terms.sum(axis=1).tolist()


def test_samples_that_do_not_fit_go_through_in_pieces(monkeypatch):
    monkeypatch.setattr(gpu, "has_room", lambda size: False)
    monkeypatch.setattr("swarmseg.core.device._GPU_BLOCK_VALUES", COUNT)
    assert_textbook_step(*cluster_reference.random_case(0, 3, count=COUNT), 2.0)


@pytest.mark.parametrize("m", [1 + 1e-9, 2.0])
def test_a_pixel_on_a_centre_is_wholly_in_its_class(m):
    centers = np.array([[0.0], [3.0], [1e12]])
    shares = clusters.classify(gpu.to_gpu(centers, np.float32), centers, m, MEMBERSHIPS)[0]
    np.testing.assert_allclose(shares.copy_to_host(), np.eye(3).ravel(), atol=1e-6)
