"""From the folds' held-out scores to metrics, intervals, p-values and predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from boldsift.validation.comparison import selection_frequency, selector_table, size_table
from boldsift.validation.intervals import TRAINING_INFLATION, influences, interval, trials
from boldsift.validation.nested import FoldResult, control_samples
from boldsift.validation.permutations import p_value, permuted_targets
from boldsift.validation.problem import PRIMARY, Problem
from boldsift.validation.samples import numbered
from boldsift.validation.scores import LOWER_IS_BETTER, metric_names, point_scores, predicted

COLUMNS = ("model", "metric", "value", "ci_low", "ci_high", "p_value")


@dataclass(frozen=True, eq=False)
class HeldOut:
    """One model's held-out scores of every row."""

    n_classes: int
    groups: np.ndarray
    partitions: np.ndarray
    """Repeats x rows: the folds within which AUC is taken."""
    scores: np.ndarray
    """Repeats x rows x scores."""
    targets: np.ndarray
    """The observed targets, then each permutation's."""
    permuted: np.ndarray
    """The first repeat's scores for each of ``targets``."""
    inflation: float = TRAINING_INFLATION
    """1 for a model that none of the rows helped to train."""

    @cached_property
    def values(self) -> dict[str, float]:
        """Each metric's mean over the repeats."""
        repeats = [
            point_scores(self.targets[:1], scores[None], partition, self.n_classes)
            for scores, partition in zip(self.scores, self.partitions, strict=True)
        ]
        return {name: float(np.mean([each[name] for each in repeats])) for name in repeats[0]}

    @cached_property
    def null(self) -> dict[str, np.ndarray]:
        """Each metric of the first repeat: the observed one, then each permutation's."""
        return point_scores(self.targets, self.permuted, self.partitions[0], self.n_classes)

    def intervals(self, level: float) -> dict[str, tuple[float, float]]:
        """Bound each metric."""
        target, groups, bounds = self.targets[0], numbered(self.groups, 0), {}
        repeats = [
            influences(target, scores, partition, self.n_classes)
            for scores, partition in zip(self.scores, self.partitions, strict=True)
        ]
        for name, value in self.values.items():
            influence = np.bincount(groups, np.mean([each[name] for each in repeats], axis=0))
            most = trials(name, target, self.n_classes) if self.n_classes else len(target)
            bounds[name] = interval(name, value, influence, most, level, self.inflation)
        return bounds

    def within(self, rows: np.ndarray) -> "HeldOut":
        """Keep some rows."""
        return replace(
            self,
            groups=self.groups[rows],
            partitions=self.partitions[:, rows],
            scores=self.scores[:, rows],
            targets=self.targets[:, rows],
            permuted=self.permuted[:, rows],
        )

    def pair(self, first: int, second: int) -> "HeldOut":
        """Score two of several classes by the difference of their scores, without permutations."""
        own = self.within(np.isin(self.targets[0], (first, second)))
        scores = own.scores[..., [first]] - own.scores[..., [second]]
        targets = (own.targets[:1] == second).astype(int)
        return replace(own, n_classes=2, scores=scores, targets=targets, permuted=scores[:1])


def score_rows(models: dict[str, HeldOut]) -> list[tuple]:
    """Give rows of ``scores.tsv`` for models that are corrected for being several.

    Intervals follow Bonferroni. Each p-value is against the best of the models in a permutation.
    """
    rows = []
    for name, model in models.items():
        bounds = model.intervals(1 - 0.05 / len(models))
        for metric, value in model.values.items():
            sign = -1 if metric in LOWER_IS_BETTER else 1
            best = np.fmax.reduce([sign * other.null[metric][1:] for other in models.values()])
            p = p_value(sign * model.null[metric][0], best)
            rows.append((name, metric, value, *bounds[metric], p))
    return rows


