import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp

from boldsift.selection import CuspSelector, fit_cusp
from boldsift.selection.quartic import quartic_likelihood

GRID = np.linspace(-12, 12, 1201)


def log_density(z, alpha, beta, grid=GRID):
    def height(z):
        return alpha * z + beta * z**2 / 2 - z**4 / 4

    return height(z) - logsumexp(height(grid[:, None]), axis=0) - np.log(grid[1] - grid[0])


def log_likelihood(parameters, y, asymmetry, bifurcation):
    a0, a1, b0, b1, w0, w1 = parameters
    densities = log_density(w0 + w1 * y, a0 + a1 * asymmetry, b0 + b1 * bifurcation)
    return densities.sum() + len(y) * np.log(abs(w1) * y.std(ddof=1))


def cusp_sample(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(200, 6))
    heights = log_density(GRID[:, None], 0.2 + 0.8 * X[:, -1], 1 + 1.5 * X[:, 2])
    return X, 3 + 2 * GRID[(heights + random.gumbel(size=heights.shape)).argmax(axis=0)]


@pytest.mark.parametrize("beta", [-4000, -30, -1, 0, 0.5, 3, 12, 60])
@pytest.mark.parametrize("alpha", [-200, -2, -0.01, 0, 0.3, 9])
def test_the_normalising_integral_holds_far_from_the_origin(alpha, beta):
    ours = quartic_likelihood(
        np.zeros((1, 1)),
        np.ones((1, 1, 3)),
        np.array([1, 2, 4]),
        np.array([[alpha, beta / 2, -0.25]]),
    )[0]
    assert ours == pytest.approx(log_density(0, alpha, beta, np.linspace(-12, 12, 8001)), abs=1e-6)


def test_the_fit_is_the_maximum_of_the_textbook_likelihood():
    X, y = cusp_sample(0)
    variables = y, X[:, -1], X[:, 2]
    fit = fit_cusp(*variables)
    ours = np.r_[fit.alpha, fit.beta, fit.w]
    truth = [0.2, 0.8, 1, 1.5, -1.5, 0.5]
    best = minimize(lambda parameters: -log_likelihood(parameters, *variables), truth)
    assert fit.log_likelihood == pytest.approx(log_likelihood(ours, *variables), abs=1e-5)
    assert fit.log_likelihood == pytest.approx(-best.fun, abs=1e-3)
    assert ours == pytest.approx(truth, abs=0.4)


def test_the_bifurcation_variable_ranks_first_wherever_the_asymmetry_is():
    X, y = cusp_sample(1)
    last = CuspSelector(1).fit(X, y)
    first = CuspSelector(1, asymmetry=0).fit(X[:, ::-1], y)
    assert last.get_support(indices=True).tolist() == [2]
    assert first.aic_[::-1] == pytest.approx(last.aic_)


def test_ranking_survives_an_aic_below_zero():
    X = np.random.default_rng(0).normal(size=(200, 5))
    selector = CuspSelector(1).fit(X, X[:, 1] + 0.1 * X[:, 2])
    assert selector.aic_[1] < 0 < selector.aic_[0]
    assert selector.ranking_[0] == 1


def test_spiked_and_two_valued_noise_gains_nothing_from_the_classes():
    random = np.random.default_rng(0)
    X = np.hstack([random.normal(size=(100, 10)), random.random((100, 20)) < 0.2])
    X[0, :10] = 1000
    assert CuspSelector().fit(X, np.arange(100) % 2).aic_.min() > -10


def test_threads_do_not_change_the_result(monkeypatch):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(200, 450)), random.normal(size=200)
    aics = []
    for threads in ("1", "3"):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        aics.append(CuspSelector().fit(X, y).aic_.tolist())
    assert aics[0] == aics[1]


def test_a_constant_variable_is_refused():
    X, y = cusp_sample(0)
    with pytest.raises(ValueError, match="must vary"):
        fit_cusp(y, X[:, 0], np.ones(200))


def test_ranking_matches_r(real_data):
    table = pd.read_csv(real_data / "reference/cusp/ranking_input.tsv", sep="\t")
    expected = pd.read_csv(real_data / "reference/cusp/ranking_expected.tsv", sep="\t")
    selector = CuspSelector().fit(table.drop(columns="y"), table["y"])
    assert selector.aic_[:5] == pytest.approx(expected["aic"], abs=0.02)
    fit = fit_cusp(table["y"], table["x6"], table["x2"])
    assert np.r_[fit.alpha, fit.beta, fit.w] == pytest.approx(expected.loc[1, "a0":], abs=0.005)


def test_attitudes_match_the_published_fit(real_data):
    folder = real_data / "reference/cusp"
    table = pd.read_csv(folder / "attitudes.csv")
    published = pd.read_csv(folder / "published_coefficients.tsv", sep="\t", index_col="fit")
    statistics = pd.read_csv(folder / "published_fit_statistics.tsv", sep="\t", index_col=[0, 1])
    fit = fit_cusp(table["Attitude"], table[["Orient", "Involv"]], table["Involv"])
    assert fit.aic == pytest.approx(statistics.loc[("attitudes", "Cusp"), "AIC"], abs=0.05)
    estimates = published.loc["attitudes", "estimate"].to_numpy()
    assert np.r_[fit.alpha, fit.beta, fit.w] == pytest.approx(estimates, abs=0.01)
