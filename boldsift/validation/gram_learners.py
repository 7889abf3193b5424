"""The learners that work from Gram matrices, and so serve all permutations at once."""

from typing import Any

import numpy as np

from boldsift.learners.ridge import centre_gram, penalty_unit, ridge_path
from boldsift.learners.svm_dual import decide, solve_classes, solve_outcomes, vote
from boldsift.validation.candidates import Candidates
from boldsift.validation.gram_search import GramScorer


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
        if coded.shape[2] == 1:
            return decide(solve_classes(known, coded * [-1, 1] > 0, self.costs), new)
        return vote(decide(solve_classes(known, coded > 0, self.costs), new), coded.shape[2])


def gram_scorer(candidates: Candidates, table: np.ndarray) -> GramScorer | None:
    """Make the scorer of the candidates' learner, if it has one."""
    if candidates.is_ridge:
        return RidgeScorer(table, np.array([point["alpha"] for point in candidates.grid], float))
    if costs := candidates.svm_costs:
        learner = candidates.new_learner({})
        return SupportVectorScorer(table, np.array(costs, float), learner, candidates.classify)
    return None
