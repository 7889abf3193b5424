import numpy as np
import pandas as pd
import pytest
from scipy.stats import gamma

from boldsift.errors import LeftOutError
from boldsift.features.design import drift_regressors
from boldsift.features.samples import default_kind, number_blocks, run_samples

TIMES = np.arange(120) * 2.0
BLOCKS = pd.DataFrame(
    {"onset": 10 + 36.0 * np.arange(6), "duration": 16.0, "trial_type": list("abcbac")}
)


def _events(*rows):
    return pd.DataFrame(rows, columns=["onset", "duration", "trial_type"])


def _boxcars(events, lag):
    since = TIMES[:, None] - events["onset"].to_numpy() - lag
    return ((since >= 0) & (since < events["duration"].to_numpy())).astype(float)


def _convolved(events):
    fine = np.arange(0, 240, 0.1)
    response = gamma.pdf(fine, 6) - gamma.pdf(fine, 16) / 6
    boxes = [(fine >= row.onset) & (fine < row.onset + row.duration) for row in events.itertuples()]
    return np.array([np.convolve(box, response)[: len(fine) : 20] for box in boxes]).T


def _agreement(found, truth):
    """The mean over voxels of the correlation across samples."""
    return np.mean([np.corrcoef(pair)[0, 1] for pair in zip(found.T, truth.T, strict=True)])


def test_consecutive_events_of_a_condition_are_one_block():
    events = _events(
        *[(0, 0.5, "a"), (2, 0.5, "a"), (4, 0.5, "a"), (6, 0.5, "b"), (8, 0.5, "a")],
        *[(20, 30, "a"), (22, 1, "a"), (52, 0, "a")],
    )
    assert list(number_blocks(events)) == [0, 0, 0, 1, 2, 3, 3, 3]


@pytest.mark.parametrize("kind", ["block-means", "flattened-blocks", "run-betas", "trial-betas"])
def test_a_block_written_as_many_events_gives_the_same_samples(kind):
    series = np.random.default_rng(0).normal(size=(120, 5))
    pieces = _events(*[(o + k, 1.0, name) for o, _, name in BLOCKS.to_numpy() for k in range(16)])
    whole, split = (run_samples(series, TIMES, events, kind) for events in (BLOCKS, pieces))
    assert len(split.table) == (3 if kind == "run-betas" else 6)
    np.testing.assert_allclose(split.values, whole.values, atol=1e-4)


def test_the_default_kind_follows_the_length_of_the_blocks():
    assert default_kind([BLOCKS, BLOCKS[:0]]) == "block-means"
    assert default_kind([BLOCKS.assign(duration=0.0)]) == "trial-betas"


def test_block_means_are_the_means_of_the_lagged_windows():
    series = 1000 + np.random.default_rng(0).normal(size=(120, 20))
    samples = run_samples(series, TIMES, BLOCKS, lags=(0, 5))
    for values, lag in zip(samples.values, (0, 5), strict=True):
        assert _agreement(values[:, 0], _boxcars(BLOCKS, lag).T @ series) > 0.99999
        np.testing.assert_allclose(values.mean(axis=0), 0, atol=1e-4)
        assert np.mean(values**2) == pytest.approx(1)


def test_flattened_blocks_hold_each_volume_in_order():
    series = np.random.default_rng(0).normal(size=(120, 20))
    values = run_samples(series, TIMES, BLOCKS, "flattened-blocks", (4,)).values[0]
    volumes = np.array([series[window > 0] for window in _boxcars(BLOCKS, 4).T])
    assert values.shape == (6, 8, 20)
    assert _agreement(values.reshape(6, -1), volumes.reshape(6, -1)) > 0.99999


