"""What holds for every method, over random shapes, types and masks."""

import numpy as np
import pytest
from skimage import data

import swarmseg as ss
from swarmseg.segmentation.methods import METHODS

LAYOUTS = [((1, 37), None), ((13, 9), None), ((11, 12, 3), -1), ((4, 7, 6), None)]
TYPES = [np.uint8, np.int16, np.uint16, np.float32, np.float64]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(("seed", "method"), list(enumerate(METHODS)))
def test_two_clear_classes_are_found_inside_the_mask(seed, method):
    rng = np.random.default_rng(seed)
    for shape, channel_axis in LAYOUTS:
        spatial = shape[:channel_axis]
        truth = np.broadcast_to(1 + (np.arange(spatial[-1]) >= spatial[-1] // 2), spatial)
        levels = 90 * (truth[..., None] if channel_axis else truth)
        image = (levels + rng.normal(0, 2, shape)).astype(TYPES[rng.integers(len(TYPES))])
        mask = rng.random(spatial) >= rng.choice([0, 0.15])
        result = ss.segment(image, 2, method, channel_axis=channel_axis, mask=mask)
        assert result.labels.dtype.kind == "u"
        np.testing.assert_array_equal(result.labels, truth * mask)
        np.testing.assert_array_equal(result.counts, np.bincount(truth[mask])[1:])
        np.testing.assert_allclose(result.memberships().sum(-1)[mask], 1, atol=1e-5)


def test_mean_shift_explains_a_single_peak_and_still_gives_a_count():
    cat = data.chelsea()[::2, ::2]
    alone = ss.segment(cat, method="meanshift")
    assert alone.n_classes == 1
    assert any("one peak" in note for note in alone.notes)
    assert ss.segment(cat, 4, "meanshift").n_classes == 4
