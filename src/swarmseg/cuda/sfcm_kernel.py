"""A whole step of spatial FCM in one kernel: a block keeps its tile's memberships to itself."""

import math
from functools import cache
from typing import Any

import numpy as np

from swarmseg.cuda.gpu import SHARED_BYTES, THREADS, GpuArray, Kernel, at, cuda, helper, kernel
from swarmseg.cuda.shares import (
    MOST_CLASSES,
    ONE,
    TALLIED,
    ZERO,
    add_to_tally,
    clear,
    measure,
    normalise,
    power,
    share,
)
from swarmseg.cuda.sums import Split, write_sums

Triple = tuple[int, ...]  # along Z, Y and X


@cache
def fitting_tile(k: int, radii: Triple) -> Triple | None:
    """The largest tile, of a pixel for each thread, that shared memory holds with its halo."""
    sides, best = [1, 1, 1], None
    while k <= MOST_CLASSES and math.prod(sides) < THREADS:
        # Lengthen the side on which the halo weighs most; rows are worth a little more.
        sides[int(np.argmax(np.divide(np.add(radii, (0, 0, 1)), sides)))] *= 2
        cells = math.prod(side + 2 * radius for side, radius in zip(sides, radii, strict=True))
        if 4 * k * cells + (4 * k + 8) * math.prod(sides) <= SHARED_BYTES - 64:
            best = tuple(sides)
    return best


@cache
def spatial_kernel(channels: int, k: int, radii: Triple, tile: Triple, labelling: bool) -> Kernel:
    """Works on the core of the planes. `box` is their shape, the core's start, and its end.

    `partial` gets the sums for the next centres, or if `labelling` a tally, and then the core of
    `labels` is filled too. There are `weights` for all the pixels, or one for them all.
    """
    (rz, ry, rx), (tz, ty, tx), threads = radii, tile, math.prod(tile)
    tall, wide = ty + 2 * ry, tx + 2 * rx
    sheet = tall * wide
    cells = (tz + 2 * rz) * sheet
    lanes, slices, rounds = Split.of(channels, k, threads, threads)
    held, pulled, kept = k * cells, k * threads, k + TALLIED if labelling else rounds * k

    def step(
        planes: GpuArray,
        weights: GpuArray,
        centers: GpuArray,
        box: GpuArray,
        m: float,
        exponent: float,
        tiny: float,
        p: int,
        q: int,
        labels: GpuArray,
        partial: GpuArray,
    ) -> None:
        own = cuda.shared.array(held, np.float32)
        pulls = cuda.shared.array(pulled, np.float32)
        places = cuda.shared.array(threads, np.int64)
        work = cuda.local.array(k, np.float32)
        gaps = cuda.local.array(k, np.float32)
        sums = cuda.local.array(kept, np.float32)
        thread, block = cuda.threadIdx.x & (threads - 1), cuda.blockIdx.x
        depth, height, width = box[0], box[1], box[2]
        count = depth * height * width
        deep = (box[6] - box[3] + tz - 1) // tz
        down = (box[7] - box[4] + ty - 1) // ty
        across = (box[8] - box[5] + tx - 1) // tx
        my_z, my_y, my_x = _unravel(thread, ty, tx)
        piece, lane = thread // lanes, thread % lanes
        clear(sums)
        for number in range(block, deep * down * across, cuda.gridDim.x):
            front, top, left = _unravel(number, down, across)
            front, top, left = box[3] + front * tz, box[4] + top * ty, box[5] + left * tx
            for cell in range(thread, cells, threads):
                z, y, x = _unravel(cell, tall, wide)
                z, y, x = front - rz + z, top - ry + y, left - rx + x
                pixel = (z * height + y) * width + x
                inside = 0 <= z < depth and 0 <= y < height and 0 <= x < width
                if inside and not math.isnan(planes[at(pixel)]):
                    measure(work, planes, pixel, count, centers, channels)
                    share(work, m, exponent, tiny)
                else:
                    clear(work)
                for j in range(k):
                    own[at(j * cells + cell)] = work[j]
            cuda.syncthreads()

            z, y, x = front + my_z, top + my_y, left + my_x
            pixel = (z * height + y) * width + x
            inside = z < box[6] and y < box[7] and x < box[8]
            present = inside and not math.isnan(planes[at(pixel)])
            corner = my_z * sheet + my_y * wide + my_x
            clear(work)
            for dz in range(2 * rz + 1):
                for dy in range(2 * ry + 1):
                    for dx in range(2 * rx + 1):
                        for j in range(k):
                            work[j] += own[at(j * cells + corner + dz * sheet + dy * wide + dx)]
            for j in range(k):
                alone, vote = own[at(j * cells + corner + rz * sheet + ry * wide + rx)], ONE
                if p:
                    vote = power(alone, np.float32(p))
                work[j] = vote * power(work[j], np.float32(q)) if q else vote
            normalise(work, tiny)

            if labelling:
                label = -1
                if present:
                    measure(gaps, planes, pixel, count, centers, channels)
                    cost, most = ZERO, -ONE
                    for j in range(k):
                        cost += power(work[j], m) * gaps[j]
                        if work[j] > most:
                            label, most = j, work[j]
                    add_to_tally(sums, work, label, cost, tiny)
                if inside:
                    labels[at(pixel)] = label + 1
                cuda.syncthreads()
                continue

            places[thread] = pixel if present else -1
            weight = weights[at(min(pixel, len(weights) - 1))]
            for j in range(k):
                pulls[at(j * threads + thread)] = weight * power(work[j], m)
            cuda.syncthreads()
            for turn in range(rounds):
                channel = turn * lanes + lane
                if channel <= channels:
                    for other in range(piece, threads, slices):
                        place = places[at(other)]
                        if place >= 0:
                            value = ONE
                            if channel < channels:
                                value = planes[at(channel * count + place)]
                            for j in range(k):
                                sums[turn * k + j] += pulls[at(j * threads + other)] * value

        write_sums(partial, sums, 1 if labelling else lanes, cuda.grid(1), cuda.gridsize(1))

    return kernel(step, rough=True)


@helper
def _unravel(number: int, height: int, width: int) -> tuple[Any, Any, Any]:
    """Z, Y and X. Unsigned 32-bit quotients cost a fraction of Python's signed 64-bit ones."""
    row = np.int64(np.uint32(number) // np.uint32(width))
    plane = np.int64(np.uint32(row) // np.uint32(height))
    return plane, row - plane * height, number - row * width