def test_drift_confounds_censored_volumes_and_units_do_not_reach_the_samples():
    random = np.random.default_rng(0)
    truth, confound = random.normal(size=(6, 30)), random.normal(size=(120, 1))
    nuisance = np.hstack([drift_regressors(TIMES).to_numpy(), confound])
    series = _boxcars(BLOCKS, 5) @ truth + 10 * nuisance @ random.normal(size=(5, 30))
    kept = np.arange(120) % 9 > 0
    series[~kept] = 1e4
    samples = run_samples(series, TIMES, BLOCKS, lags=(5,), nuisance=nuisance, kept=kept)
    assert _agreement(samples.values[0, :, 0], truth) > 0.9999
    rescaled = 500 + series * random.uniform(1, 9, 30)
    again = run_samples(rescaled, TIMES, BLOCKS, lags=(5,), nuisance=nuisance, kept=kept)
    np.testing.assert_allclose(again.values, samples.values, atol=1e-3)


def test_with_no_rest_the_drift_model_does_not_swamp_the_blocks():
    random = np.random.default_rng(0)
    events = _events(*[(20.0 * k, 20.0, "abc"[k % 3]) for k in range(12)])
    truth = random.normal(size=(12, 50))
    series = _boxcars(events, 0) @ truth + random.normal(size=(120, 50))
    drift = drift_regressors(TIMES).to_numpy()
    samples = run_samples(series, TIMES, events, lags=(0,), nuisance=drift)
    assert _agreement(samples.values[0, :, 0], truth) > 0.9


def test_betas_recover_planted_amplitudes():
    random = np.random.default_rng(0)
    trials = _events(*[(6 + 7.0 * k + random.uniform(0, 2), 1, "abc"[k % 3]) for k in range(30)])
    truth = random.normal(size=(30, 40))
    noise = 0.1 * random.normal(size=(120, 40))
    found = run_samples(_convolved(trials) @ truth + noise, TIMES, trials, "trial-betas", (0, 5))
    assert _agreement(found.values[1, :, 0], truth) > 0.9 > _agreement(found.values[0, :, 0], truth)
    series = _convolved(trials) @ truth[np.arange(30) % 3] + noise
    found = run_samples(series, TIMES, trials, "run-betas", (5,))
    assert list(found.table["condition"]) == ["a", "b", "c"]
    assert _agreement(found.values[0, :, 0], truth[:3]) > 0.99


def test_samples_do_not_depend_on_the_labels():
    series = np.random.default_rng(0).normal(size=(120, 20))
    first, second = (
        run_samples(series, TIMES, BLOCKS.assign(trial_type=list(names)))
        for names in ("abcbac", "ccabba")
    )
    np.testing.assert_array_equal(first.whitened(), second.whitened())


def test_whitening_is_the_inverse_root_of_the_shrunk_noise_covariance():
    random = np.random.default_rng(0)
    series = random.normal(size=(120, 200)) + random.normal(size=(120, 1))
    samples = run_samples(series, TIMES, BLOCKS, lags=(5,))
    covariance = 0.7 * samples.noise.T @ samples.noise / 120 + 0.3 * np.eye(200)
    values, vectors = np.linalg.eigh(covariance)
    expected = samples.values @ (vectors / np.sqrt(values)) @ vectors.T
    expected /= np.sqrt(np.mean(expected**2))
    np.testing.assert_allclose(samples.whitened(), expected, atol=1e-3)


def test_other_conditions_and_blocks_past_the_end_give_no_samples():
    series = np.random.default_rng(0).normal(size=(120, 3))
    series[:, 0] = 7
    events = pd.concat([BLOCKS, _events((500, 16, "a"))], ignore_index=True)
    samples = run_samples(series, TIMES, events, conditions=("a", "c"))
    assert (list(samples.table["condition"]), samples.n_unseen) == (list("acac"), 1)
    assert not samples.values[..., 0].any()


@pytest.mark.parametrize(
    ("events", "kept", "reason"),
    [
        (BLOCKS.assign(trial_type="a"), 120, "fewer than two"),
        (BLOCKS[:0], 120, "fewer than two"),
        (BLOCKS, 6, "too few"),
    ],
)
def test_a_run_that_cannot_give_samples_is_left_out(events, kept, reason):
    series = np.random.default_rng(0).normal(size=(120, 3))
    with pytest.raises(LeftOutError, match=reason):
        run_samples(series, TIMES, events, kept=np.arange(120) < kept)
