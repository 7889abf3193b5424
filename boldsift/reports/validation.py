"""The report of a cross-validation, and its methods, written from what ran."""

import pandas as pd

from boldsift.learners.battery import class_table
from boldsift.reports import validation_figures as figures
from boldsift.reports.sections import Figure, Section, Table
from boldsift.reports.wording import listed
from boldsift.validation.candidates import EVERY_COLUMN, OWN_SIZE, Candidates
from boldsift.validation.evaluation import Evaluation, HeldOut
from boldsift.validation.problem import PRIMARY, Problem
from boldsift.validation.scores import metric_names


def score_phrase(row: pd.Series, metric: str) -> str:
    """Word a row of scores, as in ``AUC 0.76 (95% interval 0.72 to 0.80, p = 0.001)``."""
    details = [f"95% interval {row.ci_low:.2f} to {row.ci_high:.2f}"] * pd.notna(row.ci_low)
    details += [f"p = {row.p_value:.2g}"] * pd.notna(row.p_value)
    score = f"{figures.METRIC_LABELS[metric]} {row.value:.2f}"
    return f"{score} ({', '.join(details)})" if details else score


def score_figures(models: dict[str, HeldOut], classes: tuple[str, ...]) -> list[Figure]:
    """Draw the primary model's scores; the other ``models`` join it in the ROC figure."""
    primary = models[PRIMARY]
    if classes:
        drawn = [figures.roc_figure(models, classes), figures.confusion_figure(primary, classes)]
    else:
        drawn = [figures.scatter_figure(primary)]
    return drawn + ([figures.null_figure(primary)] if len(primary.targets) > 1 else [])


def _scheme(problem: Problem) -> str:
    if problem.scheme[0].isdigit():
        folds, repeats = problem.scheme.split("x")
        kind = "stratified " * bool(problem.samples.classes)
        repeated = f", repeated {repeats} times" * (repeats != "1")
        return f"{kind}{folds}-fold cross-validation{repeated}"
    unit = "" if problem.scheme == "loo" else f"-{problem.scheme}"
    return f"leave-one{unit}-out cross-validation"


def _selection(candidates: Candidates) -> str:
    if candidates.selector is None:
        return "all features were used"
    if candidates.sizes == (OWN_SIZE,):
        return f"the {candidates.selector} selector chose the features"
    sizes = ["all" if size == EVERY_COLUMN else f"{size:,}" for size in candidates.sizes]
    return f"the {candidates.selector} selector kept {listed(sizes, 'or')} features"


def _preparation(problem: Problem) -> list[str]:
    options, samples = problem.settings.prediction, problem.samples
    kinds = {family.kind for family in problem.families}
    steps = {
        "group ICA": "ica" in kinds,
        f"the tangent space of correlations shrunk by {options.tangent_shrinkage:g}": (
            "correlations" in kinds
        ),
        "the feature mask": True,
        "imputation": True,
        "covariate regression": samples.covariates is not None and options.regress_covariates,
        "ComBat harmonisation": samples.sites is not None and options.harmonise,
        "scaling": options.standardise and any(each.standardise for each in problem.families),
        "selection": any(candidates.selector for candidates in problem.primary),
    }
    return [step for step, is_used in steps.items() if is_used]


def _methods(problem: Problem) -> str:
    first, samples = problem.primary[0], problem.samples
    by_selection: dict[str, list[str]] = {}
    for family, candidates in zip(problem.families, problem.primary, strict=True):
        by_selection.setdefault(_selection(candidates), []).append(family.name)
    learner = (
        f"{first.learner} learner" + ", trained on controls alone," * first.learns_controls_only
    )
    sentences = [
        f"The {learner} was scored by {_scheme(problem)}.",
        *(f"For {listed(names)}, {phrase}." for phrase, names in by_selection.items()),
        f"These were fitted on training folds only: {listed(_preparation(problem))}.",
    ]
    blending = problem.blending(problem.primary)
    if blending == "equal" and len(problem.families) > 1:
        sentences.append("The feature families were averaged with equal weights.")
    tuned = {
        "the number of features": any(len(each.sizes) > 1 for each in problem.primary),
        "the learner's regularisation": len(first.grid) > 1,
        "the weights of the feature families": blending == "blend",
        "the feature family": blending == "choose",
    }
    if chosen := [name for name, is_tuned in tuned.items() if is_tuned]:
        count = problem.settings.prediction.inner_folds
        sentences.append(f"Up to {count} inner folds chose {listed(chosen)}.")
    if problem.permutations:
        block = "runs" if samples.runs is not None else "sites" * (samples.sites is not None)
        sentences.append(
            f"The p-value comes from {problem.permutations:,} permutations of the target"
            f"{f' within {block}' * bool(block)}, each repeating the first repeat's whole search."
        )
    return " ".join(sentences)


def _scores_caption(problem: Problem) -> str:
    caption = "The result to report is primary"
    if len(problem.procedures) > 1:
        caption += f", which uses {next(iter(problem.procedures))}, the first selector named"
    return (
        f"{caption}. The other models are for comparison, and scores.tsv has all their metrics. "
        "Where there are several feature families, selectors, sites or pairs of classes, their "
        "intervals and p-values are corrected for their number."
    )


def _selector_content(evaluation: Evaluation, n_classes: int) -> list[Figure | Table]:
    if evaluation.selectors.empty:
        return []
    caption = (
        "The selectors on the same folds: the median size chosen, and the stability of the "
        "selection across folds (1 is identical, 0 is chance)."
    ) + " Seconds are the CPU time of one fit." * ("seconds" in evaluation.selectors)
    content: list[Figure | Table] = [Table("selectors", caption, evaluation.selectors)]
    if evaluation.sizes["size"].nunique() > 1:
        content.append(figures.size_figure(evaluation.sizes, n_classes))
    if len(evaluation.sizes) > 1:
        caption = "The held-out score at each number of features."
        content.append(Table("score_against_size", caption, evaluation.sizes))
    return content


def validation_sections(problem: Problem, evaluation: Evaluation, title: str) -> list[Section]:
    """Report the scores, their figures, and the comparison of selectors."""
    classes = problem.samples.classes
    metric = metric_names(len(classes))[0]
    chance = f"{1 / len(classes):.3g}" if classes else "0 or less"
    shown = {PRIMARY, *problem.controls}
    is_listed = (evaluation.scores["model"] == PRIMARY) | (evaluation.scores["metric"] == metric)
    section = Section(title, notices=list(problem.notices), methods=_methods(problem))
    section.content += [
        f"The primary model scores {score_phrase(evaluation.row(PRIMARY, metric), metric)} by "
        f"{_scheme(problem)}. Chance is {chance}.",
        Table("scores", _scores_caption(problem), evaluation.scores[is_listed]),
        *score_figures({n: model for n, model in evaluation.models.items() if n in shown}, classes),
    ]
    if len(problem.families) > 1:
        weights = pd.DataFrame(evaluation.weights.items(), columns=["family", "weight"])
        caption = (
            "Each feature family's weight in the primary model, as the mean over the outer folds."
        )
        section.content.append(Table("family_weights", caption, weights))
    if evaluation.accepted is not None:
        table = class_table(evaluation.accepted, evaluation.predictions["observed"], classes)
        caption = "Each class's filter: its balanced accuracy against each other class."
        rows = table.reset_index(allow_duplicates=True)
        section.content.append(Table("one_class_filters", caption, rows))
    selection = _selector_content(evaluation, len(classes))
    return [section, Section("Feature selection", [*selection])] if selection else [section]
