"""The two jobs that users call: regions, and the filtered image."""

import math
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from swarmseg.core.blocks import Block, map_blocks
from swarmseg.core.device import accelerated, block_size, on_device
from swarmseg.core.image import Array, ChannelAxis, Image
from swarmseg.core.inputs import Nodata, prepare_image
from swarmseg.core.offsets import without_offset
from swarmseg.regions.colour_space import fit_colour_space
from swarmseg.regions.patches import make_patch
from swarmseg.regions.plan import RegionOptions, RegionPlan, make_plan
from swarmseg.regions.shift import shift_pixels
from swarmseg.regions.stitching import stitch
from swarmseg.regions.tiles import Tiling, long_axes, unpacked

_FILTER_BLOCK_VALUES = 1 << 21  # large, because the filter's halo is wide


def find_regions(
    image: ArrayLike | Image,
    n_regions: int | None = None,
    *,
    scale: float | None = None,
    min_size: int | None = None,
    merge: bool = True,
    spatial_radius: float | None = None,
    color_radius: float | None = None,
    max_iter: int | None = None,
    channel_axis: ChannelAxis = "auto",
    mask: ArrayLike | Image | None = None,
    nodata: Nodata = "auto",
    device: str | None = None,
) -> Array:
    """Cut an image into connected regions.

    Mean shift cuts it into small pieces, and neighbours then merge, the most alike first.

    Parameters
    ----------
    image : array_like or Image
        A NumPy, Dask or xarray array, or what `read_image` returns.
    n_regions : int, optional
        Stop merging at this many regions.
    scale : float, optional
        Or stop sooner (under 1) or later (over 1) than the default.
    min_size : int, optional
        The fewest pixels in a region that has any neighbour.
    merge : bool
        False gives the classic result of Comaniciu and Meer, with no further merging.
    spatial_radius : float, optional
        The filter's reach in pixels.
    color_radius : float, optional
        Its reach in Lab units for RGB, and otherwise in the image's own.
    max_iter : int, optional
        The most steps that a pixel takes towards its mode.
    channel_axis : int, "auto" or None
        Which axis of a bare array holds channels; None for none.
    mask : array_like, Image or "auto", optional
        True where pixels count. "auto" finds the specimen or the head.
    nodata : float, "auto" or None
        A value that does not count. "auto" is the declared one and any undeclared fill, and None
        counts every finite pixel.
    device : {"cpu", "cuda"}, optional
        "cuda" runs the filter on a GPU.

    Returns
    -------
    array of unsigned integers
        Regions 1 to n in the image's spatial shape, and 0 where pixels do not count. It is lazy if
        the image is.

    Examples
    --------
    >>> import numpy as np
    >>> import swarmseg as ss
    >>> image = np.zeros((40, 60))
    >>> image[:, 20:40] = 1
    >>> ss.find_regions(image)[0, ::20].tolist()
    [1, 2, 3]
    """
    options = RegionOptions(
        n_regions, scale, min_size, merge, spatial_radius, color_radius, max_iter
    )
    with on_device(device):
        prepared = prepare_image(image, channel_axis, mask, nodata)
        return prepared.as_result(label_regions(prepared, options)[0])


def label_regions(image: Image, options: RegionOptions) -> tuple[Array, int]:
    """The labels that `find_regions` returns, and the number of regions."""
    image = without_offset(image)
    plan = make_plan(image, fit_colour_space(image, options.reduction), options)
    patches = plan.tiling.map(partial(make_patch, plan=plan), image, "Finding regions")
    packed, regions = stitch(patches, plan)
    count = 1 + max(int(each.max(initial=0)) for each in regions)
    dtype = np.min_scalar_type(count)
    numbers = [np.append(each + 1, 0).astype(dtype) for each in regions]
    return image.from_grid(_assemble(image, plan.tiling, packed, numbers)), count


