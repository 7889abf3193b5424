"""ReHo, ALFF and LAAM in plain NumPy and SciPy, as none of the peers has them."""

import numpy as np
from scipy import fft, ndimage, signal, stats


def scipy_reho(bold: np.ndarray, mask: np.ndarray) -> np.ndarray:
    n_volumes = bold.shape[3]
    ranks = np.zeros(bold.shape, np.float32)
    ranks[mask] = stats.rankdata(bold[mask], axis=1) - (n_volumes + 1) / 2
    sums = ndimage.uniform_filter(ranks, (3, 3, 3, 1), mode="constant")[mask]
    counts = ndimage.uniform_filter(mask.astype(float), 3, mode="constant")[mask]
    return 12 * np.sum(sums**2, axis=1) / (counts**2 * (n_volumes**3 - n_volumes))


def scipy_alff(series: np.ndarray, repetition_time: float) -> tuple[np.ndarray, np.ndarray]:
    amplitudes = np.abs(fft.rfft(signal.detrend(series, axis=0), axis=0)[1:]) * 2 / len(series)
    frequencies = fft.rfftfreq(len(series), repetition_time)[1:].round(9)
    low = amplitudes[(frequencies >= 0.01) & (frequencies <= 0.1)]
    return low.mean(axis=0), low.sum(axis=0) / amplitudes[frequencies <= 0.25].sum(axis=0)


def numpy_laam(patterns: np.ndarray, series: np.ndarray) -> np.ndarray:
    memory = np.max(patterns[:, None] - patterns[None], axis=2)
    recall = np.array([np.min(row[:, None] + series, axis=0) for row in memory])
    return np.abs(series - recall).max(axis=0)
