import numpy as np
import pytest
from object_scenes import packed
from scipy import ndimage

from swarmseg.features.local import local_extreme
from swarmseg.objects import filters, pieces
from swarmseg.objects.holes import fill_holes
from swarmseg.objects.watershed import basins, distance_inside

SHAPES = [(1, 23, 150), (7, 9, 11), (1, 2, 3)]


def noise(shape, seed=0):
    return np.random.default_rng(seed).random(shape, np.float32)


@pytest.mark.parametrize("shape", SHAPES)
def test_filters_agree_with_scipy(shape):
    values, sigmas = noise(shape), (1.2, 0.8, 2.5)
    expected = ndimage.gaussian_filter(values, sigmas, mode="nearest", truncate=3)
    np.testing.assert_allclose(filters.blur(values, sigmas), expected, atol=1e-6)
    expected = ndimage.maximum_filter(values, (3, 1, 13), mode="nearest")
    np.testing.assert_array_equal(local_extreme(values, (1, 0, 6), np.maximum), expected)


def test_a_slope_survives_blurring_shrinking_and_enlarging():
    slope = np.tensordot([1, 2, -3], np.mgrid[:8, :12, :20], 1).astype(np.float32)
    np.testing.assert_allclose(filters.blur(slope, (1, 2, 2), keep_slopes=True), slope, atol=1e-4)
    small = filters.shrink(slope, (2, 3, 4))
    np.testing.assert_allclose(small, slope.reshape(4, 2, 4, 3, 5, 4).mean((1, 3, 5)))
    inner = np.s_[1:-1, 1:-1, 2:-2]
    large = filters.enlarge(small, (2, 3, 4), slope.shape)
    np.testing.assert_allclose(large[inner], slope[inner], atol=1e-4)


def test_impulses_take_the_median_of_five_and_the_rest_stay():
    values = noise((1, 12, 14))
    cross = ndimage.generate_binary_structure(2, 1)[None]
    median = ndimage.median_filter(values, footprint=cross)
    expected = np.where(np.abs(values - median) > 0.3, median, values)
    inner = np.s_[:, 1:-1, 1:-1]
    np.testing.assert_array_equal(filters.without_impulses(values, 0.3)[inner], expected[inner])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("share", [0.5, 0.99])
def test_distances_agree_with_scipy(shape, share):
    inside = noise(shape) < share
    inside[0, 0, 0] = False
    expected = ndimage.distance_transform_edt(inside, (3, 1, 1.5))
    np.testing.assert_allclose(distance_inside(inside, (3, 1, 1.5)), expected, rtol=1e-6)


@pytest.mark.parametrize("shape", SHAPES)
def test_each_pixel_is_in_the_basin_of_its_steepest_neighbour(shape):
    relief, inside, spacing = noise(shape), noise(shape, 1) < 0.8, np.array([2, 1, 1])
    labels, count = basins(relief, inside, spacing)
    assert ((labels > 0) == inside).all()
    places, peaks = np.argwhere(inside), []
    for place in places:
        steps = np.abs(places - place)
        near = places[(steps.max(1) == 1) & (steps.sum(1) < 3)]
        slopes = (relief[*near.T] - relief[*place]) / np.linalg.norm(
            (near - place) * spacing, axis=1
        )
        if slopes.max(initial=0) > 0:
            assert labels[*place] == labels[*near[slopes.argmax()]]
        else:
            peaks.append(labels[*place])
    assert peaks == list(range(1, count + 1))


def test_level_ground_is_one_basin():
    assert basins(np.zeros((3, 4, 5), np.float32), np.ones((3, 4, 5), bool), (1, 1, 1))[1] == 1


@pytest.mark.parametrize("seed", range(3))
def test_small_enclosed_holes_are_filled(seed):
    inside = noise((1, 30, 40), seed) < 0.6
    holes = ndimage.label(ndimage.binary_fill_holes(inside[0]) & ~inside[0])[0]
    expected = inside | ((holes > 0) & (np.bincount(holes.ravel())[holes] <= 4))
    fill_holes(inside, 4)
    np.testing.assert_array_equal(inside, expected)


def test_a_gap_between_two_labels_is_not_a_hole():
    labels = np.array([[[1, 1, 1, 1, 2], [1, 0, 1, 0, 2], [1, 1, 1, 2, 2]]], np.int32)
    fill_holes(labels, 9)
    assert labels[0, 1].tolist() == [1, 1, 1, 0, 2]


def test_pieces_sum_their_pixels_and_faces_and_merge_as_their_labels_would():
    labels = packed((10, 24, 24), 5, 9, spacing=(2, 1, 1))
    distance, brightness = noise(labels.shape), noise(labels.shape, 1)

    def of(numbers):
        return pieces.Pieces.of(numbers, labels.max(), distance, brightness, (2, 1, 1))

    found = of(labels)
    first, second = found.pairs[0]
    inside, padded = labels == first, np.pad(labels, 1, constant_values=-1)
    faces = dict.fromkeys(range(-1, labels.max() + 1), 0)
    for axis, area in enumerate((1, 2, 2)):
        for way in (-1, 1):
            for other in np.roll(padded, way, axis)[1:-1, 1:-1, 1:-1][inside]:
                faces[other] += area
    row, places = found.sums[first], np.argwhere(inside)
    assert (row[pieces.CUT], row[pieces.OUTLINE]) == (faces[-1], faces[0])
    assert found.contacts[0, 0] == faces[second]
    assert row[pieces.BRIGHTNESS] == pytest.approx(brightness[inside].sum())
    np.testing.assert_allclose(row[pieces.SECOND :], (places.T @ places)[np.triu_indices(3)])
    merged = found.merged(np.array([first]), np.array([second]))[0]
    expected = of(np.where(labels == second, first, labels).astype(np.int32))
    for name in ("sums", "pairs", "contacts", "saddles"):
        np.testing.assert_allclose(getattr(merged, name), getattr(expected, name), err_msg=name)
