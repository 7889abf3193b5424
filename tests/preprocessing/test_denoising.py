import numpy as np
import pytest

from boldsift.preprocessing.denoising import make_denoiser


def residuals_of_one_fit(values, step, regressors, kept, high_pass, low_pass):
    """Least squares on the kept volumes, with the whole stop band among the regressors."""
    n = len(values)
    orders = np.arange(n)
    frequencies = orders / (2 * n * step)
    stopped = orders[(frequencies < high_pass) | (frequencies > (low_pass or np.inf))]
    cosines = np.cos(np.pi * np.outer(orders + 0.5, stopped) / n)
    design = np.column_stack([np.ones(n), orders / n, regressors, cosines])[kept]
    fitted, _, rank, _ = np.linalg.lstsq(design, values[kept], rcond=1e-10)
    return values[kept] - design @ fitted, kept.sum() - rank


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("band", [(0.008, 0.09), (0.01, 0), (0, 0.1), (0, 0)])
def test_equals_one_joint_fit_on_the_kept_volumes(seed, band):
    random = np.random.default_rng(seed)
    n, step = random.integers(120, 200), random.choice([1.7, 2.3, 3.1])
    values, regressors = random.normal(size=(n, 9)), random.normal(size=(n, 5))
    kept = random.random(n) > 0.06
    kept[[0, -1]] = True
    denoiser = make_denoiser(np.arange(n) * step, regressors, kept, *band)
    expected, freedom = residuals_of_one_fit(values, step, regressors, kept, *band)
    np.testing.assert_allclose(denoiser.apply(values), expected, atol=1e-5)
    np.testing.assert_allclose(denoiser.operator @ values[kept], expected, atol=1e-7)
    assert denoiser.degrees_of_freedom == freedom


@pytest.mark.parametrize(("frequency", "passes"), [(0.002, False), (0.041, True), (0.17, False)])
def test_keeps_only_the_band(frequency, passes):
    times = np.arange(300) * 2.0
    wave = np.sin(2 * np.pi * frequency * times + 0.7)[:, None]
    gain = make_denoiser(times, high_pass=0.008, low_pass=0.09).apply(wave).std() / wave.std()
    assert gain > 0.98 if passes else gain < 0.1


def test_a_censored_spike_reaches_no_other_volume():
    values = np.random.default_rng(0).normal(size=(150, 4))
    kept = np.arange(150) != 70
    denoiser = make_denoiser(np.arange(150) * 2.0, None, kept, 0.008, 0.09)
    np.testing.assert_array_equal(
        denoiser.apply(np.where(kept[:, None], values, np.nan)), denoiser.apply(values)
    )


def test_dropping_first_volumes_equals_a_shorter_run():
    values = np.random.default_rng(1).normal(size=(155, 3))
    times = np.arange(155) * 2.0
    whole = make_denoiser(times, None, times >= 10, 0.008, 0.09)
    shorter = make_denoiser(times[5:], None, None, 0.008, 0.09)
    np.testing.assert_allclose(whole.apply(values), shorter.apply(values[5:]), atol=1e-6)


def test_repeated_or_constant_regressors_cost_nothing_and_units_do_not_matter():
    regressors = np.random.default_rng(2).normal(size=(60, 2)) * [1e-9, 1e6]
    padded = np.column_stack([regressors, 3 * regressors, np.full(60, 0.1)])
    assert make_denoiser(np.arange(60), padded).degrees_of_freedom == 60 - 2 - 2


def test_a_baseline_costs_no_precision():
    values = np.random.default_rng(3).integers(-9, 9, (80, 3)) * [1, 1, 0]
    denoiser = make_denoiser(np.arange(80) * 2.0, low_pass=0.1)
    raised = denoiser.apply((values + 30_000).astype(np.uint16))
    np.testing.assert_allclose(raised, denoiser.operator @ values, atol=1e-5)
    assert not raised[:, 2].any()


@pytest.mark.parametrize("n_kept", [0, 1, 2, 5])
def test_a_run_with_next_to_nothing_kept_has_no_freedom(n_kept):
    denoiser = make_denoiser(np.arange(50) * 2.0, None, np.arange(50) < n_kept, 0.008, 0.09)
    assert denoiser.degrees_of_freedom == 0
