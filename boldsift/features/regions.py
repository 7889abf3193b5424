"""One time series for each region or seed."""

import numpy as np


def summarise_region(voxels: np.ndarray, summary: str = "mean") -> np.ndarray:
    """Turn volumes x voxels into their ``mean`` or their first ``eigenvariate``.

    The eigenvariate has the sign of the mean, and its scale when all voxels agree.
    """
    mean = voxels.mean(axis=1, dtype=float)
    if summary == "mean":
        return mean
    centred = voxels - voxels.mean(axis=0, dtype=float)
    if centred.shape[1] < len(centred):
        first = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
    else:
        strengths, axes = np.linalg.eigh(centred @ centred.T)
        first = axes[:, -1] * np.sqrt(strengths[-1])
    return first * np.copysign(1 / np.sqrt(centred.shape[1]), first @ mean)
