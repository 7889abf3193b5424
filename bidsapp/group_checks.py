"""Checks of a group question against the cohort, made before any feature is read.

The checks that need scikit-learn import it themselves, since most commands make neither.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from bidsapp.checks import Check, failures
from boldsift.dataset.cohort import Cohort, FeatureSet
from boldsift.dataset.plan import Problem
from boldsift.errors import BadDataError
from boldsift.inference.designs import group_hypotheses
from boldsift.settings import Settings
from boldsift.validation.confounding import check_covariates, check_sites

_STAND_IN_COLUMNS = 1000


def _require_classes(cohort: Cohort) -> None:
    values = set(cohort.people[cohort.target])
    if len(values) < 2 or not values >= set(cohort.classes):
        raise BadDataError(
            f"The included people's {cohort.target} is only {', '.join(map(str, values))}, "
            "which leaves a class empty. Check --target, --classes and who was left out."
        )


def _check_covariates(cohort: Cohort, settings: Settings) -> None:
    from boldsift.stages.prediction_inputs import samples_of
    from boldsift.validation.preparation import adjusted_for

    samples = samples_of(cohort, cohort.people, cohort.classes)
    design = adjusted_for(samples, np.arange(len(samples)), settings)
    names = [*cohort.covariates, *filter(None, [cohort.site])]
    check_covariates(samples.coded(samples.target), design, names)


def _rehearse_plan(cohort: Cohort, features: Sequence[FeatureSet], settings: Settings) -> None:
    """Plan the folds, selectors and learner on empty stand-ins, as a real run does on the data."""
    from boldsift.stages.prediction_inputs import samples_of
    from boldsift.validation.planning import plan_problem
    from boldsift.validation.samples import Family

    values, voxels = np.empty((0, _STAND_IN_COLUMNS)), np.empty((_STAND_IN_COLUMNS, 3), int)
    families = [
        Family(each.name, values, coordinates=voxels if each.kind == "map" else None)
        for each in features
    ]
    plan_problem(settings, samples_of(cohort, cohort.people, cohort.classes), families)


def check_cohort(
    cohort: Cohort, features: Sequence[FeatureSet], settings: Settings
) -> list[Problem]:
    """List all that stands in the way of the statistics and the prediction."""
    design: Check = "statistics", partial(group_hypotheses, cohort, settings.formula)
    if not cohort.target:
        return failures([design])
    if problems := failures([("--target", partial(_require_classes, cohort))]):
        return problems
    checks: list[Check] = []
    if cohort.classes and cohort.site:
        target, sites = cohort.people[cohort.target], cohort.people[cohort.site]
        checks.append(("--site", partial(check_sites, target, sites)))
    checks.append(design)
    if cohort.covariates and settings.prediction.regress_covariates:
        checks.append(("--covariates", partial(_check_covariates, cohort, settings)))
    if settings.dry_run:
        checks.append(("prediction", partial(_rehearse_plan, cohort, features, settings)))
    return failures(checks)
