"""Modified global k-means, which adds one centre at a time and finds their number itself."""

from numbers import Integral, Real
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted, check_scalar, validate_data

from boldsift.networks.centres import add_centres


class GlobalKMeans(ClusterMixin, BaseEstimator):
    """Modified global k-means. It is deterministic.

    Each new centre starts where it lowers the sum of squares most with the other centres held
    still; k-means then refines them all.

    Parameters
    ----------
    tol : float
        A centre is kept only if it lowers the sum of squares by at least this share of the sum
        about the mean. The first that does not ends the search.
    max_clusters : int, optional
        Stop at this many clusters.

    Attributes
    ----------
    n_clusters_ : int
    cluster_centers_ : ndarray of shape (n_clusters_, n_features)
        In the order in which they were added.
    labels_ : ndarray of shape (n_samples,)
    inertia_ : float
        The sum of squared distances to the nearest centre.
    inertias_ : ndarray of shape (n_clusters_,)
        That sum with 1, 2, ... centres.
    sizes_ : ndarray of shape (n_clusters_, n_clusters_)
        Row k - 1 holds each cluster's size when there were k. A stable cluster keeps its size.
    """

    def __init__(self, tol: float = 0.01, max_clusters: int | None = None) -> None:
        self.tol = tol
        self.max_clusters = max_clusters

    def fit(self, X: np.ndarray, y: None = None) -> Self:
        """Cluster the rows of ``X``."""
        check_scalar(self.tol, "tol", Real, min_val=0)
        if self.max_clusters is not None:
            check_scalar(self.max_clusters, "max_clusters", Integral, min_val=1)
        found = add_centres(validate_data(self, X, dtype=np.float64), self.tol, self.max_clusters)
        self.cluster_centers_, self.n_clusters_ = found.centres, len(found.centres)
        self.labels_, self.sizes_ = found.labels, found.sizes
        self.inertias_, self.inertia_ = found.inertias, float(found.inertias[-1])
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Find the nearest centre of each row."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        return cdist(X, self.cluster_centers_, "sqeuclidean").argmin(axis=1)
