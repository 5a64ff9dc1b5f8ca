"""Finds the ridges of a slice's colour slope, and measures what tells a boundary from texture."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from swarmseg.edges.channels import HEADROOM, Channels
from swarmseg.edges.layers import FAR_RIVALS, NARROW, NEAR_RIVALS, SLOPES, WIDE, Field
from swarmseg.edges.simulator import respond

Cues = Iterator[tuple[str, np.ndarray]]

_LEVELS = 3  # of the surround, each on a grid half as fine as the last
_FINE_SHARE = np.float32(0.3)  # of the fine tensor in the one whose ridges are the edges
_FLOOR = np.float32(0.0016 / HEADROOM)  # slopes below this are all alike
_CHANGE_FLOOR = np.float32(0.003 / HEADROOM**0.5)  # the same for the change in a root of a slope
_FAINTEST_PEAK = 0.0005 / HEADROOM  # about that of a step of half a per cent of the spread
_FAINTEST_NOISE = 0.0004 / HEADROOM  # of a slope; rounding to whole levels makes this much
_NOISE_PER_PASS = 0.055 / HEADROOM
_MOST_PASSES = 8
_NEAR, _FAR = 3, 7  # pixels beside a ridge: short of the next step of a stair, and beyond a blur


@dataclass(frozen=True)
class Ridges:
    """The pixels that could be edges."""

    cells: np.ndarray  # flat indices into the slice
    cues: dict[str, np.ndarray]  # one value for each pixel; all but brightness are logarithms
    significance: np.ndarray  # the slope there, in standard deviations of the noise's


def reach(channels: Channels) -> int:
    """How far from a pixel its cues look."""
    fine_tensor = 2 * _denoising_passes(channels) + 2 + 1
    surround = sum(3 << level for level in range(1, _LEVELS + 1))
    return fine_tensor + surround + (3 << _LEVELS) // 2  # and a slope at the nearest cell


def find_ridges(
    pixels: np.ndarray, valid: np.ndarray | None, origin: tuple[int, ...], channels: Channels
) -> Ridges:
    """`pixels` is (Y, X, bands), and starts at `origin` in its slice."""
    support = None if valid is None else valid.astype(np.float32)
    passes = _denoising_passes(channels)
    field = Field(channels(pixels, valid), support, origin)
    for _ in range(passes + 1):
        field = field.smoothed(NARROW)
    fine = _tensor(*field.slopes())
    field = field.smoothed(WIDE)
    slopes = field.slopes()
    medium = _tensor(*slopes)
    probe = _Probe(medium + _FINE_SHARE * fine, valid, origin)

    across, along = probe.components(slopes, probe.cells)
    prominence = probe.prominence(slopes, across, field)
    del slopes
    seen = 1 if field.support is None else _take(field.support, probe.cells)
    xx, _, yy = _take(fine, probe.cells)
    cues = {
        "brightness": (_take(field.values[0], probe.cells) * HEADROOM).clip(-1, 1),
        "fine slope": _log(np.sqrt(xx + yy)),
        "medium slope": _log(_length(across)),
        "medium colour slope": _log(_length(across[1:])),
        "medium sideways slope": _log(_length(along)),
    }
    for name in ("coarse", "coarser"):
        field = field.halved().smoothed(WIDE)
        coarse = probe.components(field.slopes(), field.cells_at(probe.ys, probe.xs))[0]
        cues[f"{name} slope"] = _log(_length(coarse))
    cues["coarser colour slope"] = _log(_length(coarse[1:]))
    cues.update(probe.surround("medium", Field(medium, support, origin), 1))
    cues.update(probe.surround("fine", Field(fine, support, origin), _LEVELS))

    # Shading has the same slope at every scale, and an edge has not.
    step = np.minimum(_length(across), _length(across - coarse / (1 << field.level)))
    # An edge nearby parts the scales too, but shading goes on unchanged away from it.
    step = seen * np.minimum(step, prominence)
    noise = channels.noise * _noise_gain(passes)
    chance = np.linalg.norm(noise) - noise.max()  # what the other channels add to the noisiest
    return Ridges(probe.cells, cues, (step - chance) / max(noise.max(), _FAINTEST_NOISE))


class _Probe:
    """Reads layers' outputs at the ridge pixels, in the ridge's own directions."""

    def __init__(self, tensor: np.ndarray, valid: np.ndarray | None, origin: tuple[int, ...]):
        ridge = _ridge(tensor)
        self.cells = np.flatnonzero(ridge if valid is None else ridge & valid)
        ys, xs = np.divmod(self.cells, ridge.shape[1])
        self.ys, self.xs = ys + origin[0], xs + origin[1]
        xx, xy, yy = _take(tensor, self.cells)
        angle = np.arctan2(2 * xy, xx - yy) / 2
        self.cos, self.sin = np.cos(angle), np.sin(angle)

    def components(
        self, slopes: tuple[np.ndarray, np.ndarray], cells: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each plane's slope across the ridge, and along it."""
        x, y = _take(slopes[0], cells), _take(slopes[1], cells)
        return x * self.cos + y * self.sin, y * self.cos - x * self.sin

    def prominence(
        self, slopes: tuple[np.ndarray, np.ndarray], across: np.ndarray, field: Field
    ) -> np.ndarray:
        """How much the slope across the ridge differs beside it, on the side where that is less."""

        def change(distance: int) -> np.ndarray:
            dy, dx = (np.rint(distance * part).astype(int) for part in (self.sin, self.cos))
            beside = self.components(slopes, field.cells_at(self.ys + dy, self.xs + dx))[0]
            return _length(across - beside)

        return np.minimum(*(np.maximum(change(way * _NEAR), change(way * _FAR)) for way in (-1, 1)))

    def surround(self, name: str, tensor: Field, levels: int) -> Cues:
        """How busy ever wider surrounds are, how much runs with the ridge, and how they change."""
        # In units of slope, not its square, so that one strong edge does not fill a surround.
        field = tensor.halved()
        size = np.sqrt(field.values[0] + field.values[2]) + _FLOOR / 100
        field = replace(field, values=field.values / size)
        for level in range(1, levels + 1):
            field = (field if level == 1 else field.halved()).smoothed(WIDE)
            cells = field.cells_at(self.ys, self.xs)
            xx, xy, yy = _take(field.values, cells)
            aligned = xx * self.cos**2 + 2 * xy * self.cos * self.sin + yy * self.sin**2
            yield f"{name} surround {level}", _log(xx + yy)
            yield f"{name} aligned {level}", _log(np.abs(aligned))
            xx, xy, yy = field.values
            mean = (xx + yy) / 2
            grains = replace(field, values=np.sqrt(np.abs([xx, yy, mean + xy, mean - xy]) + _FLOOR))
            change = _length(self.components(grains.slopes(), cells)[0])
            yield f"{name} change {level}", _log(change, _CHANGE_FLOOR)


