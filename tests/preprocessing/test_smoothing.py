import numpy as np
from scipy.ndimage import gaussian_filter

from boldsift.preprocessing.smoothing import smooth

DATA = np.random.default_rng(0).integers(1, 900, (5, 6, 7)).astype(np.float32) / 2


def test_smoothing_is_a_gaussian_mean_of_the_masks_voxels():
    mask, spacing = DATA > 100, np.array([2.0, 3, 4])
    sigma = 6 / np.sqrt(8 * np.log(2)) / spacing
    total, weight = (gaussian_filter(x, sigma, mode="constant") for x in (DATA * mask, mask * 1.0))
    np.testing.assert_allclose(smooth(DATA[mask], mask, spacing, 6), (total / weight)[mask], 1e-5)
