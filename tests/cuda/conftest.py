"""These tests need a card or Numba's simulator. With neither, tests/test_device.py reruns them."""

import sys

import pytest

from swarmseg.cuda import card
from swarmseg.device import on_device
from swarmseg.errors import UsageError

try:
    card.check()
except UsageError:
    collect_ignore_glob = ["test_*.py"]

if card.SIMULATED:
    sys.setswitchinterval(1e-5)  # The simulator polls its threads, and so keeps them waiting.


@pytest.fixture
def used(monkeypatch):
    """A list that grows whenever the card is used, which here it is for the smallest input."""
    sizes, empty = [], card.empty
    monkeypatch.setattr(card, "LEAST_WORK", 0)
    monkeypatch.setattr(card, "empty", lambda size, dtype: sizes.append(size) or empty(size, dtype))
    return sizes


@pytest.fixture
def on_card(used):
    """Runs the test on the card, and fails it if the CPU did all the work."""
    with on_device("cuda"):
        yield
    assert used
