"""Formulas, and what the tests that they give mean."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from boldsift.dataset.cohort import Cohort
from boldsift.errors import UsageError
from boldsift.inference import group_hypotheses, infer
from boldsift.inference.formulas import parse_formula


def make_cohort(levels=("patient", "control"), n=48):
    random = np.random.default_rng(0)
    people = pd.DataFrame(
        {
            "group": random.choice(levels, n),
            "sex": random.choice(["F", "M"], n),
            "mean age": random.normal(40, 10, n),
            "scanner": random.choice([1.0, 2.0, 3.0], n),
        }
    )
    return Cohort(people, (), "group", levels), random.normal(size=(n, 3))


def results(cohort, values, formula=None):
    questions = group_hypotheses(cohort, formula)
    return {question.label: infer(values, question.hypothesis, 0) for question in questions}


@pytest.mark.parametrize(
    ("formula", "columns"),
    [
        ("diagnosis*sex + age", ("diagnosis", "sex", "age")),
        ("y ~ `mean age` + C(`2-back`) + C(site)", ("mean age", "2-back", "site")),
        ("~ (a + b)**2 - b", ("a", "b")),
        ("class + score.total", ("class", "score.total")),
        ("1", ()),
    ],
)
def test_a_formula_names_its_columns(formula, columns):
    assert parse_formula(formula).columns == columns


@pytest.mark.parametrize(
    "formula",
    ["log(age)", "{age + 1}", "age +", "(age", "0 + age", "a | b", "2:a", "`a", "a ~ b ~ c", "."],
)
def test_anything_but_columns_is_refused(formula):
    with pytest.raises(UsageError, match="--formula"):
        parse_formula(formula)


def test_a_formula_is_never_run(tmp_path):
    marker = tmp_path / "ran"
    with pytest.raises(UsageError, match="not run as code"):
        parse_formula(f"group + open('{marker}', 'w')")
    assert not marker.exists()


@pytest.mark.parametrize("classes", [("patient", "control"), ("control", "patient")])
def test_a_positive_t_means_the_first_class_is_higher(classes):
    cohort, values = make_cohort()
    first = (cohort.people["group"] == classes[0]).to_numpy()
    result = results(replace(cohort, classes=classes), values)[""]
    np.testing.assert_allclose(result.statistic, stats.ttest_ind(values[first], values[~first])[0])
    np.testing.assert_allclose(result.effect, values[first].mean(0) - values[~first].mean(0))


def test_three_classes_give_the_first_against_the_rest_and_an_f_test():
    cohort, values = make_cohort(("c", "a", "b"))
    groups = [values[cohort.people["group"] == level] for level in cohort.classes]
    found = results(cohort, values)
    means = [group.mean(axis=0) for group in groups]
    np.testing.assert_allclose(found[""].effect, means[0] - (means[1] + means[2]) / 2)
    np.testing.assert_allclose(found["groupAny"].statistic, stats.f_oneway(*groups)[0])


def test_a_continuous_target_gives_the_slope():
    cohort, values = make_cohort()
    result = results(replace(cohort, target="mean age", classes=()), values)[""]
    line = stats.linregress(cohort.people["mean age"], values[:, 0])
    assert (result.effect[0], result.p[0]) == pytest.approx((line.slope, line.pvalue))


def test_an_interaction_is_a_difference_of_differences():
    cohort, values = make_cohort()
    cells = pd.Series(values[:, 0]).groupby([cohort.people["group"], cohort.people["sex"]]).mean()
    by_sex = cells["patient"] - cells["control"]
    found = results(cohort, values, "group*sex")
    assert list(found) == ["group", "sex", "groupXsex"]
    assert found["group"].effect[0] == pytest.approx(by_sex.mean())
    assert found["groupXsex"].effect[0] == pytest.approx(by_sex["F"] - by_sex["M"])
    alone = results(cohort, values, "group:sex")[""]
    np.testing.assert_allclose(alone.statistic, found["groupXsex"].statistic)


def test_covariates_and_site_are_adjusted_for_and_not_tested():
    cohort, values = make_cohort()
    cohort = replace(cohort, covariates=("mean age",), site="scanner")
    nuisance = cohort.people["mean age"] + 5 * (cohort.people["scanner"] == 2)
    found = results(cohort, values + nuisance.to_numpy()[:, None], "group + `mean age`")
    assert list(found) == [""]
    np.testing.assert_allclose(found[""].statistic, results(cohort, values)[""].statistic)


def test_without_a_target_the_mean_is_tested():
    cohort, values = make_cohort()
    cohort = replace(cohort, target=None, classes=())
    np.testing.assert_allclose(
        results(cohort, values)[""].statistic, stats.ttest_1samp(values, 0)[0]
    )
    adjusted = results(replace(cohort, covariates=("sex", "mean age")), values)[""]
    np.testing.assert_allclose(adjusted.effect, values.mean(axis=0))


def test_a_model_that_cannot_be_estimated_is_refused():
    cohort, _ = make_cohort()
    people = cohort.people.assign(clinic=cohort.people["group"] + "s", same="x", level=0.1)
    cohort = replace(cohort, people=people)
    with pytest.raises(UsageError, match=r"group cannot be tested.*clinic"):
        group_hypotheses(replace(cohort, site="clinic"))
    for constant in ("same", "level"):
        with pytest.raises(UsageError, match=f"{constant} cannot be tested"):
            group_hypotheses(cohort, f"group + {constant}")
    with pytest.raises(UsageError, match="'weight', which is not a column"):
        group_hypotheses(cohort, "weight")
    with pytest.raises(UsageError, match="too few"):
        group_hypotheses(replace(cohort, people=people.drop_duplicates("group")))
    assert group_hypotheses(replace(cohort, covariates=("same", "level")))[0].hypothesis.dof == 46


def test_gaps_and_levels_outside_the_classes_are_refused():
    cohort, _ = make_cohort(("a", "b", "c"))
    with pytest.raises(ValueError, match="other values than the classes"):
        group_hypotheses(replace(cohort, classes=("a", "b")))
    cohort.people.loc[0, ["mean age", "scanner"]] = np.nan
    for role in ({"covariates": ("mean age",)}, {"site": "scanner"}, {"family": "scanner"}):
        with pytest.raises(ValueError, match="missing values"):
            group_hypotheses(replace(cohort, **role))
