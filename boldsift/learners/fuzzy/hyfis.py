"""The hybrid neural fuzzy inference system: Wang-Mendel rules, tuned by backpropagation."""

import numpy as np

from boldsift.learners.fuzzy.base import FuzzyRegressor
from boldsift.learners.fuzzy.rules import RuleBase, Terms, descend
from boldsift.learners.fuzzy.wang_mendel import extract_rules


class HyFIS(FuzzyRegressor):
    """Wang-Mendel rules whose input and output terms are then tuned by gradient descent.

    The output is the centre of gravity of the fired output terms, so a wider term weighs more.

    Parameters
    ----------
    n_labels : int
        Labels on each input and on the output.
    n_epochs : int
    step_size : float
        The length of the first step. Steps shrink evenly to nothing.
    """

    def __init__(self, n_labels: int = 5, n_epochs: int = 50, step_size: float = 0.01) -> None:
        self.n_labels = n_labels
        self.n_epochs = n_epochs
        self.step_size = step_size

    def _learn(self, X: np.ndarray, y: np.ndarray) -> RuleBase:
        base, labels = extract_rules(X, y, self.n_labels)
        output = Terms.evenly_spaced(self.n_labels, 1)
        sharing = np.eye(self.n_labels)[labels].T
        for length in np.linspace(self.step_size, 0, self.n_epochs, endpoint=False):
            by_centre, by_width, by_constant, by_log_weight = base.gradients(X, y)
            by_output = (
                sharing @ by_constant[:, np.newaxis],
                sharing @ by_log_weight[:, np.newaxis] / output.widths,
            )
            descend([base.terms, output], [(by_centre, by_width), by_output], length)
            base.consequents = output.centres[labels]
            base.weights = output.widths[labels, 0] / output.widths.mean()
        return base
