"""`detect_edges`: every method is a strength for each pixel, then one threshold for the image."""

import math
import os
import warnings
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from swarmseg.core.device import block_size, on_device
from swarmseg.core.errors import UsageError, check_choice, check_integer, check_number
from swarmseg.core.image import Array, ChannelAxis, Image
from swarmseg.core.inputs import Nodata, prepare_image
from swarmseg.core.offsets import without_offset
from swarmseg.edges import cellular, linking
from swarmseg.edges.channels import colour_channels
from swarmseg.edges.fuzzy import FuzzyRules, load_rules
from swarmseg.edges.simulator import Layers, as_layers, simulate
from swarmseg.edges.slices import (
    BINS,
    BLOCK_PIXELS,
    MASKED_REACH,
    WIDEST_HALO,
    check_whole_slices,
    map_brightness,
    map_slices,
    whole_histogram,
)
from swarmseg.edges.statistics import BandStatistics, measure_bands
from swarmseg.edges.template import Template

CLASSICS = ("roberts", "sobel", "prewitt", "kirsch", "log", "canny")
METHODS = ("cellular", "cellular-evolved", "fuzzy", *CLASSICS)
DEFAULT_SIGMA = 2.0
_WIDEST_SIGMA = 20  # so that a blur's halo, even beside a mask, stays within WIDEST_HALO
_THINNING_PASSES = 16  # enough for bands 32 pixels wide
_OPERATOR_REACH = 3  # beyond a blur: a 3 x 3 mask, and the comparison of its neighbours
# The default detector's halo is wide. So a slice of up to this size is one block that all threads
# share, and a larger one has blocks large enough to repay their halos.
_MOST_SHARED_PIXELS, _LARGE_BLOCK_PIXELS = 1 << 24, 1 << 22
_TEMPLATE_COPIES = 4  # of a block, on a GPU


@dataclass(frozen=True)
class Edges:
    """Arrays have the image's spatial shape, are 0 where it is not valid, and are lazy if it is."""

    edges: Array  # bool
    strength: Array  # float32, from 0 to 1
    threshold: float  # the strength that starts an edge
    layers: tuple[Template, ...] = ()  # the template that was given or designed


@dataclass(frozen=True)
class EdgeOptions:
    """Checked options, with their files read, to use on any number of images."""

    method: str
    layers: tuple[Template, ...]
    threshold: float | None
    sigma: float
    rules: FuzzyRules | None  # None for the usual ones
    seed: int

    @classmethod
    def checked(
        cls,
        method: str = "cellular",
        template: Layers | None = None,
        threshold: float | None = None,
        sigma: float | None = None,
        rules: FuzzyRules | str | os.PathLike[str] | None = None,
        seed: int = 0,
    ) -> "EdgeOptions":
        method = check_choice("method", method, METHODS)
        for name, value, users in (
            ("template", template, ["cellular"]),
            ("threshold", threshold, [other for other in METHODS if other != "cellular-evolved"]),
            ("sigma", sigma, ["log", "canny"]),
            ("rules", rules, ["fuzzy"]),
        ):
            if value is not None and method not in users:
                raise UsageError(f"{name} is for the method {' or '.join(users)}, not {method}")
        if isinstance(rules, str | os.PathLike):
            rules = load_rules(rules)
        if not isinstance(rules, FuzzyRules | None):
            raise UsageError("rules must be FuzzyRules, or a JSON file of them")
        return cls(
            method,
            () if template is None else as_layers(template),
            None if threshold is None else check_number("threshold", threshold, 0, 1),
            check_number("sigma", DEFAULT_SIGMA if sigma is None else sigma, 0, _WIDEST_SIGMA),
            rules,
            check_integer("seed", seed, 0),
        )


