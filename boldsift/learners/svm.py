"""A support vector classifier whose threshold is sound at any cost."""

from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from boldsift.learners.classifier import ScoringClassifier
from boldsift.learners.svm_dual import decide, solve_classes, vote


class BalancedSVC(ScoringClassifier):
    """scikit-learn's ``SVC(class_weight="balanced")``, but for one case.

    At a small ``C`` every sample lies inside the margin, and with balanced classes a whole range
    of intercepts is then optimal. Rounding decides which end of it ``SVC`` takes, and either end
    puts all samples in one class. This takes the middle.

    Parameters
    ----------
    C, kernel, degree, gamma, coef0
        As in ``SVC``. ``gamma`` is a number or ``"scale"``.

    Attributes
    ----------
    coef_, intercept_ : ndarray
        The weights, for a linear kernel and two classes.
    """

    def __init__(
        self,
        C: float = 1.0,
        kernel: str = "linear",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Part each pair of classes."""
        table, target = validate_data(self, X, y, dtype=np.float64, copy=True)
        check_scalar(self.C, "C", Real, min_val=0, include_boundaries="neither")
        codes = self._number_classes(target)
        scale = 1 / (table.shape[1] * table.var() or 1)
        self.rows_, self.gamma_ = table, scale if self.gamma == "scale" else self.gamma
        members = codes[None, :, None] == np.arange(len(self.classes_))
        self.solutions_ = solve_classes(self._kernels(table), members, np.array([self.C]))
        if self.kernel == "linear" and len(self.classes_) == 2:
            duals, self.intercept_ = self.solutions_[0, 0, :, :-1], self.solutions_[0, 0, :, -1]
            self.coef_ = duals @ table
        return self

    def _kernels(self, table: np.ndarray) -> np.ndarray:
        if self.kernel == "linear":
            return (table @ self.rows_.T)[None]
        shape = {"gamma": self.gamma_, "degree": self.degree, "coef0": self.coef0}
        return pairwise_kernels(table, self.rows_, self.kernel, filter_params=True, **shape)[None]

    def _scores(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        table = validate_data(self, X, dtype=np.float64, reset=False)
        decisions = decide(self.solutions_, self._kernels(table))[0, 0]
        return decisions if len(self.classes_) == 2 else vote(decisions, len(self.classes_))
