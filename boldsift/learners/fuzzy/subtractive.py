"""Rules from subtractive clustering, refined by fuzzy c-means."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.utils import gen_batches

from boldsift.learners.fuzzy.base import FuzzyRegressor
from boldsift.learners.fuzzy.rules import RuleBase

# A new centre lowers the potential over this many radii, which keeps the next one away.
SQUASH = 1.5
MOST_REFINEMENTS = 100


def subtractive_centres(
    points: np.ndarray, radius: float, accept_ratio: float, reject_ratio: float, most: int
) -> np.ndarray:
    """Take the densest point as a centre, subtract its neighbourhood's potential, and repeat."""

    def closeness(some: np.ndarray, reach: float) -> np.ndarray:
        return np.exp(-4 * cdist(some, points, "sqeuclidean") / reach**2)

    blocks = gen_batches(len(points), 1024)
    potentials = np.concatenate([closeness(points[rows], radius).sum(axis=1) for rows in blocks])
    highest = potentials.max()
    chosen: list[int] = []
    while len(chosen) < most:
        best = int(potentials.argmax())
        ratio = potentials[best] / highest
        if chosen and ratio <= reject_ratio:
            break
        # A middling candidate must make up in distance what it lacks in potential.
        is_middling = chosen and ratio <= accept_ratio
        if is_middling and ratio + cdist(points[[best]], points[chosen]).min() / radius < 1:
            potentials[best] = 0
        else:
            chosen.append(best)
            potentials -= potentials[best] * closeness(points[[best]], SQUASH * radius)[0]
    return points[chosen]


def fuzzy_c_means(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Move the centres to rest under fuzzy c-means with exponent 2."""
    for _ in range(MOST_REFINEMENTS):
        nearness = 1 / np.maximum(cdist(centres, points, "sqeuclidean"), 1e-12)
        weights = np.square(nearness / nearness.sum(axis=0))
        previous, centres = centres, weights @ points / weights.sum(axis=1, keepdims=True)
        if np.abs(centres - previous).max() < 1e-5:
            break
    return centres


class SubtractiveClustering(FuzzyRegressor):
    """One rule for each cluster of inputs and output together, with linear consequents.

    Parameters
    ----------
    radius : float
        The reach of a cluster.
    accept_ratio, reject_ratio : float
        A candidate is always a centre above the first share of the highest potential, and the
        search ends at the second.
    penalty : float
        Pulls each rule's consequent towards the linear regression on all samples.
    max_rules : int
    """

    def __init__(
        self,
        radius: float = 0.5,
        accept_ratio: float = 0.5,
        reject_ratio: float = 0.15,
        penalty: float = 0.1,
        max_rules: int = 64,
    ) -> None:
        self.radius = radius
        self.accept_ratio = accept_ratio
        self.reject_ratio = reject_ratio
        self.penalty = penalty
        self.max_rules = max_rules

    def _learn(self, X: np.ndarray, y: np.ndarray) -> RuleBase:
        points = np.column_stack([X, y])
        centres = subtractive_centres(
            points, self.radius, self.accept_ratio, self.reject_ratio, self.max_rules
        )
        base = RuleBase.around(fuzzy_c_means(points, centres)[:, :-1], self.radius / np.sqrt(8))
        base.fit_consequents(X, y, self.penalty)
        return base
