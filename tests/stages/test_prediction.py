"""The group's prediction stages and saved models, on cohorts with a known truth."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from boldsift.dataset.images import load_image
from boldsift.errors import BadDataError, MissingInputError
from boldsift.settings import Settings
from boldsift.simulation import simulate_cohort
from boldsift.stages.apply_model import apply_model, model_columns
from boldsift.stages.context import Context
from boldsift.stages.prediction import fit_fold, plan_prediction, summarise_prediction
from boldsift.validation import fit_model

KINDS = ("map", "matrix", "table")
VERSION_1 = Path(__file__).with_name("model_v1")


def predict(folder, cohort, **options):
    context = Context(Settings(**{"cv": "4x1", "permutations": 0} | options), folder, folder)
    plan = plan_prediction(context, cohort).value
    folds = [fit_fold(context, plan, index).value for index in range(plan.n_folds)]
    return plan, summarise_prediction(context, plan, folds).sections


def apply(folder, model, cohort):
    context = Context(Settings(apply_model=model, permutations=99), folder, folder)
    return apply_model(context, cohort).sections


def read(folder, name):
    return pd.read_csv(folder / f"{name}.tsv", sep="\t")


def scores(folder):
    return read(folder, "scores").set_index(["model", "metric"]).sort_index()


def words(sections):
    parts = [part for each in sections for part in (*each.content, *each.notices, each.methods)]
    return " ".join(part for part in parts if isinstance(part, str))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    cohort, truth = simulate_cohort(folder, 30, 1.5, kinds=KINDS, n_sites=2, site_effect=0.5)
    cohort = replace(cohort, covariates=("age", "sex"))
    return folder, cohort, truth, *predict(folder, cohort, cv="5x2", permutations=99)


def test_scores_and_predictions(trained):
    folder, cohort, _, _, sections = trained
    table, predictions = scores(folder), read(folder, "predictions")
    assert list(table.columns) == ["value", "ci_low", "ci_high", "p_value"]
    assert set(table.index.levels[0]) == {"primary", "confounds", "reho", "connectivity", "graph"}
    value, low, high, p = table.loc["primary", "auc"]
    assert 0.7 < low < value <= high and value > 0.9 and p == 0.01
    assert list(predictions) == [
        "participant_id",
        "repeat",
        "fold",
        "observed",
        "predicted",
        "score",
    ]
    assert list(predictions["participant_id"]) == list(cohort.people.index) * 2
    assert list(predictions["observed"]) == list(cohort.people["group"]) * 2
    assert ((predictions["score"] > 0) == (predictions["predicted"] == "patient")).all()
    accuracy = (predictions["observed"] == predictions["predicted"]).mean()
    assert table.loc[("primary", "accuracy"), "value"] == pytest.approx(accuracy)
    assert "The brain adds to the confounds" in words(sections)
    assert "covariate regression, ComBat" in words(sections)


def test_maps_show_the_planted_places(trained):
    folder, _, truth, _, _ = trained
    for stat in ("pattern", "selection"):
        image = load_image(folder / "maps" / f"feature-reho_stat-{stat}_statmap.nii.gz")
        values = image.data.ravel()
        assert values[truth["reho"]].mean() > np.percentile(values[~truth["reho"]], 90)
    edges = read(folder / "maps", "feature-connectivity_stat-pattern_relmat").iloc[:, 1:].to_numpy()
    np.testing.assert_array_equal(edges, edges.T)
    assert edges.ravel()[truth["connectivity"]].mean() > np.percentile(edges, 90)


@pytest.mark.parametrize("confound", ["site", "head motion"])
def test_a_study_where_only_a_confound_differs_is_flagged(tmp_path, confound):
    cohort, _ = simulate_cohort(tmp_path, 40, 0, shape=(5, 5, 5))
    random, is_patient = np.random.default_rng(0), cohort.people["group"].to_numpy() == "patient"
    cause = 2 * is_patient + random.normal(size=80)
    if confound == "site":
        cause = cause > 1
        cohort = replace(cohort, people=cohort.people.assign(site=cause.astype(str)), site="site")
    else:
        cohort = replace(cohort, motion=0.3 + cause / 20)
    path = cohort.features[0].values
    np.save(path, np.load(path) + np.outer(cause, random.normal(size=125)).astype(np.float32))
    text = words(predict(tmp_path, cohort)[1])
    assert f"The target is confounded with {confound}. That may explain" in text
    assert "no evidence that the brain adds anything" in text
    assert scores(tmp_path).loc[("confounds", "auc"), "value"] > 0.75


def test_a_tiny_study_with_no_confounds_says_what_it_did(tmp_path):
    cohort, _ = simulate_cohort(tmp_path, 2, kinds=KINDS)
    text = words(predict(tmp_path, replace(cohort, motion=None), cv=None, permutations=None)[1])
    assert "the folds are 2x5" in text and "The confounds model is n/a" in text
    assert "only 4 ways to shuffle the target, so p cannot fall much below 0.25" in text
    assert scores(tmp_path).loc["confounds"].isna().all(axis=None)
    assert scores(tmp_path).loc[("primary", "auc"), "p_value"] > 0.2


def test_leaving_out_sites_scores_each_one(tmp_path):
    cohort, _ = simulate_cohort(tmp_path, 18, 3, kinds=("table",), n_sites=3)
    predict(tmp_path, cohort, cv="site")
    areas = scores(tmp_path).xs("auc", level="metric")["value"]
    by_site = areas[["site-site1", "site-site2", "site-site3"]]
    assert by_site.min() > 0.8 and areas["primary"] == pytest.approx(by_site.mean())


def test_leaving_out_people_says_that_it_pools(tmp_path):
    cohort, _ = simulate_cohort(tmp_path, 6, 4, kinds=("table",))
    assert "biases AUC low" in words(predict(tmp_path, cohort, cv="loo")[1])
    assert read(tmp_path, "predictions")["fold"].nunique() == 12
    assert scores(tmp_path).loc[("primary", "auc"), "value"] > 0.8


def test_three_classes_give_every_pair(tmp_path):
    cohort, _ = simulate_cohort(tmp_path, (20, 40), 3, kinds=("table",))
    group = cohort.people["group"].copy()
    group.iloc[np.flatnonzero(group == "control")[::2]] = "sibling"
    classes = ("patient", "sibling", "control")
    predict(tmp_path, replace(cohort, people=cohort.people.assign(group=group), classes=classes))
    areas = scores(tmp_path).xs("auc", level="metric")["value"]
    assert areas["patient-vs-control"] > 0.9 > 0.75 > areas["sibling-vs-control"]
    assert "score_sibling" in read(tmp_path, "predictions")


@pytest.mark.parametrize("estimator", ["ridge", "svm", "svm-rbf", "svm-poly", "anfis"])
def test_a_continuous_target_is_predicted_in_its_own_unit(tmp_path, estimator):
    cohort, _ = simulate_cohort(tmp_path, 40, 3, kinds=("table",), target="symptoms", n_regions=8)
    predict(tmp_path, cohort, estimator=estimator, selector="pearson", prediction={"sizes": [2]})
    predictions, table = read(tmp_path, "predictions"), scores(tmp_path)
    error = np.sqrt(np.mean((predictions["predicted"] - predictions["observed"]) ** 2))
    assert table.loc[("primary", "rmse"), "value"] == pytest.approx(error, rel=1e-5)
    assert table.loc[("primary", "r2"), "value"] > 0.2


def test_a_model_of_the_controls_gives_deviations(tmp_path):
    cohort, _ = simulate_cohort(tmp_path, 20, 5, kinds=("table",))
    predict(tmp_path, cohort, estimator="one-class-svm", permutations=3)
    apply(
        tmp_path / "new",
        tmp_path / "model",
        simulate_cohort(tmp_path, 20, 5, 1, kinds=("table",))[0],
    )
    for folder in (tmp_path, tmp_path / "new"):
        deviations = read(folder, "predictions").groupby("observed")["deviation"].mean()
        assert abs(deviations["control"]) < 1 < deviations["patient"]


@pytest.mark.parametrize("options", [{}, {"estimator": "svm-rbf"}, {"selector": "slic-pls"}])
def test_a_saved_model_scores_as_the_model_did(tmp_path, options):
    cohort, _ = simulate_cohort(tmp_path, 10, 2, n_sites=2, site_effect=1, shape=(6, 6, 6))
    plan, sections = predict(tmp_path, cohort, cv="2x1", **options)
    apply(tmp_path / "new", tmp_path / "model", cohort)
    expected = fit_model(plan.problem).scores(
        [cohort.features[0].load()], plan.problem.samples.sites
    )
    np.testing.assert_allclose(
        read(tmp_path / "new", "predictions")["score"], expected[:, 0], atol=1e-5
    )
    holds_rows = json.loads((tmp_path / "model/model.json").read_text())["holds_training_rows"]
    assert (
        holds_rows == ("estimator" in options) == ("holds the training people" in words(sections))
    )


def test_a_new_cohort_is_scored_with_or_without_its_targets(trained, tmp_path):
    model = trained[0] / "model"
    assert model_columns(model)["covariates"] == ("age", "sex")
    cohort, _ = simulate_cohort(tmp_path, 30, 1.5, 1, kinds=KINDS, n_sites=3)
    assert "never saw these sites: site3" in words(apply(tmp_path / "a", model, cohort))
    assert scores(tmp_path / "a").loc[("primary", "auc"), "value"] > 0.85

    # The same people without their targets, and with their voxels listed in another order.
    maps = cohort.features[0]
    np.save(tmp_path / "turned.npy", maps.load()[:, ::-1])
    maps = replace(maps, values=tmp_path / "turned.npy", voxels=maps.voxels[::-1])
    people = cohort.people.drop(columns="group")
    blind = replace(cohort, people=people, target=None, features=(maps, *cohort.features[1:]))
    apply(tmp_path / "b", model, blind)
    assert not (tmp_path / "b" / "scores.tsv").exists()
    first, second = (read(tmp_path / name, "predictions")["score"] for name in "ab")
    np.testing.assert_allclose(second, first, atol=1e-6)


def test_features_made_another_way_are_refused(trained, tmp_path):
    folder, cohort, *_ = trained
    maps, *others = cohort.features
    shifted = replace(maps.grid, affine=maps.grid.affine * [2, 2, 2, 1])
    for features, error, message in (
        ((replace(maps, made_with={"smoothing": 4}), *others), BadDataError, "smoothing was None"),
        ((replace(maps, grid=shifted), *others), BadDataError, "another grid"),
        (others, MissingInputError, "needs the features feature-reho"),
    ):
        with pytest.raises(error, match=message):
            apply(tmp_path, folder / "model", replace(cohort, features=features))
    with pytest.raises(BadDataError, match="needs the covariate 'age'"):
        apply(tmp_path, folder / "model", replace(cohort, people=cohort.people.drop(columns="age")))


def test_a_damaged_or_newer_model_is_refused(trained, tmp_path):
    model = shutil.copytree(trained[0] / "model", tmp_path / "model")
    whole = (model / "member-1.npz").read_bytes()
    for content in (whole[:500], b"", (model / "member-2.npz").read_bytes()):
        (model / "member-1.npz").write_bytes(content)
        with pytest.raises(BadDataError, match="damaged"):
            apply(tmp_path, model, trained[1])
    (model / "model.json").write_text('{"format_version": 99}')
    with pytest.raises(BadDataError, match="format version 99"):
        apply(tmp_path, model, trained[1])


def test_a_version_1_model_still_opens_and_scores_the_same(tmp_path):
    """Never make these files again: they stand for the models that users have kept."""
    layout, _ = simulate_cohort(tmp_path, 3, kinds=KINDS, n_sites=2, shape=(5, 5, 5), n_regions=6)
    features = [replace(each, values=VERSION_1 / f"{each.name}.npy") for each in layout.features]
    people = read(VERSION_1, "participants").set_index("participant_id")
    apply(tmp_path, VERSION_1 / "model", replace(layout, people=people, features=features))
    expected, found = (read(folder, "predictions") for folder in (VERSION_1, tmp_path))
    np.testing.assert_allclose(found["score"], expected["score"], atol=1e-4)
    assert list(found["predicted"]) == list(expected["predicted"])
