"""The kernels that match a long series, each against a slow, obvious version."""

import numpy as np
import pytest
from scipy import ndimage

import swarmseg as ss
from swarmseg.change import moving, panning, shots
from swarmseg.change.lattice import BandCells, read_cells
from swarmseg.change.still import still_lines


def fields(rng, count, side=16):
    """Smooth, standardised frames."""
    frames = ndimage.gaussian_filter(rng.normal(size=(count, side, side)), (0, 0.8, 0.8))
    frames -= frames.mean((1, 2), keepdims=True)
    return (frames / frames.std((1, 2), keepdims=True)).astype("f4")


@pytest.mark.parametrize("dtype", ["u1", ">i2", "i8", "f2", "f8"])
@pytest.mark.parametrize("side", [1, 2, 3, 4])
def test_cells_are_clipped_and_standardised_means(side, dtype):
    rng = np.random.default_rng(side)
    pixels = rng.uniform(0, 255, (3, 16 * side, 16 * side, 2)).astype(dtype)
    mask = rng.random(pixels.shape[:3]) < [[[1]], [[0.6]], [[0.02]]]
    bands, layout = read_cells(ss.Image(pixels, "TYXC", mask))
    assert layout == (1, 16, 16)
    for band, cells in enumerate(bands):
        assert cells.contrast[2] == 0
        for time in range(2):
            squares = np.ma.array(pixels[time, ..., band], float, mask=~mask[time])
            squares = squares.reshape(16, side, 16, side).swapaxes(1, 2).reshape(256, -1)
            means = np.where(2 * squares.count(1) >= side**2, squares.mean(1).filled(0), np.nan)
            ordered = np.sort(means[~np.isnan(means)])
            stray = int(len(ordered) ** 0.5 / 8)
            means = means.clip(ordered[stray], ordered[-1 - stray])
            level, contrast = np.nanmean(means), np.nanstd(means)
            assert np.allclose([cells.level[time], cells.contrast[time]], [level, contrast])
            expected = (means - level) / contrast
            assert np.allclose(cells.values[time], expected, atol=1e-4, equal_nan=True)
        quantiles = np.sort(cells.values[0]).reshape(32, -1).mean(1)
        assert np.allclose(cells.shapes[0], quantiles, atol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_shots_are_the_frames_of_each_ground(seed):
    rng = np.random.default_rng(seed)
    grounds, which = fields(rng, 5), rng.integers(0, 5, 150)
    shading = 3 * ((np.indices((16, 16)) / 8 - 1) ** 2).sum(0)
    frames = (grounds[which] + shading + rng.normal(0, 0.1, (150, 16, 16))).astype("f4")
    frames[rng.random(frames.shape) < 0.02] = np.nan
    frames[7], which[7] = np.nan, -1
    found = shots.find_shots(frames.reshape(150, -1), (1, 16, 16), 2)
    assert [each.tolist() for each in found] == sorted(
        np.flatnonzero(which == ground).tolist() for ground in range(5)
    )


def test_shots_that_one_frame_shares_are_joined():
    first, second = fields(np.random.default_rng(0), 2).reshape(2, -1)
    frames = np.array([first, first, second, second, first + second])
    assert [len(each) for each in shots.find_shots(frames[:4], (1, 16, 16), 2)] == [2, 2]
    assert [len(each) for each in shots.find_shots(frames, (1, 16, 16), 2)] == [5]


@pytest.mark.parametrize("seed", range(4))
def test_still_lines_are_the_major_axes_of_the_unchanged_cells(seed):
    rng = np.random.default_rng(seed)
    ground, count = fields(rng, 1).ravel(), 40
    changed = rng.random((count, 256)) < np.where(np.arange(count) % 5 == 0, 0.3, 0)[:, None]
    frames = np.where(changed, 30, ground) + rng.normal(0, 0.01, changed.shape)
    frames = frames * rng.uniform(0.5, 2, (count, 1)) + rng.normal(0, 1, (count, 1))
    frames[:, :20], frames[-1] = np.nan, rng.normal(size=256)
    matched, *lines, _ = still_lines(frames.astype("f4"), np.arange(count))
    lines = np.transpose(lines)
    assert matched.tolist() == [True] * (count - 1) + [False]
    anchor = np.abs(lines - [1, 0]).sum(1).argmin()
    for time, (gain, offset) in enumerate(lines):
        x, y = frames[[anchor, time], 20:][:, ~(changed[anchor] | changed[time])[20:]]
        assert gain == pytest.approx(x.std() / y.std(), rel=1e-3)
        assert offset == pytest.approx(x.mean() - gain * y.mean(), abs=5e-3)
    assert still_lines(fields(rng, count).reshape(count, -1), np.arange(count)) is None


def slow_light(rows, times, error=0.0, quickest=np.inf):
    """`rows` are each frame's level, log of contrast and shape."""
    if len(rows) == 1:
        return np.zeros((1, 2)), error
    groups = np.split(np.arange(len(rows)), np.arange(1, len(rows) // 2) * 2)
    means, middles = (np.array([each[group].mean(0) for group in groups]) for each in (rows, times))

    def foretold(values):
        if len(values) == 1:
            return values.repeat(len(rows), 0)
        left = ((np.arange(len(rows)) - 1) // 2).clip(0, len(values) - 2)
        share = (times - middles[left]) / np.diff(middles)[left]
        return values[left] + share[:, None] * np.diff(values, axis=0)[left]

    misses = rows - foretold(means)
    rise, growth = misses[:, 0] / np.exp(rows[:, 1]), misses[:, 1]
    bends = np.sqrt((misses[:, 2:] ** 2).mean(1))
    error = max(error, np.sqrt(bends).mean() ** 2)
    contrary = -np.sign(growth) * (rise + rows[:, 2 + moving._DARK] * growth)
    doubt = moving._OUTWEIGHS * np.maximum(bends, moving._CONTRARY * contrary).clip(error)
    kept = (1 - (doubt / np.hypot(rise, growth)) ** 4).clip(0)
    kept *= error < moving._OTHER_SCENE or error <= quickest
    slower, error = slow_light(means, middles, error, min(quickest, error))
    return kept[:, None] * misses[:, :2] + foretold(slower), error


@pytest.mark.parametrize("wander", [0.002, 0.03])
@pytest.mark.parametrize("count", [16, 37, 255])
def test_light_changes_are_a_shrunken_pyramid(count, wander):
    rng = np.random.default_rng(count)
    times = np.sort(rng.choice(300, count, replace=False))
    shapes = (np.linspace(-1.7, 1.7, 32) + rng.normal(0, wander, (300, 32)).cumsum(0)).astype("f4")
    level, contrast = rng.normal(100, 5, 300), np.geomspace(30, 10, 300) * rng.uniform(1, 1.2, 300)
    rows = np.column_stack([level, np.log(contrast), shapes])[times]
    light, error = moving.light_changes(shapes, level, contrast, times)
    expected = slow_light(rows, times.astype(float))
    assert np.allclose(light, expected[0], atol=1e-3)
    assert error == pytest.approx(expected[1], rel=1e-3)


@pytest.mark.parametrize(("down", "across"), [(0, 0), (2, -3), (-4, 1)])
def test_overlaps_are_those_of_the_true_shift(down, across):
    rng = np.random.default_rng(0)
    [ground] = fields(rng, 1, 30)
    frames = np.array([ground[5:17, 5:21], 2 * ground[5 - down :, 5 - across :][:12, :16] + 1])
    frames[rng.random(frames.shape) < 0.1] = np.nan
    moved = ndimage.shift(frames[1], (-down, -across), order=0, cval=np.nan)
    x, y = (each[~np.isnan(frames[0] + moved)] for each in (frames[0], moved))
    [found] = panning._overlaps(frames.reshape(2, -1), 16, np.array([[0, 1]]))
    expected = 1, max(abs(down), abs(across)), x.mean(), y.mean(), x.std(), y.std()
    assert np.allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("fades", [False, True])
def test_only_a_false_correction_worsens_the_overlaps(fades):
    [ground], times = fields(np.random.default_rng(0), 1, 60), np.arange(120)
    values = np.array([ground[:16, time // 3 :][:, :16].ravel() for time in times])
    light = np.linspace(1, 0.5, 120)
    contrast = light if fades else np.ones(120)
    cells = BandCells(values, values[:, :32], 5 * contrast, contrast)
    assert panning.worsens_overlaps(cells, 16, times, 1 / light, np.zeros(120)) != fades
