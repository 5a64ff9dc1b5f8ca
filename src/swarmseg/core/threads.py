"""One pool of threads for every kernel. Results keep their order, so sums never vary."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from queue import SimpleQueue
from typing import Any, TypeVar

from swarmseg.core.device import carried
from swarmseg.core.errors import check_integer

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_state = threading.local()
_blas_lock, _blas_users = threading.Lock(), 0
_blas_limits: dict[Any, Any] = {}  # in the order in which they were set


def thread_count() -> int:
    """`SWARMSEG_THREADS` if set, or else the cores that this process may use."""
    if chosen := os.environ.get("SWARMSEG_THREADS"):
        return check_integer("SWARMSEG_THREADS", int(chosen) if chosen.isdigit() else chosen, 1)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def single_threaded() -> Iterator[None]:
    """Run maps on this thread alone, because its neighbours already fill the cores."""
    before = getattr(_state, "alone", False)
    _state.alone = True
    try:
        yield
    finally:
        _state.alone = before


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Linear algebra whose rounding does not depend on the number of cores.

    The limit is the whole process's, so it is lifted only when its last user leaves.
    """
    global _blas_users
    with _blas_lock:
        _blas_users += 1
        if (libraries := _blas("scipy.linalg" in sys.modules)) not in _blas_limits:
            _blas_limits[libraries] = libraries.limit(limits=1, user_api="blas")
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            while _blas_limits and not _blas_users:
                _blas_limits.popitem()[1].restore_original_limits()


@cache
def _blas(with_scipy: bool) -> Any:
    # It knows only the libraries that are loaded, and SciPy brings a BLAS of its own.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@cache
def _pool(size: int, process: int) -> ThreadPoolExecutor:
    # Keyed by process, because a forked child has none of its parent's threads.
    return ThreadPoolExecutor(size, "swarmseg", lambda: setattr(_state, "alone", True))


def thread_imap(function: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[Outcome]:
    """`map` on every core. A map inside a map runs on the thread that calls it."""
    jobs = list(items)
    if len(jobs) < 2 or getattr(_state, "alone", False) or thread_count() == 1:
        return map(function, jobs)
    return _shared_map(carried(function), jobs, thread_count() - 1)


def _shared_map(
    function: Callable[[Item], Outcome], jobs: list[Item], workers: int
) -> Iterator[Outcome]:
    """The caller takes jobs too, so a short map never waits for a sleeping thread to wake."""
    waiting = deque(enumerate(jobs))
    finished: SimpleQueue[tuple[int, Any, BaseException | None]] = SimpleQueue()

    def run_next(caught: type[BaseException]) -> bool:
        try:
            index, job = waiting.popleft()
        except IndexError:
            return False
        try:
            finished.put((index, function(job), None))
        except caught as error:  # Raised in its turn, so the first job's error wins.
            waiting.clear()
            finished.put((index, None, error))
        return True

    def run_all() -> None:
        while run_next(BaseException):
            pass

    for _ in range(min(workers, len(jobs) - 1)):
        _pool(workers, os.getpid()).submit(run_all)
    early: dict[int, list[Any]] = {}
    try:
        for turn in range(len(jobs)):
            while turn not in early:
                if finished.empty():
                    with single_threaded():
                        run_next(Exception)  # An interrupt does not wait for its turn.
                index, *early[index] = finished.get()
            outcome, error = early.pop(turn)
            if error is not None:
                raise error
            yield outcome
    finally:
        waiting.clear()


def thread_map(function: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """`thread_imap`, as a list."""
    return list(thread_imap(function, items))


def spans(length: int, size: int) -> list[slice]:
    """`range(length)` in near-equal pieces of at most `size`, whatever the thread count."""
    count = max(1, -(-length // max(1, size)))
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]


def fixed_spans(length: int, size: int) -> list[slice]:
    """`range(length)` in pieces of exactly `size` but for the last, as chunks and tiles lie."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
