import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

from boldsift.features import alff, reho
from boldsift.preprocessing.denoising import make_denoiser


def kendall_w(bold, mask):
    result = np.zeros(mask.shape)
    for place in np.argwhere(mask):
        cube = tuple(slice(max(index - 1, 0), index + 2) for index in place)
        ranks = stats.rankdata(bold[cube][mask[cube]].astype(float), axis=1)
        k, n = ranks.shape
        spread = np.sum(ranks.sum(axis=0) ** 2) - n * ((n + 1) * k / 2) ** 2
        result[tuple(place)] = spread / (k**2 * (n**3 - n) / 12)
    return result


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int16])
def test_reho_equals_kendalls_formula(seed, dtype):
    random = np.random.default_rng(seed)
    shape = random.integers(1, 7, 3)
    bold = (3 * random.normal(size=(*shape, random.integers(2, 60)))).astype(dtype)
    mask = random.random(shape) < 0.7
    np.testing.assert_allclose(reho(bold, mask), kendall_w(bold, mask), atol=1e-12)


def test_reho_is_one_for_series_in_step_even_in_a_long_run():
    series = np.random.default_rng(0).normal(size=6000)
    bold = np.arange(1, 28).reshape(3, 3, 3, 1) * series
    np.testing.assert_allclose(reho(bold, np.ones((3, 3, 3))), 1)


def test_reho_is_the_same_on_several_threads(monkeypatch):
    bold, mask = np.random.default_rng(0).normal(size=(12, 12, 12, 20)), np.ones((12, 12, 12))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    alone = reho(bold, mask)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    np.testing.assert_array_equal(reho(bold, mask), alone)


def test_reho_refuses_a_mask_of_another_shape():
    with pytest.raises(ValueError, match="shape"):
        reho(np.zeros((3, 3, 3, 5)), np.ones((3, 3, 4)))


def test_reho_takes_nan_only_outside_the_mask():
    bold, mask = np.random.default_rng(0).normal(size=(3, 3, 3, 9)), np.ones((3, 3, 3))
    bold[0] = np.nan
    with pytest.raises(ValueError, match="finite"):
        reho(bold, mask)
    mask[0] = np.nan
    np.testing.assert_allclose(reho(bold, mask), kendall_w(bold, mask == 1))


@pytest.mark.parametrize("n", [100, 151, 200])
@pytest.mark.parametrize("step", [0.8, 2.0, 3.0])
def test_alff_equals_the_fourier_amplitudes(n, step):
    series = np.random.default_rng(n).normal(size=(n, 6)).cumsum(axis=0) + 1000
    amplitudes = 2 / n * np.abs(np.fft.rfft(signal.detrend(series, axis=0), axis=0))
    frequencies = np.fft.rfftfreq(n, step).round(9)
    low = amplitudes[(frequencies >= 0.01) & (frequencies <= 0.1)]
    whole = amplitudes[(frequencies > 0) & (frequencies <= 0.25)]
    found, fraction = alff(series, step)
    np.testing.assert_allclose(found, low.mean(axis=0), rtol=1e-4)
    np.testing.assert_allclose(fraction, low.sum(axis=0) / whole.sum(axis=0), rtol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_censored_alff_equals_the_lomb_scargle_periodogram(seed):
    random = np.random.default_rng(seed)
    times, series = np.arange(161) * 2.0, random.normal(size=(161, 1))
    kept = random.random(161) > 0.2
    kept[[0, -1]] = True
    denoiser = make_denoiser(times, random.normal(size=(161, 3)), kept)
    frequencies = np.fft.rfftfreq(161, 2.0)[1:]
    power = signal.lombscargle(
        times[kept], denoiser.operator @ series[kept, 0], 2 * np.pi * frequencies
    )
    amplitudes = np.sqrt(4 * power / kept.sum())
    low = amplitudes[(frequencies >= 0.01) & (frequencies <= 0.1)]
    series[~kept] = 1e6
    expected = [[low.mean()], [low.sum() / amplitudes.sum()]]
    np.testing.assert_allclose(alff(series, 2.0, denoiser), expected, rtol=1e-4)


@pytest.mark.parametrize("given_as", [np.asarray, list, pd.DataFrame])
def test_alff_of_one_frequency_is_a_sinusoids_amplitude(given_as):
    series = np.rint(2000 + 1000 * np.cos(2 * np.pi * 0.05 * (np.arange(200) * 2.0 + 1)))
    found, _ = alff(given_as(series.astype(np.uint16)), 2, band=(0.05, 0.05))
    assert found == pytest.approx([1000], rel=1e-3)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ((0,), "repetition_time"),
        ((2000,), "no frequency"),
        ((1, None, (0.01, 0.4)), "above the ceiling"),
        ((1, make_denoiser(np.arange(50.0))), "50 rows"),
    ],
)
def test_alff_refuses_what_does_not_fit_the_run(arguments, reason):
    with pytest.raises(ValueError, match=reason):
        alff(np.ones((60, 2)), *arguments)
