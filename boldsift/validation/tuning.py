"""What inner folds settle: each family's candidate, the blend of families, and the threshold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from boldsift.selection.splits import Split
from boldsift.validation.search import Search

_BATCH_VALUES = 2**25
_BLEND_SWEEPS = 30
_PRIOR_ROWS = 20
_PRIOR_WEIGHT = 0.1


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


def _products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first * second).sum(axis=(-2, -1), dtype=float)


def _losses(scores: np.ndarray, coded: np.ndarray, classify: bool) -> np.ndarray:
    """An outcome's squared error. Class scores have no unit, so theirs is 1 - correlation."""
    if not classify:
        return np.square(scores - coded[:, None]).mean(axis=(2, 3))
    scores, coded = (own - own.mean(axis=-2, keepdims=True) for own in (scores, coded[:, None]))
    lengths = np.sqrt(_products(scores, scores) * _products(coded, coded))
    # Rounding lets the first of equally good candidates win, on any machine.
    return 1 - np.round(_products(scores, coded) / np.maximum(lengths, 1e-12), 6)


def tune(search: Search, splits: Sequence[Split]) -> Tuning:
    """Score every candidate on inner splits. With no splits, the first one is the best."""
    coded, count, classify = search.coded, search.candidates.count, search.candidates.classify
    losses, best_scores = np.zeros((len(coded), count)), np.zeros(coded.shape, np.float32)
    for which in batches(search, np.arange(len(coded))):
        scores = np.zeros((len(which), count, *coded.shape[1:]), np.float32)
        for fit, held in splits:
            held_scores, own = search.readjusted(fit).scores(fit, held, which), coded[which]
            losses[which] += _losses(held_scores, own[:, held], classify) / len(splits)
            # The split's own mean runs against the held-out targets, and no outer fit has one.
            mean = own[:, None, fit].mean(axis=2, keepdims=True) * search.candidates.is_ridge
            scores[:, :, held] = held_scores - mean
        best_scores[which] = scores[np.arange(len(which)), losses[which].argmin(axis=1)]
    return Tuning(losses, best_scores)


def _stacked(scores: np.ndarray, coded: np.ndarray) -> np.ndarray:
    """Regress targets on standardised scores, with weights that cannot be negative.

    Few rows cannot tell families apart, so a prior draws the weights to a small common value.
    """
    gram, goals = scores @ scores.swapaxes(1, 2), (scores @ coded[..., None])[..., 0]
    gram, goals = gram + _PRIOR_ROWS * np.eye(gram.shape[1]), goals + _PRIOR_ROWS * _PRIOR_WEIGHT
    weights = np.zeros_like(goals)
    for _ in range(_BLEND_SWEEPS):
        for family in range(weights.shape[1]):
            slack = goals[:, family] - (gram[:, family] * weights).sum(axis=1)
            weights[:, family] = np.maximum(weights[:, family] + slack / gram[:, family, family], 0)
    return np.where(weights.any(axis=1, keepdims=True), weights, _PRIOR_WEIGHT / weights.shape[1])


def family_weights(
    tunings: Sequence[Tuning], coded: np.ndarray, combine: str
) -> tuple[np.ndarray, np.ndarray]:
    """Give each family's share, and what to multiply its scores by, as permutations x families."""
    if combine == "choose":
        losses = np.column_stack([tuning.losses.min(axis=1) for tuning in tunings])
        shares = np.eye(len(tunings))[losses.argmin(axis=1)]
        return shares, shares
    scores = np.array([tuning.scores.reshape(len(coded), -1) for tuning in tunings], float)
    scores, targets = scores.swapaxes(0, 1), coded.reshape(len(coded), -1)
    if combine == "equal" or not scores.any():
        shares = np.full(scores.shape[:2], 1 / len(tunings))
        return shares, shares
    spreads, spread = scores.std(axis=2), np.maximum(targets.std(axis=1, keepdims=True), 1e-9)
    units = np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > 1e-6)
    standard = (scores - scores.mean(axis=2, keepdims=True)) * units[..., None]
    weights = _stacked(standard, targets / spread)
    return weights / weights.sum(axis=1, keepdims=True), weights * units * spread


def thresholds(inner_scores: np.ndarray, coded: np.ndarray) -> np.ndarray:
    """Where ridge scores part unequal classes, as permutations x 1 x scores.

    It is half way between the classes' codes, times the share of a code that held-out scores
    keep. Classes of equal size give 0.
    """
    middles = (coded.max(axis=1, keepdims=True) + coded.min(axis=1, keepdims=True)) / 2
    if coded.shape[2] > 1:
        middles -= middles.mean(axis=2, keepdims=True)
    kept = _products(coded, inner_scores) / _products(coded, coded)
    return np.clip(kept, 0, 1)[:, None, None] * middles
