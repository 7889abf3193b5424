"""Selectors side by side on the same folds: score against size, stability and time."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from boldsift.validation.nested import Choice, FoldResult
from boldsift.validation.problem import PRIMARY, Problem
from boldsift.validation.scores import metric_names, point_scores


def _across_folds(results: Sequence[FoldResult]) -> list[tuple[Choice, ...]]:
    return list(zip(*(result.choices for result in results), strict=True))


def _frequency(choices: Sequence[Choice]) -> np.ndarray | None:
    """``None`` without a selection, or where columns differ between folds, as ICA's may."""
    kept = [choice.selected for choice in choices if choice.selected is not None]
    if len(kept) < len(choices) or len({choice.n_columns for choice in choices}) > 1:
        return None
    return np.bincount(np.concatenate(kept), minlength=choices[0].n_columns) / len(choices)


def selection_frequency(results: Sequence[FoldResult], procedure: str) -> dict[str, np.ndarray]:
    """For each family, the share of folds in which a procedure kept each column."""
    own = [choices for choices in _across_folds(results) if choices[0].procedure == procedure]
    shares = {choices[0].family: _frequency(choices) for choices in own}
    return {family: share for family, share in shares.items() if share is not None}


def stability(frequency: np.ndarray, n_folds: int, n_columns: int) -> float:
    """The agreement of folds' selections beyond chance: 1 if identical, about 0 if random."""
    share = frequency.sum() / n_columns
    variance = np.sum(frequency * (1 - frequency)) / n_columns * n_folds / (n_folds - 1)
    return 1 - variance / (share * (1 - share)) if share < 1 else np.nan


def _selecting(problem: Problem) -> dict[tuple[str, str], str]:
    """Name the selector of each procedure and family that has one."""
    return {
        (name, family.name): candidates.selector
        for name, procedure in problem.procedures.items()
        for family, candidates in zip(problem.families, procedure, strict=True)
        if candidates.selector
    }


def selector_table(problem: Problem, results: Sequence[FoldResult]) -> pd.DataFrame:
    """Give each selector's median size, its stability, and the CPU seconds of one fit."""
    selectors, rows = _selecting(problem), []
    for choices in _across_folds(results):
        if selector := selectors.get((choices[0].procedure, choices[0].family)):
            frequency, n_columns = _frequency(choices), max(each.n_usable for each in choices)
            rows.append(
                (
                    selector,
                    choices[0].family,
                    round(np.median([choice.size for choice in choices])),
                    np.nan if frequency is None else stability(frequency, len(choices), n_columns),
                    np.mean([choice.seconds for choice in choices]),
                )
            )
    table = pd.DataFrame(rows, columns=["selector", "family", "size", "stability", "seconds"])
    # No two runs take the same time, so only an analysis that names a selector reports it.
    return table.drop(columns="seconds") if PRIMARY in problem.procedures else table


def _curve(problem: Problem, choices: Sequence[Choice]) -> np.ndarray:
    """The headline metric at each size, as the mean over repeats."""
    samples, n_sizes = problem.samples, len(choices[0].sizes)
    targets, n_classes = np.tile(samples.target, (n_sizes, 1)), len(samples.classes)
    scores, values = np.empty((*targets.shape, samples.n_scores)), []
    for fold, choice in zip(problem.folds, choices, strict=True):
        scores[:, fold.test] = choice.curve
        if fold.index == fold.partition.max():
            partition = fold.partition * (not problem.is_pooled)
            values.append(point_scores(targets, scores, partition, n_classes))
    return np.mean([each[metric_names(n_classes)[0]] for each in values], axis=0)


def size_table(problem: Problem, results: Sequence[FoldResult]) -> pd.DataFrame:
    """Score every size on the outer folds. Where families are rivals, follow each fold's choice."""
    selectors, lines = _selecting(problem), defaultdict(list)
    for choice in (each for result in results for each in result.choices):
        selector = selectors.get((choice.procedure, choice.family))
        if selector and (problem.combine == "blend" or choice.weight):
            family = choice.family if problem.combine == "blend" else "chosen"
            lines[choice.procedure, selector, family].append(choice)
    rows = []
    for (_, selector, family), choices in lines.items():
        if len(choices) == len(results) and len({len(each.sizes) for each in choices}) == 1:
            sizes = np.median([choice.sizes for choice in choices], axis=0).round().astype(int)
            points = zip(sizes, _curve(problem, choices), strict=True)
            rows += [(selector, family, size, value) for size, value in points]
    metric = metric_names(len(problem.samples.classes))[0]
    return pd.DataFrame(rows, columns=["selector", "family", "size", metric]).drop_duplicates()
