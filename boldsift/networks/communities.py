"""Communities of a graph, their modularity, and each node's participation in them."""

import numba
import numpy as np

from boldsift.arrays import as_labels
from boldsift.networks.thresholds import as_adjacency

_RESTARTS = 10


def find_communities(adjacency: np.ndarray, random_state: int = 0) -> np.ndarray:
    """Partition a graph by the Louvain method, keeping the best of ten random orders.

    Parameters
    ----------
    adjacency : ndarray of shape (n_nodes, n_nodes)
        Symmetric weights.
    random_state : int

    Returns
    -------
    ndarray of shape (n_nodes,)
        Labels from 0. An isolated node is a community of its own.
    """
    gains = _modularity_matrix(as_adjacency(adjacency, weighted=True))
    random = np.random.default_rng(random_state)
    attempts = [_louvain(gains, random) for _ in range(_RESTARTS)]
    return max(attempts, key=lambda attempt: round(attempt[0], 12))[1]


def modularity(adjacency: np.ndarray, labels: np.ndarray) -> float:
    """Compute Newman's Q from each node's community; 0 for a graph with no edges."""
    gains = _modularity_matrix(as_adjacency(adjacency, weighted=True))
    labels = as_labels(labels, "labels", len(gains))
    return float(gains[np.equal.outer(labels, labels)].sum())


def participation(adjacency: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Compute how evenly each node's edges spread over communities; 0 for an isolated node."""
    adjacency = as_adjacency(adjacency, weighted=True)
    labels = as_labels(labels, "labels", len(adjacency))
    towards = adjacency @ np.equal.outer(labels, np.unique(labels))
    total = towards.sum(axis=1)
    shares = towards / np.where(total > 0, total, 1)[:, None]
    return np.where(total > 0, 1 - np.sum(shares**2, axis=1), 0)


def _modularity_matrix(adjacency: np.ndarray) -> np.ndarray:
    shares = adjacency / (adjacency.sum() or 1)
    return shares - np.outer(shares.sum(axis=1), shares.sum(axis=1))


def _louvain(gains: np.ndarray, random: np.random.Generator) -> tuple[float, np.ndarray]:
    labels = np.arange(len(gains))
    while True:
        moved, towards = np.arange(len(gains)), gains.copy()
        _move_nodes(gains, random.permutation(len(gains)), moved, towards)
        used, moved = np.unique(moved, return_inverse=True)
        if len(used) == len(gains):
            return float(np.trace(gains)), labels
        labels = moved[labels]
        gains = towards[used] @ np.eye(len(used))[moved]


@numba.njit(cache=True, nogil=True)
def _move_nodes(
    gains: np.ndarray, order: np.ndarray, labels: np.ndarray, towards: np.ndarray
) -> None:
    """Move nodes until none gains. ``towards[c, i]`` sums node i's gains with community c."""
    moving = True
    while moving:
        moving = False
        for node in order:
            own = best = labels[node]
            highest = towards[own, node] - gains[node, node] + 1e-12
            for community in range(len(order)):
                if community != own and towards[community, node] > highest:
                    best, highest = community, towards[community, node]
            if best != own:
                labels[node], moving = best, True
                for other in range(len(order)):
                    towards[own, other] -= gains[node, other]
                    towards[best, other] += gains[node, other]
