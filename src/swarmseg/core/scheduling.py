"""Runs Dask work a few pieces at a time, on local threads or on the active cluster."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any

from swarmseg.core import progress
from swarmseg.core.threads import spans, thread_count


def compute_in_turn(pieces: Sequence[Any], description: str, per_thread: int = 4) -> Iterator[Any]:
    """The value of each Dask piece, in order, holding only `per_thread` a thread at once."""
    import dask
    import dask.threaded

    options: dict[str, Any] = {}
    threads = _cluster_threads()
    if threads is None:
        threads = options["num_workers"] = thread_count()
        if not dask.config.get("scheduler", None):  # Or Dask imports `distributed` to seek one.
            options["scheduler"] = dask.threaded.get
    with progress.task(description, len(pieces)) as advance:
        for span in spans(len(pieces), per_thread * threads):
            values = dask.compute(*pieces[span], **options)
            advance(len(values))
            yield from values
            del values


def _cluster_threads() -> int | None:
    if "distributed" not in sys.modules:
        return None
    try:
        client = sys.modules["distributed"].default_client()
    except ValueError:
        return None
    return max(1, sum(client.nthreads().values()))


def computed(pieces: Sequence[Any]) -> list[Any]:
    """Small Dask pieces, or tuples of them, as values."""
    return list(compute_in_turn(pieces, "Reading", per_thread=1))
