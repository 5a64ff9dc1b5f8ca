"""The default detector's fused kernels, against the simulator and plain NumPy."""

import numpy as np
import pytest
from scipy import ndimage

from swarmseg.edges import (
    Template,
    context,
    edge_strength,
    gradients,
    linking,
    multilayer,
    ridges,
    simulate,
)
from swarmseg.edges.binary import BitGrid
from swarmseg.edges.channels import HEADROOM, Channels

INNER = (slice(8, -8),) * 2


def cells(*shape):
    return np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32)


def log_sizes(sizes):
    ratios = (np.array(sizes, float) + gradients.FAINT_GRADIENT) / ridges.TYPICAL_GRADIENT
    return np.minimum(np.log(ratios) / ridges.LOG_RANGE, 1)


@pytest.mark.parametrize("dtype", ["u1", "i8", "f2", ">f4", bool])
@pytest.mark.parametrize("bands", [3, 4])
def test_channels_are_a_clipped_mixture(dtype, bands):
    pixels = (cells(5, 7, bands) * 4 + 4).astype(dtype)[:, ::-1]
    channels = Channels(np.arange(bands) + 1.0, cells(2, bands).astype(float), np.zeros(2))
    valid = cells(5, 7) > -0.5
    wanted = ((pixels - channels.centre) @ channels.mixture.T).clip(-1, 1) * valid[..., None]
    np.testing.assert_allclose(channels(pixels, valid), np.moveaxis(wanted, -1, 0), atol=1e-6)


@pytest.mark.parametrize("weights", [ridges.NARROW, ridges.WIDE])
def test_a_blur_is_two_layers(weights):
    inputs = cells(2, 24, 32)
    wanted = simulate([Template(B=weights[:, None]), Template(B=[weights])], inputs).output
    np.testing.assert_allclose(
        gradients.blur(inputs, weights)[:, *INNER], wanted[:, *INNER], 0, 1e-6
    )


def test_gradients_their_sums_and_their_ridges():
    raw = cells(4, 48, 64) / HEADROOM
    fine = gradients.blur(raw, ridges.NARROW)
    smooth, valid = gradients.blur(fine, ridges.WIDE), (cells(48, 64) > -0.8).astype(np.float32)

    def terms(planes):
        y, x = np.gradient(planes.astype(float), axis=(1, 2))
        return np.array([x * x + y * y, x * x - y * y, 2 * x * y]).sum(1)

    tensor = np.empty((gradients.TENSOR_PLANES, 48, 64), np.float32)
    sums = gradients.measure_gradients(raw, fine, smooth, valid, tensor)
    trace, cos, sin = terms(smooth) + 0.3 * terms(fine)
    wanted = np.array([np.sqrt(trace), cos, sin, np.sqrt(terms(fine)[0])])
    np.testing.assert_allclose(tensor[:, *INNER], wanted[:, *INNER], 1e-3, 1e-11)

    summed = [valid, *fine[:3], abs(raw - fine)[0]]
    for planes in fine, smooth:
        size = np.sqrt(terms(planes)[0])
        summed += [size, *terms(planes)[1:] / (size + gradients.FAINT_GRADIENT / 100)]
    summed = np.dstack([*summed, np.sqrt(terms(smooth[1:])[0])]) * valid[..., None]
    wanted = summed.reshape(12, 4, 16, 4, -1).sum((1, 3))
    np.testing.assert_allclose(np.dstack(sums)[2:-2, 2:-2], wanted[2:-2, 2:-2], 1e-3, 1e-7)

    size, peaks = np.sqrt(trace), np.zeros(valid.shape, bool)
    for axis, along in (1, (trace + cos) / 2), (0, (trace - cos) / 2):
        rivals = [np.roll(size, k, axis) + (abs(k) - 1) * 0.0005 / HEADROOM for k in (-2, -1, 1, 2)]
        peaks |= (size > np.max(rivals, 0)) & (2 * along > trace - along)
    wanted = np.flatnonzero(np.pad((peaks & (valid > 0))[16:-16, 16:-16], 16))
    assert len(wanted) > 20
    np.testing.assert_array_equal(gradients.ridge_pixels(tensor, valid, 16), wanted)


