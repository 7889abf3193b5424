"""Metrics of held-out scores, for many permutations at once.

Targets are class indices, the positive class being 0, or a continuous outcome (``n_classes`` 0).
Scores have a last axis with one entry a class, or a single entry for two classes and outcomes.
"""

import numpy as np
from scipy.stats import rankdata

LOWER_IS_BETTER = frozenset({"rmse"})


def metric_names(n_classes: int) -> tuple[str, ...]:
    """Name a target's metrics, the headline one first."""
    if n_classes == 2:
        return "auc", "balanced_accuracy", "sensitivity", "specificity", "accuracy"
    return ("balanced_accuracy", "auc", "accuracy") if n_classes else ("r2", "rmse")


def predicted(scores: np.ndarray, n_classes: int) -> np.ndarray:
    """Turn scores into targets."""
    if n_classes == 2:
        return (scores[..., 0] <= 0).astype(int)
    return scores.argmax(axis=-1) if n_classes else scores[..., 0]


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide, with NaN where there is nothing to divide by."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


def known_mean(values: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
    """Average along the first axis, leaving out NaN."""
    weights = np.isfinite(values) * weights
    return ratio(np.sum(np.nan_to_num(values) * weights, axis=0), weights.sum(axis=0))


def rank_auc(scores: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """The area under the ROC curve along the last axis; NaN where a side has no rows."""
    count = positive.sum(axis=-1)
    wins = (rankdata(scores, axis=-1) * positive).sum(axis=-1) - count * (count + 1) / 2
    return ratio(wins, count * (positive.shape[-1] - count))


def fold_rows(partition: np.ndarray) -> list[np.ndarray]:
    """List each fold's rows."""
    return [np.flatnonzero(partition == fold) for fold in np.unique(partition)]


def _fold_auc(targets: np.ndarray, scores: np.ndarray, partition: np.ndarray) -> np.ndarray:
    """Each class against the rest, as the size-weighted mean over folds; then the classes' mean."""
    members = targets[None] == np.arange(scores.shape[2])[:, None, None]
    scores, folds = scores.transpose(2, 0, 1), fold_rows(partition)
    areas = np.array([rank_auc(scores[..., rows], members[..., rows]) for rows in folds])
    return known_mean(known_mean(areas, np.array([len(rows) for rows in folds])[:, None, None]))


def point_scores(
    targets: np.ndarray, scores: np.ndarray, partition: np.ndarray, n_classes: int
) -> dict[str, np.ndarray]:
    """Give each metric for permutations x rows of ``targets``. Only AUC is taken fold by fold."""
    guesses = predicted(scores, n_classes)
    if not n_classes:
        error = np.square(targets - guesses).mean(axis=1)
        return {"r2": 1 - ratio(error, targets.var(axis=1)), "rmse": np.sqrt(error)}
    members = targets[None] == np.arange(n_classes)[:, None, None]
    recalls = ratio((members & (guesses == targets)).sum(axis=2), members.sum(axis=2))
    metrics = {
        "auc": _fold_auc(targets, scores, partition),
        "balanced_accuracy": recalls.mean(axis=0),
        "sensitivity": recalls[0],
        "specificity": recalls[1],
        "accuracy": (guesses == targets).mean(axis=1),
    }
    return {name: metrics[name] for name in metric_names(n_classes)}
