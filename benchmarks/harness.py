"""What every benchmark shares: the public data, a timer and a table."""

import os
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any


class Skipped(Exception):
    """This benchmark cannot run here; the message says what is missing."""


def data_folder() -> Path:
    if not os.environ.get("SWARMSEG_DATA"):
        raise Skipped("SWARMSEG_DATA does not name the folder of public data")
    return Path(os.environ["SWARMSEG_DATA"])


def timed(job: Callable[[], Any], repeats: int = 5, warm: bool = True) -> tuple[float, Any]:
    """The median seconds that `job` takes, after one untimed call if `warm`, and its value."""
    if warm:
        job()
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        value = job()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), value


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


@dataclass(frozen=True)
class Table:
    """Figures, with a caption that says how they were measured."""

    title: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def __str__(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        body = "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
        return f"### {self.title}\n\n{self.caption}\n\n{body}\n"
