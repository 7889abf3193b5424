import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris, make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from boldsift.networks import GlobalKMeans


@parametrize_with_checks([GlobalKMeans()])
def test_follows_scikit_learn(estimator, check):
    check(estimator)


def step_by_step(points, tol):
    def squares(centre):
        return np.sum((points - centre) ** 2, axis=1)

    centres = [points.mean(axis=0)]
    objective = [squares(centres[0]).sum()]
    while True:
        nearest = np.min([squares(centre) for centre in centres], axis=0)
        candidates = [points[squares(a) < nearest].mean(axis=0) for a in points[nearest > 1e-20]]
        start = min(candidates, key=lambda y: np.minimum(nearest, squares(y)).sum())
        while not np.array_equal(moved := points[squares(start) < nearest].mean(axis=0), start):
            start = moved
        refined = KMeans(len(centres) + 1, init=np.array([*centres, start]), tol=0).fit(points)
        if (objective[-1] - refined.inertia_) / objective[0] < tol:
            return centres, objective
        centres = refined.cluster_centers_
        objective.append(refined.inertia_)


@pytest.mark.parametrize("seed", range(5))
def test_equals_the_algorithm_written_out(seed):
    points = np.random.default_rng(seed).normal(size=(60, 2 + seed))
    centres, objective = step_by_step(points, 0.02)
    model = GlobalKMeans(tol=0.02).fit(points)
    np.testing.assert_allclose(model.inertias_, objective)
    np.testing.assert_allclose(model.cluster_centers_, centres, atol=1e-10)


def test_finds_planted_clusters_their_number_and_their_stability():
    points, truth = make_blobs([40, 30, 20, 10], n_features=12, random_state=0)
    model = GlobalKMeans().fit(points)
    assert model.n_clusters_ == 4 and adjusted_rand_score(truth, model.labels_) == 1
    assert model.sizes_[0].tolist() == [100, 0, 0, 0]
    assert sorted(model.sizes_[-1]) == [10, 20, 30, 40]


def test_is_within_one_percent_of_many_restarts_on_iris():
    points = load_iris().data
    model = GlobalKMeans(tol=0, max_clusters=5).fit(points)
    best = [KMeans(k, n_init=30, random_state=0).fit(points).inertia_ for k in range(1, 6)]
    np.testing.assert_allclose(model.inertias_, best, rtol=0.01)


def test_stops_when_every_point_is_a_centre():
    assert GlobalKMeans(tol=0).fit(np.repeat(np.eye(3), 4, axis=0)).n_clusters_ == 3
    assert GlobalKMeans().fit(np.full((7, 2), 0.1)).n_clusters_ == 1
