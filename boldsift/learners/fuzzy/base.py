"""What the neuro-fuzzy regressors share: scaling, prediction and printed rules."""

from abc import abstractmethod
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from boldsift.learners.fuzzy.rules import SHAPES, RuleBase

MOST_INPUTS = 50
LABEL_NAMES = {
    2: ("low", "high"),
    3: ("low", "medium", "high"),
    4: ("very low", "low", "high", "very high"),
    5: ("very low", "low", "medium", "high", "very high"),
    6: ("lowest", "very low", "low", "high", "very high", "highest"),
    7: ("lowest", "very low", "low", "medium", "high", "very high", "highest"),
}
# The type and the least value of every numeric argument of the six regressors.
LIMITS = {
    "n_labels": (Integral, 2),
    "n_epochs": (Integral, 0),
    "n_generations": (Integral, 0),
    "population_size": (Integral, 2),
    "n_firing": (Integral, 1),
    "max_rules": (Integral, 1),
    "step_size": (Real, 0),
    "penalty": (Real, 0),
    "rule_penalty": (Real, 0),
    "radius": (Real, 1e-3),
    "spread": (Real, 1e-3),
    "accept_ratio": (Real, 0),
    "reject_ratio": (Real, 0),
}


class FuzzyRegressor(RegressorMixin, BaseEstimator):
    """Base of the neuro-fuzzy regressors. A subclass implements ``_learn``.

    Inputs and output are scaled to [0, 1] by their training range, and every width, radius and
    step is in those units.

    Attributes
    ----------
    rule_base_ : RuleBase
    n_rules_ : int
    """

    @abstractmethod
    def _learn(self, X: np.ndarray, y: np.ndarray) -> RuleBase:
        """The rules for scaled data."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn rules from a table of a few inputs and a continuous outcome."""
        for name, value in self.get_params().items():
            if name in LIMITS:
                check_scalar(value, name, LIMITS[name][0], min_val=LIMITS[name][1])
            elif name == "shape" and value not in SHAPES:
                raise ValueError(f"shape must be one of {SHAPES}, not {value!r}.")
        table, target = validate_data(self, X, y, dtype=float, y_numeric=True)
        if table.shape[1] > MOST_INPUTS:
            raise ValueError(
                f"{type(self).__name__} takes up to {MOST_INPUTS} inputs, and there are "
                f"{table.shape[1]}. Put a selector before it."
            )
        variables = np.column_stack([table, target]).astype(float)
        self.low_, ranges = variables.min(axis=0), np.ptp(variables, axis=0)
        self.range_ = np.where(ranges > 0, ranges, 1)
        self.varies_ = ranges > 0
        scaled = (variables - self.low_) / self.range_
        self.rule_base_ = self._learn(scaled[:, :-1], scaled[:, -1])
        self.n_rules_ = len(self.rule_base_.premises)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The outcome of each sample."""
        check_is_fitted(self)
        table = validate_data(self, X, dtype=float, reset=False)
        scaled = (table - self.low_[:-1]) / self.range_[:-1] * self.varies_[:-1]
        return self.low_[-1] + self.range_[-1] * self.rule_base_.predict(scaled)

    def rules(self, input_names: Sequence[str] | None = None, output_name: str = "y") -> list[str]:
        """The rules as sentences, in the data's own units.

        ``1.5 ± 0.4`` is a term's centre, and its standard deviation or half of its base.
        """
        check_is_fitted(self)
        if input_names is None:
            numbered = [f"x{column}" for column in range(self.n_features_in_)]
            input_names = list(getattr(self, "feature_names_in_", numbered))
        if len(input_names) != self.n_features_in_:
            raise ValueError(
                f"There are {len(input_names)} names for {self.n_features_in_} inputs."
            )
        return [
            f"IF {self._premise(rule, input_names)} "
            f"THEN {output_name} = {self._consequent(rule, input_names)}"
            for rule in range(self.n_rules_)
        ]

    def _premise(self, rule: int, names: Sequence[str]) -> str:
        base, clauses = self.rule_base_, []
        for column, term in enumerate(base.premises[rule]):
            centre = self.low_[column] + self.range_[column] * base.terms.centres[term, column]
            place = f"{centre:.4g} ± {self.range_[column] * base.terms.widths[term, column]:.3g}"
            if base.labels is None:
                clauses.append(f"{names[column]} is near {place}")
            else:
                label = _label_name(base.labels[rule, column], self.get_params()["n_labels"])
                clauses.append(f"{names[column]} is {label} ({place})")
        return " AND ".join(clauses)

    def _consequent(self, rule: int, names: Sequence[str]) -> str:
        base = self.rule_base_
        constant, *rest = self.range_[-1] * base.consequents[rule]
        slopes = np.array(rest) / self.range_[: len(rest)]
        text = f"{self.low_[-1] + constant - slopes @ self.low_[: len(rest)]:.5g}"
        for slope, name in zip(slopes, names, strict=False):
            text += f" {'-' if slope < 0 else '+'} {abs(slope):.5g} * {name}"
        return text if base.weights is None else f"{text} (weight {base.weights[rule]:.3g})"


def _label_name(label: int, n_labels: int) -> str:
    if n_labels in LABEL_NAMES:
        return LABEL_NAMES[n_labels][label]
    return f"level {label + 1} of {n_labels}"
