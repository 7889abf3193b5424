"""Fits and permutations against least squares done one column at a time."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from boldsift.inference import Hypothesis, infer
from boldsift.inference.linear import fit_hypothesis
from boldsift.inference.permutation import common_scale, observed_scores, permuted_scores
from boldsift.inference.shuffles import draw_orders, draw_signs, exchangeable_sets

DESIGNS = ("mean", "groups", "sites", "several")


def make_case(design, seed):
    random = np.random.default_rng(seed)
    n = 30
    ones, age, sites = np.ones((n, 1)), random.normal(40, 10, (n, 1)), random.permutation(n) % 3
    group = (np.arange(n) % 2 + 0.02 * age[:, 0])[:, None]
    hypothesis = {
        "mean": Hypothesis(ones, age - age.mean()),
        "groups": Hypothesis(group, np.hstack([ones, age])),
        "sites": Hypothesis(group, np.hstack([np.eye(3)[sites], age, 2 * age]), sites),
        "several": Hypothesis(
            random.normal(size=(n, 2)), np.hstack([np.eye(3)[sites], age]), sites
        ),
    }[design]
    values = random.normal(size=(n, 12)) + 0.1 * age + group
    values[:, 4:11][random.random((n, 7)) < 0.15] = np.nan
    values[sites == 1, 11] = np.nan
    return values, hypothesis


def least_squares(y, tested, nuisance):
    """Give the last coefficient, t or F, and the degrees of freedom, on the people with data."""
    rows = np.isfinite(y)
    full = np.hstack([nuisance, tested])[rows]
    betas, _, rank, _ = np.linalg.lstsq(full, y[rows], rcond=1e-10)
    residual = np.sum((y[rows] - full @ betas) ** 2)
    reduced = np.nansum(residuals_of(y, nuisance) ** 2)
    dof, q = rows.sum() - rank, tested.shape[1]
    ratio = (reduced - residual) / q / (residual / dof)
    return betas[-1], np.sign(betas[-1]) * np.sqrt(ratio) if q == 1 else ratio, dof


def residuals_of(y, nuisance):
    rows = np.isfinite(y)
    return y - nuisance @ np.linalg.lstsq(nuisance[rows], y[rows], rcond=1e-10)[0]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("design", DESIGNS)
def test_each_column_is_fitted_on_its_own_people(design, seed):
    values, hypothesis = make_case(design, seed)
    result = infer(values, hypothesis, 0)
    effect, statistic, dof = np.transpose(
        [least_squares(y, hypothesis.tested, hypothesis.nuisance) for y in values.T]
    )
    np.testing.assert_allclose(result.statistic, statistic, rtol=1e-7)
    if hypothesis.n_tested == 1:
        np.testing.assert_allclose(result.effect, effect, rtol=1e-7)
        np.testing.assert_allclose(result.p, 2 * stats.t.sf(np.abs(statistic), dof), rtol=1e-6)
    else:
        np.testing.assert_allclose(result.p, stats.f.sf(statistic, 2, dof), rtol=1e-6)
    np.testing.assert_allclose(result.p_fdr, stats.false_discovery_control(result.p))
    assert np.isnan(result.p_fwe).all()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("design", DESIGNS)
def test_permutations_equal_refitting_the_shuffled_residuals(design, seed):
    values, hypothesis = make_case(design, seed)
    q, random = hypothesis.n_tested, np.random.default_rng(5)
    (scores,) = permuted_scores(fit_hypothesis(values, hypothesis, 0.5), hypothesis, 6, seed=5)
    if design == "mean":
        signs, orders = draw_signs(hypothesis, 6, random), np.tile(np.arange(30), (6, 1)).T
    else:
        signs, orders = np.ones((30, 6)), draw_orders(exchangeable_sets(hypothesis), 6, random)
    for row, sign, order in zip(scores, signs.T, orders.T, strict=True):
        for score, y in zip(row, values.T, strict=True):
            shuffled = np.empty(30)
            shuffled[order] = sign * residuals_of(y, hypothesis.nuisance)
            _, statistic, dof = least_squares(shuffled, hypothesis.tested, hypothesis.nuisance)
            odds = (statistic**2 if q == 1 else statistic * q) / dof
            size = common_scale(np.array([[odds]]), np.array([dof]), hypothesis.dof, q).item()
            assert score == pytest.approx(np.sign(statistic) * size, abs=1e-3)


def test_tables_vectors_and_named_sites_give_the_same_test():
    values, plain = make_case("sites", 0)
    names = pd.Series(plain.sites).map({0: "a", 1: "b", 2: "c"})
    awkward = Hypothesis(plain.tested[:, 0].tolist(), pd.DataFrame(plain.nuisance), names)
    found, expected = infer(pd.DataFrame(values), awkward, 99), infer(values, plain, 99)
    np.testing.assert_allclose(found.statistic, expected.statistic)
    np.testing.assert_array_equal(found.p_fwe, expected.p_fwe)


@pytest.mark.parametrize(
    ("design", "options", "reason"),
    [
        ({"nuisance": [1, 2, np.nan, 4]}, {}, "nuisance must be finite"),
        ({"nuisance": [1, 1, 1]}, {}, "nuisance must have 4 rows"),
        ({"nuisance": [0, 0, 2, 2]}, {}, "follow from"),
        ({"nuisance": np.eye(4, 3)}, {}, "no degrees of freedom"),
        ({"sites": [0, 1]}, {}, "sites must have the shape"),
        ({"families": ["a", "a", None, None]}, {}, "families must have no missing"),
        ({}, {"values": np.eye(5)}, "values must have 4 rows"),
        ({}, {"n_permutations": -1}, "n_permutations"),
        ({}, {"min_coverage": 50}, "min_coverage"),
    ],
)
def test_a_test_that_cannot_be_made_is_refused(design, options, reason):
    design = {"tested": [0, 0, 1, 1], "nuisance": np.ones(4)} | design
    with pytest.raises(ValueError, match=reason):
        infer(hypothesis=Hypothesis(**design), **{"values": np.eye(4)} | options)


def test_columns_with_gaps_are_scored_by_how_rare_they_are():
    values = np.random.default_rng(0).normal(1.2, 1, (24, 50))
    values[:10] = np.nan
    hypothesis = Hypothesis(np.ones((24, 1)), np.empty((24, 0)))
    fit = fit_hypothesis(values, hypothesis, 0.5)
    as_rare = stats.t.isf(stats.t.sf(fit.statistic, 13), 23)
    np.testing.assert_allclose(observed_scores(fit, hypothesis), as_rare, rtol=0.01)


def test_constant_and_thinly_covered_columns_are_not_tested():
    group = np.repeat([[1.0], [0.0]], 10, axis=0)
    values = np.random.default_rng(0).normal(size=(20, 5)).astype(np.float32)
    values[:, 0] = np.float32(0.15) + np.spacing(np.float32(0.15)) * group[:, 0]
    values[4:15, 1] = np.nan
    values[1:10, 2] = np.nan
    values[:, 3] = group[:, 0]
    result = infer(values, Hypothesis(group, np.ones((20, 1))), 99)
    assert result.tested.tolist() == [False, False, False, True, True]
    assert result.p_fwe[3] == 0.01 and np.isnan(result.p_fwe[:3]).all()


def test_a_tiny_study_cannot_beat_its_number_of_arrangements():
    group = np.repeat([[1.0], [0.0]], 3, axis=0)
    values = 50 * group + np.random.default_rng(0).normal(size=(6, 1))
    result = infer(values, Hypothesis(group, np.ones((6, 1))), 4000)
    assert result.p_fwe[0] == pytest.approx(2 / 20, abs=0.015)


def test_shuffles_keep_sites_and_families():
    families = np.array([0, 0, 1, 1, 2, 3, 4, 4, 5, 5, 6, 7, 7])
    sites = np.array([0, 0, 0, 0, 0, 0, 0, 1, 1, 0, 1, 1, 1])
    hypothesis = Hypothesis(np.ones((13, 1)), np.empty((13, 0)), sites, families)
    random = np.random.default_rng(0)
    orders = draw_orders(exchangeable_sets(hypothesis), 3000, random).T
    related = families[:, None] == families
    for order in orders[:100]:
        assert sorted(order) == list(range(13))
        assert (sites[order] == sites).all() and (related[order][:, order] == related).all()
    assert len(np.unique(orders, axis=0)) == 8 * 2 * 2 * 2
    signs = draw_signs(hypothesis, 50, random)
    assert ((signs @ signs.T == 50) == related).all()


def test_relatives_do_not_count_as_independent():
    random = np.random.default_rng(0)
    families = np.arange(60) // 3
    values = random.normal(size=(20, 400))[families] + 0.3 * random.normal(size=(60, 400))
    group, ones = (families % 2.0)[:, None], np.ones((60, 1))
    assert np.mean(infer(values, Hypothesis(group, ones), 0).p < 0.05) > 0.2
    assert np.mean(infer(values, Hypothesis(group, ones, None, families), 199).p < 0.05) < 0.08


@pytest.mark.parametrize("model", ["mean", "covariate"])
def test_t_maps_equal_nilearns_on_real_contrast_maps(real_data, model):
    import nibabel as nib
    from nilearn.glm.second_level import SecondLevelModel

    folder = real_data / "contrast-maps"
    images = [nib.load(path) for path in sorted(folder.glob("con_*.nii.gz"))]
    data = np.stack([image.get_fdata() for image in images])
    mask = (np.isfinite(data) & (data != 0)).all(axis=0)
    design = pd.read_csv(folder / "behavioral_data.txt", sep="\t").assign(mean=1.0)
    design = design[["mean"]] if model == "mean" else design
    column = design.columns[0]
    affine = images[0].affine
    peer = SecondLevelModel(mask_img=nib.Nifti1Image(mask.astype(np.uint8), affine))
    peer.fit([nib.Nifti1Image(np.nan_to_num(d), affine) for d in data], design_matrix=design)
    expected = peer.compute_contrast(column, output_type="stat").get_fdata()[mask]
    hypothesis = Hypothesis(design[[column]].to_numpy(), design.drop(columns=column).to_numpy())
    np.testing.assert_allclose(infer(data[:, mask], hypothesis, 0).statistic, expected, atol=1e-5)


def test_family_wise_p_agrees_with_nilearns():
    from nilearn.mass_univariate import permuted_ols

    random = np.random.default_rng(0)
    tested, age = random.normal(size=(2, 40, 1))
    values = random.normal(size=(40, 60)) + age + tested * np.linspace(0, 0.8, 60)
    peer = permuted_ols(tested, values, age, n_perm=3000, random_state=0, verbose=0)
    result = infer(values, Hypothesis(tested, np.hstack([np.ones((40, 1)), age])), 3000)
    np.testing.assert_allclose(result.statistic, peer["t"][0], rtol=0.02)
    np.testing.assert_allclose(result.p_fwe, 10 ** -peer["logp_max_t"][0], atol=0.04)
