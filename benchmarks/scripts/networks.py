"""Graph metrics and modules of parcel series, with igraph and scikit-learn."""

from functools import partial
from pathlib import Path

import igraph
import numpy as np
import pandas as pd

from benchmarks.scripts import each

COST = 0.15
ROUNDS = 10


def find_tables(study: Path) -> list[Path]:
    return sorted(study.glob("sub-*/func/*_stat-mean_timeseries.tsv"))


def as_graph(adjacency: np.ndarray) -> igraph.Graph:
    return igraph.Graph(len(adjacency), np.argwhere(np.triu(adjacency, 1)).tolist())


def igraph_metrics(graph: igraph.Graph) -> dict[str, list[float]]:
    local = [graph.induced_subgraph(near).harmonic_centrality() for near in graph.get_adjlist()]
    pairs = (graph.vcount() - 1) * (graph.vcount() - 2) / 2
    return {
        "global_efficiency": graph.harmonic_centrality(),
        "local_efficiency": [np.mean(values) if len(values) > 1 else 0 for values in local],
        "betweenness": [count / pairs for count in graph.betweenness()],
        "clustering": graph.transitivity_local_undirected(mode="zero"),
    }


def _clustering_over_length(graph: igraph.Graph) -> float:
    return graph.transitivity_avglocal_undirected(mode="zero") / graph.average_path_length()


def _graph(out: Path, table: Path) -> None:
    matrix = np.corrcoef(pd.read_csv(table, sep="\t").to_numpy().T)
    graph = as_graph(matrix > np.quantile(matrix[np.triu_indices_from(matrix, 1)], 1 - COST))
    nodes = pd.DataFrame(igraph_metrics(graph))
    best = max((graph.community_multilevel() for _ in range(10)), key=lambda found: found.q)
    ratios, rewired = [], graph.copy()
    for _ in range(10):
        rewired.rewire(5 * graph.ecount())
        ratios.append(_clustering_over_length(rewired))
    small_world = _clustering_over_length(graph) / np.mean(ratios)
    nodes = nodes.assign(community=best.membership, modularity=best.q, small_world=small_world)
    nodes.to_csv(out / table.name, sep="\t")


def graph(study: Path, out: Path) -> None:
    each(partial(_graph, out), find_tables(study), ROUNDS)


def kmeans_modules(points: np.ndarray) -> np.ndarray:
    """Add centres until one explains under 1% more, with the ten restarts that k-means needs."""
    from sklearn.cluster import KMeans

    models = [KMeans(1).fit(points)]
    while True:
        model = KMeans(len(models) + 1, n_init=10, random_state=0).fit(points)
        if models[-1].inertia_ - model.inertia_ < 0.01 * models[0].inertia_:
            return models[-1].labels_
        models.append(model)


def _modules(out: Path, table: Path) -> None:
    series = pd.read_csv(table, sep="\t")
    labels = kmeans_modules(((series - series.mean()) / series.std()).to_numpy().T)
    np.savetxt(out / table.name, labels[:, None] == labels, "%d", "\t")


def modules(study: Path, out: Path) -> None:
    import sklearn.cluster  # noqa: F401  Loaded once, and not in the part that is scaled up.

    each(partial(_modules, out), find_tables(study), ROUNDS)
