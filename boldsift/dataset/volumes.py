"""Voxels in memory, and their place in the world."""

from dataclasses import dataclass

import nibabel as nib
import numpy as np


@dataclass(frozen=True, eq=False)
class Grid:
    """A box of voxels and the affine that takes their indices to RAS millimetres."""

    shape: tuple[int, ...]
    affine: np.ndarray

    @property
    def spacing(self) -> np.ndarray:
        """The voxel's size along each axis, in mm."""
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    def matches(self, other: "Grid") -> bool:
        """Tell whether both grids hold the same voxels."""
        return self.shape == other.shape and np.allclose(self.affine, other.affine, atol=1e-3)

    def centres(self) -> np.ndarray:
        """Every voxel's place in mm, in C order."""
        return self.to_world(np.indices(self.shape).reshape(3, -1).T)

    def to_world(self, indices: np.ndarray) -> np.ndarray:
        """Take n x 3 voxel indices to millimetres."""
        return indices @ self.affine[:3, :3].T + self.affine[:3, 3]

    def to_voxels(self, points: np.ndarray) -> np.ndarray:
        """Take n x 3 millimetres to voxel coordinates."""
        inverse = np.linalg.inv(self.affine)
        return points @ inverse[:3, :3].T + inverse[:3, 3]


@dataclass(frozen=True, eq=False)
class Volume:
    """Voxels with their affine. A fourth axis, if any, is time or components."""

    data: np.ndarray
    affine: np.ndarray

    @property
    def grid(self) -> Grid:
        """The grid of the first three axes."""
        return Grid(self.data.shape[:3], self.affine)

    def canonical(self) -> "Volume":
        """View the same voxels with the axes nearest to RAS."""
        change = nib.orientations.io_orientation(self.affine)
        affine = self.affine @ nib.orientations.inv_ornt_aff(change, self.data.shape[:3])
        return Volume(nib.orientations.apply_orientation(self.data, change), affine)

    def resampled(self, grid: Grid, order: int = 1) -> "Volume":
        """Interpolate a 3D volume on ``grid`` by world coordinates; order 0 keeps labels."""
        from scipy.ndimage import affine_transform

        if self.grid.matches(grid):
            return self
        data = self.data.astype(np.float32, copy=False) if order else self.data
        # Rounding keeps a point half way between two voxels on one side, however they are stored.
        source = Volume(data, self.affine).canonical()
        matrix = np.round(np.linalg.inv(source.affine) @ grid.affine, 6)
        moved = affine_transform(
            source.data, matrix, output_shape=grid.shape, order=order, mode="grid-constant"
        )
        return Volume(moved, grid.affine)
