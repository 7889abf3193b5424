import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from boldsift.validation.searchlight import searchlight, sphere_offsets

AFFINE = np.array([[0, -3, 0.3, 5], [2.5, 0, 0, -9], [0, 0.3, 3.5, 2], [0, 0, 0, 1]])


def _splits(runs):
    return list(LeaveOneGroupOut().split(runs, groups=runs))


@pytest.mark.parametrize(("radius", "n_frames"), [(4, 1), (4, 2), (9, 1)])
def test_each_sphere_scores_as_a_ridge_classifier(radius, n_frames):
    random = np.random.default_rng(0)
    mask = random.random((5, 5, 4)) > 0.2
    target, runs = np.tile(["a", "b", "c"], 8), np.repeat(np.arange(4), 6)
    values = (100 + random.normal(size=(24, n_frames, mask.sum()))).astype(np.float32)
    values[target == "a"] += 0.5
    found = searchlight(values, target, _splits(runs), mask, AFFINE, radius, penalty=2.0)
    places = np.argwhere(mask) @ AFFINE[:3, :3].T
    for voxel in range(0, len(places), 8):
        sphere = values[..., np.linalg.norm(places - places[voxel], axis=1) <= radius]
        predicted = cross_val_predict(
            RidgeClassifier(2.0), sphere.reshape(24, -1).astype(float), target, cv=_splits(runs)
        )
        assert found[voxel] == pytest.approx(np.mean(predicted == target))


def test_a_planted_pattern_is_found_and_the_rest_is_at_chance_with_unequal_classes():
    random = np.random.default_rng(1)
    mask = np.ones((12, 8, 8), bool)
    target, runs = np.tile([0, 0, 0, 1], 20), np.repeat(np.arange(10), 8)
    values = random.normal(size=(80, *mask.shape))
    values[target == 1, 1:4, 2:5, 2:5] += 1.5 * random.normal(size=(3, 3, 3))
    found = searchlight(values[:, mask], target, _splits(runs), mask, np.diag([3, 3, 3, 1]), 4.5)
    found = found.reshape(mask.shape)
    assert found[2, 3, 3] > 0.95
    assert found[6:].mean() == pytest.approx(0.5, abs=0.03)


def test_spheres_hold_the_voxels_on_their_edge():
    assert len(sphere_offsets(np.diag([3.0, 3, 3, 1]), 6)) == 33
    assert len(sphere_offsets(np.diag([3.0, 3, 3, 1]), 2)) == 1
