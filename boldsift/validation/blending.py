"""Families combined into one score, with the weights and the threshold that inner folds give."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from boldsift.validation.family_fit import FamilyFit, Task
from boldsift.validation.tuning import Tuning, products

_BLEND_SWEEPS = 30
_PRIOR_ROWS = 20
_PRIOR_WEIGHT = 0.1


class Blend(NamedTuple):
    """Families combined. The first axis of each array is the permutation."""

    shares: np.ndarray
    gains: np.ndarray
    offsets: np.ndarray
    scores: np.ndarray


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


def _units(tunings: Sequence[Tuning]) -> np.ndarray:
    """What gives each family's inner scores unit variance, as permutations x families."""
    spreads = np.column_stack([each.scores.std(axis=(1, 2), dtype=float) for each in tunings])
    return np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > 1e-6)


def _family_weights(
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
    units, spread = _units(tunings), np.maximum(targets.std(axis=1, keepdims=True), 1e-9)
    standard = (scores - scores.mean(axis=2, keepdims=True)) * units[..., None]
    weights = _stacked(standard, targets / spread)
    return weights / weights.sum(axis=1, keepdims=True), weights * units * spread


def _thresholds(inner_scores: np.ndarray, coded: np.ndarray) -> np.ndarray:
    """Where ridge scores part unequal classes, as permutations x 1 x scores.

    It is half way between the classes' codes, times the share of a code that held-out scores
    keep. Classes of equal size give 0.
    """
    middles = (coded.max(axis=1, keepdims=True) + coded.min(axis=1, keepdims=True)) / 2
    if coded.shape[2] > 1:
        middles -= middles.mean(axis=2, keepdims=True)
    kept = products(coded, inner_scores) / products(coded, coded)
    return np.clip(kept, 0, 1)[:, None, None] * middles


def blend(
    fits: Sequence[FamilyFit],
    task: Task,
    combine: str = "equal",
    stand_ins: Sequence[FamilyFit] = (),
) -> Blend:
    """Combine one procedure's fits. ``stand_ins`` are other fits whose shares they then take."""
    tunings = [fit.tuning for fit in fits]
    shares, gains = _family_weights([fit.tuning for fit in stand_ins or fits], task.coded, combine)
    if stand_ins:
        # Predicted outcomes share a unit already; class scores have none.
        gains = shares * _units(tunings) if task.samples.classes else shares
    gains = gains * task.scales
    offsets = np.broadcast_to(task.centres[..., None], (len(gains), 1, task.samples.n_scores))
    if task.samples.classes and fits[0].candidates.is_ridge:
        inner = np.einsum("lf,flnk->lnk", gains, [tuning.scores for tuning in tunings])
        offsets = -_thresholds(inner, task.coded)
    scores = np.einsum("lf,flnk->lnk", gains, [fit.scores for fit in fits]) + offsets
    return Blend(shares, gains, offsets, scores)
