import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of public data."""
    if not os.environ.get("SWARMSEG_DATA"):
        pytest.skip("SWARMSEG_DATA does not name the folder of public data")
    return Path(os.environ["SWARMSEG_DATA"])
