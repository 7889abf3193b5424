"""Rules read straight from the samples (Wang and Mendel)."""

import numpy as np

from boldsift.learners.fuzzy.base import FuzzyRegressor
from boldsift.learners.fuzzy.rules import RuleBase, Terms


def extract_rules(
    X: np.ndarray, y: np.ndarray, n_labels: int, shape: str = "gaussian"
) -> tuple[RuleBase, np.ndarray]:
    """The rule base, and each rule's output label.

    Each sample proposes the rule of its best-fitting labels, to the degree of their memberships'
    product. Of the rules with one premise, that of the highest degree stays.
    """
    variables = np.column_stack([X, y])
    memberships = Terms.evenly_spaced(n_labels, variables.shape[1], shape).log_memberships(
        variables
    )
    by_degree = np.argsort(-memberships.max(axis=1).sum(axis=1), kind="stable")
    proposals = memberships.argmax(axis=1)[by_degree]
    premises, winners = np.unique(proposals[:, :-1], axis=0, return_index=True)
    outputs = proposals[winners, -1]
    terms = Terms.evenly_spaced(n_labels, X.shape[1], shape)
    return RuleBase(terms, premises, terms.centres[outputs, :1], labels=premises), outputs


class WangMendel(FuzzyRegressor):
    """Wang and Mendel's method: one rule for each occupied cell of an even partition.

    Parameters
    ----------
    n_labels : int
        Labels on each input and on the output.
    shape : {"gaussian", "triangle"}
    """

    def __init__(self, n_labels: int = 7, shape: str = "gaussian") -> None:
        self.n_labels = n_labels
        self.shape = shape

    def _learn(self, X: np.ndarray, y: np.ndarray) -> RuleBase:
        return extract_rules(X, y, self.n_labels, self.shape)[0]
