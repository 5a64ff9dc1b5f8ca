"""Which of Dask's schedulers runs the pieces."""

import subprocess
import sys

import dask

from swarmseg.core.scheduling import computed


def test_a_configured_scheduler_does_the_work():
    calls = []

    def scheduler(graph, keys, **options):
        calls.append(keys)
        return dask.get(graph, keys)

    with dask.config.set(scheduler=scheduler):
        assert computed([dask.delayed(abs)(-3)]) == [3]
    assert len(calls) == 1


def test_local_work_does_not_import_the_cluster_library(tmp_path):
    script = """
import sys, dask.array, swarmseg
pixels = dask.array.ones((40, 40, 3), chunks=(20, 20, 3))
swarmseg.io.write_labels(sys.argv[1], pixels[..., 0] > 9, swarmseg.Image(pixels, "YXC"))
assert "distributed" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "a.npy"], check=True)
