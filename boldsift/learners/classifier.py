"""What classifiers share: numbering the classes, and going from scores to a class."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data


def class_support(classifier: Any, X: ArrayLike) -> np.ndarray:
    """Any fitted classifier's support for each class, as samples x classes; 0 is undecided."""
    if hasattr(classifier, "decision_function"):
        scores = classifier.decision_function(X)
        return np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
    if hasattr(classifier, "predict_proba"):
        return 2 * classifier.predict_proba(X) - 1
    return np.where(classifier.predict(X)[:, np.newaxis] == classifier.classes_, 1.0, -1.0)


def balanced_weights(members: np.ndarray) -> np.ndarray:
    """Weigh problems x rows x classes memberships, so that the classes that have rows are equal."""
    sizes = members.sum(axis=1, keepdims=True)
    shares = members.shape[1] / np.count_nonzero(sizes, axis=2, keepdims=True)
    return members * shares / np.maximum(sizes, 1)


def linear_scores(model: Any, X: ArrayLike) -> np.ndarray:
    """Check new samples, and apply a model's ``coef_`` and ``intercept_`` to them."""
    check_is_fitted(model)
    return validate_data(model, X, reset=False) @ model.coef_.T + model.intercept_


class ScoringClassifier(ClassifierMixin, BaseEstimator):
    """Base of the classifiers that score each class. A subclass implements ``_scores``."""

    def _number_classes(self, target: np.ndarray) -> np.ndarray:
        """Set ``classes_``, and give each sample's index into it."""
        check_classification_targets(target)
        self.classes_, codes = np.unique(target, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("The target has only one class; at least two are needed.")
        return codes

    @abstractmethod
    def _scores(self, X: ArrayLike) -> np.ndarray:
        """Samples x classes, or a single column for two classes."""

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """A score for each class; with two, one score that is positive for ``classes_[1]``."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict the class with the highest score."""
        best = class_support(self, X).argmax(axis=1)
        return self.classes_[best]
