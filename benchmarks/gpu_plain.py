"""The GPU's four jobs as one would first write them in CuPy: whole arrays, one line at a time."""

import cupy as cp
from cupyx.scipy import ndimage

from swarmseg.regions.shift import SETTLED, window_offsets


def shift_pixels(values, radii, color_radius, max_iter):
    """For one slice."""
    offsets = window_offsets(radii, values.shape[1:])[:, 1:]
    margin = int(offsets.max())
    padded = cp.pad(values[:, 0], [(0, 0), (margin,) * 2, (margin,) * 2], constant_values=cp.nan)
    colours, width = values.reshape(len(values), -1).copy(), padded.shape[2]
    places = cp.arange(padded[0].size).reshape(-1, width)[margin:-margin, margin:-margin].ravel()
    flat, active = padded.reshape(len(values), -1), cp.arange(len(places))
    for _ in range(max_iter):
        colour, place = colours[:, active], places[active]
        shift, (count, down, along) = cp.zeros_like(colour), cp.zeros((3, len(active)), "f4")
        for dy, dx in offsets.tolist():
            gap = flat.take(place + dy * width + dx, axis=1) - colour
            near = (gap * gap).sum(axis=0) <= color_radius**2
            shift += cp.where(near, gap, 0)
            count += near
            down += near * cp.float32(dy)
            along += near * cp.float32(dx)
        count = cp.maximum(count, 1)
        shift /= count
        move = (cp.floor(down / count + 0.5) * width + cp.floor(along / count + 0.5)).astype(int)
        colours[:, active], places[active] = colour + shift, place + move
        active = active[(move != 0) | ((shift * shift).sum(0) > (SETTLED * color_radius) ** 2)]
    return colours.reshape(values.shape)


def squared_distances(rows, centers):
    """By a matrix product, which is far quicker than differences, and less exact."""
    near = cp.asarray(centers, "f4")
    lengths = (rows * rows).sum(axis=0) + (near * near).sum(axis=1)[:, None]
    return cp.maximum(lengths - 2 * (near @ rows), 1e-12)


def labels(rows, centers):
    near = cp.asarray(centers, "f4")
    return ((near * near).sum(axis=1)[:, None] - 2 * (near @ rows)).argmin(axis=0) + 1


def memberships(squared):
    """For m = 2."""
    shares = 1 / squared
    return shares / shares.sum(axis=0)


def next_centers(rows, pull):
    return (pull @ rows.T / pull.sum(axis=1)[:, None]).get()


def fcm_step(rows, centers):
    """The cost, and the next centres."""
    squared = squared_distances(rows, centers)
    pull = memberships(squared) ** 2
    return float((pull * squared).sum()), next_centers(rows, pull)


def spatial_memberships(planes, centers, radii):
    """For one channel, and p = q = 1."""
    own = memberships((planes - cp.asarray(centers, "f4")[..., None, None]) ** 2 + 1e-12)
    votes = own * ndimage.uniform_filter(own, (1, *(2 * radii + 1).tolist()), mode="constant")
    return votes / votes.sum(axis=0)


def spatial_step(planes, centers, radii):
    pull = spatial_memberships(planes, centers, radii) ** 2
    return cp.stack([(each * planes).sum()[None] / each.sum() for each in pull]).get()


def network_step(states, drive, feedback, outside, step, tolerance):
    outputs = states.clip(-1, 1)
    rate = ndimage.correlate(outputs, feedback[None], mode="constant", cval=outside)
    rate += drive - states
    return cp.where(abs(rate) > tolerance, states + step * rate, states)


def run_network(inputs, start, feedback, control, bias, _, outside, step, max_steps, tolerance):
    """For a fixed border."""
    drive = ndimage.correlate(inputs, cp.asarray(control)[None], mode="constant", cval=outside)
    drive, feedback, states = drive + bias, cp.asarray(feedback), cp.full_like(inputs, start)
    for _ in range(max_steps):
        before, states = states, network_step(states, drive, feedback, outside, step, tolerance)
        if (before == states).all():
            break
    return states
