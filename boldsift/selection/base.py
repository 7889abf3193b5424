"""What every selector shares: input checks, the size of the selection, and a ranking."""

from abc import abstractmethod
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_consistent_length, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data


def selection_size(n_features: int | None, n_columns: int) -> int:
    """How many columns to keep. The default is a tenth, from 10 to 500, and at most half."""
    if n_features is None:
        return min(max(n_columns // 10, 10), 500, (n_columns + 1) // 2)
    check_scalar(n_features, "n_features", Integral, min_val=1)
    return min(int(n_features), n_columns)


def mask_of(columns: ArrayLike, n_columns: int) -> np.ndarray:
    """A boolean mask that is true at the given columns."""
    mask = np.zeros(n_columns, dtype=bool)
    mask[np.asarray(columns, dtype=np.intp)] = True
    return mask


def best_first(scores: np.ndarray) -> np.ndarray:
    """Order by falling score, and ties by position: a stable sort, in a fraction of its time."""
    order = np.argsort(-scores)
    ranked = scores[order]
    is_equal = ranked[1:] == ranked[:-1]
    if is_equal.any():
        tied = np.append(is_equal, False) | np.append(False, is_equal)
        order[tied] = order[tied][np.lexsort((order[tied], -ranked[tied]))]
    return order


class Selector(SelectorMixin, BaseEstimator):
    """Base of the selectors. A subclass implements ``_select``.

    Attributes
    ----------
    support_ : ndarray of bool, shape (n_columns,)
        The columns that ``transform`` keeps.
    """

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Choose columns from training samples.

        Parameters
        ----------
        X : array-like, shape (n_samples, n_columns)
        y : array-like, shape (n_samples,)
            Classes, or a continuous outcome.
        groups : array-like, shape (n_samples,), optional
            The run or person of each sample. Inner splits keep each one whole.
        """
        table, target = validate_data(
            self, X, y, dtype=[np.float64, np.float32], ensure_min_samples=2
        )
        check_consistent_length(table, groups)
        self.support_ = self._select(table, target, None if groups is None else np.asarray(groups))
        return self

    @abstractmethod
    def _select(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
        """The boolean mask of the columns to keep."""

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self, "support_")
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags: Any = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class RankingSelector(Selector):
    """Base of the selectors that rank every column, so that one fit serves every size.

    A subclass implements ``_score``, and ``_rank`` to break ties; or else all of ``_select``.

    Parameters
    ----------
    n_features : int, optional
        Columns to keep. The default is a tenth, from 10 to 500, and at most half.

    Attributes
    ----------
    scores_ : ndarray, shape (n_columns,)
        Higher is better.
    ranking_ : ndarray of int, shape (n_columns,)
        Column indices, best first.
    """

    def __init__(self, n_features: int | None = None) -> None:
        self.n_features = n_features

    def _score(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
        """One score a column, higher for a better column."""
        raise NotImplementedError

    def _rank(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        return best_first(self.scores_)

    def _size(self) -> int:
        return selection_size(self.n_features, self.n_features_in_)

    def _select(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
        self.scores_ = self._score(X, y, groups)
        self.ranking_ = self._rank(X, y)
        return mask_of(self.ranking_[: self._size()], X.shape[1])