def mean_shift_filter(
    image: ArrayLike | Image,
    spatial_radius: float | None = None,
    color_radius: float | None = None,
    *,
    max_iter: int | None = None,
    channel_axis: ChannelAxis = "auto",
    mask: ArrayLike | Image | None = None,
    nodata: Nodata = "auto",
    device: str | None = None,
) -> Array:
    """Move each pixel to its mode, which smooths flat areas and keeps edges.

    Parameters
    ----------
    image : array_like or Image
        A NumPy, Dask or xarray array, or what `read_image` returns.
    spatial_radius : float, optional
        The filter's reach in pixels: by default 8, or 3 in a volume.
    color_radius : float, optional
        Its reach in Lab units for RGB, and otherwise in the image's own; by default from the data.
    max_iter : int, optional
        The most steps that a pixel takes; by default 5.
    channel_axis : int, "auto" or None
        Which axis of a bare array holds channels; None for none.
    mask : array_like, Image or "auto", optional
        True where pixels count. "auto" finds the specimen or the head.
    nodata : float, "auto" or None
        A value that does not count. "auto" is the declared one and any undeclared fill, and None
        counts every finite pixel.
    device : {"cpu", "cuda"}, optional
        "cuda" runs the filter on a GPU.

    Returns
    -------
    array of float32
        In the image's shape and units, with NaN where pixels do not count.

    Examples
    --------
    >>> import numpy as np
    >>> import swarmseg as ss
    >>> step = np.tile(np.repeat([10.0, 50.0], 20), (40, 1))
    >>> noisy = step + np.random.default_rng(0).normal(0, 2, step.shape)
    >>> bool(np.std(ss.regions.mean_shift_filter(noisy) - step) < 0.5)
    True
    """
    options = RegionOptions(None, None, None, False, spatial_radius, color_radius, max_iter)
    prepared = prepare_image(image, channel_axis, mask, nodata)
    plan = make_plan(prepared, fit_colour_space(prepared, "none"), options)
    halo = [0, 0, 0]
    for axis in long_axes(prepared):  # No climb gets further, so blocks leave no seam.
        halo[axis] = plan.max_iter * math.floor(plan.radii[axis])
    with on_device(device):
        grid = map_blocks(
            partial(_filter_block, plan=plan),
            prepared,
            "Filtering",
            np.float32,
            (prepared.n_channels,),
            halo,
            block_size(_FILTER_BLOCK_VALUES),
        )
    filtered = prepared.from_grid(grid if "C" in prepared.axes else grid[..., 0])
    if prepared.result_adapter or channel_axis in ("auto", None):
        return prepared.as_result(filtered)
    return np.moveaxis(filtered, -1, channel_axis)


@accelerated("shift.filter_block")
def _filter_block(block: Block, plan: RegionPlan) -> np.ndarray:
    modes = shift_pixels(plan.space.planes(block), plan.radii, plan.color_radius, plan.max_iter)
    return plan.space.pixels(modes)


def _assemble(
    image: Image, tiling: Tiling, packed: list[bytes], numbers: list[np.ndarray]
) -> Array:
    windows = list(tiling.windows())
    shapes = [tuple(side.stop - side.start for side in window) for window in windows]
    tiles = list(zip(packed, numbers, shapes, strict=True))
    if not image.lazy:
        labels = np.empty(image.grid_shape, numbers[0].dtype)
        for window, tile in zip(windows, tiles, strict=True):
            labels[window] = unpacked(*tile)
        return labels

    import dask.array
    from dask.base import tokenize

    name = f"regions-{tokenize(tiles)}"
    indices = np.ndindex(tiling.shape)
    tasks = {
        (name, *at): (partial(unpacked, *tile),) for at, tile in zip(indices, tiles, strict=True)
    }
    chunks = tuple(tuple(side.stop - side.start for side in cuts) for cuts in tiling.cuts)
    return dask.array.Array(tasks, name, chunks, meta=np.empty((0,) * 4, numbers[0].dtype))
