import numpy as np
import pandas as pd
import pytest
from scipy import linalg
from sklearn.covariance import oas

from boldsift.features import connectivity_matrix, seed_connectivity
from boldsift.features.connectivity import MEASURES
from boldsift.features.regions import summarise_region


def mixed(seed, n, size):
    random = np.random.default_rng(seed)
    series = random.normal(size=(n, size)) + random.normal(size=(n, 1))
    return series * random.uniform(0.5, 5, size) + 100


def by_least_squares(measure, x, y, others):
    def residual(values):
        design = np.column_stack([np.ones(len(x)), others])
        return values - design @ np.linalg.lstsq(design, values)[0]

    return {
        "correlation": np.corrcoef(x, y)[0, 1],
        "regression": np.polyfit(x, y, 1)[0],
        "multivariate": np.linalg.lstsq(np.column_stack([x, np.ones(len(x)), others]), y)[0][0],
        "semipartial": np.corrcoef(residual(x), y)[0, 1],
        "partial": np.corrcoef(residual(x), residual(y))[0, 1],
    }[measure]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("measure", MEASURES[:-1])
def test_regions_equal_least_squares(measure, seed):
    series = mixed(seed, 60, 5)
    result = connectivity_matrix(series, measure)
    assert result.shrinkage == 0
    for i, j in np.argwhere(~np.eye(5, dtype=bool)):
        expected = by_least_squares(measure, *series.T[[i, j]], np.delete(series, [i, j], axis=1))
        assert result.values[i, j] == pytest.approx(expected)


@pytest.mark.parametrize("n_seeds", [1, 3])
@pytest.mark.parametrize("measure", MEASURES[:-1])
def test_seeds_equal_least_squares(measure, n_seeds):
    seeds, voxels = np.hsplit(mixed(n_seeds, 50, 7), [n_seeds])
    for (i, j), value in np.ndenumerate(seed_connectivity(seeds, voxels, measure).values):
        others = np.delete(seeds, i, axis=1)
        assert value == pytest.approx(by_least_squares(measure, seeds[:, i], voxels[:, j], others))


def test_tangent_is_the_logarithm_of_the_shrunk_correlation():
    series = mixed(0, 40, 6)
    result = connectivity_matrix(series, "tangent", shrinkage=0.3)
    expected = 0.7 * np.corrcoef(series.T) + 0.3 * np.eye(6)
    np.testing.assert_allclose(linalg.expm(result.values), expected)


def test_more_regions_than_freedom_are_shrunk_as_scikit_learn_does():
    series = mixed(1, 30, 50)
    shrunk, amount = oas((series - series.mean(axis=0)) / series.std(axis=0))
    result = connectivity_matrix(series, "tangent", degrees_of_freedom=30)
    assert result.shrinkage == pytest.approx(amount)
    np.testing.assert_allclose(linalg.expm(result.values), shrunk, atol=1e-10)
    assert connectivity_matrix(series, "partial", degrees_of_freedom=15).shrinkage > amount


@pytest.mark.parametrize("measure", MEASURES)
def test_a_repeated_region_gives_finite_values(measure):
    assert np.isfinite(connectivity_matrix(mixed(2, 90, 3)[:, [0, 1, 2, 2]], measure).values).all()


@pytest.mark.parametrize("measure", MEASURES)
def test_constant_and_missing_regions_change_no_other_entry(measure):
    series = mixed(3, 60, 4)
    padded = np.column_stack([np.full(60, 0.1), series, np.full(60, np.nan)])
    values = connectivity_matrix(padded, measure).values
    assert np.isnan(values[[0, -1]]).all() and np.isnan(values[:, [0, -1]]).all()
    np.testing.assert_allclose(values[1:-1, 1:-1], connectivity_matrix(series, measure).values)


@pytest.mark.parametrize("n_voxels", [1, 8, 70])
def test_the_eigenvariate_is_the_first_singular_vector_signed_as_the_mean(n_voxels):
    voxels = mixed(4, 40, n_voxels)
    left, strengths, _ = np.linalg.svd(voxels - voxels.mean(axis=0))
    found = summarise_region(voxels, "eigenvariate")
    np.testing.assert_allclose(abs(found), abs(left[:, 0]) * strengths[0] / np.sqrt(n_voxels))
    assert np.corrcoef(found, voxels.mean(axis=1))[0, 1] > 0.9


@pytest.mark.parametrize("measure", MEASURES[:-1])
def test_constant_and_missing_seeds_change_no_other_map(measure):
    seeds, voxels = np.hsplit(mixed(5, 50, 6), [2])
    padded = np.column_stack([np.full(50, 0.1), seeds, np.full(50, np.nan)])
    values = seed_connectivity(padded, voxels, measure).values
    assert np.isnan(values[[0, -1]]).all()
    np.testing.assert_allclose(values[1:-1], seed_connectivity(seeds, voxels, measure).values)


@pytest.mark.parametrize("given_as", [np.asarray, np.ndarray.tolist, pd.DataFrame])
def test_integers_of_a_wide_range_give_pearsons_r(given_as):
    series = np.random.default_rng(0).integers(-30_000, 30_000, (40, 3), np.int16)
    expected = np.corrcoef(series.T)
    np.testing.assert_allclose(connectivity_matrix(given_as(series)).values, expected)
    from_seed = seed_connectivity(given_as(series[:, 0]), given_as(series))
    np.testing.assert_allclose(from_seed.values, expected[:1])


@pytest.mark.parametrize(
    ("shape", "options", "reason"),
    [
        ((9, 3, 3), {}, "vector or a matrix"),
        ((30, 3), {"shrinkage": 2}, "from 0 to 1"),
        ((30, 3), {"degrees_of_freedom": -1}, "at least 1"),
        ((3, 4), {"shrinkage": 0}, "depend on each other"),
    ],
)
def test_what_has_no_partial_correlation_is_refused(shape, options, reason):
    with pytest.raises(ValueError, match=reason):
        connectivity_matrix(np.random.default_rng(0).normal(size=shape), "partial", **options)
