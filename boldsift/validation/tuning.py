"""Inner folds: score a family's candidates, and find the best for each permutation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from boldsift.selection.splits import Split
from boldsift.validation.search import Search

_BATCH_VALUES = 2**25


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


def products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Multiply two arrays of scores, and sum over their rows and scores."""
    return (first * second).sum(axis=(-2, -1), dtype=float)


def _losses(scores: np.ndarray, coded: np.ndarray, classify: bool) -> np.ndarray:
    """An outcome's squared error. Class scores have no unit, so theirs is 1 - correlation."""
    if not classify:
        return np.square(scores - coded[:, None]).mean(axis=(2, 3))
    scores, coded = (own - own.mean(axis=-2, keepdims=True) for own in (scores, coded[:, None]))
    lengths = np.sqrt(products(scores, scores) * products(coded, coded))
    # Rounding lets the first of equally good candidates win, on any machine.
    return 1 - np.round(products(scores, coded) / np.maximum(lengths, 1e-12), 6)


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
