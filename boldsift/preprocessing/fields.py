"""Laying grids round a head, and reading volumes or displacement fields on them.

Sampling here is linear, and gives 0 outside the source.
"""

import numpy as np
from numba import njit

from boldsift.dataset.volumes import Grid, Volume
from boldsift.preprocessing.kernels import add_scaled, over_slabs, packed

_NO_FIELD = np.zeros((3, 0, 0, 0), np.float32)


@njit(cache=True, nogil=True, fastmath=True)
def _interpolate(
    source: np.ndarray,
    matrix: np.ndarray,
    field: np.ndarray,
    gain: np.ndarray,
    out: np.ndarray,
    first: int,
    last: int,
) -> None:
    n_x, n_y, n_z = source.shape[1:]
    length = out.shape[3]
    flat = source.reshape(source.shape[0], -1)
    share = np.empty((4, length), np.float32)
    corner = np.empty(length, np.uint32)
    step_x = np.uint32(n_y * n_z * (n_x > 1))
    step_y, step_z = np.uint32(n_z * (n_y > 1)), np.uint32(n_z > 1)
    half, zero = np.float32(0.5), np.float32(0)
    for i in range(first, last):
        for j in range(out.shape[2]):
            corner.fill(0)
            share[3].fill(1)
            for axis in range(3):
                place, size = share[axis], source.shape[axis + 1]
                start = np.float32(matrix[axis, 0] * i + matrix[axis, 1] * j + matrix[axis, 3])
                slope, end = np.float32(matrix[axis, 2]), np.float32(size - 1)
                for k in range(length):
                    place[k] = start + slope * np.float32(k)
                if field.size:
                    for part in range(3):
                        add_scaled(place, field[part, i, j], gain[axis, part])
                top = np.int32(max(size - 2, 0))
                for k in range(length):
                    inside = (place[k] >= -half) & (place[k] <= end + half)
                    share[3, k] = share[3, k] if inside else zero
                    held = min(max(place[k], zero), end)
                    low = min(np.int32(held), top)
                    place[k] = held - np.float32(low)
                    corner[k] = corner[k] * np.uint32(size) + np.uint32(low)
            for channel in range(source.shape[0]):
                v, row = flat[channel], out[channel, i, j]
                for k in range(length):
                    a, b = corner[k], corner[k] + step_y
                    c, d = a + step_x, b + step_x
                    x, y, z = share[0, k], share[1, k], share[2, k]
                    va, vb = v[a] + z * (v[a + step_z] - v[a]), v[b] + z * (v[b + step_z] - v[b])
                    vc, vd = v[c] + z * (v[c + step_z] - v[c]), v[d] + z * (v[d + step_z] - v[d])
                    near, far = va + y * (vb - va), vc + y * (vd - vc)
                    row[k] = share[3, k] * (near + x * (far - near))


def interpolate(
    source: np.ndarray,
    shape: tuple[int, ...],
    matrix: np.ndarray,
    field: np.ndarray = _NO_FIELD,
    gain: np.ndarray | None = None,
) -> np.ndarray:
    """Sample the last three axes of ``source`` at ``matrix @ voxel + gain @ field[:, voxel]``.

    ``gain`` defaults to the linear part of ``matrix``. As in ITK, the edge's value holds for half
    a voxel, and beyond that the result is 0.
    """
    channels = packed(source).reshape(-1, *source.shape[-3:])
    out = np.empty((len(channels), *shape), np.float32)
    gain = packed(matrix[:3, :3] if gain is None else gain)
    over_slabs(_interpolate, shape, channels, np.array(matrix, order="C"), packed(field), gain, out)
    return out.reshape(*source.shape[:-3], *shape)


def pull(volume: Volume, grid: Grid, matrix: np.ndarray | None = None) -> np.ndarray:
    """Sample a volume on ``grid``; ``matrix`` takes the grid's millimetres to the volume's."""
    if volume.data.flags.f_contiguous:
        # Swapping the axes of an image as it was read saves copying it.
        volume = Volume(volume.data.T, volume.affine[:, [2, 1, 0, 3]])
    placed = grid.affine if matrix is None else matrix @ grid.affine
    return interpolate(volume.data, grid.shape, np.linalg.inv(volume.affine) @ placed)


def sample(array: np.ndarray, affine: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Sample the last three axes of ``array`` at n x 3 points in mm."""
    inverse = np.linalg.inv(affine)
    origin = inverse * [0, 0, 0, 1]
    field = np.transpose(points)[:, None, None]
    return interpolate(array, field.shape[1:], origin, field, inverse[:3, :3])[..., 0, 0, :]


def box_around(grid: Grid, points: np.ndarray, margin: float) -> tuple[np.ndarray, np.ndarray]:
    """Give the first and past-the-last indices of the box within ``margin`` mm of n x 3 points."""
    voxels = grid.to_voxels(points).T.copy()
    reach = margin / grid.spacing
    low, high = voxels.min(axis=1) - reach, voxels.max(axis=1) + reach
    return np.maximum(low, 0).astype(int), np.minimum(np.ceil(high) + 1, grid.shape).astype(int)


def cropped(volume: Volume, points: np.ndarray, margin: float) -> Volume:
    """View the box within ``margin`` mm of n x 3 points."""
    low, high = box_around(volume.grid, points, margin)
    affine = volume.affine.copy()
    affine[:3, 3] = volume.grid.to_world(low)
    return Volume(volume.data[tuple(map(slice, low, high))], affine)


def grid_around(mask: Volume, spacing: float, margin: float) -> Grid:
    """Lay a grid along the mask's own axes, reaching ``margin`` mm beyond what it holds."""
    size = mask.grid.spacing
    filled = [np.flatnonzero(mask.data.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
    low, high = np.array([(indices[0], indices[-1]) for indices in filled]).T
    extent = (high - low) * size + 2 * margin
    scaling = np.diag([*(spacing / size), 1.0])
    scaling[:3, 3] = low - np.round(margin / size)
    shape = np.ceil(extent / spacing - 1e-6).astype(int) + 1
    return Grid(tuple(shape.tolist()), mask.affine @ scaling)
