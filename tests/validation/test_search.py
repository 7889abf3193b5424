"""The nested search against scikit-learn, and its permutations against plain reruns."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.svm import SVC, SVR

from benchmarks.grid_search import grid_search_scores
from boldsift.errors import UsageError
from boldsift.learners.logistic import BalancedLogistic
from boldsift.learners.ridge import DualRidge, DualRidgeClassifier
from boldsift.settings import Settings
from boldsift.validation import Family, Samples, evaluate, fit_fold, fit_model, plan_problem
from boldsift.validation.permutations import permuted_targets

PENALTIES = {"alpha": Settings().prediction.penalties}


class Neighbours(KNeighborsClassifier):
    def decision_function(self, X):
        return 2 * self.predict_proba(X)[:, 1] - 1


def study(n_rows=60, n_columns=400, n_classes=2, effect=0.8, seed=0):
    random = np.random.default_rng(seed)
    target = np.arange(n_rows) % n_classes if n_classes else random.normal(20, 5, n_rows)
    signal = target if n_classes else target / 10
    values = random.normal(size=(n_rows, n_columns)) + random.normal(size=(n_rows, 1)) / 2
    values[:, :10] += effect * signal[:, None]
    samples = Samples(target, tuple("abcd"[:n_classes]), np.arange(n_rows))
    return samples, Family("brain", (3 * values + 7).astype(np.float32))


def run(problem):
    return evaluate(problem, [fit_fold(problem, index) for index in range(len(problem.folds))])


@pytest.mark.parametrize("shape", [(20, 50), (50, 4)])
def test_dual_ridge_is_scikit_learn_s_ridge_at_a_scaled_penalty(shape):
    random = np.random.default_rng(0)
    X, y = random.normal(3, 2, shape), random.normal(size=shape[0])
    expected = Ridge(0.3 * X.var(axis=0).sum()).fit(X, y)
    np.testing.assert_allclose(DualRidge(0.3).fit(X, y).predict(X + 1), expected.predict(X + 1))


@pytest.mark.parametrize(
    ("name", "n_classes", "learner", "grid"),
    [
        ("ridge", 2, DualRidgeClassifier(), PENALTIES),
        ("ridge", 0, DualRidge(), PENALTIES),
        ("svm", 2, SVC(kernel="linear", tol=1e-7), {"C": [0.003, 0.03]}),
        ("svm-rbf", 2, SVC(tol=1e-7), {"C": [0.3, 3.0]}),
        ("svm-poly", 2, SVC(kernel="poly", coef0=1, tol=1e-7), {"C": [0.3, 3.0]}),
        ("svm", 0, SVR(kernel="linear", tol=1e-7), {"C": [0.003, 0.03]}),
        ("svm-rbf", 0, SVR(tol=1e-7), {"C": [0.3, 3.0]}),
        ("logistic", 2, BalancedLogistic(), {"C": [0.003, 0.3]}),
        ("knn", 2, Neighbours(), {"n_neighbors": [7, 4]}),
        ("knn", 0, KNeighborsRegressor(), {"n_neighbors": [7, 4, 1]}),
        ("svm", 0, SVR(kernel="linear", tol=1e-7), {"C": [0.003, 0.03], "epsilon": [0.3]}),
        ("svm", 2, SVC(tol=1e-7), {"C": [0.3, 3.0], "kernel": ["rbf"]}),
    ],
)
def test_predictions_equal_those_of_grid_search(name, n_classes, learner, grid):
    samples, family = study(n_classes=n_classes)
    settings = Settings(
        cv="3x1",
        permutations=0,
        selector="pearson",
        estimator=name,
        prediction={"sizes": (5, 60, 400), "inner_folds": 4},
        parameters={} if name == "ridge" else {name: grid},
    )
    problem = plan_problem(settings, samples, [family])
    for index, fold in enumerate(problem.folds[:2]):
        scores = fit_fold(problem, index).scores["primary"][0, :, 0]
        np.testing.assert_allclose(
            scores, grid_search_scores(problem, fold, learner, grid), atol=5e-3, rtol=5e-4
        )


@pytest.mark.parametrize(
    ("n_classes", "options"),
    [
        (2, {}),
        (2, {"selector": "pearson"}),
        (3, {"selector": "anova"}),
        (0, {"selector": "pearson"}),
        (2, {"selector": "overlap"}),
        (2, {"estimator": "svm"}),
        (3, {"estimator": "svm", "selector": "anova"}),
        (2, {"estimator": "logistic"}),
        (3, {"estimator": "logistic", "selector": "anova"}),
        (3, {"estimator": "knn"}),
        (2, {"estimator": "knn", "selector": "pearson"}),
        (0, {"estimator": "knn", "selector": "pearson"}),
    ],
)
def test_a_permutation_equals_the_whole_procedure_on_shuffled_targets(n_classes, options):
    samples, family = study(43, 80, n_classes)
    families = [family, replace(study(43, 6, n_classes, seed=1)[1], name="small")]
    count = 10 if options.get("selector") in ("pearson", "anova") else 2
    settings = Settings(cv="6x1", permutations=count, prediction={"sizes": (4, 20)}, **options)
    problem = plan_problem(settings, samples, families)
    shuffled = permuted_targets(samples, problem.folds, count, 0)[2]
    rerun = replace(problem, samples=replace(samples, target=shuffled), permutations=0)
    expected = fit_fold(rerun, 0).scores["primary"][0]
    np.testing.assert_allclose(fit_fold(problem, 0).scores["primary"][2], expected, atol=5e-3)


def test_pure_noise_scores_chance_even_with_selection():
    settings = Settings(cv="5x1", permutations=0, selector="pearson", prediction={"sizes": [100]})
    studies = (study(40, 3000, effect=0, seed=seed) for seed in range(12))
    problems = (plan_problem(settings, samples, [family]) for samples, family in studies)
    assert np.mean([run(each).row("primary", "auc").value for each in problems]) == pytest.approx(
        0.5, abs=0.09
    )


@pytest.mark.parametrize("offset", [0, 1])
def test_harmonising_sites_of_unlike_classes_leaves_noise_at_chance(offset):
    areas = []
    for seed in range(12):
        samples, family = study(40, 3000, effect=0, seed=seed)
        site = samples.target ^ (np.arange(40) < 6)
        shifts = np.outer(site, np.random.default_rng([seed, 1]).normal(0, 3 * offset, 3000))
        samples = replace(samples, sites=site.astype(str))
        family = replace(family, values=family.values + shifts)
        problem = plan_problem(Settings(cv="5x1", permutations=0), samples, [family])
        areas.append(run(problem).row("primary", "auc").value)
    assert np.mean(areas) == pytest.approx(0.5, abs=0.09)


def test_a_covariate_tied_to_the_target_does_not_mislead_the_inner_folds():
    random, target = np.random.default_rng(0), np.arange(60) % 2
    ages = (target + random.normal(size=60))[:, None]
    values = random.normal(size=(2, 60, 5000))
    values[0, :, :400] += 0.5 * target[:, None]
    samples = Samples(target, ("a", "b"), np.arange(60), covariates=ages)
    families = [Family("brain", values[0]), Family("noise", values[1])]
    evaluation = run(plan_problem(Settings(cv="6x1", permutations=0), samples, families))
    assert evaluation.weights["brain"] > 0.8


@pytest.mark.parametrize("combine", ["blend", "choose"])
def test_the_family_with_the_signal_gets_the_weight(combine):
    samples, signal = study(120, 40, effect=1.5)
    noise = replace(study(120, 40, effect=0, seed=1)[1], name="noise")
    settings = Settings(cv="4x1", permutations=99)
    evaluation = run(plan_problem(settings, samples, [noise, signal], combine))
    assert evaluation.weights["brain"] > 0.85
    assert evaluation.row("primary", "auc").p_value == 0.01
    assert ("noise" in evaluation.models) == (combine == "blend")


@pytest.mark.parametrize("n_classes", [2, 0])
def test_noise_does_not_dilute_the_signal_after_a_slow_selector(n_classes):
    samples, signal = study(60, 100, n_classes, effect=1.5)
    noise = [replace(study(60, 100, effect=0, seed=seed)[1], name=str(seed)) for seed in (1, 2)]
    places = np.argwhere(np.ones((5, 5, 4)))
    families = [replace(family, coordinates=places) for family in (signal, *noise)]
    settings = Settings(selector="slic-pls", estimator="svm", permutations=1)
    problem = plan_problem(settings, samples, families)
    evaluation, metric = run(problem), "auc" if n_classes else "r2"
    assert evaluation.weights["brain"] > 0.7
    assert evaluation.row("primary", metric).value > evaluation.row("brain", metric).value - 0.1

    # The weights, like the rest of the model, come from the training people alone.
    fold, values = problem.folds[0], signal.values.copy()
    values[fold.test] = 0
    changed = replace(problem, families=(replace(families[0], values=values), *families[1:]))
    gains = [[each.gain for each in fit_model(own, fold).members] for own in (problem, changed)]
    assert gains[0] == gains[1]


def test_a_rare_class_is_not_favoured_or_ignored():
    random, target = np.random.default_rng(0), (np.arange(1000) % 8 > 0).astype(int)
    family = Family("brain", random.normal(size=(1000, 4)) + 1.5 * (target[:, None] == 0))
    samples = Samples(target, ("rare", "common"), np.arange(1000))
    evaluation = run(plan_problem(Settings(cv="3x1", permutations=0), samples, [family]))
    for metric in ("sensitivity", "specificity"):
        assert evaluation.row("primary", metric).value == pytest.approx(0.933, abs=0.04)


def test_selectors_are_compared_on_the_same_folds():
    samples, family = study(effect=2)
    options = {"cv": "5x1", "permutations": 0, "prediction": {"sizes": (10, 40)}}
    both = run(plan_problem(Settings(selector=["anova", "random"], **options), samples, [family]))
    alone = run(plan_problem(Settings(selector="anova", **options), samples, [family]))
    assert both.predictions.equals(alone.predictions)
    assert both.row("selector-anova", "auc").value > both.row("selector-random", "auc").value
    at_ten = both.sizes.query("size == 10").set_index("selector")["auc"]
    assert at_ten["anova"] > 0.95 > at_ten["random"]
    assert both.frequency["brain"][:10].min() == 1
    stability = both.selectors.set_index("selector")["stability"]
    assert stability["anova"] - 0.3 > abs(stability["random"])


def test_a_pattern_shows_the_signal_and_not_the_column_that_cancels_its_noise():
    random, target = np.random.default_rng(0), np.arange(2000) % 2
    noise = random.normal(0, 2, 2000)
    values = np.column_stack([(target == 0) + noise, noise]) + random.normal(0, 0.1, (2000, 2))
    settings = Settings(cv="2x1", parameters={"ridge": {"alpha": 0.01}})
    samples = Samples(target, ("a", "b"), np.arange(2000))
    (member,) = fit_model(plan_problem(settings, samples, [Family("x", values)])).members
    assert member.learner.coefficients[0, 1] < -0.8 * member.learner.coefficients[0, 0] < 0
    assert member.pattern[0, 0] > 5 * abs(member.pattern[0, 1])


def test_slow_methods_default_to_five_folds_and_no_permutations():
    samples, family = study()
    problem = plan_problem(Settings(selector="genetic"), samples, [family])
    assert (problem.scheme, problem.permutations) == ("5x1", 0)
    assert "genetic" in problem.notices[0]
    usual = plan_problem(Settings(), samples, [family])
    assert (usual.scheme, usual.permutations) == ("10x5", 1000)
    assert f"{(50 + 10 * 1000) * 6 * len(PENALTIES['alpha']):,} fits" in usual.announcement


@pytest.mark.parametrize("selector", [(), "pearson", "mivs"])
def test_a_fuzzy_learner_gets_only_a_few_inputs(selector):
    samples, family = study(n_classes=0)
    settings = Settings(estimator="wang-mendel", selector=selector)
    (member,) = fit_model(plan_problem(settings, samples, [family])).members
    assert 1 <= len(member.selected) <= 4


def test_a_model_that_learns_only_the_mean_does_not_rule_out_an_effect():
    samples, family = study(40, 20, n_classes=0)
    settings = Settings(cv="10x1", permutations=0, parameters={"ridge": {"alpha": 1e6}})
    row = run(plan_problem(settings, samples, [family])).row("primary", "r2")
    assert row.value < 0 and 0.2 < row.ci_high < 0.4


def test_a_family_that_never_varies_scores_chance():
    samples, _ = study(20)
    settings = Settings(cv="2x1", permutations=9, selector="pearson")
    evaluation = run(plan_problem(settings, samples, [Family("flat", np.ones((20, 30)))]))
    assert list(evaluation.row("primary", "auc")[["value", "p_value"]]) == [0.5, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"selector": "box"}, "needs voxel maps"),
        ({"selector": "pearson", "parameters": {"pearson": {"k": 1}}}, "has no 'k'"),
        ({"estimator": "anfis"}, "cannot predict classes"),
        ({"estimator": "svm", "parameters": {"svm": {"C": -1}}}, "cannot be fitted"),
        ({"estimator": "logistic", "parameters": {"logistic": {"C": 0}}}, "cannot be fitted"),
        ({"estimator": "knn", "parameters": {"knn": {"n_neighbors": 50}}}, "cannot be fitted"),
        ({"parameters": {"ridge": {"alpha": 0}}}, "above 0"),
        ({"cv": "site"}, "--site"),
    ],
)
def test_refusals(options, message):
    samples, family = study(20, 20)
    with pytest.raises(UsageError, match=message):
        fit_fold(plan_problem(Settings(permutations=0, **options), samples, [family]), 0)
