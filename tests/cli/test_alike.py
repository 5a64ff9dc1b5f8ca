"""The commands that take batches print and behave alike."""

import numpy as np
import pytest
from command_line import load, save, swarmseg

TAGS = {"segment": "Labels", "regions": "Regions", "edges": "Edges"}


@pytest.mark.parametrize("command", TAGS)
def test_results_open_and_close_alike(command):
    lines = swarmseg(command, save("a.png"), "-o", "out.png").out.splitlines()
    assert lines[0].startswith("a.png: ")
    assert lines[1:3] == ["Read as Y 20 x X 24, 1 channel", ""]
    assert lines[-2:] == [f"{TAGS[command]}: out.png", ""]


@pytest.mark.parametrize("command", ["regions", "edges"])
def test_a_scheduler_does_the_work_and_gives_the_same_result(command):
    distributed = pytest.importorskip("distributed")
    assert swarmseg(command, save("a.tif"), "-o", "here.png").status == 0
    with distributed.LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        ran = swarmseg(f"{command} a.tif -o there.png --scheduler", cluster.scheduler_address)
        assert ran.status == 0
        assert cluster.scheduler.n_tasks > 0
    np.testing.assert_array_equal(load("there.png"), load("here.png"))
