"""Small-worldness: clustering and path length against rewired graphs."""

import numba
import numpy as np

from boldsift.networks.binary_paths import path_sums
from boldsift.networks.metrics import neighbour_pairs
from boldsift.networks.thresholds import as_adjacency

_SWAPS_PER_EDGE = 5


def small_worldness(adjacency: np.ndarray, n_random: int = 10, random_state: int = 0) -> float:
    """Compute sigma, ``(C / C_random) / (L / L_random)``, of the binary graph.

    C is the mean clustering and L the mean distance between connected nodes. Sigma is NaN if
    the random graphs have no triangles.

    Parameters
    ----------
    adjacency : ndarray of shape (n_nodes, n_nodes)
    n_random : int
        How many random graphs with the same degrees to average.
    random_state : int
    """
    if n_random < 0:
        raise ValueError(f"n_random must be 0 or more, not {n_random}.")
    linked = as_adjacency(adjacency, weighted=False).astype(np.int8)
    if not (linked.any() and n_random):
        return np.nan
    random = np.random.default_rng(random_state)
    nulls = [_clustering_and_length(rewire(linked, random)) for _ in range(n_random)]
    clustering, length = _clustering_and_length(linked)
    null_clustering, null_length = np.mean(nulls, axis=0)
    return clustering / null_clustering * null_length / length if null_clustering else np.nan


def rewire(linked: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Swap the ends of random pairs of edges, which keeps every node's degree."""
    ends = np.column_stack(np.divmod(np.flatnonzero(np.triu(linked > 0)), len(linked))).ravel()
    rewired = linked.copy()
    _swap(rewired, ends, random.integers(len(ends), size=(_SWAPS_PER_EDGE * len(ends) // 2, 2)))
    return rewired


def _clustering_and_length(linked: np.ndarray) -> tuple[float, float]:
    edges = linked.astype(np.float32)
    closed = np.sum(edges @ edges.T * edges, axis=1, dtype=float)
    reach, total, _ = path_sums(linked).sum(axis=1)
    return np.mean(closed / np.maximum(neighbour_pairs(linked), 1)), total / reach


@numba.njit(cache=True, nogil=True)
def _swap(linked: np.ndarray, ends: np.ndarray, picks: np.ndarray) -> None:
    """Try each pair of places in ``ends``, where places 2k and 2k + 1 hold edge k."""
    for pick in range(len(picks)):
        first, second = picks[pick, 0], picks[pick, 1]
        a, b, c, d = ends[first ^ 1], ends[first], ends[second ^ 1], ends[second]
        if a != d and c != b and not (linked[a, d] | linked[c, b]):
            linked[a, b] = linked[b, a] = linked[c, d] = linked[d, c] = 0
            linked[a, d] = linked[d, a] = linked[c, b] = linked[b, c] = 1
            ends[first], ends[second] = d, b
