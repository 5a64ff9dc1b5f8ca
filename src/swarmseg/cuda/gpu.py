"""The GPU: finding it, compiling for it, and moving arrays to and from it.

This is the one file that imports the compiler. Kernels keep to plain features (shared and local
arrays, and barriers), and add in a fixed order with no atomics, so every run gives one answer.
"""

import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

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
_scratch: dict[tuple[str, np.dtype], tuple[GpuArray, GpuArray]] = {}  # all, and the part last used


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


def kernel(function: Callable[..., None], rough: bool = False) -> Kernel:
    """Compiled on first use, and cached where a folder is writable.

    A `rough` one takes subnormal float32 for zero, which spares its quotients and powers most of
    their work. NaN keeps its meaning, as it would not with fastmath=True.
    """
    # Numba files its cache by name, and processes that write one file at once can swap entries.
    constants = repr([cell.cell_contents for cell in function.__closure__ or ()])
    function.__qualname__ += f"_{zlib.crc32(constants.encode()):08x}"
    compiled = cuda.jit(fastmath=rough and {"contract"})(function)
    return compiled if SIMULATED else cached(compiled)


def helper(function: Function) -> Function:
    """A function that only kernels call. The simulator needs it to leave `cuda` alone."""
    return cuda.jit(device=True)(function)


def rough_helper(function: Function) -> Function:
    """A helper for finite values, whose float32 quotients and powers may be a few bits out."""
    return cuda.jit(device=True, fastmath=True)(function)


@contextmanager
def turn() -> Iterator[None]:
    """Have the GPU alone, so that its memory does not grow with the threads.

    Other threads wait, so work for the CPU belongs outside.
    """
    with _turn:
        try:
            yield
        except cuda.cudadrv.driver.CudaAPIError as error:
            if error.code != _OUT_OF_MEMORY:
                raise
            raise InputError("the GPU is out of memory; free some, or use device cpu") from None


def task(function: Function) -> Function:
    """A function whose every call is one `turn`."""
    return turn()(function)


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


def scratch(role: str, size: int, dtype: Any) -> GpuArray:
    """Memory that is reused for this role, so it holds nothing beyond the present turn.

    Allocating, and even slicing, would take a good part of the time of a pass.
    """
    key = role, np.dtype(dtype)
    whole, part = _scratch.pop(key, (None, None))
    if whole is None or whole.size < size:
        whole = part = empty(size, dtype)
    _scratch[key] = whole, part if part.size == size else whole[: int(size)]
    return _scratch[key][1]


def in_scratch(role: str, array: np.ndarray) -> GpuArray:
    """A copy of a small, flat and contiguous array."""
    there = scratch(role, array.size, array.dtype)
    cuda.current_context()  # The driver's own copy is several times quicker, but sets none up.
    cuda.cudadrv.driver.host_to_device(there, array, array.nbytes)
    return there


def blocks_for(items: int, each: int = THREADS) -> int:
    return max(_FEWEST_BLOCKS, -(-items // each))


def share_out(tiles: int, terms: int = 1) -> int:
    """Blocks to take these tiles in turn, where a tile adds `terms` to a thread's sums."""
    return max(min(blocks_for(tiles, 1), _BUSY_BLOCKS), -(-tiles * terms // _LONGEST_SUM))
