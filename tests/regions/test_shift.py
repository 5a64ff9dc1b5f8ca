import pytest
from shift_reference import share_that_agrees, shift_cases, slow_shift_pixels

from swarmseg.regions.shift import shift_pixels


@pytest.mark.parametrize("case", list(shift_cases()))
def test_the_filter_matches_the_slow_version(case):
    assert share_that_agrees(shift_pixels(*case), slow_shift_pixels(*case)) >= 0.995
