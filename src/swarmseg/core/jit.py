"""How kernels are compiled: lazily, without the GIL, and cached where a folder is writable.

Numba's cache misses edits to a helper in another file: after one, delete the `__pycache__` folders.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba

Kernel = Callable[..., Any]

# These let sums vectorise. NaN and infinity keep their meaning, unlike with fastmath=True.
_REORDERING = {"reassoc", "contract", "nsz", "arcp"}
_COMMON: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


def cached(dispatcher: Any) -> Kernel:
    """Keep what `dispatcher` compiles on disk, where that can be done; it works either way."""
    try:
        dispatcher.enable_caching()
    except (RuntimeError, OSError):  # a read-only install with no writable home
        return dispatcher
    cache = dispatcher._cache
    save = cache.save_overload

    def save_if_possible(signature: Any, compiled: Any) -> None:
        try:
            save(signature, compiled)
        except OSError:  # A full disk, which Numba would let end the job.
            # Numba writes its index first, which may now name code from an older version.
            with suppress(OSError):
                Path(cache._cache_file._index_path).unlink()

    cache.save_overload = save_if_possible
    return dispatcher


def has_avx512(context: Any) -> bool:
    """Whether the processor that Numba's `context` compiles for has 512-bit registers."""
    return "+avx512f" in context.codegen().magic_tuple()[2]


def _compile(function: Kernel, **options: Any) -> Kernel:
    compiled = numba.njit(nogil=True, **_COMMON, **options)(function)
    return function if compiled is function else cached(compiled)  # as under NUMBA_DISABLE_JIT


def kernel(function: Kernel) -> Kernel:
    """A serial kernel whose floating-point sums may be reordered."""
    return _compile(function, fastmath=_REORDERING)


def exact_kernel(function: Kernel) -> Kernel:
    """A serial kernel that does its arithmetic as written."""
    return _compile(function)


def helper(function: Kernel) -> Kernel:
    """A function that only kernels call: it has no Python entry point, so it compiles sooner."""
    options: dict[str, Any] = {"fastmath": _REORDERING, "no_cpython_wrapper": True}
    return numba.njit(**_COMMON, **options)(function)
