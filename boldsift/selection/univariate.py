"""Rank columns one at a time, by correlation or by analysis of variance."""

import numpy as np
from numba import njit

from boldsift.selection.base import RankingSelector
from boldsift.selection.targets import class_codes, is_continuous

# Columns are taken in blocks, so that their running sums stay in the cache.
_BLOCK = 1024


@njit(cache=True, nogil=True, error_model="numpy")
def _project(X: np.ndarray, axes: np.ndarray, weights: np.ndarray, shares: np.ndarray) -> None:
    """Find the share of each centred column's squared length that lies on orthonormal axes.

    Each row belongs to one of the ``axes``, with one of the ``weights``.
    """
    axis_sums = np.zeros(axes.max() + 1)
    for row in range(len(X)):
        axis_sums[axes[row]] += weights[row]
    for start in range(0, X.shape[1], _BLOCK):
        origin, share = X[0, start : start + _BLOCK], shares[start : start + _BLOCK]
        sums, squares = np.zeros(len(origin)), np.zeros(len(origin))
        products = np.zeros((len(axis_sums), len(origin)))
        for row in range(len(X)):
            values, own, weight = X[row, start : start + _BLOCK], products[axes[row]], weights[row]
            for column in range(len(values)):
                # Measuring from a sample keeps the sums small, and a constant column exactly 0.
                value = np.float64(values[column]) - np.float64(origin[column])
                sums[column] += value
                squares[column] += value * value
                own[column] += weight * value
        for column in range(len(origin)):
            mean, explained = sums[column] / len(X), 0.0
            for axis in range(len(axis_sums)):
                explained += (products[axis, column] - mean * axis_sums[axis]) ** 2
            total = squares[column] - mean * sums[column]
            share[column] = min(explained / total, 1.0) if total > 0 else 0.0


def explained_share(X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, int]:
    """The share of each column's variance that a target explains, and the degrees that it uses.

    The share is 0 for a constant column.
    """
    if is_continuous(y):
        axes, centred = np.zeros(len(y), np.intp), y - y.mean(dtype=float)
        weights = centred / np.linalg.norm(centred)
    else:
        axes = class_codes(y)
        weights = np.bincount(axes)[axes] ** -0.5
    shares = np.empty(X.shape[1])
    _project(np.ascontiguousarray(X), axes, weights, shares)
    return shares, max(int(axes.max()), 1)


class PearsonSelector(RankingSelector):
    """Keep the columns with the largest absolute correlation with the target.

    With more than two classes the score is the correlation ratio, which ranks as ANOVA does.

    Parameters
    ----------
    n_features : int, optional
        Columns to keep. The default is a tenth, from 10 to 500, and at most half.
    """

    def _score(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
        return np.sqrt(explained_share(X, y)[0])


class AnovaSelector(RankingSelector):
    """Keep the columns with the largest F statistic: one-way ANOVA, or regression on an outcome.

    Parameters
    ----------
    n_features : int, optional
        Columns to keep. The default is a tenth, from 10 to 500, and at most half.
    """

    def _score(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
        share, model_degrees = explained_share(X, y)
        residual_degrees = max(len(X) - model_degrees - 1, 1)
        unexplained = np.maximum(1 - share, np.finfo(float).eps)
        return (share / model_degrees) / (unexplained / residual_degrees)
