import numpy as np
import pytest
from scipy import ndimage

from boldsift.dataset.volumes import Volume
from boldsift.preprocessing.blurring import coarsened
from boldsift.preprocessing.interpolation import (
    sample_spline,
    sample_with_gradient,
    spline_coefficients,
)
from boldsift.preprocessing.rigid import grid_centre, rigid_matrix, rigid_parameters
from tests.preprocessing import bold_scans as scans

DATA = np.random.default_rng(0).random((19, 22, 17), np.float32)
POINTS = np.random.default_rng(1).uniform(0, 1, (300, 3)) * (18, 21, 16)


@pytest.mark.parametrize("order", "CF")
def test_cubic_sampling_equals_scipy(order):
    values = sample_spline(spline_coefficients(np.asarray(DATA, order=order)), POINTS, np.eye(4))
    expected = ndimage.map_coordinates(DATA, POINTS.T, order=3, mode="reflect")
    np.testing.assert_allclose(values, expected, atol=2e-5)


def test_linear_sampling_and_its_slopes_equal_scipy():
    def linear(points):
        return ndimage.map_coordinates(DATA.astype(float), points.T, order=1)

    slopes = [(linear(POINTS + step) - linear(POINTS)) / 1e-7 for step in 1e-7 * np.eye(3)]
    samples = sample_with_gradient(DATA[..., None], POINTS)[..., 0]
    np.testing.assert_allclose(samples.T, [linear(POINTS), *slopes], atol=1e-4)


def test_coarsening_ignores_storage_order():
    image = Volume(DATA, np.diag([1.0, 1.2, 2.0, 1.0]))
    first, second = (coarsened(scans.restored(image, codes), 3, 4) for codes in ("RAS", "PIL"))
    assert first.grid.matches(second.grid)
    np.testing.assert_allclose(first.data, second.data, atol=1e-6)


def test_rigid_parameters_are_euler_angles_about_the_centre():
    grid, parameters = scans.epi().grid, np.array([1, -2, 3, 0.1, -0.2, 0.3])
    matrix = rigid_matrix(parameters, grid_centre(grid))
    np.testing.assert_allclose(matrix, scans.turn(parameters, grid), atol=1e-12)
    np.testing.assert_allclose(rigid_parameters(matrix, grid_centre(grid)), parameters)
