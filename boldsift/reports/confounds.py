"""The plain answer to whether the brain adds anything to covariates, site and motion."""

from collections.abc import Mapping

import numpy as np

from boldsift.reports.sections import Section
from boldsift.reports.validation import score_phrase
from boldsift.reports.wording import listed
from boldsift.validation.confounding import added_value, associations
from boldsift.validation.evaluation import Evaluation
from boldsift.validation.problem import PRIMARY
from boldsift.validation.samples import Samples
from boldsift.validation.scores import metric_names

CONFOUNDS = "confounds"
TITLE = "Does the brain add anything?"
_ALPHA = 0.05


def confounds_section(
    samples: Samples, evaluation: Evaluation, blocks: Mapping[str, np.ndarray]
) -> Section:
    """Compare the primary model with the confounds, and flag a result that they may explain."""
    if not blocks:
        notice = "The confounds model is n/a: there is no --covariates, --site or head motion."
        return Section(TITLE, notices=[notice])
    metric, names = metric_names(len(samples.classes))[0], listed(blocks)
    control, coded = evaluation.row(CONFOUNDS, metric), samples.coded(samples.target)
    brain = evaluation.models[PRIMARY].scores.mean(axis=0)
    r, p = added_value(np.hstack(list(blocks.values())), coded, brain, samples.groups)
    if np.isnan(p):
        verdict = (
            "The confounds leave too little unexplained to tell whether the brain adds to them."
        )
    elif p < _ALPHA:
        verdict = (
            "The brain adds to the confounds: with them held fixed, the held-out scores still "
            f"follow the target (partial r = {r:.2f}, p = {p:.2g})."
        )
    else:
        verdict = (
            "There is no evidence that the brain adds anything to the confounds "
            f"(partial r = {r:.2f}, p = {p:.2g})."
        )
    section = Section(
        TITLE,
        [f"The confounds alone ({names}) score {score_phrase(control, metric)}.", verdict],
        methods=f"A ridge model of {names} alone was scored on the same folds.",
    )
    tied = [name for name, own in associations(blocks, coded).items() if own < _ALPHA]
    if tied or control.p_value < _ALPHA:
        risk = "" if p < _ALPHA else " That may explain whatever the brain model scores."
        section.notices.append(f"The target is confounded with {listed(tied or blocks)}.{risk}")
    return section
