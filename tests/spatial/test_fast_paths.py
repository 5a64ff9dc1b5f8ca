"""Short cuts for large or long inputs, each against the obvious way."""

import dask.array as da
import numpy as np
import pytest
from cluster_reference import slow_tally
from scipy import ndimage
from skimage import color, data

import swarmseg as ss
from swarmseg.cluster.frame import Frame
from swarmseg.cluster.models.kmeans import KMeansModel
from swarmseg.cluster.samples import Samples
from swarmseg.cluster.validity import Tally
from swarmseg.core import levels
from swarmseg.core.blocks import picked
from swarmseg.core.neighbours import Lattice, Neighbourhood
from swarmseg.core.sample import STRAY_SHARE, PixelSample
from swarmseg.core.sample_values import weighted_values
from swarmseg.features.base import Chain
from swarmseg.features.concatenation import Concatenation
from swarmseg.features.fusing import fused
from swarmseg.features.lab import to_lab
from swarmseg.features.linear import Projection
from swarmseg.features.log import Log
from swarmseg.features.scaling import Scaling
from swarmseg.features.similar_means import similar_means
from swarmseg.features.unit import UnitLength
from swarmseg.segmentation.block_classifier import traded
from swarmseg.segmentation.filters.specks import SpeckRemoval
from swarmseg.segmentation.line_classes import line_pass

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", ">i2", "?"])
def test_levels_are_counted_and_looked_up(dtype):
    values = RNG.integers(0, 2 if dtype == "?" else 1 << 16, (1025, 2050)).astype(dtype)[:, ::2]
    every, counts = levels.levels_of(values.dtype), levels.level_counts(values)
    found = np.repeat(every, counts)
    assert np.array_equal(np.sort(found), np.sort(values, None))
    for rule in (lambda x: 1 + (x > 0) + (x > 90), lambda x: x % 7):
        assert np.array_equal(levels.looked_up(rule(every).astype("u1"), values), rule(values))


@pytest.mark.parametrize("masked", [False, True])
def test_a_large_picture_is_labelled_through_its_table_in_place(masked):
    picture = RNG.integers(0, 256, (2100, 2200), np.uint8)
    mask = picture % 5 > 0 if masked else np.True_
    result = ss.segment(picture, 2, "otsu", mask=mask if masked else None)
    np.testing.assert_array_equal(result.labels, (1 + (picture > result.centers.mean())) * mask)


def test_lab_holds_beyond_black_and_white():
    values = RNG.normal(size=(3, 999)) * 10.0 ** RNG.integers(-4, 5, 999)
    np.testing.assert_allclose(to_lab(values).T, color.rgb2lab(values.T), rtol=1e-9, atol=1e-9)


def test_similar_means_do_not_depend_on_where_strips_begin():
    planes = RNG.normal(size=(2, 1, 300, 141)).astype(np.float32)
    neighbourhood = Neighbourhood.of(ss.Image(planes[0], "ZYX"))

    def means(piece):
        lattice = Lattice.around(piece, neighbourhood.radii)
        rows, window = lattice.pack(piece), lattice.steps(neighbourhood.window)
        out = similar_means(rows, rows, lattice.valid, window, lattice.axes, 0.3, 4.0, 6.0)
        return lattice.unpack(out)

    whole = means(planes)
    for top in range(0, 260, 40):  # Each of these is a single strip.
        piece = means(planes[:, :, top : top + 46])
        assert np.array_equal(piece[:, :, 3:-3], whole[:, :, top + 3 : top + 43])


@pytest.mark.parametrize("shape", [(1, 30, 40), (6, 7, 8), (1, 60, 1)])
@pytest.mark.parametrize("min_size", [2, 5, 12])
def test_specks_go_smallest_first_to_the_longest_border(shape, min_size):
    # With two classes no border is tied. Label 0 does not count.
    labels = 1 + (ndimage.gaussian_filter(RNG.normal(size=shape), 0.6) > 0).astype(np.uint8)
    labels[RNG.random(shape) < 0.1] = 0
    expected, limit = labels.copy(), 1
    while limit < min_size:
        limit, before = min(2 * limit, min_size), None
        while before is None or (limit == min_size and (before != expected).any()):
            before = expected.copy()
            for at in map(tuple, np.argwhere(labels)):
                patches, other = ndimage.label(expected == expected[at])[0], 3 - expected[at]
                patch = patches == patches[at]
                if patch.sum() < limit and other in expected[ndimage.binary_dilation(patch)]:
                    expected[patch] = other
    found = SpeckRemoval(min_size).relabel(labels[None], ss.Image(labels, "ZYX"), 2)
    assert np.array_equal(found[0], expected)


def series(length=150):
    return data.camera()[100:164, 200:264] + RNG.normal(0, 2, (length, 64, 64))


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_a_series_has_the_labels_of_its_pixels(dtype):
    frames = series().clip(0, 255).astype(dtype)
    mask = RNG.random(frames.shape) < 0.9
    expected = ss.segment(frames.reshape(-1, 64), 3, "fcm", mask=mask.reshape(-1, 64))
    for pixels in (frames, da.from_array(frames, (40, 64, 32))):
        found = ss.segment(ss.Image(pixels, "TYX", mask), 3, "fcm")
        assert np.array_equal(np.asarray(found.labels), expected.labels.reshape(frames.shape))
        assert np.array_equal(found.counts, expected.counts)


