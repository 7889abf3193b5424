"""Shortest paths of a weighted graph, where an edge's length is the inverse of its weight."""

import numba
import numpy as np

_TIE = 1e-12


def edge_lengths(weights: np.ndarray) -> np.ndarray:
    """Invert the weights; where there is no edge, the length is infinite."""
    return np.divide(1, weights, out=np.full(weights.shape, np.inf), where=weights > 0)


@numba.njit(cache=True, nogil=True)
def shortest_distances(lengths: np.ndarray) -> np.ndarray:
    """Apply Floyd and Warshall's algorithm."""
    distances = lengths.copy()
    for node in range(len(lengths)):
        distances[node, node] = 0
    for via in range(len(lengths)):
        onward = distances[via].copy()
        for start in range(len(lengths)):
            row, first_leg = distances[start], distances[start, via]
            for end in range(len(lengths)):
                detour = first_leg + onward[end]
                row[end] = detour if detour < row[end] else row[end]
    return distances


def path_sums(distances: np.ndarray) -> np.ndarray:
    """Give three rows: the nodes that each node reaches, their summed distances and inverses."""
    finite = np.where(np.isfinite(distances), distances, 0)
    return np.sum([finite > 0, finite, _inverses(distances)], axis=2)


def local_sums(weights: np.ndarray) -> np.ndarray:
    """Sum, for each node, the inverse distances among its neighbours, as Wang et al. weigh them."""
    roots = np.cbrt(weights)
    lengths = edge_lengths(roots)
    sums = np.zeros(len(weights))
    for node, row in enumerate(roots):
        near = np.flatnonzero(row)
        distances = shortest_distances(lengths[np.ix_(near, near)])
        sums[node] = row[near] @ _inverses(distances) @ row[near]
    return sums


def dependencies(lengths: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Sum, for each node, its share of the shortest paths between ordered pairs of others."""
    nodes, neighbours = np.nonzero(np.isfinite(lengths))
    starts = np.searchsorted(nodes, np.arange(len(lengths) + 1))
    order = np.argsort(distances, axis=1)
    return _brandes(starts, neighbours.copy(), lengths[nodes, neighbours], distances, order)


def _inverses(distances: np.ndarray) -> np.ndarray:
    return np.divide(1, distances, out=np.zeros(distances.shape), where=distances > 0)


@numba.njit(cache=True, nogil=True)
def _brandes(
    starts: np.ndarray,
    neighbours: np.ndarray,
    lengths: np.ndarray,
    distances: np.ndarray,
    order: np.ndarray,
) -> np.ndarray:
    totals = np.zeros(len(order))
    steps = np.zeros((len(neighbours), 2), np.int64)
    for source in range(len(order)):
        distance, paths, beyond = distances[source], np.zeros(len(order)), np.zeros(len(order))
        paths[source] = 1
        n_steps = 0
        for node in order[source, 1:]:
            if distance[node] == np.inf:
                break
            for edge in range(starts[node], starts[node + 1]):
                before = neighbours[edge]
                if distance[before] + lengths[edge] <= distance[node] * (1 + _TIE):
                    paths[node] += paths[before]
                    steps[n_steps, 0], steps[n_steps, 1] = before, node
                    n_steps += 1
        for step in range(n_steps - 1, -1, -1):
            before, node = steps[step, 0], steps[step, 1]
            if before != source:
                share = paths[before] / paths[node] * (1 + beyond[node])
                beyond[before] += share
                totals[before] += share
    return totals
