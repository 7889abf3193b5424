"""Confidence intervals from each person's influence on a metric, never from the spread of folds.

In cross-validation every person is both tested and trained on. A pair of people therefore enters
the score twice, which at worst doubles the variance that a held-out set of that size would have.
The intervals allow for that worst case.
"""

import numpy as np
from scipy.stats import t as student

from boldsift.validation.scores import fold_rows, predicted

TRAINING_INFLATION = 2.0


def _placements(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    others = np.sort(others)
    below = np.searchsorted(others, values, "left") + np.searchsorted(others, values, "right")
    return below / (2 * len(others))


def _auc_influence(positive: np.ndarray, scores: np.ndarray, partition: np.ndarray) -> np.ndarray:
    """DeLong's components: the share of the other class, in its fold, that each row beats."""
    wins, weights = np.zeros(len(scores)), np.zeros(len(scores))
    for rows in fold_rows(partition):
        high, low = rows[positive[rows]], rows[~positive[rows]]
        if len(high) and len(low):
            wins[high] = _placements(scores[high], scores[low])
            wins[low] = 1 - _placements(scores[low], scores[high])
            weights[high], weights[low] = len(rows) / len(high), len(rows) / len(low)
    if not weights.any():
        return weights
    return 2 * weights / weights.sum() * (wins - np.average(wins, weights=weights))


def _mean_influence(values: np.ndarray, counted: np.ndarray) -> np.ndarray:
    count = max(np.count_nonzero(counted), 1)
    return counted * (values - values[counted].sum() / count) / count


def influences(
    target: np.ndarray, scores: np.ndarray, partition: np.ndarray, n_classes: int
) -> dict[str, np.ndarray]:
    """How far each row moves each metric; for an outcome, the logarithm of its error."""
    guesses, everyone = predicted(scores, n_classes), np.ones(len(target), bool)
    if not n_classes:
        error, spread = (
            _mean_influence(squares / (squares.mean() or 1), everyone)
            for squares in (np.square(target - guesses), np.square(target - target.mean()))
        )
        return {"r2": error - spread, "rmse": error / 2}
    right = (guesses == target).astype(float)
    recalls = [_mean_influence(right, target == index) for index in range(n_classes)]
    areas = [_auc_influence(target == index, own, partition) for index, own in enumerate(scores.T)]
    return {
        "auc": np.mean(areas, axis=0),
        "balanced_accuracy": np.mean(recalls, axis=0),
        "sensitivity": recalls[0],
        "specificity": recalls[1],
        "accuracy": _mean_influence(right, everyone),
    }


def trials(metric: str, target: np.ndarray, n_classes: int) -> float:
    """The most coin tosses that a metric is worth. It bounds the interval of a perfect score."""
    counts = np.bincount(target, minlength=n_classes)
    if metric in ("sensitivity", "specificity"):
        return counts[int(metric == "specificity")]
    return len(target) if metric == "accuracy" else n_classes**2 / np.sum(1 / counts.clip(1))


def interval(
    metric: str,
    value: float,
    influence: np.ndarray,
    most_trials: float,
    level: float = 0.95,
    inflation: float = TRAINING_INFLATION,
) -> tuple[float, float]:
    """Bound a metric, given the influence of each independent group.

    Shares get Wilson's interval at their effective sample size; errors, a log-normal one.
    """
    if np.isnan(value) or (n_groups := len(influence)) < 2:
        return np.nan, np.nan
    variance = np.square(influence).sum() * n_groups / (n_groups - 1)
    quantile = student.ppf((1 + level) / 2, n_groups - 1) * inflation**0.5
    if metric in ("r2", "rmse"):
        reach = min(quantile * variance**0.5, 20)
        if metric == "rmse":
            return value * np.exp(-reach), value * np.exp(reach)
        # Folds that learn only the mean leave no variance to see, yet the final model may learn
        # more. A squared correlation up to 4 t^2 / n cannot be told from 0.
        unseen = 4 * quantile**2 * (1 - 1 / inflation) / n_groups
        return 1 - (1 - value) * np.exp(reach), 1 - (1 - value) * np.exp(-np.hypot(reach, unseen))
    spread = value * (1 - value)
    size = min(spread / variance, most_trials) if variance > 1e-12 < spread else most_trials
    pull = quantile**2 / size
    half = np.sqrt(pull * spread + pull**2 / 4)
    low, high = np.clip((value + pull / 2 + np.array([-half, half])) / (1 + pull), 0, 1)
    return min(low, value), max(high, value)
