"""The wrapper of Hourani et al.: simulated annealing over the two thresholds of MIVS."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn import config_context
from sklearn.base import clone
from sklearn.svm import SVC
from sklearn.utils import check_random_state, check_scalar

from boldsift.selection.atlas_peak import AtlasPeakSelector
from boldsift.selection.base import Selector, mask_of
from boldsift.selection.mutual_information import (
    MutualInformationSelector,
    summed_information,
    unit_range,
)
from boldsift.selection.splits import Seed, Split, inner_splits
from boldsift.selection.targets import class_codes

_LOWEST = np.array([np.log(1e-3), 0.1])
_HIGHEST = np.array([np.log(1.0), 0.9])
"""Bounds of the search, in log alpha and beta."""
_COOLING = (1.0, 0.05)
_ERROR_PER_DEGREE = 0.05


class _InnerFold:
    """One split's candidate columns, scaled by its own training rows."""

    def __init__(self, X: np.ndarray, codes: np.ndarray, split: Split, estimator: Any) -> None:
        self.train, self.test = split
        self.values = unit_range(X, X[self.train])
        self.codes = codes
        self.estimator = estimator
        self.known: dict[bytes, np.ndarray] = {}

    def mistakes(self, alpha: float, beta: float) -> np.ndarray:
        """Count each class's wrong test samples. With no column, all of them are wrong."""
        active = (self.values > beta)[self.train]
        chosen = summed_information(active, self.codes[self.train]) > alpha
        if (key := np.packbits(chosen).tobytes()) not in self.known:
            truth = self.codes[self.test]
            wrong = truth[self._predict(self.values[:, chosen]) != truth] if chosen.any() else truth
            self.known[key] = np.bincount(wrong, minlength=self.codes.max() + 1)
        return self.known[key]

    def _predict(self, values: np.ndarray) -> np.ndarray:
        if self.estimator is None:
            model = SVC(kernel="precomputed", class_weight="balanced")
            values = values @ values[self.train].T
        else:
            model = clone(self.estimator)
        with config_context(assume_finite=True):
            return model.fit(values[self.train], self.codes[self.train]).predict(values[self.test])


class AnnealedSelector(Selector):
    """Select by mutual information, with the thresholds that a classifier does best with.

    Simulated annealing searches ``alpha`` and ``beta`` of :class:`MutualInformationSelector`. The
    fitness is the class-balanced error in inner folds, each of which localises, scales and scores
    its own training samples. Of equally good pairs, that with the median ``alpha`` is taken.

    Parameters
    ----------
    estimator : classifier, optional
        By default a linear SVM.
    alpha, beta : float
        Where the search starts. It stays within 0.001 to 1, and 0.1 to 0.9.
    n_steps : int
        Pairs to try after the first.
    n_splits : int
        Inner folds. Groups stay whole.
    localise : bool
        Search only the columns that :class:`AtlasPeakSelector` keeps, as the paper does.
    regions, coordinates : array-like, optional
        For that localiser.
    random_state : int or RandomState, optional

    Attributes
    ----------
    alpha_, beta_ : float
        The chosen thresholds.
    error_ : float
        Their inner-fold error. It is the best of many tries, so it is optimistic.
    history_ : ndarray, shape (n_steps + 1, 3)
        Each tried ``alpha`` and ``beta``, and its error.
    """

    def __init__(
        self,
        estimator: Any = None,
        alpha: float = 0.003,
        beta: float = 0.56,
        n_steps: int = 60,
        n_splits: int = 3,
        localise: bool = False,
        regions: ArrayLike | None = None,
        coordinates: ArrayLike | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.estimator = estimator
        self.alpha = alpha
        self.beta = beta
        self.n_steps = n_steps
        self.n_splits = n_splits
        self.localise = localise
        self.regions = regions
        self.coordinates = coordinates
        self.random_state = random_state

    def _select(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
        check_scalar(self.alpha, "alpha", Real, min_val=0, include_boundaries="neither")
        check_scalar(self.beta, "beta", Real, min_val=0, max_val=1)
        check_scalar(self.n_steps, "n_steps", Integral, min_val=0)
        check_scalar(self.n_splits, "n_splits", Integral, min_val=2)
        random = check_random_state(self.random_state)
        codes = class_codes(y)
        folds = [
            _InnerFold(
                X[:, self._candidates(X, codes, train)], codes, (train, test), self.estimator
            )
            for train, test in inner_splits(codes, groups, self.n_splits, random)
            if len(test) and len(np.unique(codes[train])) > 1
        ]
        self.history_ = self._anneal(folds, np.bincount(codes), random)
        best = self.history_[self.history_[:, 2] == self.history_[:, 2].min()]
        self.alpha_, self.beta_, self.error_ = best[np.argsort(best[:, 0])[(len(best) - 1) // 2]]

        candidates = self._candidates(X, codes, np.arange(len(X)))
        scorer = MutualInformationSelector(self.alpha_, self.beta_).fit(X[:, candidates], codes)
        return mask_of(candidates[scorer.support_], X.shape[1])

    def _candidates(self, X: np.ndarray, codes: np.ndarray, rows: np.ndarray) -> np.ndarray:
        if not self.localise:
            return np.arange(X.shape[1])
        localiser = AtlasPeakSelector(self.regions, self.coordinates)
        return localiser.fit(X[rows], codes[rows]).get_support(indices=True)

    def _anneal(
        self, folds: list[_InnerFold], counts: np.ndarray, random: np.random.RandomState
    ) -> np.ndarray:
        def evaluated(point: np.ndarray) -> tuple[float, float, float]:
            alpha, beta = np.exp(point[0]), point[1]
            mistakes = sum(fold.mistakes(alpha, beta) for fold in folds)
            return alpha, beta, float(np.mean(mistakes / counts))

        span = _HIGHEST - _LOWEST
        current = np.array([np.log(self.alpha), self.beta])
        history = [evaluated(current)]
        error = history[0][2]
        for temperature in np.geomspace(*_COOLING, self.n_steps):
            moved = current + temperature * span * random.normal(size=2) / 2
            # A step that leaves the bounds is reflected back.
            proposal = _HIGHEST - np.abs((moved - _LOWEST) % (2 * span) - span)
            history.append(evaluated(proposal))
            rise = history[-1][2] - error
            if rise <= 0 or random.uniform() < expit(-rise / (temperature * _ERROR_PER_DEGREE)):
                current, error = proposal, history[-1][2]
        return np.array(history)
