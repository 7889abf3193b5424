"""The adaptive neuro-fuzzy inference system: a first-order Sugeno model with hybrid learning."""

import numpy as np

from boldsift.learners.fuzzy.base import FuzzyRegressor
from boldsift.learners.fuzzy.rules import RuleBase, Terms, descend


class ANFIS(FuzzyRegressor):
    """Rules on a grid, with linear consequents.

    Each epoch solves for the consequents by least squares, and then moves the Gaussian terms one
    step down the error's gradient.

    Parameters
    ----------
    n_labels : int
        Labels on each input.
    n_epochs : int
    step_size : float
        The length of the first step. Steps shrink evenly to nothing.
    penalty : float
        Pulls each rule's consequent towards the linear regression on all samples.
    max_rules : int
        Only the fullest cells of the grid get a rule, and an empty cell never does.
    """

    def __init__(
        self,
        n_labels: int = 2,
        n_epochs: int = 20,
        step_size: float = 0.01,
        penalty: float = 0.01,
        max_rules: int = 64,
    ) -> None:
        self.n_labels = n_labels
        self.n_epochs = n_epochs
        self.step_size = step_size
        self.penalty = penalty
        self.max_rules = max_rules

    def _learn(self, X: np.ndarray, y: np.ndarray) -> RuleBase:
        terms = Terms.evenly_spaced(self.n_labels, X.shape[1])
        cells, counts = np.unique(
            terms.log_memberships(X).argmax(axis=1), axis=0, return_counts=True
        )
        premises = cells[np.sort(np.argsort(-counts, kind="stable")[: self.max_rules])]
        base = RuleBase(terms, premises, np.zeros((len(premises), 1)), labels=premises)
        base.fit_consequents(X, y, self.penalty)
        for length in np.linspace(self.step_size, 0, self.n_epochs, endpoint=False):
            descend([terms], [base.gradients(X, y)[:2]], length)
            base.fit_consequents(X, y, self.penalty)
        return base
