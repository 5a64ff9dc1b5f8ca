"""Each kernel against a slow and obvious version, on masked pictures and volumes."""

import itertools

import numpy as np
import pytest
from scipy import ndimage
from skimage.morphology import reconstruction

from swarmseg.core.geometry import Geometry
from swarmseg.core.image import Image
from swarmseg.core.neighbours import Lattice, Neighbourhood
from swarmseg.features import filter_kernels
from swarmseg.features.similar_means import similar_means
from swarmseg.segmentation.filters import frfcm
from swarmseg.segmentation.filters.rim_kernels import find_rims
from swarmseg.segmentation.filters.vote_kernels import relax

SHAPES = [(1, 9, 11), (5, 6, 4), (1, 1, 12), (4, 7, 1)]


def masked(shape, channels=1):
    rng = np.random.default_rng(sum(shape))
    planes = rng.normal(size=(channels, *shape)).astype(np.float32)
    planes[:, rng.random(shape) < 0.15] = np.nan
    return planes, Neighbourhood.of(Image(planes[0], "ZYX"))


def at(array, position):
    inside = all(0 <= p < size for p, size in zip(position, array.shape[-3:], strict=True))
    return array[..., *position] if inside else np.full(array.shape[:-3], np.nan)


@pytest.mark.parametrize(
    ("shape", "slice_gap", "radii", "size"),
    [
        ((1, 50, 50), 1, [0, 2, 2], 24),
        ((50, 50, 50), 1, [1, 1, 1], 26),
        ((50, 50, 50), 2, [1, 2, 2], 30),
        ((50, 50, 50), 5, [0, 2, 2], 24),
        ((1, 1, 1), 1, [0, 0, 0], 0),
    ],
)
def test_neighbours_are_the_physically_nearest(shape, slice_gap, radii, size):
    geometry = Geometry({"Z": slice_gap * 0.3, "Y": 0.3, "X": 0.3})
    neighbourhood = Neighbourhood.of(Image(np.zeros(shape), "ZYX", geometry=geometry))
    assert neighbourhood.radii.tolist() == radii
    assert len(neighbourhood.window) == size


@pytest.mark.parametrize("channels", [2, 4])
@pytest.mark.parametrize("shape", [*SHAPES, (1, 3, 131)])
def test_similar_means(shape, channels):
    planes, neighbourhood = masked(shape, channels)
    guide, own_share, expected, width = planes[::-1] * np.float32(0.7), 0.3, 1.0, 3.0
    lattice = Lattice.around(planes, neighbourhood.radii)
    rows, window = lattice.pack(planes), lattice.steps(neighbourhood.window)
    terms = own_share, expected, width
    out = similar_means(rows, lattice.pack(guide), lattice.valid, window, lattice.axes, *terms)
    patch = np.array(list(itertools.product(*(range(-r, r + 1) for r in neighbourhood.unit))))

    def distance(a, b):
        return np.nan_to_num(((at(guide, a) - at(guide, b)) ** 2).sum(), nan=expected)

    for here in np.argwhere(~np.isnan(planes[0])):
        weights, values = [1.0], [at(planes, here)]
        for there in here + neighbourhood.window:
            if not np.isnan(at(planes, there)[0]):
                mean = np.mean([distance(here + step, there + step) for step in patch])
                apart = own_share * distance(here, there) + (1 - own_share) * mean
                weights.append(np.clip(1 - (apart - expected) / width, 0, 1) ** 2)
                values.append(at(planes, there))
        wanted = np.average(values, axis=0, weights=weights)
        np.testing.assert_allclose(at(lattice.unpack(out), here), wanted, atol=1e-5)


