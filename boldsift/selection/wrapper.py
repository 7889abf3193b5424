"""Judge a subset of columns by how well a learner predicts held-out training samples."""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from sklearn.base import clone, is_outlier_detector, is_regressor
from sklearn.utils import check_random_state
from sklearn.utils.validation import has_fit_parameter

from boldsift.learners.battery import OneClassBattery
from boldsift.learners.classifier import class_support
from boldsift.selection.splits import Seed, inner_splits
from boldsift.selection.targets import class_codes, is_continuous


class SubsetScore(NamedTuple):
    """Balanced accuracy (R² for an outcome), and how sure the answers were, from -1 to 1."""

    score: float
    margin: float


class SubsetScorer:
    """Score subsets of columns, all on the same inner splits.

    Parameters
    ----------
    estimator : estimator or None
        Any classifier or regressor. A one-class filter becomes a battery of one filter a class.
        None is ridge on standardised columns, with balanced classes.
    X, y, groups : ndarray
        The training samples. Groups stay whole.
    n_splits : int
        Inner folds.
    random_state : int, RandomState or None
        Seeds the folds, and the estimator if it has no seed of its own.
    n_scored : int, optional
        Score only this many of the folds.
    """

    def __init__(
        self,
        estimator: Any,
        X: np.ndarray,
        y: np.ndarray,
        groups: np.ndarray | None,
        n_splits: int,
        random_state: Seed,
        n_scored: int | None = None,
    ) -> None:
        self.estimator = None if estimator is None else _seeded(estimator, random_state)
        self.continuous = is_continuous(y) if estimator is None else is_regressor(estimator)
        self.truth = y.astype(float) if self.continuous else class_codes(y)
        self.labels = self.truth if is_continuous(y) else y
        self.groups = groups
        splits = inner_splits(y, groups, n_splits, random_state)
        self.splits = [split for split in splits if self._is_learnable(split[0])][:n_scored]
        if not self.splits:
            raise ValueError(
                "No inner split leaves every class in its training part. "
                "Each class needs samples from at least two runs or people."
            )
        self.tested = np.concatenate([test for _, test in self.splits])
        if estimator is None:
            X, self.coding = _ridge_problem(X, self.truth, self.continuous)
        # A subset is gathered thousands of times, which is fast only along contiguous rows.
        self.by_column = np.ascontiguousarray(X.T)

    def __call__(self, columns: np.ndarray) -> SubsetScore:
        """Score the columns, given as indices or as a boolean mask."""
        X = self.by_column[columns].T
        truth = self.truth[self.tested]
        outputs = self._ridge_outputs(X) if self.estimator is None else self._estimator_outputs(X)
        if self.continuous:
            error = np.mean(np.square(truth - outputs.ravel()))
            return SubsetScore(float(1 - error / (self.truth.var() or 1)), 0.0)
        weights = 1 / np.bincount(truth)[truth]
        rows = np.arange(len(truth))
        own = outputs[rows, truth]
        outputs[rows, truth] = -np.inf
        leads = own - outputs.max(axis=1)
        scale = np.sqrt(np.mean(np.square(leads))) or 1
        return SubsetScore(
            float(np.average(leads > 0, weights=weights)),
            float(np.average(np.tanh(leads / scale), weights=weights)),
        )

    def _is_learnable(self, train: np.ndarray) -> bool:
        return self.continuous or len(np.unique(self.truth[train])) == self.truth.max() + 1

    def _ridge_outputs(self, X: np.ndarray) -> np.ndarray:
        is_wide = X.shape[1] > len(X)
        products = (X @ X.T if is_wide else X.T @ X).astype(float)
        outputs = []
        for train, test in self.splits:
            if is_wide:
                system, right, left = (
                    products[train][:, train],
                    self.coding[train],
                    products[test][:, train],
                )
            else:
                left = X[test]
                system, right = products - left.T @ left, X[train].T @ self.coding[train]
            # The penalty is a sample's mean squared length, so it grows with the subset.
            system.flat[:: len(system) + 1] += X.shape[1]
            factor = cho_factor(system, check_finite=False)
            outputs.append(left @ cho_solve(factor, right, check_finite=False))
        return np.concatenate(outputs) + (self.truth.mean() if self.continuous else 0)

    def _estimator_outputs(self, X: np.ndarray) -> np.ndarray:
        takes_groups = self.groups is not None and has_fit_parameter(self.estimator, "groups")
        outputs = []
        for train, test in self.splits:
            extra = {"groups": np.asarray(self.groups)[train]} if takes_groups else {}
            model = clone(self.estimator).fit(X[train], self.labels[train], **extra)
            held = X[test]
            outputs.append(model.predict(held) if self.continuous else class_support(model, held))
        return np.concatenate(outputs).astype(float)


def _seeded(estimator: Any, random_state: Seed) -> Any:
    estimator = clone(OneClassBattery(estimator) if is_outlier_detector(estimator) else estimator)
    seed = check_random_state(random_state).randint(2**31 - 1)
    unseeded = [
        name
        for name, value in estimator.get_params().items()
        if name.endswith("random_state") and value is None
    ]
    return estimator.set_params(**dict.fromkeys(unseeded, seed))


def _ridge_problem(
    X: np.ndarray, truth: np.ndarray, continuous: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Columns and targets, centred and weighted so that ridge needs no intercept."""
    coding = truth[:, np.newaxis] if continuous else np.eye(truth.max() + 1)[truth]
    weights = np.ones(len(X)) if continuous else 1 / np.bincount(truth)[truth]
    weights /= weights.mean()
    roots = np.sqrt(weights)[:, np.newaxis]
    table = X - X[0]
    table -= weights.astype(X.dtype) @ table / len(X)
    table *= roots
    spread = np.sqrt(np.einsum("ij,ij->j", table, table) / len(X))
    table /= np.where(spread > 0, spread, 1)
    return table, (coding - weights @ coding / len(X)) * roots
