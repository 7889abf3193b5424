"""Rank columns one at a time, by correlation or by analysis of variance."""

import numpy as np

from boldsift.selection.base import RankingSelector
from boldsift.selection.targets import class_codes, is_continuous

# Columns are taken in blocks, so that the double-precision copy stays in the cache.
BLOCK_VALUES = 2**17


def target_basis(y: np.ndarray) -> np.ndarray:
    """Orthonormal, centred columns that span an outcome or its class indicators."""
    if is_continuous(y):
        design = y[:, np.newaxis].astype(float)
    else:
        codes = class_codes(y)
        design = np.eye(codes.max() + 1)[codes, 1:]
    return np.linalg.qr(design - design.mean(axis=0))[0]


def explained_share(X: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The share of each column's variance that a basis explains; 0 for a constant column."""
    share = np.zeros(X.shape[1])
    step = max(BLOCK_VALUES // len(X), 64)
    for start in range(0, X.shape[1], step):
        columns = slice(start, start + step)
        # Subtracting a sample first makes a constant column exactly zero.
        block = np.subtract(X[:, columns], X[0, columns], dtype=float)
        block -= block.mean(axis=0)
        total = np.einsum("ij,ij->j", block, block)
        explained = np.square(basis.T @ block).sum(axis=0)
        np.divide(explained, total, out=share[columns], where=total > 0)
    return np.minimum(share, 1)


class PearsonSelector(RankingSelector):
    """Keep the columns with the largest absolute correlation with the target.

    With more than two classes the score is the correlation ratio, which ranks as ANOVA does.

    Parameters
    ----------
    n_features : int, optional
        Columns to keep. The default is a tenth, from 10 to 500, and at most half.
    """

    def _score(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
        return np.sqrt(explained_share(X, target_basis(y)))


class AnovaSelector(RankingSelector):
    """Keep the columns with the largest F statistic: one-way ANOVA, or regression on an outcome.

    Parameters
    ----------
    n_features : int, optional
        Columns to keep. The default is a tenth, from 10 to 500, and at most half.
    """

    def _score(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
        basis = target_basis(y)
        share = explained_share(X, basis)
        model_degrees = basis.shape[1]
        residual_degrees = max(len(X) - model_degrees - 1, 1)
        unexplained = np.maximum(1 - share, np.finfo(float).eps)
        return (share / model_degrees) / (unexplained / residual_degrees)
