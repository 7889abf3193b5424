import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat

from boldsift.networks import describe_graph, graph_metrics, participation, threshold_graph

GRAPHS = {
    **{
        f"random-{n}-{p}": nx.gnp_random_graph(n, p, seed=n)
        for n, p in [(12, 0.3), (30, 0.5), (64, 0.1), (65, 0.03), (40, 0.9), (140, 0.015)]
    },
    "disconnected": nx.disjoint_union_all([nx.wheel_graph(6), nx.path_graph(4), nx.path_graph(1)]),
    "empty": nx.empty_graph(5),
    "complete": nx.complete_graph(6),
    "path": nx.path_graph(70),
    "lattice": nx.convert_node_labels_to_integers(nx.grid_2d_graph(7, 8)),
    "star": nx.star_graph(70),
    "one": nx.empty_graph(1),
    "two": nx.path_graph(2),
}


def by_networkx(graph, weight=None, length=None):
    others = max(len(graph) - 1, 1)
    distances = [
        [d for d in nx.shortest_path_length(graph, node, weight=length).values() if d]
        for node in graph
    ]
    return pd.DataFrame(
        {
            "degree": [degree for _, degree in graph.degree(weight=weight)],
            "cost": [degree / others for _, degree in graph.degree(weight=weight)],
            "global_efficiency": [sum(1 / d for d in row) / others for row in distances],
            "local_efficiency": [
                nx.global_efficiency(graph.subgraph(graph[n]).copy()) for n in graph
            ],
            "betweenness": pd.Series(nx.betweenness_centrality(graph, weight=length)),
            "path_length": [np.mean(row or 0) for row in distances],
            "clustering": pd.Series(nx.clustering(graph, weight=weight)),
        }
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", GRAPHS)
def test_equals_networkx(name, weighted):
    found = graph_metrics(nx.to_numpy_array(GRAPHS[name]), weighted)
    pd.testing.assert_frame_equal(found, by_networkx(GRAPHS[name]), check_dtype=False, rtol=1e-10)


@pytest.mark.parametrize("seed", range(4))
def test_weighted_metrics_equal_networkx(seed):
    random = np.random.default_rng(seed)
    graph = nx.gnp_random_graph(35, [0.05, 0.3][seed % 2], seed=seed)
    weights = random.random(graph.size()) if seed < 2 else random.choice([1, 2, 4], graph.size())
    for (*_, edge), weight in zip(graph.edges(data=True), weights / weights.max(), strict=True):
        edge.update(weight=weight, length=1 / weight)
    pd.testing.assert_frame_equal(
        graph_metrics(nx.to_numpy_array(graph), weighted=True).drop(columns="local_efficiency"),
        by_networkx(graph, "weight", "length").drop(columns="local_efficiency"),
        check_dtype=False,
    )


def test_weights_and_self_loops_do_not_change_a_binary_graph():
    adjacency = nx.to_numpy_array(GRAPHS["random-12-0.3"])
    pd.testing.assert_frame_equal(
        graph_metrics(0.3 * adjacency + np.eye(12)), graph_metrics(adjacency.astype(bool))
    )


@pytest.mark.parametrize(
    "matrix", [np.ones((2, 3)), np.tri(3), -np.ones((3, 3)), np.full((3, 3), np.nan)]
)
def test_what_is_no_undirected_graph_is_refused(matrix):
    with pytest.raises(ValueError, match="must be"):
        graph_metrics(matrix)


def test_equals_the_brain_connectivity_toolbox(real_data):
    folder = real_data / "reference" / "bct"
    expected = pd.read_csv(folder / "expected.tsv", sep="\t", index_col="measure")["expected"]
    sample = loadmat(folder / "sample_data.mat")["adj"]

    def described(cost, weighted=True):
        return describe_graph(threshold_graph(sample, cost, weighted=weighted), weighted, 0)

    def check(measure, value, **tolerance):
        assert value == pytest.approx(float(expected[measure]), **tolerance), measure

    graph = described(0.23)
    check("sum of clustering_coef_wu", graph.nodes["clustering"].sum(), rel=1e-5)
    check("transitivity_wu", graph.network["transitivity"], rel=1e-5)
    graph = described(0.4, weighted=False)
    check("global efficiency, binary", graph.network["global_efficiency"], abs=1e-4)
    check("sum of local efficiency, binary", graph.nodes["local_efficiency"].sum(), abs=0.1)
    graph = described(0.4)
    check("global efficiency, weighted", graph.network["global_efficiency"], abs=1e-4)
    local = graph.nodes["local_efficiency"].sum()
    check("sum of local efficiency, weighted (Wang 2016)", local, abs=0.1)
    partition = loadmat(folder / "sample_partition.mat")["oci"].ravel()
    reference = loadmat(folder / "sample_pc.mat")["pc"].ravel()
    np.testing.assert_allclose(participation(graph.adjacency, partition), reference, atol=0.02)
    lengths = described(0.31).nodes["path_length"].sum() * (len(sample) - 1)
    check("sum of shortest path lengths (length = 1/weight)", lengths, rel=1e-5)
    graph = described(0.02)
    check("number of components", graph.network["components"])
    check("largest component size", graph.network["largest_component"])
