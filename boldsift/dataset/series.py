"""A run's voxels as a volumes x voxels matrix, the form that every feature works on."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from boldsift.dataset.images import iter_volumes, load_image, read_header
from boldsift.dataset.records import PreparedRun
from boldsift.dataset.volumes import Grid, Volume
from boldsift.errors import BadDataError, UsageError


@dataclass(frozen=True, eq=False)
class Series:
    """Float32 time series, with voxels in the order of ``array[mask]``. Do not write to them."""

    values: np.ndarray
    mask: np.ndarray
    grid: Grid

    def volume(self, vector: np.ndarray) -> Volume:
        """Put one value for each voxel back on the grid, with zeros outside the mask."""
        data = np.zeros(self.grid.shape, vector.dtype)
        data[self.mask] = vector
        return Volume(data, self.grid.affine)


def load_mask(path: Path, grid: Grid) -> np.ndarray:
    """Read the non-zero voxels of an image onto ``grid``, by world coordinates."""
    image = load_image(path)
    if image.data.ndim != 3:
        raise BadDataError(f"{path} has several volumes, but a mask has one. Choose one of them.")
    return Volume((image.data != 0).astype(np.uint8), image.affine).resampled(grid, 0).data > 0


def read_voxels(bold: Path, mask: np.ndarray, grid: Grid) -> np.ndarray:
    """Read ``mask``'s voxels of every volume, interpolating linearly if the grids differ."""
    header = read_header(bold)
    places = np.argwhere(mask)
    to_stored = np.linalg.inv(header.grid.affine) @ grid.affine
    stored = np.round(places @ to_stored[:3, :3].T + to_stored[:3, 3], 3)
    stored = np.clip(stored, 0, np.array(header.grid.shape) - 1)
    low = np.floor(stored).astype(int)
    fraction = (stored - low).astype(np.float32)
    corners = []
    for corner in np.ndindex(2, 2, 2):
        weight = np.where(corner, fraction, 1 - fraction).prod(axis=1)
        if weight.any():
            index = np.ravel_multi_index((low + corner).T, header.grid.shape, "clip", "F")
            corners.append((index, weight))
    values = np.zeros((header.n_volumes, len(places)), np.float32)
    for row, volume in enumerate(iter_volumes(bold)):
        for index, weight in corners:
            values[row] += volume.ravel(order="F")[index] * weight
    return values


def load_series(run: PreparedRun, within: Path | None = None) -> Series:
    """Read a run's in-mask series; ``within`` narrows them to a user's mask."""
    image = load_image(run.mask)
    mask, grid = np.ascontiguousarray(image.data > 0), image.grid
    if run.series is not None and run.series.exists():
        values = np.load(run.series, mmap_mode="r")
    else:
        values = read_voxels(run.bold, mask, grid)
    if within is None:
        return Series(np.asarray(values), mask, grid)
    inside = load_mask(within, grid) & mask
    if not inside.any():
        raise UsageError(
            f"The mask {within} holds no voxel of {run.label}. Give a mask in the run's space, "
            f"{run.entities.get('space', 'that of the scanner')}."
        )
    return Series(np.compress(inside[mask], values, axis=1), inside, grid)