@pytest.mark.parametrize("shape", [(64, 80), (61, 35)])
def test_the_cues_of_a_ridge(shape):
    pixels = ndimage.gaussian_filter(cells(*shape, 3), 2, axes=(0, 1)) * 4
    channels = Channels(np.zeros(3), np.eye(3) / HEADROOM, np.zeros(3))
    (found,), _ = ridges.find_ridges(pixels, None, channels)

    def blurred(planes, weights):
        return ndimage.correlate(planes, np.outer(weights, weights)[None])

    raw = np.pad(np.moveaxis(pixels, -1, 0) / HEADROOM, [(0, 0), (16, 16), (16, 16)], "symmetric")
    fine = blurred(raw, ridges.NARROW)
    smooth = blurred(fine, ridges.WIDE)
    places, cues = found.places + 16, found.cues
    assert cues.shape[1] > 100
    angle = np.arctan2(cues[12], cues[11]) / 2
    normal, tangent = np.array([[np.sin(angle), np.cos(angle)], [np.cos(angle), -np.sin(angle)]])
    slopes, fine_slopes = (np.array(np.gradient(each, axis=(1, 2))) for each in (smooth, fine))
    size = np.sqrt((slopes**2 + 0.3 * fine_slopes**2).sum((0, 1)))

    def at(planes, distance=0, direction=normal):
        return planes[..., *(places + np.rint(distance * direction).astype(int))]

    def across(distance):
        return (at(slopes, distance) * normal[:, None]).sum(0)

    def length(parts):
        return np.linalg.norm(parts, axis=0)

    changes = [[length(across(0) - across(side * d)) for d in (3, 7)] for side in (-1, 1)]
    beside, ahead = [at(size, 7), at(size, -7)], [at(size, 4, tangent), at(size, -4, tangent)]
    step = (at(smooth, 7) - at(smooth, -7)) / 14
    sizes = [length(length(at(fine_slopes))), length(across(0)), length(across(0)[1:])]
    sizes += [length((at(slopes) * tangent[:, None]).sum(0)), np.max(changes, 1).min(0)]
    sizes += [*np.sort(beside, 0)[::-1], *np.sort(ahead, 0)[::-1], abs(step[0]), length(step[1:])]
    np.testing.assert_allclose(cues[: ridges.SIZES], log_sizes(sizes), atol=2e-3)
    np.testing.assert_allclose(cues[13], (at(smooth)[0] * HEADROOM).clip(-1, 1), atol=1e-5)


def test_the_inputs_of_each_grid(monkeypatch):
    monkeypatch.setattr(context, "_CELLS_PER_TASK", 100)  # bands of odd heights
    pixels = ndimage.gaussian_filter(cells(80, 112, 3), 2, axes=(0, 1)) * 4
    channels = Channels(np.zeros(3), np.eye(3) / HEADROOM, np.zeros(3))
    valid = np.ones((80, 112), bool)
    valid[15:50, 30:70] = False
    _, sums = ridges.find_ridges(pixels, valid, channels)
    faint = gradients.FAINT_GRADIENT
    for level, grid in enumerate(context.context_inputs(sums)):
        sums = sums.reshape(len(sums), len(grid), -1, grid.shape[1], 2 if level else 1).mean((2, 4))
        means = sums / np.where(sums[0] > 0, sums[0], np.nan)
        rimmed = np.pad(means[1:4], [(0, 0), (1, 1), (1, 1)], constant_values=np.nan)
        y, x = np.nan_to_num(np.gradient(rimmed, axis=(1, 2)))[..., 1:-1, 1:-1] / np.sqrt(
            8 << level
        )
        squares = x * x + y * y
        wanted = [
            *log_sizes([*means[[4, 5, 8, 11]], np.sqrt(squares[0]), np.sqrt(squares[1:].sum(0))]),
            *means[6:8] / (means[5] + faint),
            *means[9:11] / (means[8] + faint),
            *np.sum([x * x - y * y, 2 * x * y], 1) / (squares.sum(0) + faint**2),
            *(means[1:4] * HEADROOM).clip(-1, 1),
            sums[0] / 16,
        ]
        assert not sums[0].all()
        np.testing.assert_allclose(grid, np.dstack(np.where(sums[0], wanted, 0)), atol=1e-4)
        assert np.abs(grid).max() <= 1


