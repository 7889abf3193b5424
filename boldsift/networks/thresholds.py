"""From a correlation matrix to a graph."""

import numpy as np


def threshold_graph(
    correlation: np.ndarray, threshold: float = 0.15, by: str = "cost", weighted: bool = False
) -> np.ndarray:
    """Keep the strongest positive correlations as edges.

    Parameters
    ----------
    correlation : ndarray of shape (n_nodes, n_nodes)
        Symmetric. The diagonal is ignored, and NaN is no edge.
    threshold : float
        From 0; at most 1 for ``cost`` and ``r``.
    by : {"cost", "r", "z"}
        ``cost`` keeps that share of all pairs, ties going to the earlier pair; ``r`` and ``z``
        keep what is above that correlation or Fisher z.
    weighted : bool
        Keep each edge's correlation, in place of 1.
    """
    if by not in ("cost", "r", "z"):
        raise ValueError(f"by must be cost, r or z, not {by!r}.")
    highest = np.inf if by == "z" else 1
    if not 0 <= threshold <= highest:
        raise ValueError(f"A threshold by {by} must be from 0 to {highest}, not {threshold}.")
    positive = as_adjacency(np.fmax(np.asarray(correlation, float), 0), weighted=True)
    upper = ~np.tri(len(positive), dtype=bool)
    values = positive[upper]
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
    if adjacency.ndim != 2 or adjacency.shape[0] != adjacency.shape[1] or not adjacency.size:
        raise ValueError(
            f"A graph's matrix must be square and not empty, not of shape {adjacency.shape}."
        )
    np.fill_diagonal(adjacency, 0)
    if not 0 <= adjacency.min() <= adjacency.max() < np.inf:
        raise ValueError("Edges must be finite and not negative. Use threshold_graph first.")
    if not weighted:
        np.sign(adjacency, out=adjacency)
    if np.array_equal(adjacency, adjacency.T):
        return adjacency
    if not np.allclose(adjacency, adjacency.T, atol=1e-6 * adjacency.max()):
        raise ValueError("A graph's matrix must be symmetric: graphs are undirected.")
    return (adjacency + adjacency.T) / 2


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    if count <= 0 or count >= len(values):
        return np.full(len(values), count > 0)
    cut = np.partition(values, -count)[-count]
    keep = values > cut
    keep[np.flatnonzero(values == cut)[: count - keep.sum()]] = True
    return keep
