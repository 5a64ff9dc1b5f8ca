"""Runs command lines in this process, and makes small pictures for them."""

import contextlib
import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from swarmseg.cli.main import run

# Three bands of 4, 8 and 12 columns, dark to bright.
CLASSES = np.repeat([1, 2, 3], [4, 8, 12]) * np.ones((20, 1), int)
GREYS = np.array([0, 30, 120, 220], np.uint8)[CLASSES]


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def error(self):
        """The one line that a refusal printed."""
        (line,) = (line for line in self.err.splitlines() if not line.startswith("Compiling"))
        assert line.startswith("Error: ")
        assert "unexpected" not in line
        return line


def swarmseg(line, *more):
    """Run the words of `line`, followed by arguments that may hold spaces."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = run([*line.split(), *map(str, more)])
    return Ran(status, out.getvalue(), err.getvalue())


def save(name, pixels=GREYS):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


def load(name):
    with Image.open(name) as picture:
        return np.array(picture)


def files():
    """The content of every file under the working folder, by name."""
    return {path.as_posix(): path.read_bytes() for path in Path().rglob("*") if path.is_file()}
