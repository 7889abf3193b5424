"""From the settings to a problem: folds, permutations, candidates, and what they will cost."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from boldsift.catalog.learners import LEARNERS
from boldsift.catalog.selectors import SELECTORS
from boldsift.errors import UsageError
from boldsift.settings import DEFAULT_PERMUTATIONS, Settings
from boldsift.validation.candidates import Candidates, learner_candidates, with_selector
from boldsift.validation.cost import announcement
from boldsift.validation.folds import make_folds
from boldsift.validation.permutations import permuted_targets
from boldsift.validation.problem import PRIMARY, Problem
from boldsift.validation.samples import Family, Samples

SLOW_SCHEME = "5x1"
_FEW_SHUFFLES = 100


def _selector_notices(names: Sequence[str], families: Sequence[Family]) -> list:
    notices = []
    flat = [family.name for family in families if family.coordinates is None]
    for name in names:
        if SELECTORS[name].needs_voxels and len(flat) == len(families):
            raise UsageError(
                f"--selector {name} needs voxel maps, and there are none among the features. "
                "Compute a map such as reho or glm, or choose another selector."
            )
        if SELECTORS[name].needs_voxels and flat:
            notices.append(f"{name} needs voxels, so it was not applied to: {', '.join(flat)}.")
    return notices


def _slow_methods(procedures: Sequence[Sequence[Candidates]], families: Sequence[Family]) -> list:
    every = [candidates for procedure in procedures for candidates in procedure]
    slow = [candidates.selector for candidates in every if candidates.has_slow_selector]
    if LEARNERS[every[0].learner].slow or every[0].learns_controls_only:
        slow.append(every[0].learner)
    slow += ["group ICA" for family in families if family.kind == "ica"]
    return list(dict.fromkeys(slow))


def _shuffle_notices(problem: Problem) -> list[str]:
    """Warn where the design, and not the number of permutations, keeps p from being small."""
    if problem.samples.runs is not None:
        return []
    count, seed = min(problem.permutations, DEFAULT_PERMUTATIONS), problem.settings.random_seed
    distinct = len(np.unique(permuted_targets(problem.samples, problem.folds, count, seed), axis=0))
    if distinct >= min(_FEW_SHUFFLES, count / 2):
        return []
    remedy = " Fewer folds, as with --cv 3x5, may allow more." * problem.scheme[0].isdigit()
    return [
        f"Folds, sites and families leave only {distinct} ways to shuffle the target, so p cannot "
        f"fall much below {1 / distinct:.2g}.{remedy}"
    ]


def plan_problem(
    settings: Settings,
    samples: Samples,
    families: Sequence[Family],
    combine: Literal["blend", "choose"] = "blend",
    default_cv: str = "10x5",
    controls: Mapping[str, np.ndarray | None] | None = None,
) -> Problem:
    """Plan a nested cross-validation, or refuse what the samples cannot support.

    Parameters
    ----------
    settings : Settings
        Gives the selectors, the learner, their parameters, the folds and the permutations.
    samples : Samples
    families : sequence of Family
    combine : {"blend", "choose"}
        Whether inner folds weigh the families together, or pick one.
    default_cv : str
        The scheme to use if the settings name none and no method is slow.
    controls : mapping of str to ndarray or None
        Tables without brain data, each scored by ridge. ``None`` gives rows of ``n/a``.
    """
    notices = _selector_notices(settings.selector, families)
    learner = learner_candidates(settings, samples)
    procedures = {
        name or PRIMARY: tuple(with_selector(learner, name, own, settings) for own in families)
        for name in settings.selector or (None,)
    }
    slow = _slow_methods(list(procedures.values()), families)
    scheme = settings.cv or (SLOW_SCHEME if slow else default_cv)
    permutations = settings.permutations
    if permutations is None:
        permutations = 0 if slow else DEFAULT_PERMUTATIONS
        if slow:
            notices.append(
                f"p_value is n/a: by default, slow methods ({', '.join(slow)}) run no "
                "permutations. Ask for them with --permutations."
            )
    folds = make_folds(samples, scheme, settings.random_seed)
    if scheme[0].isdigit():
        asked, scheme = scheme, f"{folds[-1].index + 1}x{folds[-1].repeat + 1}"
        if scheme != asked:
            notices.append(
                f"There are too few samples for every fold of {asked} to test the target, "
                f"so the folds are {scheme}."
            )
    used = Settings(random_seed=settings.random_seed, prediction=settings.prediction)
    if any(family.kind == "ica" for family in families):
        used = used.model_copy(update={"ica": settings.ica})
    problem = Problem(
        samples,
        tuple(families),
        procedures,
        combine,
        dict(controls or {}),
        scheme,
        folds,
        permutations,
        used,
    )
    if problem.is_pooled and samples.classes:
        notices.append(
            "Leave-one-out has to pool the scores of different models, which biases AUC low."
        )
    notices += _shuffle_notices(problem)
    return replace(problem, notices=tuple(notices), announcement=announcement(problem))
