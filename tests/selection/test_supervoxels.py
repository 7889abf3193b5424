import numpy as np
import pandas as pd
import pytest
from sklearn.cross_decomposition import PLSRegression

from boldsift.selection import SupervoxelPLS


@pytest.mark.parametrize("continuous", [False, True])
def test_components_are_those_of_pls_on_the_supervoxels_means(continuous):
    random = np.random.default_rng(0)
    coordinates = np.argwhere(np.ones((8, 8, 6)))
    X = random.normal(size=(50, len(coordinates)))
    y = random.normal(size=40) if continuous else np.arange(40) % 2
    model = SupervoxelPLS(3, n_segments=20, coordinates=coordinates).fit(X[:40], y)
    means = pd.DataFrame(X.T).groupby(model.labels_).mean().T.to_numpy()
    scores = PLSRegression(3, scale=False).fit(means[:40], y).transform(means)
    expected = scores[40:] / scores[:40].std(axis=0)
    np.testing.assert_allclose(np.abs(model.transform(X[40:])), np.abs(expected), atol=1e-8)


def test_supervoxels_follow_a_planted_edge_and_hold_the_islands_of_a_mask():
    random = np.random.default_rng(1)
    mask = np.zeros((30, 12, 12), bool)
    mask[:12] = mask[29, 0, 0] = True
    coordinates = np.argwhere(mask)
    blob = np.linalg.norm(coordinates - [4, 5, 6], axis=1) < 3.2
    y = np.arange(60) % 2
    X = random.normal(size=(60, len(blob))) + 3 * np.outer(y, blob)
    model = SupervoxelPLS(n_segments=40, coordinates=coordinates).fit(X[:40], y[:40])
    share_in_blob = np.bincount(model.labels_, blob) / np.bincount(model.labels_)
    assert share_in_blob[model.labels_][blob].mean() > 0.9
    assert np.bincount(model.labels_)[model.labels_[-1]] > 1
    assert abs(np.corrcoef(model.transform(X[40:])[:, 0], y[40:])[0, 1]) > 0.9


def test_the_tuned_size_grows_when_a_second_component_is_needed():
    random = np.random.default_rng(2)
    y, shared = random.normal(size=(2, 200))
    X = 5 * shared[:, None] + 0.1 * random.normal(size=(200, 10))
    X[:, 0] += y
    scores = SupervoxelPLS().fit_transform(X, y)
    assert scores.shape[1] >= 2
    assert np.linalg.lstsq(scores, y - y.mean())[1] < 0.05 * 200
