"""From a correlation matrix to a graph."""

import numpy as np


def threshold_graph(
    correlation: np.ndarray, threshold: float = 0.15, by: str = "cost", weighted: bool = False
) -> np.ndarray:
    """Keep the strongest positive correlations as edges.

    Parameters
    ----------
    correlation : ndarray of shape (n_nodes, n_nodes)
        Symmetric.
    threshold : float
    by : {"cost", "r", "z"}
        ``cost`` keeps that share of all pairs, ties going to the earlier pair; ``r`` and ``z``
        keep what is above that correlation or Fisher z.
    weighted : bool
        Keep each edge's correlation, in place of 1.
    """
    if by not in ("cost", "r", "z"):
        raise ValueError(f"by must be cost, r or z, not {by!r}.")
    upper = ~np.tri(len(correlation), dtype=bool)
    values = np.asarray(correlation, float)[upper]
    values = np.where(values > 0, values, 0)
    if by == "cost":
        keep = _largest(values, int(threshold * len(values) + 0.5))
    else:
        keep = values > (np.tanh(threshold) if by == "z" else threshold)
    adjacency = np.zeros(upper.shape)
    adjacency[upper] = keep * (values if weighted else values > 0)
    return adjacency + adjacency.T


def as_adjacency(matrix: np.ndarray, weighted: bool) -> np.ndarray:
    """Check an undirected graph, and return a float copy without self-loops."""
    adjacency = np.array(matrix, float, order="C")
    if adjacency.ndim != 2 or adjacency.shape[0] != adjacency.shape[1]:
        raise ValueError(f"The adjacency matrix must be square, not of shape {adjacency.shape}.")
    np.fill_diagonal(adjacency, 0)
    if not 0 <= adjacency.min(initial=0) <= adjacency.max(initial=0) < np.inf:
        raise ValueError("Edges must be finite and not negative. Use threshold_graph first.")
    if not weighted:
        np.sign(adjacency, out=adjacency)
    if np.array_equal(adjacency, adjacency.T):
        return adjacency
    if not np.allclose(adjacency, adjacency.T, atol=0):
        raise ValueError("The adjacency matrix must be symmetric: graphs are undirected.")
    return (adjacency + adjacency.T) / 2


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    if count <= 0 or count >= len(values):
        return np.full(len(values), count > 0)
    cut = np.partition(values, -count)[-count]
    keep = values > cut
    keep[np.flatnonzero(values == cut)[: count - keep.sum()]] = True
    return keep
