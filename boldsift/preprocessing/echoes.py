"""Combining the echoes of a multi-echo run, weighted by T2*."""

import numpy as np

_T2STAR_RANGE = (0.002, 0.5)


def fit_t2star(means: np.ndarray, echo_times: np.ndarray) -> np.ndarray:
    """Fit T2* in seconds to echoes x voxels mean signals.

    The fit is log-linear, with each echo weighted by its squared signal, so that a late echo that
    has decayed into the noise hardly counts.
    """
    signal = np.maximum(means, 1e-6 * means.max(), dtype=float)
    weights = signal**2 / (signal**2).sum(axis=0)
    times = echo_times[:, None] - echo_times @ weights
    rate = -(weights * times * np.log(signal)).sum(axis=0) / (weights * times**2).sum(axis=0)
    return 1 / np.clip(rate, 1 / _T2STAR_RANGE[1], 1 / _T2STAR_RANGE[0])


def echo_weights(t2star: np.ndarray, echo_times: np.ndarray) -> np.ndarray:
    """Weigh echoes by their BOLD contrast, ``TE exp(-TE / T2*)``: echoes x voxels, summing to 1."""
    contrast = echo_times[:, None] * np.exp(-echo_times[:, None] / t2star)
    return (contrast / contrast.sum(axis=0)).astype(np.float32)
