"""Tangent space, imputation, covariates and ComBat, against formulas and planted truths."""

import numpy as np
import pytest
from scipy.linalg import fractional_matrix_power, logm

from boldsift.validation.adjustment import fit_adjustment
from boldsift.validation.tangent import tangent_reference, tangent_vectors


def correlations(n_people=12, n_regions=6):
    random = np.random.default_rng(0)
    series = random.normal(size=(n_people, n_regions, 30)) + random.normal(size=(n_people, 1, 30))
    return np.array([np.corrcoef(own) for own in series])


def test_tangent_vectors_are_the_logarithm_at_the_mean():
    matrices = correlations()
    flat, shrunk = matrices.reshape(12, -1), 0.7 * matrices + 0.3 * np.eye(6)
    vectors = tangent_vectors(flat, tangent_reference(flat, 0.3), 0.3)
    whitener = fractional_matrix_power(shrunk.mean(axis=0), -0.5)
    expected = logm(whitener @ shrunk[0] @ whitener) * np.sqrt(2 - np.eye(6))
    np.testing.assert_allclose(vectors[0], expected[np.triu_indices(6)], atol=1e-5)


def test_a_missing_region_is_missing_in_tangent_space_and_spares_the_others():
    matrices = correlations(n_regions=20)
    reference = tangent_reference(matrices.reshape(12, -1), 0.5)
    whole = tangent_vectors(matrices[:1].reshape(1, -1), reference, 0.5)[0]
    matrices[0, 2] = matrices[0, :, 2] = np.nan
    gapped = tangent_vectors(matrices[:1].reshape(1, -1), reference, 0.5)[0]
    touches = (np.array(np.triu_indices(20)) == 2).any(axis=0)
    np.testing.assert_array_equal(np.isnan(gapped), touches)
    assert np.corrcoef(gapped[~touches], whole[~touches])[0, 1] > 0.99


def test_the_mask_and_the_fill_come_from_the_training_rows():
    nan = np.nan
    train = np.array([[1, 5, 1, nan], [3, 5, nan, nan], [nan, 5, nan, nan], [5, 5, 2, nan]])
    adjustment = fit_adjustment(train, standardise=False, min_coverage=0.6)
    assert adjustment.columns.tolist() == [0]
    new = np.array([[nan, 1, 1, 1], [10, 2, 2, 2]])
    assert adjustment.apply(new, None, None).tolist() == [[0], [7]]


def test_covariates_are_removed_with_the_training_slopes():
    random = np.random.default_rng(0)
    ages = random.uniform(10, 60, (50, 1))
    table = random.normal(size=(50, 8)) + ages * random.normal(size=8)
    adjustment = fit_adjustment(table[:40], covariates=ages[:40], standardise=False)
    slopes, intercepts = np.polyfit(ages[:40, 0], table[:40], 1)
    expected = table[40:] - intercepts - ages[40:] * slopes
    np.testing.assert_allclose(adjustment.apply(table[40:], None, ages[40:]), expected, atol=1e-3)


def test_combat_removes_planted_shifts_and_spreads_from_new_people():
    random, sites = np.random.default_rng(0), np.tile(["A", "B"], 600)
    table = random.normal(size=(1200, 200))
    table[1::2] = table[1::2] * random.uniform(1.5, 2.5, 200) + random.normal(3, 2, 200)
    adjustment = fit_adjustment(table[:600], sites[:600])
    new = adjustment.apply(table[600:], sites[600:], None)
    assert np.abs(new[::2].mean(axis=0) - new[1::2].mean(axis=0)).mean() < 0.12
    assert np.median(new[1::2].std(axis=0) / new[::2].std(axis=0)) == pytest.approx(1, abs=0.05)

    unseen = adjustment.apply(table[:2], np.array(["C", "C"]), None)
    expected = (table[:2] - table[:600].mean(axis=0)) / adjustment.scales
    np.testing.assert_allclose(unseen, expected, atol=1e-4)


def test_a_small_site_borrows_strength_across_features():
    sites = np.repeat(["large", "small"], [300, 3])
    table = np.random.default_rng(0).normal(size=(303, 500)) + 2 * (sites == "small")[:, None]
    adjustment = fit_adjustment(table, sites)
    plain = table[300:].mean(axis=0) - table.mean(axis=0)
    assert adjustment.shifts[1].mean() == pytest.approx(2, abs=0.1)
    assert adjustment.shifts[1].std() < 0.65 * plain.std()
