"""TFCE, the network-based statistic and cluster tables against their definitions."""

import networkx as nx
import numpy as np
import pytest
from scipy import ndimage

from boldsift.dataset.volumes import Volume
from boldsift.inference import Subnetworks, Tfce, cluster_table
from boldsift.settings import DEFAULT_ATLAS, DEFAULT_SPACE


@pytest.mark.parametrize(("seed", "extent", "height"), [(0, 0.5, 2), (1, 1, 2), (2, 0.5, 1)])
def test_tfce_equals_the_sum_over_thresholds(seed, extent, height):
    random = np.random.default_rng(seed)
    mask = random.random((7, 8, 6)) < 0.85
    # Rounding makes ties, and puts every change of cluster on a step of the sum.
    image = np.round(6 * ndimage.gaussian_filter(random.normal(size=mask.shape), 0.8), 1) * mask
    expected, step = np.zeros(mask.shape), 0.01
    for sign in (1, -1):
        for level in np.arange(step / 2, np.abs(image).max(), step):
            labels = ndimage.label(sign * image > level)[0]
            sizes = np.bincount(labels.ravel())[labels] * (labels > 0)
            expected += sign * sizes**extent * level**height * step
    enhanced = Tfce(mask.shape, np.flatnonzero(mask), extent, height)(image[mask].astype("f4"))
    np.testing.assert_allclose(enhanced, expected[mask], rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_subnetworks_equal_the_components_of_networkx(seed):
    first, second = np.triu_indices(25, 1)
    scores = np.random.default_rng(seed).normal(size=len(first)).astype(np.float32)
    expected = np.zeros(len(first))
    for sign in (1, -1):
        strong = np.flatnonzero(sign * scores > 1.6)
        graph = nx.Graph(zip(first[strong], second[strong], strict=True))
        for edge in strong:
            nodes = nx.node_connected_component(graph, first[edge])
            expected[edge] = sign * graph.subgraph(nodes).number_of_edges()
    np.testing.assert_array_equal(Subnetworks(first, second, 1.6)(scores), expected)
    assert not Subnetworks(first, second, 99)(scores).any()


def test_nan_parts_a_cluster_as_zero_does():
    enhanced = Tfce((4, 1, 1), range(4))([3, 3, np.nan, -3])
    np.testing.assert_allclose(enhanced, [9 * 2**0.5, 9 * 2**0.5, 0, -9])
    assert Subnetworks(range(4), range(1, 5), 1)([3, 3, np.nan, 3]).tolist() == [2, 2, 0, 1]


@pytest.mark.parametrize(
    ("enhancer", "arguments", "reason"),
    [
        (Tfce, ((2, 2, 2), range(4)), "do not fit 4 voxels"),
        (Tfce, ((2, 2, 2), np.ones(8, bool)), "distinct indices"),
        (Tfce, ((2, 4), range(8)), "three sizes"),
        (Subnetworks, (range(9), range(9), 1), "do not fit 9 edges"),
        (Subnetworks, (range(-8, 0), range(8), 1), "indices, from 0"),
        (Subnetworks, (range(8), range(8), -1), "both signs"),
    ],
)
def test_a_layout_that_does_not_fit_the_scores_is_refused(enhancer, arguments, reason):
    with pytest.raises(ValueError, match=reason):
        enhancer(*arguments)(np.ones(8))


def test_clusters_of_unsigned_integers_have_their_peak_and_need_a_3d_map():
    data, naming = np.array([[[1, 2, 0, 3]]], np.uint8), ([DEFAULT_ATLAS], DEFAULT_SPACE)
    table = cluster_table(Volume(data, np.eye(4)), data.min(), *naming)
    assert table[["peak", "voxels", "z"]].to_numpy().tolist() == [[3, 1, 3], [2, 2, 1]]
    with pytest.raises(ValueError, match="3D"):
        cluster_table(Volume(data[..., None], np.eye(4)), 1, *naming)
    with pytest.raises(ValueError, match="both signs"):
        cluster_table(Volume(data, np.eye(4)), -1, *naming)


def test_clusters_are_split_by_sign_and_named_however_the_map_is_stored():
    data = np.zeros((20, 20, 20), np.float32)
    data[2:4, 5:7, 9:11], data[2, 5, 9] = 4, 5
    data[4, 5:7, 9], data[15, 15, 15] = -6, 3.5
    affine = np.diag([4.0, 4, 4, 1])
    affine[:3, 3] = (-50, -46, -26)
    table = cluster_table(Volume(data, affine), 3, [DEFAULT_ATLAS], DEFAULT_SPACE, min_voxels=2)
    assert table["peak"].tolist() == [-6, 5] and table["voxels"].tolist() == [2, 8]
    assert table.loc[1, ["x", "y", "z", "volume_mm3"]].tolist() == [-42, -26, 10, 512]
    assert "Auditory" in table.loc[1, "region"]
    flip = np.array([[-1, 0, 0, 19], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    flipped = Volume(data[::-1], affine @ flip)
    assert table.equals(cluster_table(flipped, 3, [DEFAULT_ATLAS], DEFAULT_SPACE, min_voxels=2))
    assert cluster_table(flipped, 9, [DEFAULT_ATLAS], DEFAULT_SPACE).empty


def test_of_clusters_with_equal_peaks_the_largest_comes_first():
    data = np.zeros((9, 3, 3))
    data[0, 0, 0], data[3:6], data[8, 0, 0] = 1, 1, 2
    table = cluster_table(Volume(data, np.eye(4)), 0.5, (), "T1w")
    assert table[["peak", "voxels"]].to_numpy().tolist() == [[2, 1], [1, 27], [1, 1]]
