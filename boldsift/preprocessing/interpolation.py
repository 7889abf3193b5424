"""Reading volumes at scattered points: by cubic B-splines, or linearly with slopes.

Outside a volume its edge goes on, so that a small move of the head never brings in zeros.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numba import njit

from boldsift.dataset.volumes import Grid, Volume
from boldsift.preprocessing.blurring import gaussian_matrix, separable, without_dust

_NO_SHIFTS = np.zeros(0, np.float32)


def within_view(grid: Grid, indices: np.ndarray) -> np.ndarray:
    """Tell which of n x 3 voxel coordinates fall in a voxel of the grid."""
    x, y, z = (
        np.abs(index - (size - 1) / 2) < size / 2 + 0.001
        for index, size in zip(indices.T, grid.shape, strict=True)
    )
    return x & y & z


@lru_cache(maxsize=32)
def _spline_matrix(size: int, sigma: float) -> np.ndarray:
    """Take an axis to cubic B-spline coefficients, mirrored by one before it and two after it."""
    mirrored = np.pad(np.eye(size), ((1, 2), (0, 0)), mode="symmetric")
    at_voxels = (mirrored[:-3] + 4 * mirrored[1:-2] + mirrored[2:-1]) / 6
    blur = gaussian_matrix(size, np.arange(size), sigma)
    return without_dust(mirrored @ np.linalg.solve(at_voxels, blur))


def spline_coefficients(data: np.ndarray, sigmas: Sequence[float] = (0, 0, 0)) -> np.ndarray:
    """Prepare a volume for :func:`sample_spline`, blurred by ``sigmas`` voxels."""
    matrices = [_spline_matrix(*axis) for axis in zip(data.shape, sigmas, strict=True)]
    return np.asfortranarray(separable(np.asfortranarray(data, np.float32), matrices))


def sample_spline(
    coefficients: np.ndarray,
    points: np.ndarray,
    matrix: np.ndarray,
    shifts: np.ndarray = _NO_SHIFTS,
    axis: int = 0,
) -> np.ndarray:
    """Interpolate at the voxel coordinates that ``matrix`` gives to n x 3 points.

    Each point then moves by its own ``shifts`` voxels along ``axis``. A point outside the volume
    takes the value at the nearest edge.
    """
    values = np.empty(len(points), np.float32)
    mapping = np.column_stack([matrix[:3], np.arange(3) == axis]).astype(np.float32)
    points = np.ascontiguousarray(points, np.float32)
    shifts = np.ascontiguousarray(shifts, np.float32)
    _sample_spline(coefficients.ravel("F"), coefficients.shape, points, mapping, shifts, values)
    return values


def resampled_cubic(volume: Volume, grid: Grid, motion: np.ndarray) -> Volume:
    """Read ``volume`` at the places to which ``motion`` takes the voxels of ``grid``."""
    indices = np.indices(grid.shape, np.float32).reshape(3, -1).T
    matrix = np.linalg.inv(volume.affine) @ motion @ grid.affine
    values = sample_spline(spline_coefficients(volume.data), indices, matrix)
    return Volume(values.reshape(grid.shape), grid.affine)


@njit(cache=True, nogil=True, fastmath=True)
def _spline_taps(position: np.float32, padded_size: int) -> tuple:
    """The first of four coefficients, and six times their weights."""
    one, three, four = np.float32(1), np.float32(3), np.float32(4)
    position = min(max(position, np.float32(0)), np.float32(padded_size - 4))
    first = np.int32(position)
    t = position - np.float32(first)
    s = one - t
    return first, (
        s * s * s,
        four - three * t * t * (one + s),
        four - three * s * s * (one + t),
        t * t * t,
    )


@njit(cache=True, nogil=True, fastmath=True)
def _sample_spline(
    flat: np.ndarray,
    shape: tuple[int, int, int],
    points: np.ndarray,
    m: np.ndarray,
    shifts: np.ndarray,
    values: np.ndarray,
) -> None:
    nx, ny, nz = shape
    # Unsigned indices spare each read a test for counting from the end.
    one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)
    for n in range(len(points)):
        x, y, z = points[n, 0], points[n, 1], points[n, 2]
        d = shifts[n] if len(shifts) else np.float32(0)
        i, wx = _spline_taps(m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3] + m[0, 4] * d, nx)
        j, wy = _spline_taps(m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3] + m[1, 4] * d, ny)
        k, wz = _spline_taps(m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3] + m[2, 4] * d, nz)
        total = np.float32(0)
        for c in range(4):
            plane = np.float32(0)
            for b in range(4):
                at = np.uint64(((k + c) * ny + j + b) * nx + i)
                plane += wy[b] * (
                    wx[0] * flat[at]
                    + wx[1] * flat[at + one]
                    + wx[2] * flat[at + two]
                    + wx[3] * flat[at + three]
                )
            total += wz[c] * plane
        values[n] = total * np.float32(1 / 216)


def sample_linear(volume: Volume, points: np.ndarray) -> np.ndarray:
    """Interpolate at n x 3 points in mm. Outside the volume, its edge goes on."""
    return sample_with_gradient(volume.data[..., None], volume.grid.to_voxels(points))[:, 0, 0]


def sample_with_gradient(channels: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Interpolate x * y * z * c values linearly at n x 3 voxel coordinates.

    Returns n x 4 x c: the values, then their slopes along each axis. Outside the volume, its edge
    goes on.
    """
    samples = np.empty((len(indices), 4, channels.shape[3]), np.float32)
    _sample_with_gradient(
        np.ascontiguousarray(channels, np.float32),
        np.ascontiguousarray(indices, np.float32),
        samples,
    )
    return samples


@njit(cache=True, nogil=True, fastmath=True)
def _linear_taps(position: np.float32, size: int) -> tuple:
    """The two neighbours, and the second one's weight. Outside, they are the same voxel."""
    inside = min(max(position, np.float32(0)), np.float32(size - 1))
    low = np.int32(inside)
    high = min(int(low) + 1, size - 1) if position >= 0 else 0
    return np.uint64(low), np.uint64(high), inside - np.float32(low)


@njit(cache=True, nogil=True, fastmath=True)
def _sample_with_gradient(data: np.ndarray, indices: np.ndarray, samples: np.ndarray) -> None:
    for n in range(len(indices)):
        i, i1, x = _linear_taps(indices[n, 0], data.shape[0])
        j, j1, y = _linear_taps(indices[n, 1], data.shape[1])
        k, k1, z = _linear_taps(indices[n, 2], data.shape[2])
        for c in range(data.shape[3]):
            v00, v01 = data[i, j, k, c], data[i, j1, k, c]
            v10, v11 = data[i1, j, k, c], data[i1, j1, k, c]
            dz00, dz01 = data[i, j, k1, c] - v00, data[i, j1, k1, c] - v01
            dz10, dz11 = data[i1, j, k1, c] - v10, data[i1, j1, k1, c] - v11
            v00, v01, v10, v11 = v00 + z * dz00, v01 + z * dz01, v10 + z * dz10, v11 + z * dz11
            dy0, dy1 = v01 - v00, v11 - v10
            v0, v1 = v00 + y * dy0, v10 + y * dy1
            dz0, dz1 = dz00 + y * (dz01 - dz00), dz10 + y * (dz11 - dz10)
            samples[n, 0, c] = v0 + x * (v1 - v0)
            samples[n, 1, c] = v1 - v0
            samples[n, 2, c] = dy0 + x * (dy1 - dy0)
            samples[n, 3, c] = dz0 + x * (dz1 - dz0)
