"""Spatial fuzzy c-means written plainly, with the cases on which any fast version must match it."""

import numpy as np
from scipy import ndimage


def reference_memberships(planes, centers, radii, m, p, q):
    valid = ~np.isnan(planes[0])
    values = np.nan_to_num(planes).astype(float)
    distances = ((values[None] - centers[:, :, None, None, None]) ** 2).sum(axis=1) + 1e-30
    own = (distances.min(axis=0) / distances) ** (1 / (m - 1))
    own = own / own.sum(axis=0) * valid
    window = np.ones((1, *(2 * np.array(radii) + 1)))
    votes = own**p * ndimage.correlate(own, window, mode="constant") ** q
    return np.where(valid, votes / np.maximum(votes.sum(axis=0), 1e-300), 0)


def reference_spatial_fcm(planes, centers, radii, m, p, q, max_steps, tolerance, weights=1):
    centers = np.array(centers, float)
    for _ in range(max_steps):
        pull = reference_memberships(planes, centers, radii, m, p, q) ** m * weights
        moved = np.einsum("kzyx,czyx->kc", pull, np.nan_to_num(planes))
        before, centers = centers, moved / pull.sum(axis=(1, 2, 3))[:, None]
        if np.abs(centers - before).max() <= tolerance:
            break
    labels = reference_memberships(planes, centers, radii, m, p, q).argmax(axis=0) + 1
    return centers, labels * ~np.isnan(planes[0])


def _case(seed, shape, channels, k, radii, m, p, q, max_steps, tolerance=0.0):
    rng = np.random.default_rng(seed)
    levels = 3.0 * np.arange(k)[:, None] + rng.normal(size=(k, channels))
    truth = ndimage.gaussian_filter(rng.normal(size=(k, *shape)), (0, 1, 1, 1)).argmax(axis=0)
    planes = np.moveaxis(levels[truth], -1, 0) + rng.normal(size=(channels, *shape))
    planes[:, rng.random(shape) < 0.1] = np.nan
    start = (levels + rng.normal(0, 0.3, levels.shape)).astype(np.float32)
    planes = np.ascontiguousarray(planes, np.float32)
    return planes, start, np.array(radii), m, p, q, max_steps, tolerance


# The arguments of spatial_fcm. They are tiny, so that a simulated device can run them too.
CASES = {
    "picture": _case(0, (1, 13, 17), 1, 3, (0, 2, 2), 2.0, 1, 1, 3),
    "colour": _case(1, (1, 9, 11), 3, 4, (0, 2, 2), 1.5, 0, 2, 2),
    "volume": _case(2, (5, 6, 7), 1, 3, (1, 1, 1), 2.0, 1, 1, 30, 0.02),
    "thick slices": _case(3, (3, 7, 6), 2, 2, (1, 2, 2), 2.0, 0, 2, 2),
    "labels only": _case(4, (4, 5, 9), 1, 5, (1, 1, 1), 2.0, 1, 1, 0),
}


def assert_matches_reference(spatial_fcm, case):
    centers, labels = spatial_fcm(*case)
    expected_centers, expected_labels = reference_spatial_fcm(*case)
    np.testing.assert_allclose(centers, expected_centers, atol=1e-3)
    np.testing.assert_array_equal(labels, expected_labels)
    weights = np.random.default_rng(0).uniform(0.1, 9, labels.shape).astype(np.float32)
    weighted = spatial_fcm(*case, weights)[0], reference_spatial_fcm(*case, weights)[0]
    np.testing.assert_allclose(*weighted, atol=1e-3)
