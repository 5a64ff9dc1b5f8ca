"""Finding the GPU, and its memory."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

import swarmseg as ss
from swarmseg.core.device import on_host
from swarmseg.cuda import gpu


@pytest.fixture
def stand_in(monkeypatch):
    """In place of numba-cuda with CUDA 13, which compiles for capability 7.5 and later."""
    cuda = SimpleNamespace(implementation="NVIDIA", is_available=lambda: True)
    nvrtc = SimpleNamespace(get_supported_ccs=lambda: [(7, 5), (8, 0), (12, 0)])
    monkeypatch.setitem(sys.modules, "numba.cuda.cudadrv.nvrtc", nvrtc)
    monkeypatch.setattr(gpu, "cuda", cuda)
    monkeypatch.setattr(gpu, "SIMULATED", False)
    monkeypatch.setattr(gpu, "check", gpu.check.__wrapped__)
    monkeypatch.setattr(np, "__version__", "2.4.6")
    cuda.get_current_device = lambda: SimpleNamespace(compute_capability=(7, 5))
    return cuda


def test_a_gpu_that_is_too_old_is_refused(stand_in):
    gpu.check()
    stand_in.get_current_device = lambda: SimpleNamespace(compute_capability=(6, 1))
    with pytest.raises(ss.UsageError, match=r"too old.* 6\.1, and 7\.5"):
        ss.segment(np.eye(9), 2, device="cuda")


def test_a_numpy_that_the_compiler_cannot_use_is_refused(stand_in, monkeypatch):
    monkeypatch.setattr(np, "__version__", "2.5.2")
    with pytest.raises(ss.UsageError, match=r"NumPy 2\.5\.2: install 'numpy<2\.5'"):
        ss.segment(np.eye(9), 2, device="cuda")


def test_the_array_interface_is_all_that_an_array_needs(stand_in):
    stand_in.as_cuda_array = lambda array: SimpleNamespace(copy_to_host=lambda: np.eye(9))
    bare = SimpleNamespace(__cuda_array_interface__={})
    column = SimpleNamespace(__cuda_array_interface__={}, get={}.get, keys={}.keys)
    np.testing.assert_array_equal(on_host(column), np.eye(9))
    np.testing.assert_array_equal(ss.segment(bare, 2, "kmeans").labels, np.eye(9) + 1)


def test_scratch_memory_is_reused_within_a_role(used):
    sizes = [8, 5, 5, 8, 9, 3]
    assert [gpu.scratch("sums", size, np.float32).size for size in sizes] == sizes
    gpu.scratch("centers", 2, np.float32)
    assert used == [8, 9, 2]
