"""A fitted model: for each family a preparation, a reduction and a learner, then their blend."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from boldsift.learners.classifier import class_support
from boldsift.settings import Settings
from boldsift.validation.candidates import Candidates
from boldsift.validation.preparation import Preparation


@dataclass(frozen=True, eq=False)
class Reduction:
    """What a fitted selector does: keep columns, or mix them linearly. By default, nothing."""

    columns: np.ndarray | None = None
    components: np.ndarray | None = None
    offset: np.ndarray | None = None

    def apply(self, table: np.ndarray) -> np.ndarray:
        """Mix the columns, then keep some, whichever of the two it does."""
        if self.components is not None:
            table = table @ self.components.T + self.offset
        return table if self.columns is None else table.take(self.columns, axis=1)


@dataclass(frozen=True, eq=False)
class Weights:
    """A linear learner."""

    coefficients: np.ndarray
    intercepts: np.ndarray

    def scores(self, table: np.ndarray) -> np.ndarray:
        """Give rows x scores."""
        return table @ self.coefficients.T.astype(table.dtype) + self.intercepts


@dataclass(eq=False)
class Trained:
    """Any other learner, with the rows that train it again when a saved model is opened."""

    candidates: Candidates
    parameters: dict[str, Any]
    rows: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    n_scores: int
    estimator: Any = field(init=False, default=None)
    """``None`` if the rows have one label only, as a small permuted fold may."""

    def __post_init__(self) -> None:
        if np.ptp(self.labels) > 0:
            self.estimator = self.candidates.new_learner(self.parameters)
            extra = {"groups": self.groups} if has_fit_parameter(self.estimator, "groups") else {}
            self.estimator.fit(self.rows, self.labels, **extra)

    def scores(self, table: np.ndarray) -> np.ndarray:
        """Give rows x scores. A class that training lacked scores below all the others."""
        if self.estimator is None or not len(table):
            return np.zeros((len(table), self.n_scores))
        if not self.candidates.classify:
            return self.estimator.predict(table)[:, None]
        scores = class_support(self.estimator, table)
        if self.n_scores == 1:
            return scores[:, 1:]
        every_class = np.tile(scores.min(axis=1, keepdims=True) - 1, self.n_scores)
        every_class[:, self.estimator.classes_] = scores
        return every_class


@dataclass(frozen=True, eq=False)
class Member:
    """One family's part of a model."""

    name: str
    preparation: Preparation
    reduction: Reduction
    learner: Weights | Trained
    pattern: np.ndarray | None = None
    """Haufe's pattern, scores x the family's own columns: how each one covaries with the score."""
    weight: float = 1.0
    """The family's share of the blend."""
    gain: float = 1.0
    """What its scores are multiplied by, which also makes up for their scale."""

    @property
    def selected(self) -> np.ndarray | None:
        """The family's own columns that the selector kept, if it keeps columns."""
        if self.reduction.columns is None or self.reduction.components is not None:
            return None
        return self.preparation.sources[self.reduction.columns]


@dataclass(frozen=True, eq=False)
class Model:
    """The sum of its members' scores, each times its gain, plus offsets."""

    members: tuple[Member, ...]
    offsets: np.ndarray
    settings: Settings

    def without_idle_members(self) -> "Model":
        """Drop the families of weight 0, so that a new cohort need not have them."""
        return replace(self, members=tuple(each for each in self.members if each.weight > 0))

    def _inputs(
        self, values: Sequence[np.ndarray], sites: np.ndarray | None, covariates: np.ndarray | None
    ) -> list[np.ndarray]:
        return [
            member.reduction.apply(member.preparation.apply(own, sites, covariates, self.settings))
            for member, own in zip(self.members, values, strict=True)
        ]

    def scores(
        self,
        values: Sequence[np.ndarray],
        sites: np.ndarray | None = None,
        covariates: np.ndarray | None = None,
    ) -> np.ndarray:
        """Score new rows, given each member's values. The result is rows x scores."""
        tables = zip(self.members, self._inputs(values, sites, covariates), strict=True)
        blend = sum(member.gain * member.learner.scores(table) for member, table in tables)
        return blend + self.offsets

    def deviations(
        self,
        values: Sequence[np.ndarray],
        sites: np.ndarray | None = None,
        covariates: np.ndarray | None = None,
    ) -> np.ndarray | None:
        """Each new row's distance from the controls, if this is a one-class model of them."""
        if not all(has_reference(member.learner) for member in self.members):
            return None
        tables = zip(self.members, self._inputs(values, sites, covariates), strict=True)
        return np.mean([estimator_of(m.learner).deviation(table) for m, table in tables], axis=0)


def estimator_of(learner: Weights | Trained) -> Any:
    """The fitted scikit-learn estimator, or ``None`` for plain weights."""
    return learner.estimator if isinstance(learner, Trained) else None


def has_reference(learner: Weights | Trained) -> bool:
    """Tell whether a learner measures the deviation from one class."""
    return getattr(estimator_of(learner), "reference", None) is not None
