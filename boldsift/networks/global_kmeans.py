"""Modified global k-means, which adds one centre at a time and finds their number itself."""

from numbers import Integral, Real
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted, check_scalar, validate_data

_BLOCK = 1024
_MAX_STEPS = 300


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
        X = validate_data(self, X, dtype=np.float64)
        mean = X.mean(axis=0)
        points = X - mean
        centres, labels, errors = _kmeans(points, np.zeros((1, X.shape[1])))
        inertias, history = [errors.sum()], [labels]
        while len(centres) < (self.max_clusters or len(X)) and inertias[-1] > 1e-12 * inertias[0]:
            trial = _kmeans(points, np.vstack([centres, _starting_point(points, errors)]))
            if inertias[-1] - trial[2].sum() < self.tol * inertias[0]:
                break
            centres, labels, errors = trial
            inertias.append(errors.sum())
            history.append(labels)
        self.n_clusters_ = len(centres)
        self.cluster_centers_ = centres + mean
        self.labels_ = labels
        self.inertias_ = np.array(inertias)
        self.inertia_ = float(inertias[-1])
        self.sizes_ = np.array([np.bincount(step, minlength=len(centres)) for step in history])
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Find the nearest centre of each row."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        return cdist(X, self.cluster_centers_, "sqeuclidean").argmin(axis=1)


def _squared_distances(centres: np.ndarray, points: np.ndarray) -> np.ndarray:
    squares = np.sum(centres**2, axis=1)[:, None] + np.einsum("ij,ij->i", points, points)
    return np.maximum(squares - 2 * centres @ points.T, 0)


def _attracted_centroids(starts: np.ndarray, points: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Average the points that are nearer to each start than to their own centre."""
    nearer = _squared_distances(starts, points) < errors
    counts = nearer.sum(axis=1, keepdims=True)
    return np.where(counts > 0, nearer @ points / np.maximum(counts, 1), starts)


def _starting_point(points: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Minimise ``sum(min(errors, squared distance to y))`` over y, trying every point."""
    lowest, start = np.inf, points[:1]
    for first in range(0, len(points), _BLOCK):
        candidates = _attracted_centroids(points[first : first + _BLOCK], points, errors)
        costs = np.minimum(_squared_distances(candidates, points), errors).sum(axis=1)
        if costs.min() < lowest:
            lowest, start = costs.min(), candidates[[costs.argmin()]]
    for _ in range(_MAX_STEPS):
        start, previous = _attracted_centroids(start, points, errors), start
        if np.array_equal(start, previous):
            break
    return start


def _kmeans(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Apply Lloyd's algorithm; return the centres, labels and each point's squared error."""
    labels = np.full(len(points), -1)
    for _ in range(_MAX_STEPS):
        distances = _squared_distances(centres, points)
        labels, previous = distances.argmin(axis=0), labels
        if np.array_equal(labels, previous):
            break
        members = labels == np.arange(len(centres))[:, None]
        counts = members.sum(axis=1, keepdims=True)
        centres = np.where(counts > 0, members @ points / np.maximum(counts, 1), centres)
    return centres, labels, distances.min(axis=0)
