"""The seven metrics of each node of a graph."""

import numpy as np
import pandas as pd

from boldsift.networks import binary_paths, weighted_paths
from boldsift.networks.thresholds import as_adjacency


def graph_metrics(adjacency: np.ndarray, weighted: bool = False) -> pd.DataFrame:
    """Measure each node of an undirected graph.

    Parameters
    ----------
    adjacency : ndarray of shape (n_nodes, n_nodes)
        Symmetric and not negative. The diagonal is ignored.
    weighted : bool
        Use the weights, with their inverses as lengths. Otherwise every entry above 0 is an edge.

    Returns
    -------
    pandas.DataFrame
        A row for each node, with columns ``degree``, ``cost``, ``global_efficiency``,
        ``local_efficiency``, ``betweenness``, ``path_length`` and ``clustering``. A node that
        cannot be reached adds 0 to efficiency and is left out of ``path_length``. Every metric of
        an isolated node is 0.
    """
    return pd.DataFrame(node_metrics(as_adjacency(adjacency, weighted), weighted))


def node_metrics(adjacency: np.ndarray, weighted: bool) -> dict[str, np.ndarray]:
    """Compute the columns of :func:`graph_metrics` for a matrix that has been checked."""
    if weighted:
        lengths = weighted_paths.edge_lengths(adjacency)
        distances = weighted_paths.shortest_distances(lengths)
        reach, total, inverse = weighted_paths.path_sums(distances)
        local = weighted_paths.local_sums(adjacency)
        between = weighted_paths.dependencies(lengths, distances)
        roots = np.cbrt(adjacency)
        two_steps = roots @ roots
    else:
        linked = adjacency.astype(np.int8)
        reach, total, inverse = binary_paths.path_sums(linked)
        local = binary_paths.local_sums(linked)
        roots, two_steps = adjacency, adjacency @ adjacency.T
        between = binary_paths.dependencies(adjacency, two_steps, reach)
    others = max(len(adjacency) - 1, 1)
    pairs = np.maximum(neighbour_pairs(adjacency), 1)
    degree = adjacency.sum(axis=1)
    return {
        "degree": degree if weighted else degree.astype(int),
        "cost": degree / others,
        "global_efficiency": inverse / others,
        "local_efficiency": local / pairs,
        "betweenness": between / max(others * (others - 1), 1),
        "path_length": total / np.maximum(reach, 1),
        "clustering": np.einsum("ij,ij->i", two_steps, roots) / pairs,
    }


def neighbour_pairs(adjacency: np.ndarray) -> np.ndarray:
    """Count the ordered pairs of each node's neighbours."""
    degree = np.count_nonzero(adjacency, axis=1)
    return degree * (degree - 1)
