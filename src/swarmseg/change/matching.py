"""Relative radiometric normalisation: puts images of the same ground on one scale.

Each time point of each image is a frame. A frame is matched to an earlier one whose detail it
shares, and through that to the first of them, so that slow movement in a series does no harm.
A long series is matched within itself, and only its two ends meet the other images.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from swarmseg.change.line import fit_line, without_extremes
from swarmseg.change.series import NEGLIGIBLE, SeriesLight, match_series
from swarmseg.change.shots import SAME_GROUND
from swarmseg.core.image import Image
from swarmseg.core.probes import Places, counted_places, probe
from swarmseg.core.threads import spans, thread_map

_PLACES = (1 << 8, 1 << 12)  # in each frame: the fewest and the most
_ALL_VALUES = 1 << 19  # places x channels x frames
_GATHERED_VALUES = 1 << 22  # at a time
_WINDOWS = 4  # along each side of a large image
_LAG_SHARE, _LONGEST_LAG = 16, 32  # detail is measured over a sixteenth of the width
_DETAIL_BANDS = 4
_CLIPPED_DETAIL = 0.3  # the share of the greatest differences that a second measure clips
_FEWEST_SHARED = 64  # places that count in both frames
_NEARLY_AS_GOOD = 0.8  # an earlier reference is kept while it correlates this well, against drift
_MOST_REFERENCES = 64  # the latest are tried
_LONG_SERIES = 128  # frames


@dataclass(frozen=True, eq=False)
class Correction:
    """What puts an image on its reference's scale: `gain * value + offset`."""

    gain: np.ndarray  # (T, C)
    offset: np.ndarray  # (T, C)
    whole_type: str | None = None  # an integer type to which the results may be rounded

    def apply(self, pixels: np.ndarray, time: int = 0) -> np.ndarray:
        """Channels-last pixels of one time point, corrected, as floats."""
        kind = np.result_type(pixels.dtype, np.float32)
        with np.errstate(over="ignore", invalid="ignore"):  # in pixels that do not count
            return pixels * self.gain[time].astype(kind) + self.offset[time].astype(kind)


@dataclass(frozen=True)
class Matching:
    """What `match_images` found, for each image in turn."""

    corrections: tuple[Correction | None, ...]  # None where the values may stay as they are
    matched: tuple[bool, ...]  # whether it shows the ground of an earlier image or time point
    notes: tuple[str, ...]


@dataclass(eq=False)
class _TimePoint:
    image: Image
    values: np.ndarray  # (n, C): means of 2 x 2 pixels
    valid: np.ndarray  # (n,)
    detail: np.ndarray  # (5, m): second differences, whole and clipped; their squares; which count
    parent: "_TimePoint | None" = None
    line: tuple[np.ndarray, np.ndarray] | None = None  # to its parent, if that is known already
    gain: np.ndarray = field(init=False)
    offset: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        self.gain, self.offset = np.ones(self.values.shape[1]), np.zeros(self.values.shape[1])


def match_images(images: Sequence[Image]) -> Matching:
    """Match each image, and each time point, to the first that shows the same ground.

    The same ground has one shape and count of bands, no georeference that disagrees, and detail
    that correlates. A band in a calibrated unit is never rescaled.
    """
    alike: dict[tuple[int, ...], list[int]] = {}
    for number, image in enumerate(images):
        if image.pixels.dtype != bool and not all(band.calibrated for band in image.band_info):
            alike.setdefault((*image.grid_shape[1:], image.n_channels), []).append(number)
    corrections: list[Correction | None] = [None] * len(images)
    matched = [False] * len(images)
    for numbers in alike.values():
        group = [images[number] for number in numbers]
        lights = [match_series(i) if i.grid_shape[0] >= _LONG_SERIES else None for i in group]
        for number, light, frames in zip(numbers, lights, _match_alike(group, lights), strict=True):
            corrections[number] = _correction(frames)
            matched[number] = any(frame.parent for frame in frames)
            if light:
                corrections[number] = _after(light, corrections[number])
                matched[number] |= bool(light.matched.any())
    notes = _notes([correction for correction in corrections if correction])
    return Matching(tuple(corrections), tuple(matched), notes)


