"""With the folds held fixed, nothing about a test person reaches that fold's model.

The cases come from the catalog's tables, so a new selector, learner or feature is covered.
"""

from dataclasses import replace

import numpy as np
import pytest

from boldsift.catalog.features import FEATURES
from boldsift.catalog.learners import LEARNERS
from boldsift.catalog.selectors import SELECTORS
from boldsift.settings import Settings
from boldsift.simulation import Task, simulate_cohort, simulate_preprocessed_study
from boldsift.stages.context import Context
from boldsift.stages.ica import reduce_run
from boldsift.stages.prediction import plan_prediction
from boldsift.validation import Family, Samples, fit_fold, fit_model, plan_problem
from boldsift.validation.saved import member_arrays

QUICK = {
    "genetic": {"population_size": 6, "n_generations": 2},
    "annealed": {"n_steps": 3},
    "slic-pls": {"n_segments": 10},
    "compression": {"n_epochs": 3},
    "forest": {"n_estimators": 5},
    "anfis": {"n_epochs": 2},
    "hyfis": {"n_epochs": 2},
    "lateral-tuning": {"population_size": 4, "n_generations": 2},
}
KINDS = {
    "connectivity": "matrix",
    "modules": "matrix",
    "graph": "table",
    "ica": "arrays",
    **dict.fromkeys(("reho", "alff", "falff", "seed", "laam", "glm"), "map"),
}


def planned(folder, kind="map", target="group", **options):
    """A problem with sites, a covariate and gaps, and columns on the edge of the mask."""
    cohort, _ = simulate_cohort(
        folder, 12, kinds=(kind,), target=target, n_sites=2, site_effect=1, shape=(5, 5, 4)
    )
    settings = Settings(cv="3x1", permutations=0, parameters=QUICK, **options)
    context = Context(settings, folder, folder)
    problem = plan_prediction(context, replace(cohort, covariates=("age",))).value.problem
    values, train = np.array(problem.families[0].load()), problem.folds[0].train
    values[train[0], 1] = np.nan
    values[train[: len(train) // 2], 2] = np.nan
    values[train[: len(train) // 2 + 1], 3] = np.nan
    return replace(problem, families=(replace(problem.families[0], values=values),))


def with_other_person(problem, person, values):
    samples = problem.samples
    target, sites, covariates = samples.target.copy(), samples.sites, samples.covariates
    target[person] = 1 - target[person] if samples.classes else 1000
    if sites is not None:
        sites, covariates = sites.copy(), covariates.copy()
        sites[person], covariates[person] = "other", 500
    samples = replace(samples, target=target, sites=sites, covariates=covariates)
    return replace(
        problem, samples=samples, families=(replace(problem.families[0], values=values),)
    )


def spoiled(problem, person):
    values = problem.families[0].values.copy()
    values[person] = np.random.default_rng(1).uniform(-0.9, 0.9, values.shape[1])
    values[person, [2, 7]] = np.nan
    return with_other_person(problem, person, values)


def fitted_numbers(problem):
    model = fit_model(problem, problem.folds[0])
    (member,) = model.members
    extra = {"gain": member.gain, "offsets": model.offsets, "pattern": member.pattern}
    return member_arrays(member) | extra, model


def assert_no_leak(problem, changed):
    """The first test person differs. The model and the other test people's scores must not."""
    (before, model), (after, _) = fitted_numbers(problem), fitted_numbers(changed)
    np.testing.assert_equal(after, before)
    scores, others = (fit_fold(each, 0).scores["primary"][0] for each in (problem, changed))
    np.testing.assert_allclose(others[1:], scores[1:], atol=1e-5)

    # The model that was compared is the one that made the fold's predictions.
    samples, test = problem.samples, problem.folds[0].test
    known = [None if own is None else own[test] for own in (samples.sites, samples.covariates)]
    again = model.scores([problem.families[0].load()[test]], *known)
    np.testing.assert_allclose(again, scores, atol=1e-3)


def check(problem):
    assert_no_leak(problem, spoiled(problem, problem.folds[0].test[0]))


@pytest.mark.parametrize("name", SELECTORS)
def test_selectors(tmp_path, name):
    check(planned(tmp_path, selector=name, prediction={"inner_folds": 2}))


@pytest.mark.parametrize(
    ("name", "target"),
    [
        (name, target)
        for name, entry in LEARNERS.items()
        for target, path in (("group", entry.classifier), ("symptoms", entry.regressor))
        if path
    ],
)
def test_learners(tmp_path, name, target):
    check(planned(tmp_path, target=target, estimator=name, prediction={"inner_folds": 2}))


def test_every_feature_is_of_a_kind_that_is_tested():
    assert set(KINDS) == set(FEATURES)


@pytest.mark.parametrize("tangent", [True, False])
@pytest.mark.parametrize("kind", sorted(set(KINDS.values()) - {"arrays"}))
def test_feature_families(tmp_path, kind, tangent):
    check(planned(tmp_path, kind, prediction={"tangent": tangent}))


def test_group_ica(tmp_path):
    settings = Settings(smoothing=0, cv="2x1", ica={"n_components": 4, "n_restarts": 2})
    study = simulate_preprocessed_study(tmp_path / "bids", 5, task=Task(), resolution=12)
    for run in study.runs[:9]:
        reduce_run(Context(settings, tmp_path, tmp_path), run)
    *files, stranger = [(path,) for path in sorted(tmp_path.glob("sub-*/func/*.npz"))]
    samples = Samples(np.arange(8) % 2, ("patient", "control"), np.arange(8))
    problem = plan_problem(settings, samples, [Family("ica", tuple(files), "ica")])
    person = problem.folds[0].test[0]
    files[person] = stranger
    assert_no_leak(problem, with_other_person(problem, person, tuple(files)))


def test_the_check_notices_a_training_person(tmp_path):
    problem = planned(tmp_path)
    with pytest.raises(AssertionError):
        assert_no_leak(problem, spoiled(problem, problem.folds[0].train[0]))


@pytest.mark.parametrize("name", [name for name, entry in LEARNERS.items() if entry.one_class])
def test_a_one_class_model_never_sees_the_patients(tmp_path, name):
    problem = planned(tmp_path, estimator=name)
    fold, values = problem.folds[0], problem.families[0].values.copy()
    values[fold.train[problem.samples.target[fold.train] == 0]] = 9
    changed = replace(problem, families=(replace(problem.families[0], values=values),))
    np.testing.assert_equal(fit_fold(changed, 0).deviations, fit_fold(problem, 0).deviations)