def detect_edges(
    image: ArrayLike | Image,
    method: str = "cellular",
    channel_axis: ChannelAxis = "auto",
    mask: ArrayLike | Image | None = None,
    seed: int = 0,
    *,
    template: Layers | None = None,
    threshold: float | None = None,
    sigma: float | None = None,
    rules: FuzzyRules | str | os.PathLike[str] | None = None,
    nodata: Nodata = "auto",
    device: str | None = None,
) -> Array:
    """Mark an image's edges with lines one pixel thin.

    Parameters
    ----------
    image : array_like or Image
        A NumPy, Dask or xarray array, or what `read_image` returns. A volume goes slice by slice.
    method : str
        "cellular", "cellular-evolved", "fuzzy", "roberts", "sobel", "prewitt", "kirsch", "log" or
        "canny".
    channel_axis : int, "auto" or None
        Which axis of a bare array holds channels; None for none.
    mask : array_like, Image or "auto", optional
        True where pixels count. "auto" finds the specimen or the head.
    seed : int
        For "cellular-evolved", the only method that draws random numbers.
    template : Template, str, path or a list of them, optional
        Run this network instead: a `Template`, a library name or a JSON file.
    threshold : float, optional
        The strength that starts an edge, from 0 to 1 as in `edge_strength`; by default from the
        data.
    sigma : float, optional
        The blur of "log" and "canny", in pixels; by default 2.
    rules : FuzzyRules or path, optional
        The sets and rules of "fuzzy".
    nodata : float, "auto" or None
        A value that does not count. "auto" is the declared one and, unless there is a `template`,
        any undeclared fill. None counts every finite pixel.
    device : {"cpu", "cuda"}, optional
        "cuda" runs templates that have feedback on a GPU.

    Returns
    -------
    array of bool
        True on edges, in the image's spatial shape; lazy if the image is. With a `template`, its
        black cells, which are not thinned.

    Examples
    --------
    >>> import numpy as np
    >>> import swarmseg as ss
    >>> image = np.zeros((40, 60))
    >>> image[:, 30:] = 1
    >>> np.flatnonzero(ss.detect_edges(image)[20]).tolist()
    [29]
    """
    options = EdgeOptions.checked(method, template, threshold, sigma, rules, seed)
    with on_device(device):
        prepared = prepare_image(image, channel_axis, mask, nodata, seek_fill=not options.layers)
        return prepared.as_result(find_edges(prepared, options).edges)


def edge_strength(
    image: ArrayLike | Image,
    method: str = "cellular",
    channel_axis: ChannelAxis = "auto",
    mask: ArrayLike | Image | None = None,
    seed: int = 0,
    *,
    template: Layers | None = None,
    sigma: float | None = None,
    rules: FuzzyRules | str | os.PathLike[str] | None = None,
    nodata: Nodata = "auto",
    device: str | None = None,
) -> Array:
    """Measure the strength that `detect_edges` thresholds.

    Parameters
    ----------
    image : array_like or Image
        A NumPy, Dask or xarray array, or what `read_image` returns. A volume goes slice by slice.
    method : str
        "cellular", "cellular-evolved", "fuzzy", "roberts", "sobel", "prewitt", "kirsch", "log" or
        "canny".
    channel_axis : int, "auto" or None
        Which axis of a bare array holds channels; None for none.
    mask : array_like, Image or "auto", optional
        True where pixels count. "auto" finds the specimen or the head.
    seed : int
        For "cellular-evolved", the only method that draws random numbers.
    template : Template, str, path or a list of them, optional
        Run this network instead: a `Template`, a library name or a JSON file.
    sigma : float, optional
        The blur of "log" and "canny", in pixels; by default 2.
    rules : FuzzyRules or path, optional
        The sets and rules of "fuzzy".
    nodata : float, "auto" or None
        A value that does not count. "auto" is the declared one and, unless there is a `template`,
        any undeclared fill. None counts every finite pixel.
    device : {"cpu", "cuda"}, optional
        "cuda" runs templates that have feedback on a GPU.

    Returns
    -------
    array of float32
        From 0 to 1, in the image's spatial shape; lazy if the image is.

    Examples
    --------
    >>> import numpy as np
    >>> import swarmseg as ss
    >>> image = np.zeros((40, 60))
    >>> image[:, 30:] = 1
    >>> int(ss.edges.edge_strength(image)[20].argmax())
    29
    """
    options = EdgeOptions.checked(method, template, None, sigma, rules, seed)
    # Any fixed threshold saves the pass over the image that would choose one.
    options = replace(options, threshold=1)
    with on_device(device):
        prepared = prepare_image(image, channel_axis, mask, nodata, seek_fill=not options.layers)
        return prepared.as_result(find_edges(prepared, options).strength)


