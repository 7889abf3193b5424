"""The group level's tests of one feature family. Their results never reach the classifier."""

from dataclasses import replace

import numpy as np
import pandas as pd

from boldsift.dataset.cohort import Cohort, FeatureSet
from boldsift.errors import UsageError
from boldsift.features.connectivity import fisher_z
from boldsift.inference.designs import Question, group_hypotheses
from boldsift.inference.tables import result_table
from boldsift.reports.sections import Outcome, Section
from boldsift.stages.context import Context
from boldsift.stages.findings import REPORTERS
from boldsift.stages.group_tests import GroupTest


def group_statistics(context: Context, cohort: Cohort, features: FeatureSet) -> Outcome:
    """Test each term of the group model in every voxel, edge or metric of a feature family."""
    if features.kind == "arrays":
        return Outcome()
    title = f"Group statistics: {features.title}"
    values = features.load()
    if "correlation" in features.all_entities.get("stat", ""):
        values = fisher_z(values)
    values, questions, notices = _questions(context, cohort, values, features.feature == "glm")
    sections = [
        REPORTERS[features.kind](GroupTest(context, question), features, values)
        for question in questions
    ]
    for section, question in zip(sections, questions, strict=True):
        section.title = f"{title}, {'mean' if question.is_mean else question.term}"
        section.title += " (F test)" * (question.hypothesis.n_tested > 1)
    sections = sections or [Section(title)]
    sections[0].notices += [f"{features.name}: {notice}" for notice in notices]
    return Outcome(sections=sections)


def compare_columns(
    context: Context, cohort: Cohort, values: np.ndarray, names: pd.DataFrame
) -> pd.DataFrame:
    """Test people x columns values as any feature is tested, correcting over the columns.

    The result has a row for each term and column: its ``names``, then ``term n effect t p p_fdr
    p_fwe``, and ``F`` for a term of several levels. It is empty if too few people have values.
    """
    values, questions, _ = _questions(context, cohort, values, with_mean=False)
    tests = [GroupTest(context, question) for question in questions]
    tables = [
        result_table(names.assign(term=test.question.term), test.run(values), test.symbol)
        for test in tests
    ]
    if not tables:
        columns = [*names, "term", "n", "effect", "t", "p", "p_fdr", "p_fwe"]
        return pd.DataFrame(columns=columns)
    return pd.concat(tables, ignore_index=True)


def _questions(
    context: Context, cohort: Cohort, values: np.ndarray, with_mean: bool
) -> tuple[np.ndarray, list[Question], list[str]]:
    """Keep the people who have the feature at all, and make their design."""
    has_feature = np.array([np.isfinite(row).any() for row in values])
    if not has_feature.any():
        return values, [], ["Nobody has values, so nothing was tested."]
    notices = []
    if not has_feature.all():
        notices.append(f"{(~has_feature).sum()} participant(s) lack it and are not in its tests.")
        values, cohort = values[has_feature], replace(cohort, people=cohort.people[has_feature])
    try:
        return values, group_hypotheses(cohort, context.settings.formula, with_mean), notices
    except UsageError as error:
        return values, [], [*notices, f"Nothing was tested. {error}"]
