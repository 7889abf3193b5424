"""The one interpolation that takes raw volumes to their final places."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from boldsift.dataset.volumes import Grid
from boldsift.preprocessing.distortion import Distortion
from boldsift.preprocessing.interpolation import sample_spline, spline_coefficients, within_view
from boldsift.preprocessing.rigid import apply_affine
from boldsift.preprocessing.streaming import map_stream

_POSES_CHECKED = 40
_SHARE_IN_VIEW = 0.9


class Resampler:
    """Reads raw volumes at fixed places in the head, through motion and distortion at once.

    Parameters
    ----------
    points
        n x 3 places, in mm, in the undistorted reference image.
    grid
        The grid of the raw volumes.
    distortion
        The field moves with the head, but always pushes along the scanner's phase-encoding axis.
    """

    def __init__(self, points: np.ndarray, grid: Grid, distortion: Distortion | None) -> None:
        self.points = np.ascontiguousarray(points, np.float32)
        self.grid = grid
        self.to_voxels = np.linalg.inv(grid.affine)
        self.axis = distortion.axis if distortion else 0
        self.shifts = np.zeros(len(points), np.float32)
        self.gains = np.ones(len(points), np.float32)
        if distortion:
            self.shifts[:], self.gains[:] = distortion.at(points)

    def sample(self, data: np.ndarray, pose: np.ndarray) -> np.ndarray:
        """Read one volume, in which the head has the given pose."""
        coefficients, matrix = spline_coefficients(data), self.to_voxels @ pose
        return sample_spline(coefficients, self.points, matrix, self.shifts, self.axis) * self.gains

    def series(
        self, echoes: Sequence[Iterable[np.ndarray]], weights: np.ndarray, poses: np.ndarray
    ) -> Iterator[np.ndarray]:
        """Yield a run's values volume by volume, with its echoes combined by ``weights``."""

        def combined(moment: tuple) -> np.ndarray:
            pose, *volumes = moment
            return np.einsum("ev,ev->v", weights, [self.sample(data, pose) for data in volumes])

        return map_stream(combined, zip(poses, *echoes, strict=True))

    def in_view(self, poses: np.ndarray) -> np.ndarray:
        """Tell which places stay in the field of view through nearly all of the run."""
        checked = poses[:: -(-len(poses) // _POSES_CHECKED)]
        count = np.zeros(len(self.points), np.uint8)
        for pose in checked:
            indices = apply_affine((self.to_voxels @ pose).astype(np.float32), self.points)
            indices[:, self.axis] += self.shifts
            count += within_view(self.grid, indices)
        return count >= _SHARE_IN_VIEW * len(checked)
