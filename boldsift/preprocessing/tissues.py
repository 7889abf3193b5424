"""Tissue maps: three Gaussian classes of brightness, guided by the template."""

import numpy as np

from boldsift.dataset.volumes import Volume
from boldsift.preprocessing.blurring import blur

TISSUES = ("CSF", "GM", "WM")
# Added to the template's shares, so that a voxel's own brightness can overrule them.
_DOUBT = 0.15
_N_FITTED = 50_000


def class_moments(values: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the mean and variance of each class as 3 x 1 arrays, from 3 x n memberships."""
    sizes = shares.sum(axis=1, keepdims=True) + 1e-6
    means = (shares * values).sum(axis=1, keepdims=True) / sizes
    return means, (shares * (values - means) ** 2).sum(axis=1, keepdims=True) / sizes + 1e-4


def class_shares(
    values: np.ndarray, priors: np.ndarray, means: np.ndarray, variances: np.ndarray
) -> np.ndarray:
    """Give each value's probability of each class."""
    # Beyond the outer means, a wider class would otherwise win back the extremes.
    distances = (np.clip(values, means.min(), means.max()) - means) ** 2 / variances
    shares = (priors + _DOUBT) * np.exp(-0.5 * np.minimum(distances, 100)) / np.sqrt(variances)
    return shares / shares.sum(axis=0)


def segment(t1w: Volume, mask: np.ndarray, priors: np.ndarray) -> dict[str, Volume]:
    """Give tissue probabilities that add up to 1 inside ``mask``.

    Parameters
    ----------
    t1w
        Corrected for bias, with white matter near 1.
    mask
        The brain.
    priors
        The template's shares of CSF, grey and white matter at the mask's voxels, 3 x n.
    """
    voxel = t1w.grid.spacing.mean()
    values = np.clip(blur(t1w.data, 0.55 / voxel)[mask], 0, 1.3)
    step = 1 + len(values) // _N_FITTED
    shares = priors[:, ::step]
    for _ in range(8):
        means, variances = class_moments(values[::step], shares)
        # With one variance for all, no class can swell to take the mixed voxels on both sides.
        variances = np.full_like(variances, shares.mean(axis=1) @ variances[:, 0])
        shares = class_shares(values[::step], priors[:, ::step], means, variances)
    maps = np.zeros((3, *mask.shape), np.float32)
    for tissue, found in zip(maps, class_shares(values, priors, means, variances), strict=True):
        tissue[mask] = found
    return {name: Volume(data, t1w.affine) for name, data in zip(TISSUES, maps, strict=True)}
