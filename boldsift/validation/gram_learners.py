"""The learners that work from Gram matrices, and so serve all permutations at once."""

from typing import Any

import numpy as np

from boldsift.learners.logistic_dual import solve_logistic
from boldsift.learners.ridge import centre_gram, penalty_unit, ridge_path
from boldsift.learners.svm_dual import decide, solve_classes, solve_outcomes, vote
from boldsift.validation.candidates import Candidates
from boldsift.validation.gram_search import GramScorer


def _members(coded: np.ndarray) -> np.ndarray:
    """Whether each row is of each class."""
    return coded * [-1, 1] > 0 if coded.shape[2] == 1 else coded > 0


class RidgeScorer(GramScorer):
    """Ridge at each of several penalties."""

    def __init__(self, table: np.ndarray, penalties: np.ndarray) -> None:
        super().__init__(table)
        self.penalties = penalties

    def _from_grams(self, grams: np.ndarray, coded: np.ndarray) -> np.ndarray:
        # With a matrix for each permutation, a few solves cost less than eigenvectors.
        n_fit, means = coded.shape[1], coded.mean(axis=1, keepdims=True)
        system, new = np.split(centre_gram(grams, n_fit), [n_fit], axis=1)
        diagonal = np.einsum("...ii->...i", system)
        unpenalised, unit = diagonal.copy(), penalty_unit(system, n_fit)[:, None]
        scores = []
        for penalty in self.penalties:
            diagonal[:] = unpenalised + penalty * unit
            scores.append(new @ np.linalg.solve(system, coded - means) + means)
        return np.stack(scores, axis=1)

    def every_column(self, fit: np.ndarray, held: np.ndarray, coded: np.ndarray) -> np.ndarray:
        """Score with the whole table, by one factorisation of its shorter side."""
        means = coded.mean(axis=1, keepdims=True)
        if self.table.shape[1] < len(fit):
            centred = self.table - self.table[fit].mean(axis=0, dtype=float)
            known, new = centred[fit], centred[held]
            gram, targets = known.T @ known, known.T @ (coded - means)
        else:
            centred = centre_gram(self._gram[np.ix_(np.append(fit, held), fit)], len(fit))
            gram, new, targets = centred[: len(fit)], centred[len(fit) :], coded - means
        columns = targets.transpose(1, 0, 2).reshape(len(gram), -1)
        scores = ridge_path(gram, new, columns, self.penalties * penalty_unit(gram, len(fit)))
        scores = scores.reshape(len(self.penalties), len(new), len(coded), coded.shape[2])
        return scores.transpose(2, 0, 1, 3) + means[:, None]


class SupportVectorScorer(GramScorer):
    """A support vector machine with the kernel of ``learner``, at each of several costs."""

    def __init__(self, table: np.ndarray, costs: np.ndarray, learner: Any, classify: bool) -> None:
        super().__init__(table)
        self.costs, self.learner, self.classify = costs, learner, classify

    def _kernels(self, grams: np.ndarray, n_fit: int) -> np.ndarray:
        products = grams[..., :n_fit].astype(float)
        if self.learner.kernel == "linear":
            return products
        # This is gamma="scale", since prepared columns are centred.
        squares = np.einsum("...ii->...i", grams)[..., None]
        gamma = 1 / penalty_unit(products[:, :n_fit], n_fit)[:, None, None]
        if self.learner.kernel == "poly":
            return (gamma * products + self.learner.coef0) ** self.learner.degree
        return np.exp(gamma * (2 * products - squares - squares[:, :n_fit].swapaxes(1, 2)))

    def _from_grams(self, grams: np.ndarray, coded: np.ndarray) -> np.ndarray:
        known, new = np.split(self._kernels(grams, coded.shape[1]), [coded.shape[1]], axis=1)
        if not self.classify:
            return decide(solve_outcomes(known, coded[..., 0], self.costs), new)
        decisions = decide(solve_classes(known, _members(coded), self.costs), new)
        return decisions if coded.shape[2] == 1 else vote(decisions, coded.shape[2])


class LogisticScorer(GramScorer):
    """Logistic regression at each of several costs."""

    def __init__(self, table: np.ndarray, costs: np.ndarray) -> None:
        super().__init__(table)
        self.costs = costs

    def _from_grams(self, grams: np.ndarray, coded: np.ndarray) -> np.ndarray:
        n_fit = coded.shape[1]
        known, new = np.split(centre_gram(grams, n_fit), [n_fit], axis=1)
        return decide(solve_logistic(known, _members(coded), self.costs), new)


class NeighbourScorer(GramScorer):
    """The mean target of the nearest fit rows, for each of several counts; or of all, if fewer."""

    def __init__(self, table: np.ndarray, counts: np.ndarray, classify: bool) -> None:
        super().__init__(table)
        self.counts, self.classify = counts, classify

    def _from_grams(self, grams: np.ndarray, coded: np.ndarray) -> np.ndarray:
        n_fit = coded.shape[1]
        # A held row's own length adds the same to all its distances.
        distances = np.einsum("...ii->...i", grams)[:, None, :n_fit] - 2 * grams[:, n_fit:, :n_fit]
        nearest = distances.argsort(axis=2, kind="stable")
        votes = np.where(coded > 0, 1.0, -1.0) if self.classify else coded
        permutations = np.arange(len(coded))[:, None, None]
        means = [votes[permutations, nearest[..., :count]].mean(axis=2) for count in self.counts]
        return np.stack(means, axis=1)


def gram_scorer(candidates: Candidates, table: np.ndarray) -> GramScorer | None:
    """Make the scorer of the candidates' learner, if it has one."""
    if candidates.is_ridge:
        return RidgeScorer(table, np.array([point["alpha"] for point in candidates.grid], float))
    if not len(values := np.array(candidates.gram_values)):
        return None
    if candidates.learner == "knn":
        return NeighbourScorer(table, values, candidates.classify)
    if candidates.learner == "logistic":
        return LogisticScorer(table, values)
    return SupportVectorScorer(table, values, candidates.new_learner({}), candidates.classify)