def prediction_columns(
    classes: Sequence[str], scores: np.ndarray, deviations: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """Give the predicted value and the scores. With several classes, ``score`` is the winner's."""
    guesses = predicted(scores, len(classes))
    columns = {"predicted": np.array(classes)[guesses] if classes else guesses}
    columns["score"] = scores.max(axis=1)
    if len(classes) > 2:
        columns |= {f"score_{name}": own for name, own in zip(classes, scores.T, strict=True)}
    return columns if deviations is None else columns | {"deviation": deviations}


@dataclass(frozen=True, eq=False)
class Evaluation:
    """What a cross-validation found."""

    scores: pd.DataFrame
    """The rows of ``scores.tsv``."""
    predictions: pd.DataFrame
    """One line for each row in each repeat. Repeats and folds count from 1."""
    models: dict[str, HeldOut]
    weights: dict[str, float]
    """Each family's mean weight in the primary model."""
    frequency: dict[str, np.ndarray]
    """For the families with a selector, the share of folds that kept each column."""
    sizes: pd.DataFrame
    """The headline metric against the number of features."""
    selectors: pd.DataFrame
    """Each selector's size, stability and time in each family."""
    accepted: np.ndarray | None
    """For a battery of one-class filters, ``predictions``' lines x classes."""

    def row(self, model: str, metric: str) -> pd.Series:
        """Look up one row of ``scores``."""
        return self.scores.set_index(["model", "metric"]).loc[model, metric]


def _predictions(problem: Problem, results: Sequence[FoldResult]) -> pd.DataFrame:
    samples, frames = problem.samples, []
    observed = np.array(samples.classes)[samples.target] if samples.classes else samples.target
    for fold, result in zip(problem.folds, results, strict=True):
        place = {"row": fold.test, "repeat": fold.repeat + 1, "fold": fold.index + 1}
        scored = prediction_columns(samples.classes, result.scores[PRIMARY][0], result.deviations)
        frames.append(pd.DataFrame(place | {"observed": observed[fold.test]} | scored))
    return pd.concat(frames, ignore_index=True)


def _held_out(problem: Problem, results: Sequence[FoldResult]) -> dict[str, HeldOut]:
    samples, folds = problem.samples, problem.folds
    partitions = np.array(
        [fold.partition * (not problem.is_pooled) for fold in folds if not fold.index]
    )
    shuffles = [
        permuted_targets(own, folds, problem.permutations, problem.settings.random_seed)
        for own in (samples, control_samples(samples))
    ]
    models = {}
    for name in results[0].scores:
        targets = shuffles[name in problem.controls]
        scores = np.empty((*partitions.shape, samples.n_scores))
        permuted = np.empty((*targets.shape, samples.n_scores))
        for fold, result in zip(folds, results, strict=True):
            scores[fold.repeat, fold.test] = result.scores[name][0]
            if fold.repeat == 0:
                permuted[:, fold.test] = result.scores[name]
        n_classes = len(samples.classes)
        models[name] = HeldOut(n_classes, samples.groups, partitions, scores, targets, permuted)
    return models


def _scores(problem: Problem, models: dict[str, HeldOut]) -> pd.DataFrame:
    samples, primary = problem.samples, models[PRIMARY]
    rows = score_rows({PRIMARY: primary})
    for name in problem.controls:
        unknown = [(name, metric, *[np.nan] * 4) for metric in metric_names(primary.n_classes)]
        rows += score_rows({name: models[name]}) if name in models else unknown
    families = [family.name for family in problem.families]
    for names in (families, [f"selector-{name}" for name in problem.procedures]):
        rows += score_rows({name: models[name] for name in names if name in models})
    if problem.scheme == "site" and samples.sites is not None:
        sites = np.unique(samples.sites)
        rows += score_rows({f"site-{s}": primary.within(samples.sites == s) for s in sites})
    if len(samples.classes) > 2 and samples.runs is None:
        pairs = combinations(enumerate(samples.classes), 2)
        rows += score_rows({f"{a}-vs-{b}": primary.pair(i, j) for (i, a), (j, b) in pairs})
    return pd.DataFrame(rows, columns=COLUMNS)


def evaluate(problem: Problem, results: Sequence[FoldResult]) -> Evaluation:
    """Put together the results of all the problem's folds, given in their order."""
    models, first = _held_out(problem, results), next(iter(problem.procedures))
    weights = dict.fromkeys((family.name for family in problem.families), 0.0)
    for choice in (each for result in results for each in result.choices):
        weights[choice.family] += (choice.procedure == first) * choice.weight / len(results)
    accepted = [result.accepted for result in results if result.accepted is not None]
    return Evaluation(
        _scores(problem, models),
        _predictions(problem, results),
        models,
        weights,
        selection_frequency(results, first),
        size_table(problem, results),
        selector_table(problem, results),
        np.concatenate(accepted) if accepted else None,
    )
