"""The search of modified global k-means. It is apart from the estimator, to load quickly."""

from dataclasses import dataclass

import numpy as np

_BLOCK = 1024
_MAX_STEPS = 300


@dataclass(frozen=True, eq=False)
class Clustering:
    """The attributes of a fitted :class:`~boldsift.networks.GlobalKMeans`."""

    centres: np.ndarray
    labels: np.ndarray
    inertias: np.ndarray
    sizes: np.ndarray


def add_centres(rows: np.ndarray, tolerance: float, most: int | None) -> Clustering:
    """Add centres while each lowers the sum of squares by a share of at least ``tolerance``."""
    mean = rows.mean(axis=0)
    points = rows - mean
    centres, labels, errors = _kmeans(points, np.zeros((1, rows.shape[1])))
    inertias, history = [errors.sum()], [labels]
    while len(centres) < (most or len(rows)) and inertias[-1] > 1e-12 * inertias[0]:
        trial = _kmeans(points, np.vstack([centres, _starting_point(points, errors)]))
        if inertias[-1] - trial[2].sum() < tolerance * inertias[0]:
            break
        centres, labels, errors = trial
        inertias.append(errors.sum())
        history.append(labels)
    sizes = np.array([np.bincount(step, minlength=len(centres)) for step in history])
    return Clustering(centres + mean, labels, np.array(inertias), sizes)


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
