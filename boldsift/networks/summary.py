"""Everything that is reported of a graph, at one threshold or across several."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from boldsift.networks.communities import find_communities, modularity, participation
from boldsift.networks.metrics import neighbour_pairs, node_metrics
from boldsift.networks.small_world import small_worldness
from boldsift.networks.thresholds import as_adjacency, threshold_graph


@dataclass(frozen=True, eq=False)
class GraphSummary:
    """One graph and its metrics."""

    adjacency: np.ndarray
    nodes: pd.DataFrame
    """The seven node metrics and ``participation``. An isolated node's ``path_length`` is NaN
    here, so that it enters no mean."""
    network: dict[str, float]
    """The means of ``nodes``, and the measures of the whole graph."""
    communities: np.ndarray


@dataclass(frozen=True, eq=False)
class Sweep:
    """Metrics at one threshold, or their areas under the curve across several."""

    graphs: list[GraphSummary]
    nodes: pd.DataFrame
    network: dict[str, float]


def describe_graph(
    adjacency: np.ndarray, weighted: bool = False, n_random: int = 10, random_state: int = 0
) -> GraphSummary:
    """Measure a graph's nodes, communities and whole.

    Parameters
    ----------
    adjacency, weighted
        As for :func:`graph_metrics`.
    n_random : int
        Random graphs for :func:`small_worldness`; 0 leaves it out.
    random_state : int
    """
    adjacency = as_adjacency(adjacency, weighted)
    communities = find_communities(adjacency, random_state)
    nodes = node_metrics(adjacency, weighted)
    nodes["path_length"][nodes["degree"] == 0] = np.nan
    nodes["participation"] = participation(adjacency, communities)
    sizes = np.bincount(_components(adjacency))
    pairs = neighbour_pairs(adjacency)
    network = {name: _mean(values) for name, values in nodes.items()}
    network["transitivity"] = nodes["clustering"] @ pairs / max(pairs.sum(), 1)
    network["modularity"] = modularity(adjacency, communities)
    network["components"] = int(np.count_nonzero(sizes))
    network["largest_component"] = int(sizes.max())
    if n_random:
        network["small_worldness"] = small_worldness(adjacency, n_random, random_state)
    return GraphSummary(adjacency, pd.DataFrame(nodes), network, communities)


def sweep_thresholds(
    correlation: np.ndarray,
    thresholds: Sequence[float] = (0.15,),
    by: str = "cost",
    weighted: bool = False,
    n_random: int = 10,
    random_state: int = 0,
) -> Sweep:
    """Describe the graph at each threshold, and integrate over them by the trapezoid rule.

    Parameters
    ----------
    correlation, by, weighted
        As for :func:`threshold_graph`.
    thresholds : sequence of float
        In rising order. With one, the metrics are returned as they are.
    n_random, random_state
        As for :func:`describe_graph`.
    """
    if np.ndim(thresholds) != 1 or not len(thresholds) or (np.diff(thresholds) <= 0).any():
        raise ValueError(f"thresholds must be a sequence of rising numbers, not {thresholds}.")
    graphs = [
        describe_graph(
            threshold_graph(correlation, threshold, by, weighted), weighted, n_random, random_state
        )
        for threshold in thresholds
    ]
    first = graphs[0]
    if len(graphs) == 1:
        return Sweep(graphs, first.nodes, first.network)
    nodes = np.trapezoid([graph.nodes.to_numpy(float) for graph in graphs], thresholds, axis=0)
    network = {
        name: float(np.trapezoid([graph.network[name] for graph in graphs], thresholds))
        for name in first.network
    }
    return Sweep(graphs, pd.DataFrame(nodes, columns=first.nodes.columns), network)


def _mean(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else np.nan


def _components(adjacency: np.ndarray) -> np.ndarray:
    """Label each node by the lowest node that it reaches."""
    nodes, neighbours = np.nonzero(adjacency)
    labels = np.arange(len(adjacency))
    while (labels[nodes] != labels[neighbours]).any():
        np.minimum.at(labels, nodes, labels[neighbours])
        labels = labels[labels]
    return labels
