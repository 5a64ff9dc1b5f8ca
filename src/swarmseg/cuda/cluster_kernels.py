"""The fused passes of k-means and fuzzy c-means over (channels, n) rows.

Each is compiled for one count of channels and classes, so that a pixel's distances stay in
registers. Centres are (channels, k). Blocks take tiles in turn, so that those which run together
read neighbouring memory. Some loops are `while` loops, since the compiler unrolls those better.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from swarmseg.cuda import gpu
from swarmseg.cuda.gpu import SHARED_BYTES, THREADS, GpuArray, Kernel, at, cuda, helper, kernel
from swarmseg.cuda.shares import (
    MOST_CLASSES,
    ONE,
    TALLIED,
    ZERO,
    add_channel,
    add_to_tally,
    at_once,
    clear,
    nearest,
    power,
    share,
)
from swarmseg.cuda.sums import Split, write_sums

Pair = tuple[int, int]  # along the channels and the pixels

LABELS, MEMBERSHIPS, TALLY = range(3)
_BANKS = 32  # of shared memory
_FAIR_TILE = 16  # pixels; down to this, room for the centres gains more than a larger tile (H100)
_CHANNELS_AT_ONCE = 8  # A thread asks for several values before it uses any, to hide the wait.


class Layout(NamedTuple):
    threads: int
    pixels: int  # that a thread measures at once, for one reading of the centres
    tile: int  # pixels that a block holds at once
    staged: bool  # whether it holds the centres too
    split: Split

    @classmethod
    @cache
    def fitting(cls, channels: int, k: int, itemsize: int) -> "Layout | None":
        """The quickest that shared memory holds, if any."""
        found = []
        for threads, pixels in ((THREADS // 2, at_once(k)), (THREADS // 2, 1), (THREADS // 4, 1)):
            for across in (1 << bits for bits in range(threads.bit_length())):
                held = ((channels + 1) * (across + 1) + threads * _pitch(k)) * pixels
                spare = SHARED_BYTES // itemsize - held - 3 * _BANKS  # for padding
                if spare >= 0 and k <= MOST_CLASSES:
                    split, staged = Split.of(channels, k, threads, across), spare >= channels * k
                    found.append(cls(threads, pixels, across * pixels, staged, split))
        return max(found, key=cls.merit, default=None)

    def merit(self) -> tuple[int, ...]:
        return self.threads, self.staged and self.tile >= _FAIR_TILE, self.tile, self.pixels


def _in_fours(length: int) -> int:
    """A shared array's length. One load fetches four numbers, aligned, even at the array's end."""
    return length // 4 * 4 + 4


def _pitch(k: int) -> int:
    """Room for a number per class. An odd count of fours puts neighbours in different banks."""
    return 4 * (-(-k // 4) | 1)


@helper
def _fetch(mine: GpuArray, rows: GpuArray, shape: Pair, first: Pair, steps: Pair) -> None:
    """Fill `mine` from evenly spaced channels and pixels, with zeros beyond the rows' shape."""
    channels, count = shape
    index = first[0] * count + first[1]
    for i in range(mine.shape[0]):
        for p in range(mine.shape[1]):
            inside = (first[0] + i * steps[0] < channels) & (first[1] + p * steps[1] < count)
            mine[i, p] = rows[at(index + p * steps[1])] if inside else ZERO
        index += steps[0] * count


