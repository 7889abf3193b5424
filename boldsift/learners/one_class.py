"""Filters that learn one class, and take their threshold from its held-out samples."""

from abc import abstractmethod
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Protocol, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.svm import OneClassSVM as SupportEstimator
from sklearn.utils import check_consistent_length, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from boldsift.learners.span import Span
from boldsift.selection.splits import Seed, inner_splits


class ClassModel(Protocol):
    """A description of one class."""

    def errors(self, X: np.ndarray) -> np.ndarray:
        """How far each sample is from the class."""


class OneClassFilter(OutlierMixin, BaseEstimator):
    """Base of the one-class learners. A subclass implements ``_train``.

    A model's errors on its own training samples are far too small to set a threshold. So one
    model is trained for each inner fold, each training sample is scored by the model that did not
    see it, and a new sample gets the mean error of all the models.

    Attributes
    ----------
    held_out_errors_ : ndarray, shape (n_samples,)
    threshold_ : float
        The largest error that is accepted.
    """

    acceptance: float
    n_splits: int
    random_state: Seed

    @abstractmethod
    def _train(self, X: np.ndarray) -> ClassModel:
        """A model that depends only on distances, since it is given rotated coordinates."""

    def fit(self, X: ArrayLike, y: None = None, groups: ArrayLike | None = None) -> Self:
        """Learn the class from its samples. Runs or people in ``groups`` are held out whole."""
        check_scalar(self.acceptance, "acceptance", Real, min_val=0, max_val=1)
        check_scalar(self.n_splits, "n_splits", Integral, min_val=2)
        table = validate_data(self, X, dtype=[np.float64, np.float32], ensure_min_samples=2)
        check_consistent_length(table, groups)
        self.span_ = Span.of(table)
        points = self._points(table)
        units = None if groups is None else np.asarray(groups)
        splits = inner_splits(np.zeros(len(table), int), units, self.n_splits, self.random_state)
        self.models_ = [self._train(points[train]) for train, _ in splits]
        self.held_out_errors_ = np.empty(len(table))
        for model, (_, test) in zip(self.models_, splits, strict=True):
            self.held_out_errors_[test] = model.errors(points[test])
        # This rank accepts a new sample of the class with the asked probability.
        self.threshold_ = float(
            np.quantile(self.held_out_errors_, self.acceptance, method="weibull")
        )
        return self

    def _points(self, X: np.ndarray) -> np.ndarray:
        """Few coordinates that keep every distance to the training samples."""
        coordinates, off_span = self.span_.locate(X)
        return np.column_stack([coordinates, np.sqrt(off_span)])

    def errors(self, X: ArrayLike) -> np.ndarray:
        """How far each sample is from the class."""
        check_is_fitted(self)
        points = self._points(validate_data(self, X, dtype=[np.float64, np.float32], reset=False))
        return np.mean([model.errors(points) for model in self.models_], axis=0)

    @property
    def offset_(self) -> float:
        """What ``decision_function`` subtracts from ``score_samples``."""
        return -self.threshold_

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """The negative error: higher for a more typical sample."""
        return -self.errors(X)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """The threshold less the error: negative for a rejected sample."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> np.ndarray:
        """1 for a sample of the class, and -1 for any other."""
        return np.where(self.decision_function(X) >= 0, 1, -1)


@dataclass(frozen=True)
class Support:
    """A trained one-class SVM, whose error is 1 less the weighted mean kernel to its vectors."""

    machine: SupportEstimator

    def errors(self, X: np.ndarray) -> np.ndarray:
        return 1 - self.machine.score_samples(X) / self.machine.dual_coef_.sum()


class OneClassSVM(OneClassFilter):
    """Schölkopf's one-class SVM with a Gaussian kernel, and a threshold from held-out samples.

    Parameters
    ----------
    nu : float
        The least share of training samples that are support vectors.
    width : float
        The kernel's standard deviation, in root-mean-square distances from the class's mean.
    acceptance : float
        The share of the class's own new samples that should pass.
    n_splits : int
        Inner folds.
    random_state : int, RandomState or None
        Seeds the folds.
    """

    def __init__(
        self,
        nu: float = 0.5,
        width: float = 1.0,
        acceptance: float = 0.9,
        n_splits: int = 5,
        random_state: Seed = 0,
    ) -> None:
        self.nu = nu
        self.width = width
        self.acceptance = acceptance
        self.n_splits = n_splits
        self.random_state = random_state

    def _train(self, X: np.ndarray) -> Support:
        check_scalar(self.width, "width", Real, min_val=0, include_boundaries="neither")
        gamma = 0.5 / (self.width**2 * (X.var(axis=0).sum() or 1))
        return Support(SupportEstimator(nu=self.nu, gamma=gamma).fit(X))
