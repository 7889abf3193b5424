"""The bias field: a few cosines, fitted so that each tissue has one brightness everywhere."""

import numpy as np

from boldsift.dataset.volumes import Grid, Volume
from boldsift.preprocessing.tissues import class_moments, class_shares

_N_COSINES = 5
_BOX_MARGIN = 15.0
_STIFFNESS = 2.5e-5
_N_ROUNDS = 12


def _cosines(places: np.ndarray) -> np.ndarray:
    """Cosines over the unit interval. Beyond it they stay level, as no polynomial would."""
    return np.cos(np.pi * np.clip(places, 0, 1)[:, None] * np.arange(_N_COSINES)).astype(np.float32)


def bias_correction(
    grid: Grid, points: np.ndarray, values: np.ndarray, priors: np.ndarray
) -> Volume:
    """Fit the factor that evens out a T1w image and brings its white matter to 1.

    Parameters
    ----------
    grid
        Where the factor is wanted.
    points
        Places in the brain, n x 3 in mm.
    values
        The image at those places; positive.
    priors
        The expected shares of CSF, grey and white matter there, 3 x n.
    """
    voxels = grid.to_voxels(points)
    low = voxels.min(axis=0) - _BOX_MARGIN / grid.spacing
    extent = voxels.max(axis=0) + _BOX_MARGIN / grid.spacing - low
    x, y, z = (_cosines(places) for places in ((voxels - low) / extent).T)
    basis = (x[:, :, None, None] * y[:, None, :, None] * z[:, None, None]).reshape(len(x), -1)
    weights = _fit(basis, np.log(values), priors).reshape((_N_COSINES,) * 3)
    x, y, z = (
        _cosines((np.arange(size) - start) / length)
        for size, start, length in zip(grid.shape, low, extent, strict=True)
    )
    return Volume(np.exp(-np.tensordot(x, y @ weights, 1) @ z.T), grid.affine)


def _fit(basis: np.ndarray, logs: np.ndarray, priors: np.ndarray) -> np.ndarray:
    """Take turns to classify the voxels and to fit the field to what their classes leave over."""
    bending = (np.indices((_N_COSINES,) * 3).reshape(3, -1) ** 2).sum(axis=0) ** 2
    shares, corrected = priors, logs
    for _ in range(_N_ROUNDS):
        means, variances = class_moments(corrected, shares)
        # Fluid says little about the field, and dark voxels have wild logarithms.
        precision = shares[1:] / variances[1:]
        trust = precision.sum(axis=0) + 1e-6
        target = logs - (precision * means[1:]).sum(axis=0) / trust
        trust /= trust.sum()
        rooted = basis * np.sqrt(trust)[:, None]
        normal = rooted.T @ rooted + np.diag(_STIFFNESS * bending + 1e-9)
        weights = np.linalg.solve(normal, (target * trust) @ basis).astype(np.float32)
        corrected = logs - basis @ weights
        shares = class_shares(corrected, priors, *class_moments(corrected, shares))
    weights[0] += class_moments(corrected, shares)[0][2, 0]
    return weights
