"""Group prediction: plan the folds, fit each one, then score, map and save the model."""

from dataclasses import dataclass, replace

import numpy as np

from boldsift.dataset.cohort import Cohort
from boldsift.dataset.tables import write_table
from boldsift.reports.confounds import CONFOUNDS, confounds_section
from boldsift.reports.patterns import pattern_section
from boldsift.reports.sections import Outcome, Section
from boldsift.reports.validation import validation_sections
from boldsift.stages.context import Context
from boldsift.stages.prediction_inputs import MOST_PEOPLE_FOR_SELECTION, family_of, samples_of
from boldsift.stages.saved_inputs import describe_inputs, describe_study
from boldsift.validation import nested
from boldsift.validation.confounds import confound_blocks
from boldsift.validation.evaluation import evaluate
from boldsift.validation.model import Model
from boldsift.validation.planning import plan_problem
from boldsift.validation.problem import Problem
from boldsift.validation.saved import holds_training_rows, save_model


@dataclass(frozen=True)
class Plan:
    """A cohort with its planned cross-validation."""

    cohort: Cohort
    problem: Problem

    @property
    def n_folds(self) -> int:
        """The outer folds of all repeats."""
        return len(self.problem.folds)

    @property
    def announcement(self) -> str:
        """The number of fits, and an estimate of their time."""
        return self.problem.announcement


def plan_prediction(context: Context, cohort: Cohort) -> Outcome:
    """Settle the folds, the candidates and the permutations."""
    settings, features, notices = context.settings, cohort.features, []
    samples = samples_of(cohort, cohort.people, cohort.classes)
    selects = settings.prediction.select_voxels and len(samples) <= MOST_PEOPLE_FOR_SELECTION
    has_maps = any(each.kind == "map" for each in features)
    if has_maps and settings.prediction.select_voxels and not (selects or settings.selector):
        notices.append(
            f"With more than {MOST_PEOPLE_FOR_SELECTION} people, maps keep all their voxels by "
            "default, which keeps the permutations quick. To select, add --selector pearson."
        )
    blocks = list(confound_blocks(cohort).values())
    problem = plan_problem(
        settings,
        samples,
        [family_of(each, settings, selects) for each in features],
        controls={CONFOUNDS: np.hstack(blocks) if blocks else None},
    )
    problem = replace(problem, notices=(*problem.notices, *notices))
    return Outcome(Plan(cohort, problem))


def fit_fold(context: Context, plan: Plan, index: int) -> Outcome:
    """Fit one outer fold, with all its permutations."""
    return Outcome(nested.fit_fold(plan.problem, index))


def _save(context: Context, cohort: Cohort, model: Model) -> Section:
    model = model.without_idle_members()
    by_name = {features.name: features for features in cohort.features}
    inputs = [describe_inputs(by_name[member.name]) for member in model.members]
    about = describe_study(cohort, model) | {"inputs": [facts for facts, _ in inputs]}
    save_model(context.output_dir / "model", model, about, [arrays for _, arrays in inputs])
    blend = ", ".join(f"{member.name} ({member.weight:.2f})" for member in model.members)
    section = Section("Saved model")
    section.content.append(
        f"The folder model/ holds the whole procedure fitted on all {len(cohort.people):,} people, "
        f"for --apply-model. Its families and their weights are: {blend}."
    )
    if holds_training_rows(model):
        section.notices.append(
            "The saved model holds the training people's features and targets, because its "
            "learner is not linear. Share it only as you would share their data."
        )
    return section


def summarise_prediction(context: Context, plan: Plan, folds: list[nested.FoldResult]) -> Outcome:
    """Write the scores, the predictions, the maps and the final model."""
    cohort, problem, folder = plan.cohort, plan.problem, context.output_dir
    evaluation = evaluate(problem, folds)
    predictions = evaluation.predictions.sort_values(["repeat", "row"])
    predictions.insert(0, "participant_id", cohort.people.index[predictions.pop("row")])
    write_table(folder / "scores.tsv", evaluation.scores)
    write_table(folder / "predictions.tsv", predictions)

    scores, *selection = validation_sections(
        problem, evaluation, f"Held-out scores: {cohort.target}"
    )
    confounds = confounds_section(problem.samples, evaluation, confound_blocks(cohort))
    model = nested.fit_model(problem)
    targets = cohort.classes[: problem.samples.n_scores] or (f"higher {cohort.target}",)
    patterns = [
        pattern_section(
            folder / "maps",
            features,
            member,
            evaluation.frequency.get(member.name),
            targets,
            context.settings.atlas,
        )
        for features, member in zip(cohort.features, model.members, strict=True)
    ]
    sections = [scores, confounds, *selection, *patterns, _save(context, cohort, model)]
    return Outcome(sections=sections)
