"""The dynamic evolving neural-fuzzy inference system, in its offline form."""

import numpy as np

from boldsift.learners.fuzzy.base import FuzzyRegressor
from boldsift.learners.fuzzy.rules import RIDGE_FLOOR, RuleBase, ridge, with_constant


def evolving_clusters(X: np.ndarray, largest_radius: float) -> np.ndarray:
    """The centres of the evolving clustering method, after one pass over the samples.

    A sample outside every cluster joins the one that has least far to stretch, which moves towards
    it. If that would pass the largest radius, it starts a cluster. Distances are root mean squares.
    """
    centres, radii, count = X.copy(), np.zeros(len(X)), 1
    for sample in X[1:]:
        distances = np.sqrt(np.square(centres[:count] - sample).mean(axis=1))
        if np.any(distances <= radii[:count]):
            continue
        nearest = np.argmin(distances + radii[:count])
        radius = (distances[nearest] + radii[nearest]) / 2
        if radius > largest_radius:
            centres[count] = sample
            count += 1
        else:
            centres[nearest] = sample + (centres[nearest] - sample) * radius / distances[nearest]
            radii[nearest] = radius
    return centres[:count]


class DENFIS(FuzzyRegressor):
    """A linear rule at each evolving cluster. A sample is answered by its few strongest rules.

    Parameters
    ----------
    radius : float
        The largest radius of a cluster.
    spread : float
        Half the base of a triangular term, in radii.
    n_firing : int
        Rules that answer for a sample.
    penalty : float
        Pulls each rule's consequent towards the linear regression on all samples.
    """

    def __init__(
        self, radius: float = 0.15, spread: float = 2.0, n_firing: int = 3, penalty: float = 0.1
    ) -> None:
        self.radius = radius
        self.spread = spread
        self.n_firing = n_firing
        self.penalty = penalty

    def _learn(self, X: np.ndarray, y: np.ndarray) -> RuleBase:
        centres = evolving_clusters(X, self.radius)
        base = RuleBase.around(centres, self.spread * self.radius, "triangle")
        base.n_firing = self.n_firing
        inputs = with_constant(X)
        plane = ridge(inputs, y, RIDGE_FLOOR)
        residuals = y - inputs @ plane
        # Each rule is a regression of its own, on the samples weighted by its share in them.
        base.consequents = plane + np.array(
            [
                ridge(inputs * roots[:, np.newaxis], residuals * roots, self.penalty)
                for roots in np.sqrt(base.strengths(X)).T
            ]
        )
        return base