@pytest.mark.parametrize("shape", [(1, 1), (5, 3), (6, 19)])
@pytest.mark.parametrize("number", [0, 2])
def test_a_stage_is_a_sum_of_the_simulators_layers(number, shape):
    stage = multilayer.fitted_stages()[number]
    inputs = cells(*shape, stage.control.shape[2])
    outputs = multilayer.settle(stage, inputs)
    for layer in 0, 7, 15:
        templates = np.moveaxis(stage.control[..., layer], -1, 0)
        states = [simulate(Template(B=B), inputs[..., i]).state for i, B in enumerate(templates)]
        wanted = (np.sum(states, 0) + stage.bias[layer]).clip(-1, 1)
        np.testing.assert_allclose(outputs[..., layer], wanted, atol=1e-5)


def test_the_stages_go_down_the_grids_and_back(monkeypatch):
    monkeypatch.setattr(multilayer, "_CELLS_PER_TASK", 30)
    grids = [cells(12 >> level, 20 >> level, 16) for level in range(3)]
    stages = iter(multilayer.fitted_stages())

    def layer(*inputs):
        stage, padded = next(stages), np.pad(np.dstack(inputs), [(1, 1), (1, 1), (0, 0)], "edge")
        windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (0, 1))
        return (np.einsum("yxcij,ijcl->yxl", windows, stage.control) + stage.bias).clip(-1, 1)

    outputs = [layer(layer(grids[0]))]
    for grid in grids[1:]:
        pooled = outputs[-1].reshape(len(grid), 2, -1, 2, 16).mean((1, 3))
        outputs.append(layer(layer(pooled, grid)))
    wanted = outputs.pop()
    for finer in outputs[::-1]:
        wanted = layer((finer + wanted.repeat(2, 0).repeat(2, 1)) / 2)
    np.testing.assert_allclose(multilayer.context_of(grids), wanted, atol=1e-4)


def test_ridges_read_the_context_between_its_cells():
    grid, cues = cells(6, 7, 16), cells(ridges.CUES, 43)
    places = np.random.default_rng(0).integers(0, [[24], [28]], (2, 43), np.int32)
    between = (places + 0.5) / 4 - 0.5
    seen = np.array([ndimage.map_coordinates(g, between, None, 1, "nearest") for g in grid.T.mT])
    aligned = (cues[11] * (seen[:2] - seen[2:4]) + cues[12] * (seen[4:6] - seen[6:8])) / 3
    hidden, last = multilayer.fitted_stages()[-2:]
    outputs = (np.vstack([seen, aligned, cues]).T @ hidden.control[0, 0] + hidden.bias).clip(-1, 1)
    wanted = 1 / (1 + np.exp(-(outputs @ last.control.ravel() + last.bias).astype(float)))
    chances = multilayer.edge_chances(ridges.Ridges(places, cues, np.ones(43, bool)), grid)
    np.testing.assert_allclose(chances, wanted, atol=1e-4)


@pytest.mark.parametrize("shape", [(90, 61), (90, 64), (150, 250)])
def test_black_and_white_layers_are_the_simulators(shape):
    picture, grid = cells(*shape) > np.linspace(-0.9, 0.95, shape[1]), BitGrid(shape)
    pairs = [*linking.RAYS[0], *linking.RAYS[1], *linking.CLOSINGS]
    for layer in linking.GROW, linking.CROWDED, *linking.THIN, *sum(pairs, ()):
        wanted = simulate(layer, picture).output > 0
        assert 0 < wanted.mean() < 1
        found = grid.respond(grid.packed(picture), layer)
        np.testing.assert_array_equal(grid.unpacked(found), wanted)
        np.testing.assert_array_equal(found, grid.packed(wanted))  # The rim stays white.


@pytest.mark.parametrize("masked", [False, True])
def test_strengths_do_not_depend_on_the_tiles(masked, monkeypatch):
    pixels = ndimage.gaussian_filter(cells(150, 203, 3), 1.5, axes=(0, 1))
    mask = ndimage.gaussian_filter(cells(150, 203), 12) > -0.01 if masked else None
    wanted = edge_strength(pixels, channel_axis=-1, mask=mask)
    monkeypatch.setattr(ridges, "_TILE_SHAPE", (16, 48))
    assert np.count_nonzero(wanted) > 1000
    np.testing.assert_array_equal(edge_strength(pixels, channel_axis=-1, mask=mask), wanted)
