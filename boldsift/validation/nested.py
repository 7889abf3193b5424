"""The nested search: one outer fold with all its permutations, or the final model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from boldsift.catalog.learners import LEARNERS
from boldsift.validation.blending import Blend, blend
from boldsift.validation.candidates import Candidates, ridge_candidates, with_selector
from boldsift.validation.family_fit import FamilyFit, Task, fit_family
from boldsift.validation.folds import Fold, inner_folds
from boldsift.validation.model import Model, estimator_of, has_reference
from boldsift.validation.permutations import permuted_targets
from boldsift.validation.problem import PRIMARY, Problem
from boldsift.validation.samples import Family, Samples


@dataclass(frozen=True, eq=False)
class Choice:
    """What a procedure's inner folds chose in one family, for the observed targets."""

    procedure: str
    family: str
    weight: float
    size: int
    parameters: dict[str, Any]
    selected: np.ndarray | None
    """The family's columns that the selector kept; if all won, those of the next size down."""
    n_columns: int
    n_usable: int
    seconds: float
    sizes: tuple[int, ...]
    curve: np.ndarray
    """The test scores at each of ``sizes``."""


@dataclass(eq=False)
class FoldResult:
    """Held-out scores of one outer fold, as permutations x test rows x scores for each model."""

    scores: dict[str, np.ndarray] = field(default_factory=dict)
    choices: list[Choice] = field(default_factory=list)
    deviations: np.ndarray | None = None
    """For a one-class model of the controls, each test row's distance from them."""
    accepted: np.ndarray | None = None
    """For a battery of one-class filters, test rows x classes."""


def _task(problem: Problem, fold: Fold, targets: np.ndarray) -> Task:
    settings = problem.settings
    splits = inner_folds(
        problem.samples,
        fold.train,
        fold.partition,
        settings.prediction.inner_folds,
        settings.random_seed,
    )
    return Task(problem.samples, fold.train, fold.test, targets[:, fold.train], splits, settings)


def _fit_procedures(
    problem: Problem, task: Task, procedures: Sequence[tuple[Candidates, ...]]
) -> list[tuple[tuple[FamilyFit, ...], Blend]]:
    """Fit each procedure in each family, and combine its families."""
    fitted = list(procedures)
    if any(map(problem.needs_stand_in, procedures)):
        ridge = ridge_candidates(problem.settings, bool(problem.samples.classes))
        fitted.append(
            tuple(with_selector(ridge, None, own, problem.settings) for own in problem.families)
        )
    is_weighed = any(problem.blending(procedure) != "equal" for procedure in procedures)
    by_family = [
        fit_family(family, candidates, task, is_weighed)
        for family, *candidates in zip(problem.families, *fitted, strict=True)
    ]
    every_fit, results = list(zip(*by_family, strict=True)), []
    for procedure, fits in zip(procedures, every_fit, strict=False):
        stand_ins = every_fit[-1] if problem.needs_stand_in(procedure) else ()
        results.append((fits, blend(fits, task, problem.blending(procedure), stand_ins)))
    return results


def _choice(procedure: str, fit: FamilyFit, weight: float, task: Task) -> Choice:
    size, point = divmod(int(fit.tuning.best[0]), len(fit.candidates.grid))
    return Choice(
        procedure,
        fit.member.name,
        float(weight),
        fit.sizes[size],
        fit.candidates.grid[point],
        fit.selected,
        fit.member.preparation.n_inputs,
        len(fit.member.preparation.sources),
        fit.seconds,
        fit.sizes,
        task.scales[0] * fit.curve + task.centres[0],
    )


def _fit_brain(problem: Problem, task: Task) -> FoldResult:
    result = FoldResult()
    fitted = _fit_procedures(problem, task, list(problem.procedures.values()))
    for name, (fits, (weights, _, _, scores)) in zip(problem.procedures, fitted, strict=True):
        result.choices += [_choice(name, f, w, task) for f, w in zip(fits, weights[0], strict=True)]
        if len(problem.procedures) > 1:
            result.scores[f"selector-{name}"] = scores
        if PRIMARY in result.scores:
            continue
        result.scores[PRIMARY] = scores
        if problem.combine == "blend":
            result.scores |= {fit.member.name: blend([fit], task).scores for fit in fits}
        leader = fits[weights[0].argmax()]
        if has_reference(leader.member.learner):
            deviations = [estimator_of(f.member.learner).deviation(f.test_inputs) for f in fits]
            result.deviations = np.mean(deviations, axis=0)
        elif LEARNERS[leader.candidates.learner].one_class:
            accepted = estimator_of(leader.member.learner).accepts(leader.test_inputs)
            result.accepted = accepted[:, task.samples.labels(np.arange(accepted.shape[1]))]
    return result


def control_samples(samples: Samples) -> Samples:
    """Controls are not adjusted, and their permutations cross sites: a site is what they test."""
    return replace(samples, sites=None, covariates=None)


def _fit_control(problem: Problem, name: str, table: np.ndarray, task: Task) -> np.ndarray:
    ridge = ridge_candidates(problem.settings, bool(problem.samples.classes))
    options = problem.settings.prediction.model_copy(update={"standardise": True})
    settings = problem.settings.model_copy(update={"prediction": options})
    task = replace(task, settings=settings)
    return blend(fit_family(Family(name, table), [ridge], task, False), task).scores


def fit_fold(problem: Problem, index: int) -> FoldResult:
    """Run the whole procedure on one outer fold's training rows, and score its test rows.

    Folds of the first repeat also do so for every permutation.
    """
    fold, seed = problem.folds[index], problem.settings.random_seed
    count = problem.permutations if fold.repeat == 0 else 0
    task = _task(problem, fold, permuted_targets(problem.samples, problem.folds, count, seed))
    if problem.primary[0].learns_controls_only:
        # Here even the preparation depends on who the controls are, so permutations share nothing.
        result, *others = (
            _fit_brain(problem, replace(task, targets=t[None])) for t in task.targets
        )
        for name, scores in result.scores.items():
            result.scores[name] = np.concatenate([scores, *(each.scores[name] for each in others)])
    else:
        result = _fit_brain(problem, task)
    samples = control_samples(problem.samples)
    for name, table in problem.controls.items():
        if table is not None:
            targets = permuted_targets(samples, problem.folds, count, seed)[:, fold.train]
            own = replace(task, samples=samples, targets=targets)
            result.scores[name] = _fit_control(problem, name, table, own)
    return result


def fit_model(problem: Problem, fold: Fold | None = None) -> Model:
    """Run the primary procedure on every row, or on one fold's training rows."""
    fold = fold or Fold(0, -1, problem.folds[0].partition)
    task = _task(problem, fold, problem.samples.target[None])
    task = replace(task, test=task.test[:0])
    fits, (shares, gains, offsets, _) = _fit_procedures(problem, task, [problem.primary])[0]
    members = tuple(
        replace(fit.member, weight=float(share), gain=float(gain))
        for fit, share, gain in zip(fits, shares[0], gains[0], strict=True)
    )
    return Model(members, np.array(offsets[0, 0]), problem.settings)
