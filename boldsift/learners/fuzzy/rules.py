"""Membership functions and rules: the core that every neuro-fuzzy regressor builds and tunes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

SHAPES = ("gaussian", "triangle")
NARROWEST = 0.01
# A Gaussian of this many label spacings crosses its neighbour at a membership of one half.
HALF_HEIGHT_WIDTH = 1 / np.sqrt(8 * np.log(2))
RIDGE_FLOOR = 1e-8


def log_membership(distances: np.ndarray, shape: str) -> np.ndarray:
    """The log membership at distances from a term's centre, measured in its widths."""
    if shape == "gaussian":
        return -0.5 * np.square(distances)
    # A triangle keeps a trace outside its base, so that the nearest rule answers when none fires.
    reach = np.abs(distances)
    return np.log(np.maximum(1 - reach, 1e-9)) - 10 * np.maximum(reach - 1, 0)


@dataclass
class Terms:
    """Fuzzy sets on some variables. Centres and widths are terms x variables."""

    centres: np.ndarray
    widths: np.ndarray
    shape: str = "gaussian"

    @classmethod
    def evenly_spaced(cls, n_labels: int, n_variables: int, shape: str = "gaussian") -> Self:
        """Labels from 0 to 1 on each variable, whose neighbours cross at one half."""
        centres = np.tile(np.linspace(0, 1, n_labels)[:, np.newaxis], n_variables)
        width = (HALF_HEIGHT_WIDTH if shape == "gaussian" else 1) / (n_labels - 1)
        return cls(centres, np.full(centres.shape, width), shape)

    def distances(self, X: np.ndarray) -> np.ndarray:
        """Signed distances in widths, as samples x terms x variables."""
        return (X[:, np.newaxis] - self.centres) / self.widths

    def log_memberships(self, X: np.ndarray) -> np.ndarray:
        """Log memberships, as samples x terms x variables."""
        return log_membership(self.distances(X), self.shape)


@dataclass
class RuleBase:
    """Rules of the form: if each input is in its term, the output is a constant plus slopes.

    Attributes
    ----------
    premises : ndarray of int, shape (n_rules, n_inputs)
        Each rule's term on each input.
    consequents : ndarray, shape (n_rules, 1) or (n_rules, 1 + n_inputs)
        A constant, and in a first-order Sugeno system the slopes.
    weights : ndarray, shape (n_rules,), optional
        Multiplies each rule's firing.
    n_firing : int, optional
        Only so many of the strongest rules answer.
    labels : ndarray of int, shape (n_rules, n_inputs), optional
        For rules on a linguistic partition: each premise's label, counted from the lowest.
    """

    terms: Terms
    premises: np.ndarray
    consequents: np.ndarray
    weights: np.ndarray | None = None
    n_firing: int | None = None
    labels: np.ndarray | None = None

    @classmethod
    def around(cls, centres: np.ndarray, width: float, shape: str = "gaussian") -> Self:
        """One rule at each cluster centre, with no consequent yet."""
        terms = Terms(centres, np.full(centres.shape, width), shape)
        return cls(terms, own_terms(*centres.shape), np.zeros((len(centres), 1)))

    def strengths(self, X: np.ndarray) -> np.ndarray:
        """Each rule's product of memberships, as samples x rules, with rows that sum to 1."""
        memberships = self.terms.log_memberships(X)
        logs = np.zeros((len(X), len(self.premises)))
        for column, terms in enumerate(self.premises.T):
            logs += memberships[:, terms, column]
        if self.weights is not None:
            logs += np.log(self.weights)
        if self.n_firing is not None and self.n_firing < logs.shape[1]:
            logs[logs < np.sort(logs, axis=1)[:, [-self.n_firing]]] = -np.inf
        firing = np.exp(logs - logs.max(axis=1, keepdims=True))
        return firing / firing.sum(axis=1, keepdims=True)

    def answers(self, X: np.ndarray) -> np.ndarray:
        """Each rule's own output, as samples x rules."""
        return with_constant(X)[:, : self.consequents.shape[1]] @ self.consequents.T

    def predict(self, X: np.ndarray) -> np.ndarray:
        """The rules' outputs, averaged by their strengths."""
        return np.einsum("sr,sr->s", self.strengths(X), self.answers(X))

    def fit_consequents(self, X: np.ndarray, y: np.ndarray, penalty: float) -> None:
        """Solve for all linear consequents at once, each shrunk towards one shared plane."""
        inputs = with_constant(X)
        plane = ridge(inputs, y, RIDGE_FLOOR)
        design = (self.strengths(X)[..., np.newaxis] * inputs[:, np.newaxis]).reshape(len(X), -1)
        departures = ridge(design, y - inputs @ plane, penalty)
        self.consequents = plane + departures.reshape(len(self.premises), -1)

    def gradients(self, X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, ...]:
        """Backpropagate half the mean squared error through Gaussian terms.

        Returns its gradients by the terms' centres, the terms' widths, the rules' constants and
        the rules' log weights.
        """
        strengths, answers = self.strengths(X), self.answers(X)
        outputs = np.einsum("sr,sr->s", strengths, answers)[:, np.newaxis]
        by_constant = (outputs - y[:, np.newaxis]) * strengths / len(X)
        by_firing = by_constant * (answers - outputs)
        uses = np.eye(len(self.terms.centres))[self.premises]
        by_membership = np.tensordot(by_firing, uses, axes=1).transpose(0, 2, 1)
        distances = self.terms.distances(X)
        by_centre = by_membership * distances / self.terms.widths
        return tuple(
            part.sum(axis=0) for part in (by_centre, by_centre * distances, by_constant, by_firing)
        )


def own_terms(n_rules: int, n_inputs: int) -> np.ndarray:
    """Premises in which no two rules share a term."""
    return np.tile(np.arange(n_rules)[:, np.newaxis], n_inputs)


def with_constant(X: np.ndarray) -> np.ndarray:
    """The inputs after a column of ones."""
    return np.column_stack([np.ones(len(X)), X])


def ridge(design: np.ndarray, y: np.ndarray, penalty: float) -> np.ndarray:
    """Penalised least squares, through the smaller of the two cross-product matrices."""
    penalty = max(penalty, RIDGE_FLOOR)
    if design.shape[1] > len(design):
        return design.T @ np.linalg.solve(design @ design.T + penalty * np.eye(len(design)), y)
    return np.linalg.solve(design.T @ design + penalty * np.eye(design.shape[1]), design.T @ y)


def descend(terms: list[Terms], gradients: list[tuple[np.ndarray, ...]], length: float) -> None:
    """Move the centres and widths of some terms a step of fixed length down their gradients."""
    norm = np.sqrt(sum(np.square(part).sum() for pair in gradients for part in pair))
    rate = length / max(norm, 1e-12)
    for moved, (by_centre, by_width) in zip(terms, gradients, strict=True):
        moved.centres = moved.centres - rate * by_centre
        moved.widths = np.maximum(moved.widths - rate * by_width, NARROWEST)