def _after(light: SeriesLight, ends: Correction | None) -> Correction | None:
    """A long series on the scale of its first frame, and then on that which the frame was given."""
    if ends:
        return Correction(ends.gain[0] * light.gain, ends.gain[0] * light.offset + ends.offset[0])
    return Correction(light.gain, light.offset, light.whole_type) if light.varies else None


def _match_alike(
    images: Sequence[Image], lights: Sequence[SeriesLight | None]
) -> list[list[_TimePoint]]:
    """The frames of each image, or only the two ends of one whose own light is known."""
    if len(images) == 1 and (lights[0] or images[0].grid_shape[0] == 1):
        return [[]]
    times = [
        _ends(light) if light else np.arange(image.grid_shape[0])
        for image, light in zip(images, lights, strict=True)
    ]
    count = int(np.clip(_ALL_VALUES // (sum(map(len, times)) * images[0].n_channels), *_PLACES))
    places = _places(images[0], count)
    series = [_frames(*each, places) for each in zip(images, times, strict=True)]
    for light, ends, frames in zip(lights, times, series, strict=True):
        if light:
            frames[1].parent = frames[0]
            frames[1].line = light.gain[ends[1]], light.offset[ends[1]]
    frames = [frame for frames in series for frame in frames]
    _link(frames)
    lines = iter(thread_map(_line, [frame for frame in frames if frame.parent]))
    for frames in series:
        for previous, frame in zip([frames[0], *frames], frames, strict=False):
            if frame.parent:
                gain, offset = next(lines)
                frame.gain = frame.parent.gain * gain
                frame.offset = frame.parent.gain * offset + frame.parent.offset
            else:  # An empty frame, or a jump of the stage, does not undo the bleaching so far.
                frame.gain, frame.offset = previous.gain, previous.offset
    return series


def _ends(light: SeriesLight) -> np.ndarray:
    """The first and last times that are in a shot, or else of the whole series."""
    return np.array([light.matched.argmax(), len(light.matched) - 1 - light.matched[::-1].argmax()])


def _places(image: Image, count: int) -> Places:
    """The Z, Y and X of (4, 3, count) pixels: three cells on a diagonal, either way in turn."""
    height, width = image.grid_shape[2:]
    mask = image.mask_grid
    first = Image(image.grid[:1], "TZYXC", None if mask is None else mask[:1])
    lag = int(np.clip(min(height, width) // _LAG_SHARE, 2, _LONGEST_LAG))
    _, z, y, x = counted_places(first, count, _WINDOWS, 2 * lag + 2)
    taps = np.arange(3)[:, None] * lag
    rows, columns = np.indices((2, 2)).reshape(2, 4, 1, 1)
    y = np.minimum(y + taps + rows, height - 1)
    x = np.minimum(x + np.where(np.arange(len(x)) % 2, taps, taps[::-1]) + columns, width - 1)
    return z, y, x


def _frames(image: Image, times: np.ndarray, places: Places) -> list[_TimePoint]:
    frames = []
    for span in spans(len(times), _GATHERED_VALUES // (places[1].size * image.n_channels)):
        pixels, counted = probe(image, (times[span, None, None, None], *places))
        valid = np.asarray(counted.all(1))
        values = np.where(valid[:, None, ..., None], pixels, 0).mean(1, dtype=float)
        for cells, kept, detail in zip(values, valid, _detail(values, valid), strict=True):
            frames.append(
                _TimePoint(image, cells.reshape(-1, image.n_channels), kept.ravel(), detail)
            )
    return frames


def _detail(values: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Second differences of (T, 3, n, C) cells. Shading, which all fields share, leaves none."""
    values = values[..., :: -(-values.shape[-1] // _DETAIL_BANDS)].transpose(1, 0, 3, 2)
    counts = np.broadcast_to(valid.all(1, keepdims=True), values.shape[1:])
    shared = np.maximum(counts.sum(-1, keepdims=True), 1)

    def centred(detail: np.ndarray) -> np.ndarray:
        return np.asarray((detail - detail.sum(-1, keepdims=True) / shared) * counts)

    whole = centred(without_extremes((values[0] - 2 * values[1] + values[2]) * counts))
    # Sparse cells show only in the greatest differences, but the edges of clouds swamp those.
    rank = counts.shape[-1] - 1 - (_CLIPPED_DETAIL * shared).astype(int)
    bound = np.take_along_axis(np.sort(np.abs(whole)), rank.clip(0), -1)
    detail = np.stack([whole, centred(whole.clip(-bound, bound))])
    spread = np.sqrt((detail**2).sum(-1, keepdims=True) / shared)
    detail /= np.where(spread > 0, spread, 1)
    rows = np.concatenate([detail, detail**2, counts[None]], dtype=np.float32)
    return np.ascontiguousarray(rows.swapaxes(0, 1)).reshape(len(valid), len(rows), -1)


def _link(frames: Sequence[_TimePoint]) -> None:
    """Give each frame an earlier one of the same ground, if there is one, as its parent."""
    references, latest = [frames[0]], frames[0]
    for frame in frames[1:]:
        if frame.line:
            references.append(frame)
            continue
        candidates = references[-_MOST_REFERENCES:]
        scores = np.array([_correlation(other, frame) for other in (*candidates, latest)])
        if scores[:-1].max() >= max(SAME_GROUND, _NEARLY_AS_GOOD * scores[-1]):
            frame.parent = candidates[scores[:-1].argmax()]
        elif scores[-1] >= SAME_GROUND:
            frame.parent = latest
        if frame.parent not in candidates:
            references.append(frame.parent or frame)
        latest = frame if frame.parent else latest


def _correlation(first: _TimePoint, second: _TimePoint) -> float:
    """Of their detail, where both count; 0 if they are known to lie in different places."""
    products = (first.detail @ second.detail.T).tolist()
    bands = 3 * first.detail.shape[1] // len(first.valid)
    if products[4][4] < _FEWEST_SHARED * bands:
        return 0.0
    correlation: float = max(
        products[i][i] and products[i][i] / (products[i + 2][4] * products[4][i + 2]) ** 0.5
        for i in (0, 1)
    )
    ours, theirs = first.image, second.image
    if correlation >= SAME_GROUND and ours is not theirs:
        return 0.0 if ours.geometry.mismatch(theirs.geometry, ours.grid_shape) else correlation
    return correlation


def _line(frame: _TimePoint) -> tuple[np.ndarray, np.ndarray]:
    """The gain and offset from a frame to its parent."""
    assert frame.parent is not None
    if frame.line:
        return frame.line
    shared = frame.valid & frame.parent.valid
    line = fit_line(frame.parent.values[shared], frame.values[shared])
    calibrated = [band.calibrated for band in frame.image.band_info]
    return np.where(calibrated, 1.0, line.gain), np.where(calibrated, 0.0, line.offset)


def _correction(frames: Sequence[_TimePoint]) -> Correction | None:
    """None if no frame would move by more than the error of matching it."""
    for frame in frames:
        if frame.parent:
            values = without_extremes(frame.values[frame.valid].T).T
            moves = values * (frame.gain - 1) + frame.offset
            if (np.sqrt((moves**2).mean(0)) > NEGLIGIBLE * values.std(0)).any():
                gains, offsets = zip(*((f.gain, f.offset) for f in frames), strict=True)
                return Correction(np.array(gains), np.array(offsets))
    return None


def _notes(corrections: Sequence[Correction]) -> tuple[str, ...]:
    if not corrections:
        return ()
    gains = np.concatenate([correction.gain.ravel() for correction in corrections])
    what = f"{len(corrections)} image{'s' * (len(corrections) > 1)}"
    if any(len(correction.gain) > 1 for correction in corrections):
        what = "each time point"
    span = " to ".join(dict.fromkeys(f"{gain:.3g}" for gain in (gains.min(), gains.max())))
    return (
        f"Matched {what} to the first of the same ground, by a gain ({span}) and an offset found "
        "from the pixels that did not change.",
    )
