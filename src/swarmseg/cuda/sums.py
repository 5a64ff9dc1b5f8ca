"""Adding up in a fixed order: each thread keeps sums, and a second kernel adds those."""

from typing import NamedTuple

import numpy as np

from swarmseg.cuda import gpu
from swarmseg.cuda.gpu import THREADS, GpuArray, at, cuda, helper, kernel
from swarmseg.cuda.shares import ZERO, at_once

_TERMS = 32  # for each thread of the second kernel


class Split(NamedTuple):
    """How a block adds up a tile: `lanes` threads across the channels, `slices` along the tile.

    The weight is one more channel, of ones.
    """

    lanes: int
    slices: int
    rounds: int  # channels for each lane

    @classmethod
    def of(cls, channels: int, k: int, threads: int, most_slices: int) -> "Split":
        """Lanes are a power of two, as the threads are, so that no thread is left over."""
        needed = max(-(-(channels + 1) // at_once(k)), threads // most_slices)
        lanes = min(1 << (needed - 1).bit_length(), threads)
        return cls(lanes, threads // lanes, -(-(channels + 1) // lanes))

    def by_class(self, sums: np.ndarray, channels: int) -> np.ndarray:
        """The totals of (rounds * k, lanes) sums, as (k, channels + 1)."""
        classes = sums.reshape(self.rounds, -1, self.lanes).swapaxes(0, 1)
        return classes.reshape(len(classes), -1)[:, : channels + 1].copy()


@helper
def write_sums(partial: GpuArray, sums: GpuArray, lanes: int, thread: int, threads: int) -> None:
    """`partial` is (sums, lanes, threads // lanes), for all the grid's threads."""
    for i in range(len(sums)):
        partial[at(i * threads + thread % lanes * (threads // lanes) + thread // lanes)] = sums[i]


def totals(partial: GpuArray, count: int) -> np.ndarray:
    """The float64 sum of each of the `count` rows of `partial`."""
    length = partial.size // count
    pieces = -(-length // (_TERMS * THREADS))
    sums = gpu.scratch("totals", count * pieces, np.float64)
    _add_pieces[gpu.blocks_for(sums.size, 1), THREADS](partial, length, pieces, sums)
    return sums.copy_to_host().reshape(count, pieces).sum(axis=1)


@kernel
def _add_pieces(partial: GpuArray, length: int, pieces: int, sums: GpuArray) -> None:
    found = cuda.shared.array(THREADS, np.float64)
    terms = cuda.local.array(_TERMS, partial.dtype)
    thread, block = cuda.threadIdx.x, cuda.blockIdx.x
    if block >= len(sums):
        return
    row, piece, total = block // pieces, block % pieces, 0.0
    for term in range(_TERMS):
        i = (piece * _TERMS + term) * THREADS + thread
        terms[term] = partial[at(row * length + i)] if i < length else ZERO
    for term in range(_TERMS):
        total += np.float64(terms[term])
    half = THREADS // 2
    while half:
        if half <= thread < 2 * half:
            found[thread] = total
        cuda.syncthreads()
        if thread < half:
            total += found[thread + half]
        half //= 2
    if thread == 0:
        sums[block] = total
