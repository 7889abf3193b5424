"""Many small logistic regressions at once, from their centred Gram matrices.

The problems are those of scikit-learn's ``LogisticRegression(class_weight="balanced")``. Arguments
and solutions are laid out as in :mod:`boldsift.learners.svm_dual`.
"""

import numpy as np
from numba import njit

from boldsift.learners.classifier import balanced_weights

# The search stops once no score can be much further than this from the best.
_TOLERANCE = 1e-4
_MOST_STEPS = 5000
_MOST_TRIALS = 50


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _try_step(
    scores: np.ndarray, change: np.ndarray, length: float, truth: np.ndarray, errors: np.ndarray
) -> tuple[float, float]:
    """The loss's slope and bend along ``change``, at ``length``. Fills in its gradient there.

    Arrays are scores x rows. ``truth`` has each row's weight at its own class; a single score is
    that of the second class against a score of 0.
    """
    slope = bend = 0.0
    first = len(truth) - len(scores)
    for row in range(scores.shape[1]):
        top = 0.0 if first else -1e30
        for own in range(len(scores)):
            top = max(top, scores[own, row] + length * change[own, row])
        total, weight = first * np.exp(-first * top), first * truth[0, row]
        for own in range(len(scores)):
            errors[own, row] = np.exp(scores[own, row] + length * change[own, row] - top)
            total += errors[own, row]
            weight += truth[first + own, row]
        mean = square = 0.0
        for own in range(len(scores)):
            chance, move = errors[own, row] / total, change[own, row]
            errors[own, row] = weight * chance - truth[first + own, row]
            slope += errors[own, row] * move
            mean += chance * move
            square += chance * move * move
        bend += weight * (square - mean * mean)
    return slope, bend


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _descend(gram: np.ndarray, truth: np.ndarray, duals: np.ndarray, offsets: np.ndarray) -> None:
    """Improve duals and offsets in place, by conjugate gradients in the space of the weights."""
    unit = np.trace(gram) / len(gram)
    # This gives the offsets about the same curvature as the weights.
    reach = unit / len(gram) + 4 / truth.sum()
    scores = duals @ gram + offsets
    errors, step, change = np.zeros_like(duals), np.zeros_like(duals), np.zeros_like(duals)
    shift, previous, norm = np.zeros_like(offsets), np.zeros_like(duals), 1.0
    previous_pull = np.zeros_like(offsets)
    _try_step(scores, change, 0.0, truth, errors)
    for _ in range(_MOST_STEPS):
        gradient, pull = errors + duals, errors.sum(axis=1).reshape(-1, 1)
        image = gradient @ gram
        last, norm = norm, (gradient * image).sum() + reach * (pull * pull).sum()
        if norm * (unit + reach) < _TOLERANCE**2:
            break
        repeated = (previous * image).sum() + reach * (previous_pull * pull).sum()
        memory = max(norm - repeated, 0.0) / last
        along = (step * image).sum() + (shift * pull).sum()
        if memory * along > norm / 2:
            memory = 0.0
        step, shift = memory * step - gradient, memory * shift - reach * pull
        change = memory * change - image - reach * pull
        previous, previous_pull, start = gradient, pull, memory * along - norm

        # Newton's method finds how far to go, within the lengths that are known to bracket it.
        turn = change - shift
        penalty_slope, penalty_bend = (duals * turn).sum(), max((step * turn).sum(), 0.0)
        length, low, high = 0.0, 0.0, 10.0
        for _ in range(_MOST_TRIALS):
            slope, bend = _try_step(scores, change, length, truth, errors)
            slope += penalty_slope + length * penalty_bend
            if abs(slope) < -start / 10:
                break
            low, high = (length, high) if slope < 0 else (low, length)
            length -= slope / max(bend + penalty_bend, 1e-30)
            if not low < length < high:
                length = (low + high) / 2
        duals += length * step
        offsets += length * shift
        scores += length * change


def solve_logistic(grams: np.ndarray, members: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Fit equally weighted classes, giving problems x costs x scores x solution.

    ``members`` is problems x fit rows x classes. Two classes share a score, which is positive for
    the second. With only one class present, every score is 0.
    """
    n_problems, n_fit, n_classes = members.shape
    n_scores = n_classes if n_classes > 2 else 1
    solutions = np.zeros((n_problems, len(costs), n_scores, n_fit + 1))
    grams = np.require(grams, float, ["C", "W"])
    truths = np.ascontiguousarray(balanced_weights(members).swapaxes(1, 2))
    for problem in np.flatnonzero(members.any(axis=1).sum(axis=1) > 1):
        duals, offsets = np.zeros((n_scores, n_fit)), np.zeros((n_scores, 1))
        # Costs rise, so each solution is a good start for the next.
        for index in np.argsort(costs):
            _descend(grams[problem % len(grams)], costs[index] * truths[problem], duals, offsets)
            solutions[problem, index] = np.hstack([duals, offsets])
    return solutions
