"""What inner folds settle: each family's candidate, the blend of families, and the threshold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from boldsift.selection.splits import Split
from boldsift.validation.scores import rank_auc
from boldsift.validation.search import Search

_BATCH_VALUES = 2**25
_BLEND_STEPS = 100


@dataclass(frozen=True, eq=False)
class Tuning:
    """A search's inner results. The first axis of each array is the permutation."""

    losses: np.ndarray
    """The mean over inner folds, for each candidate."""
    scores: np.ndarray
    """The best candidate's held-out score of every training row."""

    @property
    def best(self) -> np.ndarray:
        """The first candidate with the lowest loss."""
        return self.losses.argmin(axis=1)


def batches(search: Search, which: np.ndarray) -> list[np.ndarray]:
    """Split permutations so that the scores of all their candidates fit in memory."""
    step = max(_BATCH_VALUES // (search.candidates.count * search.coded[0].size), 1)
    return [which[start : start + step] for start in range(0, len(which), step)]


def _losses(search: Search, scores: np.ndarray, coded: np.ndarray) -> np.ndarray:
    """Squared error, or 1 - AUC for classifiers whose scores have a scale of their own."""
    if search.candidates.is_ridge or not search.candidates.classify:
        return np.square(scores - coded[:, None]).mean(axis=(2, 3))
    members = (coded > 0)[:, None].swapaxes(2, 3)
    return 1 - np.nan_to_num(rank_auc(scores.swapaxes(2, 3), members), nan=0.5).mean(axis=2).round(
        9
    )


def tune(search: Search, splits: Sequence[Split]) -> Tuning:
    """Score every candidate on inner splits. With no splits, the first one is the best."""
    coded, count = search.coded, search.candidates.count
    losses, best_scores = np.zeros((len(coded), count)), np.zeros(coded.shape, np.float32)
    for which in batches(search, np.arange(len(coded))):
        scores = np.zeros((len(which), count, *coded.shape[1:]), np.float32)
        for fit, held in splits:
            scores[:, :, held] = held_scores = search.scores(fit, held, which)
            losses[which] += _losses(search, held_scores, coded[which][:, held]) / len(splits)
        best_scores[which] = scores[np.arange(len(which)), losses[which].argmin(axis=1)]
    return Tuning(losses, best_scores)


def _slope(predictor: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    squares = np.square(predictor).sum(axis=(-2, -1))
    return (predictor * outcome).sum(axis=(-2, -1)) / np.where(squares > 0, squares, 1)


def _convex_weights(errors: np.ndarray) -> np.ndarray:
    """Minimise the squared error of a weighted mean, by Frank-Wolfe steps from the best member."""
    products = errors @ errors.swapaxes(1, 2)
    corners = np.eye(errors.shape[1])
    weights = corners[np.einsum("lff->lf", products).argmin(axis=1)]
    for _ in range(_BLEND_STEPS):
        gradient = np.einsum("lfg,lg->lf", products, weights)
        direction = corners[gradient.argmin(axis=1)] - weights
        curvature = np.einsum("lf,lfg,lg->l", direction, products, direction)
        step = -(gradient * direction).sum(axis=1) / np.maximum(curvature, 1e-12)
        weights = weights + np.clip(step, 0, 1)[:, None] * direction
    return weights


def family_weights(
    tunings: Sequence[Tuning], coded: np.ndarray, combine: str, classify: bool
) -> np.ndarray:
    """Weigh families, as permutations x families: all on the best one, or by stacking."""
    if combine == "choose":
        losses = np.column_stack([tuning.losses.min(axis=1) for tuning in tunings])
        return np.eye(len(tunings))[losses.argmin(axis=1)]
    scores = np.stack([tuning.scores for tuning in tunings], axis=1)
    if len(tunings) == 1 or not scores.any():
        return np.full(scores.shape[:2], 1 / len(tunings))
    gains = np.ones(scores.shape[:2])
    if classify:
        # Overconfident scores are scaled down first, or the flattest family would always win.
        gains = np.clip(_slope(scores, coded[:, None]), 0.01, 1)
    errors = gains[..., None, None] * scores - coded[:, None]
    weights = gains * _convex_weights(errors.reshape(*gains.shape, -1))
    return weights / weights.sum(axis=1, keepdims=True)


def thresholds(inner_scores: np.ndarray, coded: np.ndarray) -> np.ndarray:
    """Where ridge scores part unequal classes, as permutations x 1 x scores.

    It is half way between the classes' codes, times the share of a code that held-out scores
    keep. Classes of equal size give 0.
    """
    middles = (coded.max(axis=1, keepdims=True) + coded.min(axis=1, keepdims=True)) / 2
    if coded.shape[2] > 1:
        middles -= middles.mean(axis=2, keepdims=True)
    return np.clip(_slope(coded, inner_scores), 0, 1)[:, None, None] * middles
