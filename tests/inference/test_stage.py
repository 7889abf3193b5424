"""The group statistics stage, on cohorts with planted effects."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from boldsift.dataset.images import load_image
from boldsift.dataset.tables import read_numbers
from boldsift.reports.sections import Table
from boldsift.settings import Settings
from boldsift.simulation import simulate_cohort
from boldsift.stages.context import Context
from boldsift.stages.statistics import compare_columns, group_statistics


def analyse(folder, cohort, **settings):
    context = Context(Settings(**{"permutations": 199} | settings), folder, folder)
    sections = group_statistics(context, cohort, cohort.features[0]).sections
    items = [item for section in sections for item in section.content]
    tables = {item.name: item.rows for item in items if isinstance(item, Table)}
    return tables, [notice for section in sections for notice in section.notices]


def read_map(folder, name):
    return load_image(folder / "maps" / f"{name}_statmap.nii.gz").data.ravel()


def change_values(cohort, change):
    values = np.array(cohort.features[0].load())
    change(values)
    np.save(cohort.features[0].values, values)
    return values


def as_contrast_maps(cohort):
    return replace(cohort, features=(replace(cohort.features[0], entities={"feature": "glm"}),))


@pytest.mark.parametrize("correction", ["max-t", "tfce"])
def test_a_planted_cube_is_found_on_the_left_despite_sites(tmp_path, correction):
    cohort, truth = simulate_cohort(tmp_path, 20, 2.2, n_sites=2, site_effect=3)
    tables, notices = analyse(tmp_path, cohort, statistics={"correction": correction})
    found = read_map(tmp_path, "feature-reho_stat-pfwe") <= 0.05
    assert found[truth["reho"]].mean() > 0.9 and found[~truth["reho"]].mean() < 0.01
    assert (read_map(tmp_path, "feature-reho_stat-t")[truth["reho"]] > 0).all()
    peak = tables["feature-reho_clusters"].iloc[0]
    assert peak["x"] < 0 and peak["p_fwe"] == 1 / 200 and "network" in peak["region"]
    assert peak["t"] == pytest.approx(read_map(tmp_path, "feature-reho_stat-t").max())
    assert not notices


def test_slabs_do_not_shrink_the_map(tmp_path):
    cohort, _ = simulate_cohort(tmp_path, 12, 0)

    def cut(values):
        values[:3, :600] = np.nan
        values[:13, :10] = np.nan
        values[23] = np.nan

    values = change_values(cohort, cut)
    _, notices = analyse(tmp_path, cohort)
    expected = stats.ttest_ind(values[::2, 10:], values[1::2, 10:], nan_policy="omit")[0]
    t = read_map(tmp_path, "feature-reho_stat-t")
    np.testing.assert_allclose(t[10:], expected, atol=1e-4)
    assert not t[:10].any() and (read_map(tmp_path, "feature-reho_stat-pfwe")[:10] == 1).all()
    assert read_map(tmp_path, "feature-reho_stat-n")[[0, 10, 600]].tolist() == [10, 20, 23]
    assert "1 participant(s) lack it" in notices[0]


def test_edges_are_tested_as_fisher_z_and_form_the_planted_subnetwork(tmp_path):
    cohort, truth = simulate_cohort(tmp_path, 20, 1.6, kinds=("matrix",))
    tables, _ = analyse(tmp_path, cohort)
    path = tmp_path / "maps" / "feature-connectivity_stat-t_relmat.tsv"
    off_diagonal = ~np.eye(20, dtype=bool).ravel()
    z = np.arctanh(cohort.features[0].load()[:, off_diagonal])
    t = read_numbers(path, row_names=True).to_numpy().ravel()[off_diagonal]
    np.testing.assert_allclose(t, stats.ttest_ind(z[::2], z[1::2])[0], atol=1e-4)
    planted = {f"region{number}" for number in range(1, 6)}
    edges = tables["feature-connectivity_edges"].query("p_fwe <= 0.05")
    assert set(edges["region_1"]) | set(edges["region_2"]) == planted and (edges["t"] > 0).all()
    largest = tables["feature-connectivity_subnetworks"].iloc[0]
    assert largest["edges"] >= truth["connectivity"].sum() / 2 and largest["p_nbs"] == 1 / 200
    assert largest["sign"] == "positive"


def test_directed_edges_keep_their_direction(tmp_path):
    cohort, _ = simulate_cohort(tmp_path, 15, 0, kinds=("matrix",))

    def one_way(values):
        values[::2, 7 * 20 + 2] += 0.4

    change_values(cohort, one_way)
    edges = analyse(tmp_path, cohort)[0]["feature-connectivity_edges"].query("p_fwe <= 0.01")
    assert edges[["source", "target"]].to_numpy().tolist() == [["region8", "region3"]]
    t = read_numbers(tmp_path / "maps" / "feature-connectivity_stat-t_relmat.tsv", row_names=True)
    assert t.loc["region8", "region3"] > 5 > t.loc["region3", "region8"]


@pytest.mark.parametrize("target", ["group", "symptoms"])
def test_planted_metrics_are_named(tmp_path, target):
    cohort, _ = simulate_cohort(tmp_path, 20, 3, kinds=("table",), target=target)
    found = analyse(tmp_path, cohort)[0]["feature-graph_metrics"].query("p_fwe <= 0.01")
    assert set(found["metric"]) == {"degree"} and (found["t"] > 0).all()
    assert set(found["region"]) == {f"region{number}" for number in range(1, 6)}


def test_each_term_of_a_formula_has_its_maps(tmp_path):
    cohort, _ = simulate_cohort(tmp_path, 20, 0)

    def in_female_patients(values):
        values[cohort.people.eval("group == 'patient' and sex == 'F'"), 500] += 6

    change_values(cohort, in_female_patients)
    analyse(tmp_path, cohort, formula="group*sex + age")
    assert read_map(tmp_path, "feature-reho_term-groupXsex_stat-t").argmax() == 500
    assert read_map(tmp_path, "feature-reho_term-groupXsex_stat-pfwe")[500] < 0.05
    assert read_map(tmp_path, "feature-reho_term-age_stat-pfwe")[500] > 0.5


def test_contrast_maps_get_a_one_sample_test_with_or_without_a_target(tmp_path):
    cohort = as_contrast_maps(simulate_cohort(tmp_path, 6)[0])
    values = cohort.features[0].load()
    analyse(tmp_path / "alone", replace(cohort, target=None, classes=()))
    t = read_map(tmp_path / "alone", "feature-glm_stat-t")
    np.testing.assert_allclose(t, stats.ttest_1samp(values, 0)[0], atol=1e-4)
    analyse(tmp_path, cohort)
    mean = read_map(tmp_path, "feature-glm_term-intercept_stat-effect")
    np.testing.assert_allclose(mean, values.mean(axis=0), atol=1e-5)
    t = read_map(tmp_path, "feature-glm_stat-t")
    np.testing.assert_allclose(t, stats.ttest_ind(values[::2], values[1::2])[0], atol=1e-4)


def test_one_participant_is_named_and_not_refused(tmp_path):
    cohort = as_contrast_maps(simulate_cohort(tmp_path, (1, 0), target=None)[0])
    tables, notices = analyse(tmp_path, cohort)
    assert not tables and "too few" in notices[0]


@pytest.mark.parametrize("kind", ["map", "matrix", "table"])
@pytest.mark.parametrize("family_size", [1, 2])
def test_without_permutations_there_is_no_family_wise_p(tmp_path, kind, family_size):
    cohort, _ = simulate_cohort(tmp_path, 10, 3, kinds=(kind,), family_size=family_size)
    tables, notices = analyse(tmp_path, cohort, permutations=0)
    table = next(iter(tables.values()))
    assert table["p_fwe"].isna().all() and not list(tmp_path.glob("maps/*pfwe*"))
    assert (table["p_fdr"].min() < 0.05) == (family_size == 1)
    assert "--permutations 0" in notices[0]


@pytest.mark.parametrize("kind", ["map", "matrix", "table"])
def test_a_feature_that_does_not_vary_is_named(tmp_path, kind):
    cohort, _ = simulate_cohort(tmp_path, 5, kinds=(kind,))
    change_values(cohort, lambda values: values.fill(0.5))
    tables, notices = analyse(tmp_path, cohort)
    assert not tables and "could be tested" in notices[0]


def test_results_follow_the_seed_and_not_the_threads(tmp_path, monkeypatch):
    cohort, _ = simulate_cohort(tmp_path, 8)
    maps = []
    for threads, seed in (("1", 0), ("3", 0), ("1", 1)):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        analyse(tmp_path, cohort, random_seed=seed, statistics={"correction": "tfce"})
        maps.append(read_map(tmp_path, "feature-reho_stat-pfwe"))
    assert np.array_equal(maps[0], maps[1]) and not np.array_equal(maps[0], maps[2])


def test_any_columns_can_be_compared(tmp_path):
    cohort, _ = simulate_cohort(tmp_path, 10)
    values = np.random.default_rng(0).normal(size=(20, 3))
    values[::2, 1] += 3
    context = Context(Settings(), tmp_path, tmp_path)
    table = compare_columns(context, cohort, values, pd.DataFrame({"component": [4, 5, 6]}))
    np.testing.assert_allclose(table["t"], stats.ttest_ind(values[::2], values[1::2])[0])
    assert table.query("p_fwe < 0.05")[["component", "term"]].to_numpy().tolist() == [[5, "group"]]
