"""The amplitude of low-frequency fluctuations (ALFF) and its fraction (fALFF)."""

import numpy as np

from boldsift.arrays import as_columns
from boldsift.preprocessing.denoising import Denoiser, kept_span, make_denoiser, multiply_kept

_BLOCK = 16_384


def alff(
    series: np.ndarray,
    repetition_time: float,
    denoiser: Denoiser | None = None,
    band: tuple[float, float] = (0.01, 0.1),
    ceiling: float = 0.25,
) -> tuple[np.ndarray, np.ndarray]:
    """Compute ALFF and fALFF.

    A sinusoid is fitted to the kept volumes at each Fourier frequency (Lomb and Scargle's
    periodogram), so nothing is interpolated. With no gaps this is the Fourier amplitude.

    Parameters
    ----------
    series : ndarray of shape (n_volumes, n_series)
        A series with NaN in a kept volume gets NaN.
    repetition_time : float
        In seconds.
    denoiser : Denoiser, optional
        Regresses and censors first; it should not filter. By default a linear trend is removed.
    band : tuple of float
        The low frequencies, in Hz, with both ends.
    ceiling : float
        Where fALFF's denominator stops, in Hz, unless Nyquist is lower. Not below the band's end.

    Returns
    -------
    alff : ndarray of shape (n_series,)
        The mean amplitude in the band, in the series' units.
    falff : ndarray of shape (n_series,)
        The summed amplitude in the band over that up to the ceiling; NaN for a constant series.
    """
    series = as_columns(series, "series", len(denoiser.kept) if denoiser else None)
    if not repetition_time > 0:
        raise ValueError(f"repetition_time must be above 0, not {repetition_time}")
    if band[1] > ceiling:
        raise ValueError(f"the band ends at {band[1]:g} Hz, above the ceiling of {ceiling:g} Hz")
    denoiser = denoiser or make_denoiser(np.arange(len(series)) * repetition_time)
    inside = denoiser.kept[kept_span(denoiser.kept)]
    frequencies = np.round(np.fft.rfftfreq(len(inside), repetition_time)[1:], 9)
    frequencies = frequencies[frequencies <= ceiling]
    low = (frequencies >= band[0]) & (frequencies <= band[1])
    if not low.any():
        raise ValueError(f"the run resolves no frequency from {band[0]:g} to {band[1]:g} Hz")
    transform = _sinusoids(inside, len(frequencies)) @ denoiser.basis @ denoiser.basis.T
    in_band, total = np.empty((2, series.shape[1]))
    for start in range(0, series.shape[1], _BLOCK):
        block = slice(start, start + _BLOCK)
        power = multiply_kept([transform], series[:, block], denoiser.kept) ** 2
        amplitudes = np.sqrt(power[0::2] + power[1::2])
        in_band[block], total[block] = amplitudes[low].sum(axis=0), amplitudes.sum(axis=0)
    return in_band / low.sum(), in_band / np.where(total > 0, total, np.nan)


def _sinusoids(kept: np.ndarray, n_frequencies: int) -> np.ndarray:
    """Two rows a frequency, orthogonal on the kept volumes, scaled to give amplitudes."""
    phases = np.outer(np.arange(1, n_frequencies + 1), np.flatnonzero(kept)) * 2 * np.pi / len(kept)
    phases -= np.angle(np.exp(2j * phases).sum(axis=1, keepdims=True)) / 2
    pairs = np.stack([np.cos(phases), np.sin(phases)], axis=1)
    lengths = np.linalg.norm(pairs, axis=2, keepdims=True)
    # At Nyquist the sine vanishes, and the cosine stands for both.
    present = lengths > 1e-6
    scale = 2 / np.sqrt(kept.sum() * present.sum(axis=1, keepdims=True))
    return (pairs * scale / np.where(present, lengths, np.inf)).reshape(-1, kept.sum())
