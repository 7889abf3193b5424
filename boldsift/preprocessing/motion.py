"""Head motion: rigid least-squares alignment of every volume with one of them.

The method is inverse-compositional Gauss-Newton: slopes are taken once, on the base volume, and
only at the voxels where they are steepest. An iteration then costs one sparse interpolation.
"""

from collections.abc import Iterable, Sequence
from functools import cache, partial

import numpy as np

from boldsift.dataset.volumes import Grid, Volume
from boldsift.preprocessing.blurring import FWHM_PER_SIGMA
from boldsift.preprocessing.interpolation import resampled_cubic, sample_spline, spline_coefficients
from boldsift.preprocessing.rigid import (
    grid_centre,
    rigid_jacobian,
    rigid_matrix,
    rigid_parameters,
    step_length,
)
from boldsift.preprocessing.streaming import map_stream

_EDGE_VOXELS = 1.5


class _Level:
    """The base volume at one blur, ready to have other volumes aligned with it."""

    def __init__(self, base: Volume, fwhm: float, n_points: int, tolerance: float) -> None:
        grid = base.grid
        self.tolerance = tolerance
        self.centre = grid_centre(grid)
        self.to_voxels = np.linalg.inv(grid.affine)
        self.sigmas = np.maximum(fwhm / FWHM_PER_SIGMA / grid.spacing, 0.6).round(3).tolist()
        # Blur is one-sided near the edge of the field of view, and tissue comes and goes there.
        self.middle = (np.array(grid.shape, np.float32)[:, None] - 1) / 2
        self.reach = self.middle - np.minimum(_EDGE_VOXELS, self.middle / 3) + 0.5

        coefficients = spline_coefficients(base.data, self.sigmas)
        self.points = self._steepest(coefficients[1:-2, 1:-2, 1:-2], grid, n_points)
        self.homogeneous = np.vstack([self.points.T, np.ones(len(self.points), np.float32)])
        self.base_weights = self._weights(np.eye(4))

        def values_at(offset: np.ndarray) -> np.ndarray:
            return sample_spline(coefficients, self.points + offset, self.to_voxels)

        self.values = values_at(np.zeros(3))
        slopes = [(values_at(step) - values_at(-step)) / 0.5 for step in 0.25 * np.eye(3)]
        jacobian = rigid_jacobian(self.points - self.centre, np.column_stack(slopes))
        # The last two terms let a volume be brighter than the base, by a factor and by a constant.
        self.terms = np.vstack([jacobian.T, self.values, np.ones_like(self.values)])

    def _steepest(self, blurred: np.ndarray, grid: Grid, n_points: int) -> np.ndarray:
        steepness = np.zeros_like(blurred)
        for axis, size in enumerate(grid.shape):
            if size > 1:
                steepness += (np.gradient(blurred, axis=axis) / np.float32(grid.spacing[axis])) ** 2
        for axis, size in enumerate(grid.shape):
            if size > 5:
                np.moveaxis(steepness, axis, 0)[[0, -1]] = 0
        n_points = min(n_points, steepness.size // 2)
        least = np.partition(steepness.ravel("K"), -n_points)[-n_points]
        # The slack keeps voxels that tie together, whatever rounding did to them.
        chosen = np.argwhere(0.9999 * least < steepness.T)[:, ::-1]
        return np.ascontiguousarray(grid.to_world(chosen), np.float32)

    def _weights(self, pose: np.ndarray) -> np.ndarray:
        indices = (self.to_voxels @ pose)[:3].astype(np.float32) @ self.homogeneous
        return np.clip((self.reach - np.abs(indices - self.middle)).min(axis=0), 0, 1)

    def align(self, data: np.ndarray, pose: np.ndarray, n_steps: int) -> tuple[np.ndarray, bool]:
        """Refine a pose, and tell whether it came to rest."""
        coefficients = spline_coefficients(data, self.sigmas)
        moved = np.inf
        for _ in range(n_steps):
            if moved > 0.2:
                weighted = self.terms * np.minimum(self._weights(pose), self.base_weights)
                inverse, moved = _damped_inverse(weighted @ self.terms.T), 0.0
            values = sample_spline(coefficients, self.points, self.to_voxels @ pose)
            fit = inverse @ (weighted @ (values - self.values))
            gain = 1 + fit[6]
            if gain < 0.05:
                break
            step = fit[:6] / gain
            pose = pose @ np.linalg.inv(rigid_matrix(step, self.centre))
            if (length := step_length(step)) < self.tolerance:
                return pose, True
            moved += length
        return pose, False


def _damped_inverse(normal: np.ndarray) -> np.ndarray:
    """Invert normal equations so that a motion which the image cannot show stays at zero."""
    floor = 1e-6 * np.trace(normal[:3, :3]) * np.array([1, 1, 1, 3600, 3600, 3600, 0, 0])
    return np.linalg.inv(normal + np.diag(floor + 1e-9 * np.diag(normal) + 1e-30))


def typical_volume(volumes: Sequence[np.ndarray]) -> np.ndarray:
    """Pick the volume nearest to the mean of all, which is unlikely to hold an artefact."""
    mean = sum(volumes[1:], volumes[0]) / np.float32(len(volumes))
    return min(volumes, key=lambda volume: float(np.abs(volume - mean).sum()))


def estimate_poses(volumes: Iterable[np.ndarray], base: Volume) -> np.ndarray:
    """Find each volume's pose: the 4 x 4 matrix that takes a place in ``base`` to it, in mm."""
    fine = _Level(base, fwhm=5.0, n_points=10_000, tolerance=0.01)
    coarse = cache(partial(_Level, base, fwhm=20.0, n_points=30_000, tolerance=0.2))
    poses = [np.eye(4)]

    def align(data: np.ndarray) -> np.ndarray:
        pose, at_rest = fine.align(data, poses[-1], n_steps=12)
        if at_rest:
            return pose
        pose, at_rest = coarse().align(data, np.eye(4), n_steps=40)
        # A volume that matches nowhere is blank or ruined: the head stays where it was last seen.
        return fine.align(data, pose, n_steps=20)[0] if at_rest else poses[-1]

    for pose in map_stream(align, volumes):
        poses.append(pose)
    return np.array(poses[1:])


def motion_parameters(poses: np.ndarray, grid: Grid) -> np.ndarray:
    """Give each pose as shifts along, and turns about, the RAS axes through the grid's centre."""
    centre = grid_centre(grid)
    return np.array([rigid_parameters(pose, centre) for pose in poses])


def aligned_mean(volumes: Sequence[np.ndarray], poses: np.ndarray, grid: Grid) -> Volume:
    """Average volumes after undoing their motion."""

    def aligned(index: int) -> np.ndarray:
        return resampled_cubic(Volume(volumes[index], grid.affine), grid, poses[index]).data

    total = sum(map_stream(aligned, range(len(volumes))), np.zeros(grid.shape, np.float32))
    return Volume(total / np.float32(len(volumes)), grid.affine)
