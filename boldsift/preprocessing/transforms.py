"""Maps between a person's space and a template's, and their ITK files."""

from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from boldsift.dataset.files import atomic_path, require_file
from boldsift.dataset.images import RAS_TO_LPS
from boldsift.dataset.records import Anatomy
from boldsift.dataset.volumes import Grid, Volume
from boldsift.preprocessing.fields import interpolate, sample
from boldsift.preprocessing.kernels import packed
from boldsift.preprocessing.rigid import apply_affine

_LPS_SIGNS = np.array([-1, -1, 1], np.float32)
_AFFINE, _FIELD = "AffineTransform_float_3_3", "DisplacementFieldTransform_float_3_3"
_INVERSE_TOLERANCE = 0.02


@dataclass(frozen=True, eq=False)
class Transform:
    """An affine and a displacement field, which together move points in RAS millimetres.

    The field always lies in the template's space. So it comes first on the way from the template,
    and last on the way to it.
    """

    matrix: np.ndarray
    field: np.ndarray
    """Displacements in mm, 3 x the grid's shape; 0 beyond it."""
    grid: Grid
    field_first: bool = True

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Move n x 3 points."""
        if not self.field_first:
            points = apply_affine(self.matrix, points)
        points = points + sample(self.field, self.grid.affine, points).T
        return apply_affine(self.matrix, points) if self.field_first else points

    def pull(self, volume: Volume, grid: Grid) -> np.ndarray:
        """Read ``volume`` at the places to which the voxels of ``grid`` move."""
        before, after = (np.eye(4), self.matrix) if self.field_first else (self.matrix, np.eye(4))
        to_field = np.linalg.inv(self.grid.affine) @ before @ grid.affine
        shifts = interpolate(self.field, grid.shape, to_field)
        to_voxels = np.linalg.inv(volume.affine) @ after
        placed = to_voxels @ before @ grid.affine
        return interpolate(volume.data, grid.shape, placed, shifts, to_voxels[:3, :3])

    def inverse(self) -> "Transform":
        """Find the transform that moves every point back."""
        to_voxels = np.linalg.inv(self.grid.affine)[:3, :3]
        back = -self.field
        for _ in range(7):
            miss = interpolate(self.field, self.grid.shape, np.eye(4), back, to_voxels)
            miss += back
            miss *= 0.7
            back -= miss
        # Only strongly squeezed or stretched places are left, and they need shorter steps.
        flat = back.reshape(3, -1)
        left = np.flatnonzero(np.abs(miss).max(axis=0) > _INVERSE_TOLERANCE)
        points = self.grid.to_world(np.column_stack(np.unravel_index(left, self.grid.shape)))
        for _ in range(200):
            miss = flat[:, left] + sample(self.field, self.grid.affine, points + flat[:, left].T)
            flat[:, left] -= 0.35 * miss
            is_off = np.abs(miss).max(axis=0) > _INVERSE_TOLERANCE
            left, points = left[is_off], points[is_off]
            if not len(left):
                break
        return Transform(np.linalg.inv(self.matrix), back, self.grid, not self.field_first)


def save_transform(path: Path, transform: Transform) -> Path:
    """Write an ITK composite transform, as ANTs and nitransforms read it."""
    matrix, placed = RAS_TO_LPS @ transform.matrix @ RAS_TO_LPS, RAS_TO_LPS @ transform.grid.affine
    spacing = transform.grid.spacing
    geometry = [transform.grid.shape, placed[:3, 3], spacing, (placed[:3, :3] / spacing).ravel()]
    parts = [
        (_AFFINE, np.zeros(3), np.append(matrix[:3, :3], matrix[:3, 3])),
        (_FIELD, np.concatenate(geometry), np.multiply(transform.field.T, _LPS_SIGNS, order="C")),
    ]
    # Through a Python file, a full disk raises the usual OSError.
    with (
        atomic_path(path) as partial,
        partial.open("w+b") as stream,
        h5py.File(stream, "w") as file,
    ):

        def add(number: int, kind: str) -> h5py.Group:
            group = file.create_group(f"TransformGroup/{number}")
            group.create_dataset("TransformType", data=[kind], dtype=h5py.string_dtype("ascii"))
            return group

        add(0, "CompositeTransform_float_3_3")
        # ITK applies the last part first.
        for number, part in enumerate(parts if transform.field_first else parts[::-1], 1):
            group = add(number, part[0])
            group["TransformFixedParameters"] = part[1]
            group["TransformParameters"] = packed(part[2]).ravel()
    return path


def load_transform(path: Path) -> Transform:
    """Read a file that :func:`save_transform` wrote."""
    with h5py.File(require_file(path), "r", locking=False) as file:
        first, second = file["TransformGroup/1"], file["TransformGroup/2"]
        field_first = first["TransformType"][0].decode() == _AFFINE
        affine, field = (first, second) if field_first else (second, first)
        numbers, geometry = affine["TransformParameters"][:], field["TransformFixedParameters"][:]
        shape = tuple(int(size) for size in geometry[:3])
        shifts = field["TransformParameters"][:].reshape(*shape[::-1], 3).T
    matrix, placed = np.eye(4), np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = numbers[:9].reshape(3, 3), numbers[9:]
    placed[:3, :3], placed[:3, 3] = geometry[9:].reshape(3, 3) * geometry[6:9], geometry[3:6]
    shifts = np.multiply(shifts, _LPS_SIGNS[:, None, None, None], order="C")
    return Transform(
        RAS_TO_LPS @ matrix @ RAS_TO_LPS, shifts, Grid(shape, RAS_TO_LPS @ placed), field_first
    )


def template_points_in_t1w(anatomy: Anatomy, points: np.ndarray) -> np.ndarray:
    """Take n x 3 millimetres of the template to the person's T1w image."""
    # A file is named for the way that images go, and points go the other way.
    return load_transform(anatomy.to_template)(points)


def t1w_points_in_template(anatomy: Anatomy, points: np.ndarray) -> np.ndarray:
    """Take n x 3 millimetres of the person's T1w image to the template."""
    return load_transform(anatomy.from_template)(points)
