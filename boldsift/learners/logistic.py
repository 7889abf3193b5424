"""Logistic regression whose time depends little on the number of columns."""

from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar
from sklearn.utils.validation import validate_data

from boldsift.learners.classifier import ScoringClassifier, linear_scores
from boldsift.learners.logistic_dual import solve_logistic


class BalancedLogistic(ScoringClassifier):
    """Multinomial logistic regression with an L2 penalty, in which every class weighs the same.

    Parameters
    ----------
    C : float
        The inverse of the penalty, as in scikit-learn's ``SVC``.

    Attributes
    ----------
    coef_ : ndarray, shape (n_scores, n_columns)
        Two classes share one score, the log odds of the second.
    intercept_ : ndarray, shape (n_scores,)
    """

    def __init__(self, C: float = 1.0) -> None:
        self.C = C

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the classes."""
        table, target = validate_data(self, X, y, dtype=[np.float64, np.float32])
        check_scalar(self.C, "C", Real, min_val=0, max_val=np.inf, include_boundaries="neither")
        members = self._number_classes(target)[None, :, None] == np.arange(len(self.classes_))
        means = table.mean(axis=0, dtype=float)
        centred = table - means
        solution = solve_logistic((centred @ centred.T)[None], members, np.array([self.C]))[0, 0]
        self.coef_ = solution[:, :-1] @ centred
        self.intercept_ = solution[:, -1] - self.coef_ @ means
        return self

    def _scores(self, X: ArrayLike) -> np.ndarray:
        return linear_scores(self, X)
