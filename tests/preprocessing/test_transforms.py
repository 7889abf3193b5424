import nibabel as nib
import nitransforms
import numpy as np
import pytest
import SimpleITK
from scipy import ndimage

from boldsift.dataset.volumes import Grid, Volume
from boldsift.preprocessing.blurring import blur
from boldsift.preprocessing.fields import sample
from boldsift.preprocessing.rigid import rigid_matrix
from boldsift.preprocessing.transforms import Transform, load_transform, save_transform

RANDOM = np.random.default_rng(0)
POINTS = RANDOM.uniform(-25, 25, (500, 3))


@pytest.fixture(scope="module")
def transform():
    grid = Grid((40, 44, 42), nib.affines.from_matvec(2.5 * np.eye(3), [-50, -55, -52]))
    noise = np.random.default_rng(1).normal(size=(3, *grid.shape))
    field = ndimage.gaussian_filter(noise, (0, 4, 4, 4), mode="constant")
    matrix = rigid_matrix(np.array([4, -7, 2, 0.3, -0.1, 0.2]), np.zeros(3)) * [0.9, 1.1, 1, 1]
    return Transform(matrix, (2 * field / field.std()).astype(np.float32), grid)


def test_blurring_and_sampling_agree_with_scipy():
    data = RANDOM.random((2, 9, 12, 7)).astype(np.float32)
    expected = ndimage.gaussian_filter(data, (0, 1.2, 1.2, 1.2), mode="constant", truncate=2.5)
    np.testing.assert_allclose(blur(data, 1.2), expected, atol=1e-5)
    voxels = RANDOM.uniform(-2, 13, (2000, 3))
    inside = ((voxels > -0.5) & (voxels < np.array(data.shape[1:]) - 0.5)).all(axis=1)
    expected = ndimage.map_coordinates(data[1], voxels.T, order=1, mode="nearest") * inside
    np.testing.assert_allclose(sample(data, np.eye(4), voxels)[1], expected, atol=1e-5)


def test_the_inverse_moves_points_back(transform):
    assert np.linalg.norm(transform(POINTS) - POINTS, axis=1).mean() > 5
    assert np.linalg.norm(transform.inverse()(transform(POINTS)) - POINTS, axis=1).max() < 0.25


@pytest.mark.parametrize("inverted", [False, True])
def test_itk_and_nitransforms_read_the_file_as_we_do(transform, tmp_path, inverted):
    transform = transform.inverse() if inverted else transform
    path, ours = save_transform(tmp_path / "xfm.h5", transform), transform(POINTS)
    np.testing.assert_allclose(load_transform(path)(POINTS), ours, atol=1e-3)
    itk, lps = SimpleITK.ReadTransform(str(path)), np.array([-1, -1, 1])
    np.testing.assert_allclose([itk.TransformPoint(p) for p in POINTS * lps] * lps, ours, atol=1e-3)
    # nitransforms interpolates the field by splines.
    np.testing.assert_allclose(nitransforms.manip.load(path, fmt="h5").map(POINTS), ours, atol=0.2)


@pytest.mark.parametrize("inverted", [False, True])
def test_pulling_an_image_reads_it_at_the_moved_points(transform, inverted):
    transform = transform.inverse() if inverted else transform
    image = Volume(RANDOM.random(transform.grid.shape), transform.grid.affine)
    grid = Grid((6, 7, 8), nib.affines.from_matvec(np.diag([-4.0, 3, 5]), [10, -9, -20]))
    places = transform(grid.to_world(np.argwhere(np.ones(grid.shape))))
    voxels = nib.affines.apply_affine(np.linalg.inv(image.affine), places)
    expected = ndimage.map_coordinates(image.data, voxels.T, order=1)
    np.testing.assert_allclose(transform.pull(image, grid).ravel(), expected, atol=1e-4)
