"""Many small support vector machines at once, from their kernels.

A permutation test fits millions of them, and scikit-learn spends longer on checking each one's
input than on solving it. The problems and their tolerance are those of its ``SVC`` and ``SVR``.

``kernels`` holds one fit rows x fit rows matrix for each problem, or one for all. ``costs`` are
the values of ``C``. A solution is a dual for each fit row, and then the intercept.
"""

from itertools import combinations

import numpy as np
from numba import njit

from boldsift.learners.classifier import balanced_weights

_TOLERANCE = 1e-3
_TUBE = 0.1
_ROUNDING = 1e-13
_MOST_STEPS = 10_000_000


@njit(cache=True, nogil=True, fastmath=True)
def _descend(kernel: np.ndarray, room: np.ndarray, slope: np.ndarray, dual: np.ndarray) -> float:
    """Improve the pair of duals that gains most, until none gains; return the intercept.

    Each dual stays between 0 and its ``room``, which may be negative, and their sum stays as it is.
    """
    top = bottom = 0.0
    for _ in range(_MOST_STEPS):
        rising, top = 0, -1e30
        for row in range(len(dual)):
            if dual[row] < max(room[row], 0.0) - _ROUNDING and slope[row] > top:
                rising, top = row, slope[row]
        falling, bottom, best_gain, step = 0, 1e30, 0.0, 0.0
        for row in range(len(dual)):
            if dual[row] > min(room[row], 0.0) + _ROUNDING:
                bottom, gap = min(bottom, slope[row]), max(top - slope[row], 0.0)
                bend = kernel[rising, rising] + kernel[row, row] - 2 * kernel[rising, row]
                bend = max(bend, _ROUNDING)
                if gap * gap > best_gain * bend:
                    falling, best_gain, step = row, gap * gap / bend, gap / bend
        if top - bottom < _TOLERANCE:
            break
        ceiling, floor = max(room[rising], 0.0), min(room[falling], 0.0)
        step = min(step, ceiling - dual[rising], dual[falling] - floor)
        dual[rising] += step
        dual[falling] -= step
        for row in range(len(dual)):
            slope[row] -= step * (kernel[rising, row] - kernel[falling, row])
    return (top + bottom) / 2


@njit(cache=True, nogil=True, fastmath=True)
def _solve_each(
    kernels: np.ndarray, rooms: np.ndarray, goals: np.ndarray, costs: np.ndarray, out: np.ndarray
) -> None:
    """Solve each problem for the duals that have room. A row may have two, ``n_fit`` apart."""
    n_fit = kernels.shape[1]
    for problem in range(len(rooms)):
        whole, used = kernels[problem % len(kernels)], np.flatnonzero(rooms[problem])
        room, slope, rows = rooms[problem][used], goals[problem][used], used % n_fit
        if not len(used) or room.min() > 0 or room.max() < 0:
            continue
        kernel, dual = np.empty((len(used), len(used))), np.zeros(len(used))
        for first in range(len(used)):
            for second in range(len(used)):
                kernel[first, second] = whole[rows[first], rows[second]]
        # Costs rise, so each solution is a valid start for the next.
        for index in range(len(costs)):
            out[problem, index, n_fit] = _descend(kernel, costs[index] * room, slope, dual)
            for own in range(len(used)):
                out[problem, index, rows[own]] += dual[own]


def _solve(
    kernels: np.ndarray, rooms: np.ndarray, goals: np.ndarray, costs: np.ndarray
) -> np.ndarray:
    solutions, order = np.zeros((len(rooms), len(costs), kernels.shape[1] + 1)), np.argsort(costs)
    kernels, rooms, goals = (np.require(own, float, ["C", "W"]) for own in (kernels, rooms, goals))
    _solve_each(kernels, rooms, goals, costs[order].astype(float), solutions)
    return solutions[:, order.argsort()]


def solve_outcomes(kernels: np.ndarray, outcomes: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Regress problems x fit rows outcomes, giving problems x costs x 1 x solution."""
    # Each row has one dual that pulls the fit up to its tube, and one that pulls it down.
    sides = np.repeat([1.0, -1.0], outcomes.shape[1])
    goals = np.tile(outcomes, 2) - _TUBE * sides
    return _solve(kernels, np.broadcast_to(sides, goals.shape), goals, costs)[:, :, None]


def solve_classes(kernels: np.ndarray, members: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Part each pair of equally weighted classes, giving problems x costs x pairs x solution.

    ``members`` is problems x fit rows x classes, true for each row's class. A decision is positive
    for the later class of a pair, and 0 if either has no row.
    """
    weights = balanced_weights(members)
    pairs = combinations(range(members.shape[2]), 2)
    rooms = (weights[..., second] - weights[..., first] for first, second in pairs)
    return np.stack([_solve(kernels, room, np.sign(room), costs) for room in rooms], axis=2)


def decide(solutions: np.ndarray, kernels: np.ndarray) -> np.ndarray:
    """Give problems x costs x new rows x pairs, from kernels of new rows x fit rows."""
    solutions = solutions.swapaxes(2, 3)
    return kernels[:, None] @ solutions[:, :, :-1] + solutions[:, :, -1:]


def vote(decisions: np.ndarray, n_classes: int) -> np.ndarray:
    """Score each class by the pairs that it wins, and among equals by its margins, as SVC does."""
    first, second = np.transpose(list(combinations(range(n_classes), 2)))
    earlier, later = np.eye(n_classes)[first], np.eye(n_classes)[second]
    margins = decisions @ (later - earlier)
    wins = (decisions > 0) @ later + (decisions < 0) @ earlier
    return wins + margins / (3 * (np.abs(margins) + 1))