def _ridge(tensor: np.ndarray) -> np.ndarray:
    """Where the slope peaks along the axis that it mostly follows; near a diagonal, either."""
    xx, _, yy = tensor
    slope = np.sqrt(xx + yy)
    ridge = np.zeros(slope.shape, bool)
    for along, other, near, far in zip((xx, yy), (yy, xx), NEAR_RIVALS, FAR_RIVALS, strict=True):
        peak = 2 * along > other
        for rivals, least in ((near, 0), (far, _FAINTEST_PEAK)):
            for layer in rivals:
                peak &= respond(slope, layer) > least
        ridge |= peak
    return ridge


def _tensor(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Di Zenzo's xx, xy and yy, summed over channels, so that opposite slopes do not cancel."""
    tensor = np.empty((3, *x.shape[1:]), np.float32)
    for product, pair in zip(tensor, ((x, x), (x, y), (y, y)), strict=True):
        np.einsum("cyx,cyx->yx", *pair, out=product)
    return tensor


def _denoising_passes(channels: Channels) -> int:
    """How many more times a noisy image is smoothed, to look like a clean and softer one."""
    return min(_MOST_PASSES, int((channels.noise.max() / _NOISE_PER_PASS) ** 2))


def _noise_gain(passes: int) -> float:
    """The deviation of the medium slope of unit white noise."""
    weights = WIDE[0].B[0]
    for _ in range(passes + 1):
        weights = np.convolve(weights, NARROW[0].B[0])
    return float(np.linalg.norm(weights) * np.linalg.norm(np.convolve(weights, SLOPES[0].B[0])))


def _take(planes: np.ndarray, cells: np.ndarray) -> np.ndarray:
    return planes.reshape(*planes.shape[:-2], -1).take(cells, -1, mode="clip")


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt((vectors * vectors).sum(0))


def _log(values: np.ndarray, floor: np.float32 = _FLOOR) -> np.ndarray:
    return np.log(1 + values / floor)
