import networkx as nx
import numpy as np
import pandas as pd
import pytest

from boldsift.networks import (
    describe_graph,
    find_communities,
    graph_metrics,
    modularity,
    participation,
    small_worldness,
    sweep_thresholds,
    threshold_graph,
    write_graphml,
)
from boldsift.networks.small_world import rewire

CORRELATION = np.corrcoef(np.random.default_rng(0).normal(size=(40, 30)))


def test_a_cost_keeps_that_share_of_the_strongest_edges():
    adjacency = threshold_graph(CORRELATION, 0.15)
    assert adjacency.sum() == 0.15 * 40 * 39
    assert CORRELATION[adjacency > 0].min() > CORRELATION[adjacency + np.eye(40) == 0].max()
    assert threshold_graph(np.ones((5, 5)), 0.3).sum() == 6


def test_thresholds_by_r_and_z_agree_and_never_keep_a_negative_edge():
    by_r = threshold_graph(CORRELATION, 0.3, "r", weighted=True)
    np.testing.assert_allclose(by_r, CORRELATION * (CORRELATION > 0.3) - np.eye(40), atol=1e-12)
    np.testing.assert_array_equal(threshold_graph(CORRELATION, np.arctanh(0.3), "z"), by_r > 0)
    assert CORRELATION[threshold_graph(CORRELATION, 1.0) > 0].min() > 0


def test_several_costs_give_the_area_under_the_curve():
    low, middle, high = (graph_metrics(threshold_graph(CORRELATION, c)) for c in (0.2, 0.25, 0.4))
    area = 0.05 * (low + middle) / 2 + 0.15 * (middle + high) / 2
    sweep = sweep_thresholds(CORRELATION, (0.2, 0.25, 0.4))
    np.testing.assert_allclose(sweep.nodes[area.columns], area)
    assert sweep.network["cost"] == pytest.approx((0.4**2 - 0.2**2) / 2)


@pytest.mark.parametrize("seed", range(5))
def test_communities_are_as_modular_as_those_of_networkx(seed):
    graph = nx.planted_partition_graph(5, 14, 0.4, [0.02, 0.15][seed % 2], seed=seed)
    adjacency = nx.to_numpy_array(graph, sorted(graph))
    labels = find_communities(adjacency, seed)
    parts = [np.flatnonzero(labels == label) for label in set(labels)]
    found = modularity(adjacency, labels)
    assert found == pytest.approx(nx.community.modularity(graph, parts))
    peers = [nx.community.louvain_communities(graph, seed=other) for other in range(5)]
    assert found >= np.median([nx.community.modularity(graph, peer) for peer in peers]) - 1e-9


def test_rewiring_keeps_degrees_and_moves_most_edges():
    linked = nx.to_numpy_array(nx.barabasi_albert_graph(100, 4, seed=0), dtype=np.int8)
    rewired = rewire(linked, np.random.default_rng(0))
    np.testing.assert_array_equal(rewired.sum(axis=0), linked.sum(axis=0))
    np.testing.assert_array_equal(rewired, rewired.T)
    assert not rewired.diagonal().any() and (rewired & linked).sum() < 0.3 * linked.sum()


def test_small_worldness_equals_that_from_networkx_swaps():
    graph = nx.connected_watts_strogatz_graph(80, 10, 0.1, seed=0)
    nulls = [nx.double_edge_swap(graph.copy(), 2000, 20_000, seed=seed) for seed in range(10)]
    clustering = nx.average_clustering(graph) / np.mean([nx.average_clustering(g) for g in nulls])
    lengths = [nx.average_shortest_path_length(g) for g in (graph, *nulls)]
    sigma = clustering * np.mean(lengths[1:]) / lengths[0]
    assert small_worldness(nx.to_numpy_array(graph), 50) == pytest.approx(sigma, rel=0.08)
    random = nx.to_numpy_array(nx.gnp_random_graph(100, 0.2, seed=0))
    assert small_worldness(random) == pytest.approx(1, abs=0.08)


def test_disconnected_and_empty_graphs_have_their_documented_values():
    graph = nx.disjoint_union_all([nx.complete_graph(3), nx.complete_graph(3), nx.empty_graph(1)])
    described = describe_graph(nx.to_numpy_array(graph))
    assert np.isnan(described.nodes["path_length"][6]) and described.network["path_length"] == 1
    assert described.network["components"] == 3 and described.network["largest_component"] == 3
    assert described.network["modularity"] == pytest.approx(0.5)
    empty = describe_graph(np.zeros((4, 4))).network
    assert empty["modularity"] == empty["transitivity"] == empty["global_efficiency"] == 0
    assert np.isnan(empty["small_worldness"]) and np.isnan(empty["path_length"])


def test_a_region_without_correlations_is_isolated():
    correlation = CORRELATION.copy()
    correlation[0] = correlation[:, 0] = np.nan
    adjacency = threshold_graph(pd.DataFrame(correlation), 0.3, "r")
    assert not adjacency[0].any()
    np.testing.assert_array_equal(adjacency[1:, 1:], CORRELATION[1:, 1:] - np.eye(39) > 0.3)


@pytest.mark.parametrize(
    ("correlation", "thresholds", "reason"),
    [
        (CORRELATION[:30], [0.1], "square"),
        (np.tril(CORRELATION), [0.1], "symmetric"),
        (CORRELATION, [15], "from 0 to 1"),
        (CORRELATION, [-0.1], "from 0 to 1"),
        (CORRELATION, [0.4, 0.2], "rising"),
        (CORRELATION, [], "rising"),
    ],
)
def test_what_cannot_be_thresholded_is_refused(correlation, thresholds, reason):
    with pytest.raises(ValueError, match=reason):
        sweep_thresholds(correlation, thresholds)


def test_communities_may_have_any_labels_but_each_node_needs_one():
    path, labels = nx.to_numpy_array(nx.path_graph(4)), pd.Series(list("bbaa"))
    assert modularity(path, labels) == pytest.approx(2 / 3 - 1 / 2)
    assert participation(path, labels).tolist() == [0, 0.5, 0.5, 0]
    for measure in (modularity, participation):
        for incomplete in ([0, 0, 1], [0, 0, 1, np.nan]):
            with pytest.raises(ValueError, match="labels must"):
                measure(path, incomplete)


def test_graphml_keeps_names_and_weights_and_never_merges_nodes(tmp_path):
    adjacency = [[0, 0.5, 0], [0.5, 0, 2], [0, 2, 0]]
    nodes = pd.DataFrame({"size": [1, np.nan, 3]}, index=list("abc"))
    graph = nx.read_graphml(write_graphml(tmp_path / "g.graphml", adjacency, nodes))
    assert list(graph.edges(data="weight")) == [("a", "b", 0.5), ("b", "c", 2)]
    assert nx.get_node_attributes(graph, "size") == {"a": 1, "c": 3}
    with pytest.raises(ValueError, match="name of its own"):
        write_graphml(tmp_path / "g.graphml", adjacency, nodes.set_axis(list("aba")))
