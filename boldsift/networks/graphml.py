"""Export of a graph for Gephi, Cytoscape, igraph or networkx."""

from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

from boldsift.dataset.files import atomic_path
from boldsift.networks.thresholds import as_adjacency


def write_graphml(path: Path | str, adjacency: np.ndarray, nodes: pd.DataFrame) -> Path:
    """Write an undirected graph as GraphML.

    Parameters
    ----------
    path : Path or str
    adjacency : ndarray of shape (n_nodes, n_nodes)
        Symmetric and not negative. The entries off its diagonal become the edges' ``weight``.
    nodes : pandas.DataFrame
        The index names the nodes, and the columns become their attributes where not missing.
    """
    adjacency = as_adjacency(adjacency, weighted=True)
    if len(nodes) != len(adjacency) or not nodes.index.is_unique:
        raise ValueError(f"nodes must have {len(adjacency)} rows, each with a name of its own.")
    graph = nx.from_numpy_array(adjacency, nodelist=list(nodes.index))
    for column, values in nodes.items():
        nx.set_node_attributes(graph, values.dropna().to_dict(), column)
    with atomic_path(Path(path)) as partial:
        nx.write_graphml(graph, partial)
    return Path(path)
