"""One filter for each class, used together as a classifier."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import check_consistent_length
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from boldsift.learners.compression import CompressionNetwork
from boldsift.learners.one_class import OneClassFilter
from boldsift.selection.splits import Seed


def separating_threshold(own: np.ndarray, others: np.ndarray) -> float:
    """The error that best parts a class from the others, by balanced accuracy."""
    errors = np.unique(np.concatenate([own, others]))
    cuts = np.append((errors[:-1] + errors[1:]) / 2, errors[-1])
    accepted = [np.searchsorted(np.sort(side), cuts, side="right") for side in (own, others)]
    gain = accepted[0] * len(others) - accepted[1] * len(own)
    best = np.flatnonzero(gain == gain.max())
    return float(cuts[best[len(best) // 2]])


def class_table(accepted: np.ndarray, y: ArrayLike, classes: Sequence[Any]) -> pd.DataFrame:
    """The balanced accuracy of each filter (row) on its own class against each other (column).

    Parameters
    ----------
    accepted : ndarray of bool, shape (n_samples, n_classes)
        What :meth:`OneClassBattery.accepts` gave for held-out samples.
    y : array-like, shape (n_samples,)
        Their true classes.
    classes : sequence
        The class of each filter.
    """
    names = list(classes)
    passed = pd.DataFrame(accepted).groupby(np.asarray(y)).mean().reindex(names).to_numpy().T
    accuracy = (np.diag(passed)[:, np.newaxis] + 1 - passed) / 2
    np.fill_diagonal(accuracy, np.nan)
    return pd.DataFrame(accuracy, index=pd.Index(names, name="filter"), columns=names)


class OneClassBattery(ClassifierMixin, BaseEstimator):
    """A classifier made of one-class filters, each trained on its own class alone.

    A sample may pass several filters or none. It is named after the filter that it passes by the
    widest margin.

    Parameters
    ----------
    estimator : OneClassFilter, optional
        The default is a :class:`CompressionNetwork`.
    pure : bool, optional
        If true, a filter's threshold comes from its own class. If false, the other classes help
        to set it, as in Boehm et al. (2011). The default is true only with a ``reference``.
    reference : label, optional
        Train only this class's filter, such as that of healthy controls. What it rejects belongs
        to the other class.
    random_state : int, RandomState or None
        If given, it replaces the filters' seed.

    Attributes
    ----------
    filters_ : list of OneClassFilter
        One for each of ``classes_``, or the reference's alone.
    thresholds_ : ndarray, shape (n_filters,)
    """

    def __init__(
        self,
        estimator: OneClassFilter | None = None,
        pure: bool | None = None,
        reference: Any = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.pure = pure
        self.reference = reference
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Train the filters. Runs or people in ``groups`` are held out whole for thresholds."""
        table, labels = validate_data(self, X, y, dtype=[np.float64, np.float32])
        check_classification_targets(labels)
        check_consistent_length(table, groups)
        self.classes_ = np.unique(labels)
        template = self._template()
        pure = self.reference is not None if self.pure is None else self.pure
        self.filters_, thresholds = [], []
        for label in self._learned_classes():
            own = labels == label
            if own.sum() < 2:
                raise ValueError(f"The class {label} has 1 sample; a filter needs at least 2.")
            own_groups = None if groups is None else np.asarray(groups)[own]
            learned = clone(template).fit(table[own], groups=own_groups)
            self.filters_.append(learned)
            thresholds.append(
                learned.threshold_
                if pure
                else separating_threshold(learned.held_out_errors_, learned.errors(table[~own]))
            )
        self.thresholds_ = np.array(thresholds)
        variances = [learned.held_out_errors_.var(ddof=1) for learned in self.filters_]
        self.error_spread_ = float(np.sqrt(np.mean(variances))) or 1.0
        return self

    def _template(self) -> OneClassFilter:
        template = CompressionNetwork() if self.estimator is None else clone(self.estimator)
        if not isinstance(template, OneClassFilter):
            raise TypeError("A battery needs boldsift's CompressionNetwork or OneClassSVM.")
        if self.random_state is not None:
            template.set_params(random_state=self.random_state)
        return template

    def _learned_classes(self) -> list[Any]:
        classes = self.classes_.tolist()
        if len(classes) < 2:
            raise ValueError("The target has one class only; fit a single filter instead.")
        if self.reference is None:
            return classes
        if self.reference not in classes or len(classes) != 2:
            raise ValueError(
                f"The reference {self.reference!r} must be one of exactly two classes, "
                f"and the classes are {classes}."
            )
        return [self.reference]

    def _errors(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        table = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        return np.column_stack([learned.errors(table) for learned in self.filters_])

    def _margins(self, X: ArrayLike) -> np.ndarray:
        margins = -(self._errors(X) - self.thresholds_) / self.error_spread_
        if self.reference is None:
            return margins
        return margins * np.where(self.classes_ == self.reference, 1, -1)

    def accepts(self, X: ArrayLike) -> np.ndarray:
        """Whether each sample (row) passes each class's filter (column)."""
        return self._margins(X) >= 0

    def deviation(self, X: ArrayLike) -> np.ndarray:
        """Each sample's error, in standard deviations above the reference's held-out errors."""
        if self.reference is None:
            raise ValueError("A deviation is measured from one class: set `reference`.")
        errors = self._errors(X)[:, 0]
        return (errors - self.filters_[0].held_out_errors_.mean()) / self.error_spread_

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Margins as samples x classes; for two classes, one value in favour of the second."""
        margins = self._margins(X)
        return (margins[:, 1] - margins[:, 0]) / 2 if len(self.classes_) == 2 else margins

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class with the widest margin."""
        best = self._margins(X).argmax(axis=1)
        return self.classes_[best]
