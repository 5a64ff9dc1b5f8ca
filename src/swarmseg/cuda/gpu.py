"""The GPU: finding it, compiling for it, and moving arrays to and from it.

This is the one file that imports the compiler. Kernels keep to plain features (shared and local
arrays, and barriers), and add in a fixed order with no atomics, so every run gives one answer.
"""

import threading
import zlib
from collections.abc import Callable
from functools import cache, wraps
from importlib import import_module
from typing import Any, cast

import numpy as np
from numba import config

from swarmseg.core.device import Function, on_host
from swarmseg.core.errors import InputError, UsageError
from swarmseg.core.jit import cached

cuda: Any = import_module("numba.cuda")  # Its type hints describe the compiler, not kernels.

GpuArray = Any  # Kernels take flat ones.
Kernel = Any

SIMULATED = bool(config.ENABLE_CUDASIM)  # type: ignore[attr-defined]
THREADS = 8 if SIMULATED else 256  # in a block; the simulator starts a real thread for each
SHARED_BYTES = 48 << 10  # what every GPU gives a block
LEAST_WORK = 1 << 16  # values; fewer are done sooner where they are
_FEWEST_BLOCKS = 1 if SIMULATED else 128  # Numba warns of fewer, so kernels allow for idle ones.
_BUSY_BLOCKS = 2 if SIMULATED else 4096  # enough to fill the largest GPU several times over
_LONGEST_SUM = 1024  # terms that a thread adds in float32
_OUT_OF_MEMORY = 2  # the driver's code

at = np.uint64  # An unsigned index spares the test for one that counts from the end.
_turn = threading.RLock()
_scratch: dict[np.dtype, GpuArray] = {}


@cache
def check() -> None:
    """Say what is missing, if kernels cannot run here."""
    if SIMULATED:
        return
    if cuda.implementation == "Built-in":
        raise UsageError("device cuda needs the package numba-cuda: install the extra 'cuda'")
    if not cuda.is_available():
        raise UsageError("device cuda needs an NVIDIA GPU and its driver, and found none")
    if np.lib.NumpyVersion(np.__version__) >= "2.5.0":  # It would fail at the first kernel.
        raise UsageError(
            f"numba-cuda does not work with NumPy {np.__version__}: install 'numpy<2.5', "
            "or use device cpu"
        )
    nvrtc = import_module("numba.cuda.cudadrv.nvrtc")
    own, least = tuple(cuda.get_current_device().compute_capability), min(nvrtc.get_supported_ccs())
    if own < least:
        raise UsageError(
            "this GPU is too old for the installed CUDA: its compute capability is {}.{}, and "
            "{}.{} is needed; install numba-cuda[cu12], or use device cpu".format(*own, *least)
        )


def kernel(function: Callable[..., None]) -> Kernel:
    """Compiled on first use, and cached where a folder is writable."""
    # Numba files its cache by name, and processes that write one file at once can swap entries.
    constants = repr([cell.cell_contents for cell in function.__closure__ or ()])
    function.__qualname__ += f"_{zlib.crc32(constants.encode()):08x}"
    return cuda.jit(function) if SIMULATED else cached(cuda.jit(function))


def helper(function: Function) -> Function:
    """A function that only kernels call. The simulator needs it to leave `cuda` alone."""
    return cuda.jit(device=True)(function)


def rough_helper(function: Function) -> Function:
    """A helper for finite values, whose float32 quotients and powers may be a few bits out."""
    return cuda.jit(device=True, fastmath=True)(function)


def task(function: Function) -> Function:
    """Work that has the GPU to itself, so that its memory does not grow with the threads."""

    @wraps(function)
    def in_turn(*arguments: Any, **named: Any) -> Any:
        with _turn:
            try:
                return function(*arguments, **named)
            except cuda.cudadrv.driver.CudaAPIError as error:
                if error.code != _OUT_OF_MEMORY:
                    raise
                raise InputError("the GPU is out of memory; free some, or use device cpu") from None

    return cast(Function, in_turn)


def repays(values: int) -> bool:
    return values >= max(1, LEAST_WORK)


def has_room(size: int) -> bool:
    """Whether so many bytes can stay on the GPU and leave room to work."""
    return 2 * size < cuda.current_context().get_memory_info().free


def to_gpu(array: Any, dtype: Any = None) -> GpuArray:
    """A flat array. One that is on the GPU already, contiguous and of this type, is not copied."""
    if hasattr(array, "__cuda_array_interface__"):
        there = cuda.as_cuda_array(array)
        if there.is_c_contiguous() and (dtype is None or there.dtype == dtype):
            return there.reshape(there.size)
    return cuda.to_device(np.ascontiguousarray(on_host(array), dtype).reshape(-1))


def to_host(array: Any) -> np.ndarray:
    """A copy of any object that has `__cuda_array_interface__`."""
    check()
    return cuda.as_cuda_array(array).copy_to_host()


def empty(size: int, dtype: Any) -> GpuArray:
    return cuda.device_array(int(size), dtype)


def scratch(size: int, dtype: Any) -> GpuArray:
    """Room for partial sums. All tasks share it, so it holds them only until this task ends."""
    kind = np.dtype(dtype)
    if kind not in _scratch or _scratch[kind].size < size:
        _scratch.pop(kind, None)
        _scratch[kind] = empty(size, kind)
    return _scratch[kind][: int(size)]


def blocks_for(items: int, each: int = THREADS) -> int:
    return max(_FEWEST_BLOCKS, -(-items // each))


def share_out(tiles: int, terms: int = 1) -> tuple[int, int]:
    """Blocks, and tiles for each, where a tile adds `terms` to a thread's sums."""
    each = max(1, min(tiles // _BUSY_BLOCKS, _LONGEST_SUM // terms))
    return blocks_for(tiles, each), each


def totals(partial: GpuArray, count: int) -> np.ndarray:
    """The float64 sum of each of the `count` rows of `partial`."""
    length = partial.size // count
    pieces = -(-length // (32 * THREADS))
    sums = empty(count * pieces, np.float64)
    _add_pieces[blocks_for(sums.size, 1), THREADS](partial, length, pieces, sums)
    return sums.copy_to_host().reshape(count, pieces).sum(axis=1)


@kernel
def _add_pieces(partial: GpuArray, length: int, pieces: int, sums: GpuArray) -> None:
    found = cuda.shared.array(THREADS, np.float64)
    thread, block = cuda.threadIdx.x, cuda.blockIdx.x
    if block >= len(sums):
        return
    row, piece, total = block // pieces, block % pieces, 0.0
    for i in range(piece * THREADS + thread, length, pieces * THREADS):
        total += np.float64(partial[at(row * length + i)])
    found[thread] = total
    cuda.syncthreads()
    if thread == 0:
        for other in range(1, THREADS):
            total += found[other]
        sums[block] = total