@pytest.mark.parametrize("shape", [*SHAPES, (1, 20, 30)])
def test_medians(shape):
    planes, neighbourhood = masked(shape)
    lattice = Lattice.around(planes, neighbourhood.unit)
    out = np.zeros_like(lattice.valid)
    ring = lattice.steps(neighbourhood.ring)
    filter_kernels.medians(lattice.pack(planes[0]), lattice.valid, ring, out)

    def upper_median(values):
        values = np.sort(values[~np.isnan(values)])
        return values[len(values) // 2] if len(values) else np.nan

    size = 2 * neighbourhood.unit + 1
    wanted = ndimage.generic_filter(planes[0], upper_median, size, mode="constant", cval=np.nan)
    np.testing.assert_array_equal(lattice.planes(out), wanted + 0 * planes[0])


@pytest.mark.parametrize("shape", SHAPES[:2])
def test_reconstruction_given_steps_enough_is_scikit_images(shape, monkeypatch):
    monkeypatch.setattr(frfcm, "RECONSTRUCTION_STEPS", 100)
    values = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    opened = reconstruction(ndimage.minimum_filter(values, 3), values)
    wanted = reconstruction(ndimage.maximum_filter(opened, 3), opened, "erosion")
    found = frfcm.reconstructed(values[None], Neighbourhood.of(Image(values, "ZYX")))
    np.testing.assert_array_equal(found[0], wanted)


@pytest.mark.parametrize("k", [4, 70])
@pytest.mark.parametrize("shape", SHAPES)
def test_relax(shape, k):
    planes, neighbourhood = masked(shape, 2)
    rng = np.random.default_rng(1)
    lattice = Lattice.around(planes, neighbourhood.unit)
    rows, ring = lattice.pack(planes), lattice.steps(neighbourhood.ring)
    centers, pulls = rng.normal(size=(k, 2)), 6 * neighbourhood.weights(neighbourhood.ring)
    costs = 0.7 * ((rows.T[:, None] - centers) ** 2).sum(axis=-1)
    present = lattice.valid > 0
    nearest = np.where(present, costs.argmin(axis=1), -1).astype(np.int32)
    labels = np.where(present, rng.integers(0, k, len(present)), -1).astype(np.int32)
    margins = rng.random(len(present), np.float32)
    new = np.empty_like(labels), np.empty_like(margins)
    relax(
        np.ascontiguousarray(costs.T / 0.7, "f4"), 0.7, nearest, ring, pulls, labels, margins, *new
    )
    assert (new[0][~present] == -1).all()
    for i in np.flatnonzero(present):
        scores = {nearest[i]: -costs[i, nearest[i]]}
        for label, vote in zip(labels[i + ring], pulls * margins[i + ring], strict=True):
            if label >= 0:
                scores[label] = scores.get(label, -costs[i, label]) + vote
        best, second = sorted([*scores.values(), -np.inf], reverse=True)[:2]
        assert new[0][i] == max(scores, key=scores.get)
        assert new[1][i] == pytest.approx(np.tanh((best - second) / 2), abs=1e-5)


@pytest.mark.parametrize(
    ("values", "labels", "sources"),
    [
        ([0, 0, 2, 4, 7, 9, 9], [0, 0, 0, 1, 1, 2, 2], {3: 1, 4: 5}),
        ([0, 0, 5, 5, 9, 9, 9], [0, 0, 1, 1, 2, 2, 2], {}),  # a real band
        ([0, 0, 0, 5, 0, 0, 0], [0, 0, 0, 1, 0, 0, 0], {}),  # a real line
    ],
)
def test_only_ramps_between_two_other_classes_are_rims(values, labels, sources):
    rows, labels = np.pad(np.float32([values]), ((0, 0), (1, 1))), np.int32([-1, *labels, -1])
    found = find_rims(rows, labels, np.ones(3, bool), np.array([1]), np.ones(1), 5)
    assert dict(np.transpose(found) - 1) == sources


@pytest.mark.parametrize("shape", [(1, 70, 60), (9, 20, 21)])
def test_no_rim_is_lost_by_passing_over_pixels_far_from_two_other_classes(shape, monkeypatch):
    planes = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(1, *shape)), 2.5)
    neighbourhood = Neighbourhood.of(Image(planes[0], "ZYX"))
    lattice = Lattice.around(planes, neighbourhood.unit)
    rows, ring = lattice.pack(planes / planes.std()), neighbourhood.ring
    labels = np.where(lattice.valid > 0, np.digitize(rows[0], [-1, 0, 0.4, 1]), -1).astype("i4")
    ring = ring[lattice.steps(ring) > 0]
    case = rows, labels, np.ones(5, bool), lattice.steps(ring), neighbourhood.distances(ring), 10
    found = find_rims(*case)

    def every_line(padded, first, steps, reach, lines):
        lines[:] = (padded[first : first + len(lines)] >= 0) * ((1 << len(steps)) - 1)

    monkeypatch.setattr("swarmseg.segmentation.filters.rim_kernels._mark_lines", every_line)
    np.testing.assert_array_equal(found, find_rims(*case))
    assert len(found[0]) > 100


def test_mend_gives_a_suspect_the_value_that_most_neighbours_share():
    values = np.float32([[0, 0, 0, 9, 9], [0, 50, 0, 9, 9], [0, 0, np.nan, 9, 9]])[None]
    neighbourhood = Neighbourhood.of(Image(values, "ZYX"))
    lattice = Lattice(~np.isnan(values), neighbourhood.unit)
    row, suspects = lattice.pack(values, np.nan), np.flatnonzero(lattice.valid)
    sources, ring = np.empty_like(suspects), lattice.steps(neighbourhood.ring)
    filter_kernels.mend(
        row, suspects, row, ring, neighbourhood.weights(neighbourhood.ring), 2.0, sources
    )
    assert row[suspects[sources >= 0]].tolist() == [50]
    assert row[sources[sources >= 0]].tolist() == [0]
