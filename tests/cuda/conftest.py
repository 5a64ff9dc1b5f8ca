"""These tests need a GPU or Numba's simulator. With neither, tests/test_device.py reruns them."""

import sys
from importlib import import_module

import numpy as np
import pytest

from swarmseg.core.device import on_device
from swarmseg.core.errors import UsageError
from swarmseg.cuda import gpu

try:
    gpu.check()
except UsageError:
    collect_ignore_glob = ["test_*.py"]


def poisoned(size, dtype):
    """NaN, or all ones, so that reading what nothing wrote cannot pass by luck."""
    return np.full(size * np.dtype(dtype).itemsize, 255, np.uint8).view(dtype)


def shared_array(block, size, dtype):
    """The simulator's own can hand two threads different arrays, if they ask at once."""
    caller = sys._getframe(1)
    place = f"{caller.f_code.co_filename}:{caller.f_lineno}"
    return vars(block).setdefault(place, poisoned(size, dtype))


if gpu.SIMULATED:
    import_module("numba.cuda.simulator.kernelapi").FakeCUDAShared.array = shared_array
    sys.setswitchinterval(1e-5)  # The simulator polls its threads, and so keeps them waiting.


@pytest.fixture
def used(monkeypatch):
    """A list that grows whenever the GPU is used, which here it is for the smallest input."""
    sizes = []

    def empty(size, dtype):
        sizes.append(size)
        return gpu.to_gpu(poisoned(size, dtype))

    def scratch(role, size, dtype, reused=gpu.scratch):
        there = reused(role, size, dtype)
        there.copy_to_device(poisoned(size, dtype))
        return there

    monkeypatch.setattr(gpu, "scratch", scratch)
    monkeypatch.setattr(gpu, "LEAST_WORK", 0)
    monkeypatch.setattr(gpu, "empty", empty)
    monkeypatch.setattr(gpu, "_scratch", {})
    return sizes


@pytest.fixture
def on_gpu(used):
    """Runs the test on the GPU, and fails it if the CPU did all the work."""
    with on_device("cuda"):
        yield
    assert used
