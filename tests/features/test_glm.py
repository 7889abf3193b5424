import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

from boldsift.features.design import Design, drift_regressors, event_responses, task_regressors
from boldsift.features.glm import fit_linear_model, fixed_effects, to_percent_change

TIMES = np.arange(120) * 2.0
EVENTS = pd.DataFrame(
    {"onset": np.arange(8) * 28 + 6.3, "duration": 12.0, "trial_type": ["a", "b"] * 4}
)
DESIGN = np.hstack([task_regressors(EVENTS, TIMES), drift_regressors(TIMES)])


def ar1_noise(rho, n_voxels, seed=0):
    white = np.random.default_rng(seed).standard_normal((len(TIMES) + 50, n_voxels))
    return signal.lfilter([1], [1, -rho], white, axis=0)[50:]


@pytest.mark.parametrize("duration", [0.0, 0.5, 12.0])
@pytest.mark.filterwarnings("ignore:.*null duration")
def test_regressors_match_nilearn(duration):
    from nilearn.glm.first_level import make_first_level_design_matrix

    events = EVENTS.assign(duration=duration)
    theirs = make_first_level_design_matrix(
        TIMES, events, "spm + derivative + dispersion", high_pass=1 / 128, oversampling=200
    ).reset_index(drop=True)
    ours = pd.concat([task_regressors(events, TIMES, 2), drift_regressors(TIMES)], axis=1)
    ours.columns = [name.replace(":", "_") for name in ours]
    assert set(ours) == set(theirs)
    agreement = ours.drop(columns="constant").corrwith(theirs.drop(columns="constant"))
    assert agreement[["a", "b", "drift_1", "drift_3"]].min() > 0.9999
    assert agreement[["a_derivative", "a_dispersion"]].min() > 0.97


def test_a_block_settles_at_one_and_an_impulse_is_a_very_short_block():
    times = np.arange(0, 80, 0.5)
    block, impulse, brief = event_responses(np.zeros(3), np.array([100, 0, 0.01]), times).T
    assert block[-1] == pytest.approx(1, abs=1e-4)
    assert times[impulse.argmax()] == 5
    np.testing.assert_allclose(impulse, 100 * brief, atol=1e-3)


def test_a_modulator_is_centred_within_its_condition():
    events = EVENTS.assign(rt=[1, 5, 3, 5, np.nan, 5, 8, 5])
    columns = task_regressors(events, TIMES, modulators=["rt"])
    assert list(columns) == ["a", "a:rt", "b"]
    single = event_responses(EVENTS["onset"][::2], EVENTS["duration"][::2], TIMES)
    np.testing.assert_allclose(columns["a:rt"], single @ [-3, -1, 0, 4], atol=1e-12)


def test_variance_inflation_follows_its_definition():
    task = task_regressors(EVENTS, TIMES)
    design = Design(task, drift_regressors(TIMES), np.ones(len(TIMES), bool))
    residual = np.linalg.lstsq(DESIGN[:, 1:], DESIGN[:, 0])[1][0]
    expected = DESIGN[:, 0].var() * len(TIMES) / residual
    assert design.variance_inflation()["a"] == pytest.approx(expected)
    twin = Design(task.assign(c=task["a"]), design.nuisance, design.kept).variance_inflation()
    assert np.isinf(twin).tolist() == [True, False, True]


def test_the_fit_is_generalised_least_squares_on_the_kept_volumes():
    kept = np.ones(len(TIMES), bool)
    kept[[0, 1, 30, 31, 32, 34, 90]] = False
    values = ar1_noise(0.4, 6) + DESIGN[:, :1]
    values[~kept] = 1e3
    fit = fit_linear_model(values, DESIGN, kept)
    t, f = fit.contrast([1, -1]).maps(), fit.contrast(np.eye(2)).maps()
    rows, design = np.flatnonzero(kept), DESIGN[kept]
    dof = len(rows) - design.shape[1]
    for voxel, rho in enumerate(fit.autocorrelation):
        precision = np.linalg.inv(rho ** np.abs(rows[:, None] - rows))
        unit = np.linalg.inv(design.T @ precision @ design)
        betas = unit @ design.T @ precision @ values[kept, voxel]
        residual = values[kept, voxel] - design @ betas
        covariance = unit[:2, :2] * (residual @ precision @ residual) / dof
        expected_t = (betas[0] - betas[1]) / np.sqrt([1, -1] @ covariance @ [1, -1])
        expected_f = betas[:2] @ np.linalg.solve(covariance, betas[:2]) / 2
        assert t["t"][voxel] == pytest.approx(expected_t, abs=1e-4)
        assert t["z"][voxel] == pytest.approx(stats.norm.isf(stats.t.sf(expected_t, dof)), abs=1e-4)
        assert f["F"][voxel] == pytest.approx(expected_f, abs=1e-4)
        assert stats.norm.sf(f["z"][voxel]) == pytest.approx(stats.f.sf(expected_f, 2, dof), 1e-3)


@pytest.mark.parametrize("rho", [0.0, 0.4])
def test_noise_gives_the_nominal_share_of_false_positives(rho):
    fit = fit_linear_model(ar1_noise(rho, 20_000), DESIGN)
    assert fit.autocorrelation.mean() == pytest.approx(rho, abs=0.04)
    assert np.mean(np.abs(fit.contrast([1, -1]).maps()["z"]) > 1.96) == pytest.approx(
        0.05, abs=0.015
    )


def test_dependent_regressors_keep_only_their_sum():
    values = ar1_noise(0, 3)
    fit = fit_linear_model(values, np.hstack([1000 * DESIGN[:, :1], DESIGN]))
    assert not fit.can_estimate([0, 1]) and not fit.can_estimate([1])
    plain = fit_linear_model(values, DESIGN).contrast([1]).maps()
    np.testing.assert_allclose(fit.contrast([1000, 1]).maps()["t"], plain["t"], atol=1e-4)


def test_fixed_effects_weigh_runs_by_precision_and_skip_flat_voxels():
    first, second = ar1_noise(0, 2, 1), 3 * ar1_noise(0, 2, 2)
    second[:, 1] = 7
    runs = [fit_linear_model(values, DESIGN).contrast([1]) for values in (first, second)]
    one, two = (run.maps() for run in runs)
    both = fixed_effects(runs)
    weights = 1 / one["variance"][0], 1 / two["variance"][0]
    mean = np.average([one["effect"][0], two["effect"][0]], weights=weights)
    np.testing.assert_allclose(both.maps()["effect"], [mean, one["effect"][1]])
    np.testing.assert_allclose(both.maps()["variance"], [1 / sum(weights), one["variance"][1]])
    assert both.dof.tolist() == [2 * runs[0].dof[0], runs[0].dof[0]]


def test_percent_change_needs_a_baseline():
    change = ar1_noise(0, 50).astype(np.float32)
    kept = np.arange(len(change)) > 2
    change -= change[kept].mean(axis=0)
    values = np.linspace(500, 900, 50, dtype=np.float32) * (1 + change / 100)
    values[~kept] *= 2
    assert to_percent_change(values, kept)
    np.testing.assert_allclose(values[kept], change[kept], atol=1e-3)
    assert not to_percent_change(change, kept)
