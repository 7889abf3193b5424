"""Ridge regression in dual form: one factorisation serves every penalty and every target."""

from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigh
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import validate_data

from boldsift.learners.classifier import ScoringClassifier, linear_scores


def code_classes(labels: np.ndarray, n_classes: int) -> np.ndarray:
    """Code class numbers as regression targets in which every class weighs the same.

    Parameters
    ----------
    labels : ndarray of int, shape (..., n_samples)
    n_classes : int

    Returns
    -------
    ndarray, shape (..., n_samples, n_scores)
        A centred column for each class. Two classes share one, which is positive for class 1.
    """
    members = labels[..., None] == np.arange(n_classes)
    counts = np.maximum(members.sum(axis=-2, keepdims=True), 1)
    coded = members * (labels.shape[-1] / n_classes / counts)
    return coded[..., 1:] - coded[..., :1] if n_classes == 2 else coded - 1 / n_classes


def centre_gram(gram: np.ndarray, n_train: int) -> np.ndarray:
    """Centre products of rows with the training rows, which come first, on the training mean."""
    gram = gram[..., :n_train].astype(float)
    gram -= gram[..., :n_train, :].mean(axis=-2, keepdims=True)
    gram -= gram.mean(axis=-1, keepdims=True)
    return gram


def penalty_unit(gram: np.ndarray, n_train: int) -> np.ndarray:
    """The mean squared length of the centred training rows; 1 if they are all the same."""
    unit = np.einsum("...ii->...", gram) / n_train
    return np.where(unit > 0, unit, 1)


def ridge_path(
    gram: np.ndarray, new: np.ndarray, targets: np.ndarray, penalties: np.ndarray
) -> np.ndarray:
    """``new @ inv(gram + penalty * I) @ targets`` for each penalty, along the first axis."""
    values, vectors = eigh(gram, driver="evd", check_finite=False)
    new, targets = new @ vectors, vectors.T @ targets
    return np.stack([new / (np.maximum(values, 0) + penalty) @ targets for penalty in penalties])


class _Ridge(BaseEstimator):
    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = alpha

    def _solve(self, X: np.ndarray, targets: np.ndarray) -> None:
        check_scalar(self.alpha, "alpha", Real, min_val=0, include_boundaries="neither")
        means = X.mean(axis=0)
        centred, offsets = X - means, targets.mean(axis=0)
        is_wide = X.shape[1] > len(X)
        gram = (centred @ centred.T if is_wide else centred.T @ centred).astype(float)
        gram += self.alpha * penalty_unit(gram, len(X)) * np.eye(len(gram))
        if is_wide:
            weights = centred.T @ np.linalg.solve(gram, targets - offsets).astype(X.dtype)
        else:
            weights = np.linalg.solve(gram, centred.T @ (targets - offsets))
        self.coef_ = weights.T.astype(float)
        self.intercept_ = offsets - self.coef_ @ means


class DualRidge(RegressorMixin, _Ridge):
    """Ridge regression whose penalty does not depend on the number or unit of the columns.

    Parameters
    ----------
    alpha : float
        The penalty, as a multiple of the mean squared length of the centred training rows.

    Attributes
    ----------
    coef_ : ndarray, shape (n_columns,) or (n_targets, n_columns)
    intercept_ : float or ndarray, shape (n_targets,)
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit one or several continuous targets."""
        table, targets = validate_data(
            self, X, y, dtype=[np.float64, np.float32], multi_output=True, y_numeric=True
        )
        self._solve(table, targets)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict the targets."""
        return linear_scores(self, X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class DualRidgeClassifier(ScoringClassifier, _Ridge):
    """Ridge regression on :func:`code_classes`, so that every class weighs the same.

    Parameters
    ----------
    alpha : float
        The penalty, as a multiple of the mean squared length of the centred training rows.

    Attributes
    ----------
    classes_ : ndarray, shape (n_classes,)
    coef_ : ndarray, shape (n_scores, n_columns)
        Two classes share one score.
    intercept_ : ndarray, shape (n_scores,)
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the classes."""
        table, target = validate_data(self, X, y, dtype=[np.float64, np.float32])
        labels = self._number_classes(target)
        self._solve(table, code_classes(labels, len(self.classes_)))
        return self

    def _scores(self, X: ArrayLike) -> np.ndarray:
        return linear_scores(self, X)