def find_edges(image: Image, options: EdgeOptions) -> Edges:
    """The edges, their strength and the threshold together."""
    if options.method == "canny":
        check_whole_slices(image, "Canny's linking")
    elif MASKED_REACH * sum(layer.reach for layer in options.layers) > WIDEST_HALO:
        check_whole_slices(image, "a template whose changes travel far")
    image = without_offset(image)
    measured = measure_bands(image)
    if options.layers:
        return _by_template(image, measured, options.layers, options.threshold)
    if measured.flat:
        blank = np.zeros_like(image.from_grid(image.grid[..., 0]), dtype=np.float32)
        return Edges(blank > 0, blank, 1.0)
    if options.method == "cellular":
        return _by_layers(image, measured, options.threshold)
    if options.method == "cellular-evolved":
        from swarmseg.edges.design_alone import design_alone

        template = design_alone(image, measured, "aga", None, options.seed).template
        found = _by_template(image, measured, (template,), None)
        return replace(found, edges=_thinned(image, found.strength, found.threshold))
    return _by_operator(image, measured, options)


def _by_layers(image: Image, measured: BandStatistics, threshold: float | None) -> Edges:
    channels = colour_channels(measured, image.rgb)
    weigh, reach = partial(cellular.signed_strength, channels=channels), cellular.reach(channels)
    area = math.prod(image.grid_shape[2:])
    size = max(area, BLOCK_PIXELS) if area <= _MOST_SHARED_PIXELS else _LARGE_BLOCK_PIXELS
    signed = map_slices(weigh, image, reach, "Finding edges", np.float32, size)
    strength = Image(signed, image.spatial_axes)
    if threshold is None:
        threshold = cellular.start_level(whole_histogram(strength))
    link = partial(linking.link, start=threshold)
    if image.lazy:  # In one task: a halo of lazy strengths would compute its whole neighbours.
        reach += linking.REACH
        edges = map_slices(
            lambda *piece: link(weigh(*piece)), image, reach, "Finding edges", bool, size
        )
        return Edges(edges, abs(signed), threshold)
    edges = map_slices(
        lambda values, *_: link(values[..., 0]), strength, linking.REACH, "Linking", bool
    )
    if measured.valid_count < image.n_pixels:
        edges &= image.valid  # A closed gap may lie in the mask.
    return Edges(edges, np.abs(signed, out=signed), threshold)


def _by_template(
    image: Image, measured: BandStatistics, layers: tuple[Template, ...], threshold: float | None
) -> Edges:
    def blackness(cells: np.ndarray) -> np.ndarray:
        run = simulate(layers, cells)
        can_oscillate = run.template.coupled or run.template.self_feedback < 0
        if can_oscillate and not run.settled and run.template.steps is None:
            warnings.warn("the network did not settle; try a smaller step", stacklevel=1)
        return (run.output + 1) / 2

    reach = sum(layer.reach for layer in layers)
    size = block_size(BLOCK_PIXELS, _TEMPLATE_COPIES)
    strength = map_brightness(
        blackness, image, measured, reach, "Running this template", block_pixels=size
    )
    threshold = 0.5 if threshold is None else threshold
    return Edges(strength > threshold, strength, threshold, layers)


def _by_operator(image: Image, measured: BandStatistics, options: EdgeOptions) -> Edges:
    from swarmseg.edges import classic

    rules = options.rules or FuzzyRules()

    def operator(cells: np.ndarray) -> np.ndarray:
        if options.method == "fuzzy":
            return rules.strength(cells)
        return classic.OPERATORS[options.method](cells, options.sigma).clip(0, 1)

    def canny(threshold: float) -> Array:  # Its links have no limit, so it needs whole slices.
        def detect(cells: np.ndarray) -> np.ndarray:
            return classic.canny(cells, options.sigma, threshold)

        return map_brightness(detect, image, measured, math.inf, "Canny's detector", bool)

    reach = math.ceil(classic.TRUNCATE * options.sigma) + _OPERATOR_REACH
    strength = map_brightness(operator, image, measured, reach, "Finding edges")
    threshold = options.threshold
    if threshold is None:
        threshold = _otsu(
            whole_histogram(Image(strength, image.spatial_axes)), measured.valid_count
        )
    edges = canny(threshold) if options.method == "canny" else _thinned(image, strength, threshold)
    return Edges(edges, strength, threshold)


def _thinned(image: Image, strength: Array, threshold: float) -> Array:
    from skimage.morphology import thin

    return map_slices(
        lambda values, *_: thin(values[..., 0] > threshold, _THINNING_PASSES),
        Image(strength, image.spatial_axes),
        2 * _THINNING_PASSES,
        "Thinning edges",
        bool,
    )


def _otsu(counts: np.ndarray, valid_count: int) -> float:
    from skimage.filters import threshold_otsu

    counts[0] += valid_count - counts.sum()
    if np.count_nonzero(counts) < 2:
        return 1.0
    return float(threshold_otsu(hist=(counts, np.arange(1, BINS + 1) / BINS)))