@pytest.mark.parametrize("dtype", ["u2", ">i2", "i4", "f4", "f8"])
def test_fused_spectral_features_are_those_of_the_chain(dtype):
    values = RNG.integers(0, 3000, (700, 5)).astype(dtype)
    values[0] = 0
    spaces = Chain(), Chain((Log(np.arange(5.0), np.full(5, 3.0)),)), Chain((UnitLength(),))
    weights = RNG.normal(size=(3, 15)) * np.repeat([1e-3, 1, 3], 5)
    chain = Chain((Concatenation(spaces), Projection(RNG.random(15), weights)))
    assert len(fused(chain)) == 1
    found, expected = fused(chain).rows(values), chain.rows(values)
    assert found.dtype == expected.dtype
    np.testing.assert_allclose(found, expected, atol=200 * np.finfo(found.dtype).eps)
    assert np.array_equal(fused(chain).rows(np.asfortranarray(values[301:])), found[:, 301:])


@pytest.mark.parametrize(("dtype", "unit"), [("f4", 1), ("f8", 1e-9)])
def test_a_line_pass_is_the_nearest_centre(dtype, unit):
    values = (unit * RNG.integers(0, 40, (140_000, 1))).astype(dtype)
    chain = Chain((Scaling(Frame.fit(values)),))
    classes = KMeansModel(chain.rows(np.array([[30], [4], [10]], dtype) * unit).T)  # with ties
    samples = Samples.of(chain.rows(values))
    labels, cost, sums = line_pass(values, chain, classes)
    assert np.array_equal(labels, classes.assign(samples.rows) + 1)
    np.testing.assert_allclose(cost, classes.statistics(samples).cost)
    np.testing.assert_allclose(sums, classes.statistics(samples).sums)


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 0, 1, 2), (3, 2, 1, 0)])
def test_the_sample_does_not_depend_on_layout_or_chunks(order):
    pixels = RNG.random((3, 500, 400, 2), np.float32)
    mask = RNG.random(pixels.shape[:3]) < 0.8
    laid = pixels.transpose(order).copy().transpose(np.argsort(order))
    lazy = da.from_array(pixels, (2, 300, 150, 2))
    found, expected = (weighted_values([ss.Image(each, "TYXC", mask)]) for each in (laid, lazy))
    assert found.count == expected.count == mask.sum() > len(found.values)
    assert np.array_equal(found.values, expected.values)
    assert np.array_equal(picked(laid, mask), pixels[mask])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("m", [1.0, 1.7, 2.0])
@pytest.mark.parametrize("count", [0, 5, 1003])
def test_stored_memberships_are_traded_and_tallied(dtype, m, count):
    shares = RNG.dirichlet(np.full(4, 0.05), count).T.astype(dtype, order="C")
    costs, labels = RNG.random(shares.shape).astype(dtype), RNG.integers(4, size=count, dtype="i4")
    expected = shares.copy()
    for column, label in zip(expected.T, labels, strict=True):
        column[[label, column.argmax()]] = column[[column.argmax(), label]]
    np.testing.assert_array_equal(traded(shares, labels), expected)
    found, cost = Tally.of_memberships(shares, costs, labels, m), (expected**m * costs).sum()
    slow = slow_tally(expected, np.ones(count), np.bincount(labels, minlength=4), cost)
    assert found.counts.tolist() == slow.counts.tolist()
    for name in ("cost", "squares", "entropy"):
        assert getattr(found, name) == pytest.approx(getattr(slow, name), 1e-5, 1e-6)


@pytest.mark.parametrize("dtype", ["u1", "f4"])
@pytest.mark.parametrize(
    ("axes", "shape"),
    [("YX", (900, 700)), ("YXC", (700, 800, 3)), ("ZYX", (70, 90, 110)), ("TYXC", (9, 30, 40, 2))],
)
def test_the_order_of_axes_in_memory_changes_nothing(axes, shape, dtype):
    pixels = (RNG.normal(0, 9, shape) + RNG.choice([60, 120, 190], shape)).astype(dtype)
    mask = RNG.random(shape[: len(axes.removesuffix("C"))]) > 0.1
    rows, columns = (
        ss.segment(ss.Image(laid(pixels), axes, laid(mask)), 3, "fcm")
        for laid in (np.ascontiguousarray, np.asfortranarray)
    )
    np.testing.assert_allclose(rows.centers, columns.centers, rtol=1e-5)
    assert (rows.labels == columns.labels).mean() > 0.9999
    np.testing.assert_array_equal(rows.model.apply(columns.image).labels, rows.labels)
    assert rows.objective == pytest.approx(columns.objective)


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "i8"])
@pytest.mark.parametrize("side", [3, 25, 200])
def test_the_robust_range_is_the_quantiles(dtype, side):
    sample = PixelSample([ss.Image(RNG.uniform(0, 250, (side, 10, 3)).astype(dtype), "YXC")])
    shares = [STRAY_SHARE, 0.5, 1 - STRAY_SHARE]
    expected = np.quantile(sample.thinned, shares, axis=0, method="inverted_cdf")
    np.testing.assert_array_equal(sample.robust_range, expected)