@cache
def sums_kernel(channels: int, k: int, real: type, layout: Layout) -> Kernel:
    """Reads each value once. A thread has pixels for the distances, then channels for the sums.

    The last of a thread's sums is the cost.
    """
    threads, pixels, tile, staged, (lanes, slices, rounds) = layout
    across = tile // pixels  # threads along the tile; each `part` of so many takes some channels
    parts, across_bits = threads // across, across.bit_length() - 1
    stride = tile + max(pixels, _BANKS // lanes)  # so that a warp's channels are in different banks
    loads, owned, kept = -(-channels // parts), -(-tile // threads), rounds * k + 1
    staging, terms, pitch = channels * k * staged, across // slices, _pitch(k)
    held, nearby, pieces = map(_in_fours, ((channels + 1) * stride, staging, parts * tile * pitch))

    def add_up(
        rows: GpuArray,
        weights: GpuArray,
        centers: GpuArray,
        m: float,
        exponent: float,
        tiny: float,
        partial: GpuArray,
    ) -> None:
        values = cuda.shared.array(held, real)
        near = cuda.shared.array(nearby, real)
        pulls = cuda.shared.array(pieces, real)  # Each part's distances come here first.
        gaps = cuda.local.array((pixels, k), real)
        work = cuda.local.array(k, real)
        mine = cuda.local.array((loads, pixels), real)
        heavy = cuda.local.array((1, owned), real)
        sums = cuda.local.array(kept, real)
        # Masks and shifts tell the compiler these ranges, so that it drops tests and joins loads.
        thread, count = cuda.threadIdx.x & (threads - 1), len(weights)
        part, place = thread >> across_bits, thread & (across - 1)
        piece, lane = thread // lanes, thread & (lanes - 1)
        first, step = cuda.blockIdx.x * tile, cuda.gridDim.x * tile
        for i in range(thread, staging, threads):
            near[i] = centers[i]
        for p in range(thread, tile, threads):
            values[channels * stride + p] = ONE
        clear(sums)
        _fetch(mine, rows, (channels, count), (part, first + place), (parts, across))
        while first < count:
            _fetch(heavy, weights, (1, count), (0, first + thread), (1, threads))
            cuda.syncthreads()
            for i in range(loads):  # A thread's pixels lie side by side, to share an access.
                if i * parts + part < channels:
                    for p in range(pixels):
                        values[at((i * parts + part) * stride + place * pixels + p)] = mine[i, p]
            # The next tile arrives while this one is worked on.
            _fetch(mine, rows, (channels, count), (part, first + step + place), (parts, across))
            for p in range(pixels):
                clear(gaps[p])
            channel = part
            while channel < channels:
                for p in range(pixels):
                    value = values[at(channel * stride + place * pixels + p)]
                    add_channel(gaps[p], value, near if staged else centers, channel)
                channel += parts
            for p in range(pixels):
                for j in range(k):
                    pulls[at((part * tile + p * across + place) * pitch + j)] = gaps[p, j]
            cuda.syncthreads()
            for turn in range(owned):
                p = turn * threads + thread
                if p < tile:
                    for j in range(k):
                        work[j] = pulls[at(p * pitch + j)]
                    for other in range(1, parts):
                        for j in range(k):
                            work[j] += pulls[at((other * tile + p) * pitch + j)]
                    sums[kept - 1] += heavy[0, turn] * share(work, m, exponent, tiny)[1]
                    for j in range(k):
                        pulls[at(p * pitch + j)] = heavy[0, turn] * power(work[j], max(m, ONE))
            cuda.syncthreads()
            term = 0
            while term < terms:
                spot = term * slices + piece
                for p in range(pixels):
                    for turn in range(rounds):
                        channel = min(turn * lanes + lane, channels)  # The host drops any beyond.
                        value = values[at(channel * stride + spot * pixels + p)]
                        for j in range(k):
                            sums[turn * k + j] += pulls[at((p * across + spot) * pitch + j)] * value
                term += 1
            first += step
        write_sums(partial, sums, lanes, cuda.grid(1), cuda.gridsize(1))

    return kernel(add_up, rough=True)


@cache
def classify_kernel(channels: int, k: int, real: type, wanted: int) -> Kernel:
    """Fills `out` with labels from 1 or (n, k) memberships, and for a tally `partial` too."""
    tallied, pixels, batches = k + TALLIED, at_once(k), -(-channels // _CHANNELS_AT_ONCE)
    loads = -(-channels // batches)
    staged = channels * k * np.dtype(real).itemsize <= SHARED_BYTES // 2
    staging = channels * k * staged
    nearby = _in_fours(staging)

    def classify(
        rows: GpuArray,
        out: GpuArray,
        centers: GpuArray,
        m: float,
        exponent: float,
        tiny: float,
        partial: GpuArray,
    ) -> None:
        near = cuda.shared.array(nearby, real)
        mine = cuda.local.array((loads, pixels), real)
        gaps = cuda.local.array((pixels, k), real)
        tally = cuda.local.array(tallied, real)
        count, start = len(rows) // channels, cuda.blockIdx.x * pixels * THREADS + cuda.threadIdx.x
        for i in range(cuda.threadIdx.x, staging, THREADS):
            near[i] = centers[i]
        cuda.syncthreads()
        clear(tally)
        for first in range(start, count, pixels * cuda.gridsize(1)):
            for p in range(pixels):
                clear(gaps[p])
            for batch in range(batches):
                _fetch(mine, rows, (channels, count), (batch * loads, first), (1, THREADS))
                for i in range(loads):
                    channel = batch * loads + i
                    if channels % loads == 0 or channel < channels:
                        for p in range(pixels):
                            add_channel(gaps[p], mine[i, p], near if staged else centers, channel)
            for p in range(pixels):
                pixel, work = first + p * THREADS, gaps[p]
                if pixel >= count:
                    continue
                if wanted == LABELS:
                    out[at(pixel)] = nearest(work)[0] + 1
                    continue
                label, cost = share(work, m, exponent, tiny)
                if wanted == TALLY:
                    out[at(pixel)] = label + 1
                    add_to_tally(tally, work, label, cost, tiny)
                else:
                    for j in range(k):
                        out[at(pixel * k + j)] = work[j]
        if wanted == TALLY:
            write_sums(partial, tally, 1, cuda.grid(1), cuda.gridsize(1))

    return kernel(classify, rough=True)


def sent_centers(centers: np.ndarray, real: type) -> GpuArray:
    """(k, channels) centres as these kernels read them."""
    return gpu.in_scratch("centers", np.array(centers.T, real, order="C").reshape(-1))
