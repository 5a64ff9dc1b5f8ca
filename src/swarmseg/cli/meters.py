"""Progress displays: bars on a terminal, and occasional lines in a log. Quick work shows none."""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TextIO

from swarmseg.progress import Advance

BAR_DELAY = 0.7  # seconds that a task lasts before its bar appears
LINE_INTERVAL = 5.0  # seconds between lines in a log


class Meter:
    """A display that shows nothing."""

    @contextmanager
    def task(self, description: str, total: float) -> Iterator[Advance]:
        yield lambda amount: None

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave the screen clear for other text."""
        yield

    def close(self) -> None:
        """Take down whatever an interrupted task left on the screen."""


def meter_for(stream: TextIO) -> Meter:
    return _Bars(stream) if stream.isatty() else _Lines(stream)


class _Lines(Meter):
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    @contextmanager
    def task(self, description: str, total: float) -> Iterator[Advance]:
        start = shown = time.monotonic()
        done = 0.0

        def advance(amount: float) -> None:
            nonlocal done, shown
            done += amount
            if (now := time.monotonic()) - shown >= LINE_INTERVAL and 0 < done < total:
                shown = now
                left = timedelta(seconds=round((now - start) * (total - done) / done))
                print(f"{description}: {done / total:.0%}, {left} remaining", file=self._stream)

        yield advance


class _Bars(Meter):
    def __init__(self, stream: TextIO) -> None:
        from rich import progress
        from rich.console import Console

        class LastingProgress(progress.Progress):
            def get_renderables(self) -> Iterable[Any]:
                yield self.make_tasks_table(t for t in self.tasks if (t.elapsed or 0) >= BAR_DELAY)

        self._lock = threading.RLock()
        self._bars = LastingProgress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(),
            progress.TextColumn("remaining"),
            console=Console(file=stream),
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    @contextmanager
    def task(self, description: str, total: float) -> Iterator[Advance]:
        with self._lock:
            self._bars.start()
            task = self._bars.add_task(description, total=total)
        try:
            yield lambda amount: self._bars.advance(task, amount)
        finally:
            self._bars.remove_task(task)

    @contextmanager
    def paused(self) -> Iterator[None]:
        with self._lock:
            showing = self._bars.live.is_started
            self.close()
            yield
            if showing:
                self._bars.start()

    def close(self) -> None:
        self._bars.live.stop()
