"""Blurring and coarsening of volumes.

:func:`coarsened` works in mm and keeps the edges' brightness. :func:`blur` works in voxels, fades
to zero at the edges, and is quick enough for inner loops. Both treat the two ends of an axis alike,
so storage order does not change a result.
"""

from collections.abc import Sequence

import numpy as np
from numba import njit

from boldsift.dataset.volumes import Volume
from boldsift.preprocessing.kernels import add_scaled, over_slabs, packed

FWHM_PER_SIGMA = 2.3548


def separable(data: np.ndarray, matrices: Sequence[np.ndarray]) -> np.ndarray:
    """Multiply each axis of a volume by its own matrix, keeping the order in memory."""
    if data.flags.f_contiguous and not data.flags.c_contiguous:
        return separable(data.T, matrices[::-1]).T
    first, second, third = matrices
    data = (first @ data.reshape(len(data), -1)).reshape(-1, *data.shape[1:])
    data = second @ data
    return (data.reshape(-1, data.shape[2]) @ third.T).reshape(*data.shape[:2], -1)


def without_dust(matrix: np.ndarray) -> np.ndarray:
    """Drop weights so small that their products would be slow, subnormal numbers."""
    return np.where(np.abs(matrix) < 1e-8, 0, matrix).astype(np.float32)


def gaussian_matrix(size: int, positions: np.ndarray, sigma: float) -> np.ndarray:
    """Weights that read a blurred axis at ``positions``. All lengths are in voxels."""
    squares = (positions[:, None] - np.arange(size)) ** 2
    weights = np.exp((squares.min(axis=1, keepdims=True) - squares) / (2 * max(sigma, 0.01) ** 2))
    return without_dust(weights / weights.sum(axis=1, keepdims=True))


def coarsened(volume: Volume, spacing: float, fwhm: float) -> Volume:
    """Blur by ``fwhm`` mm, onto near-RAS voxels of ``spacing`` mm if the given ones are finer."""
    matrices, change = [], np.eye(4)
    for axis, (size, voxel) in enumerate(zip(volume.data.shape, volume.grid.spacing, strict=True)):
        step = round(spacing / voxel, 3) if spacing > 1.15 * voxel else 1.0
        positions = np.arange(int((size - 1) / step) + 1) * step
        positions += (size - 1 - positions[-1]) / 2
        sigma = max(fwhm / FWHM_PER_SIGMA / voxel, 0.5 if step > 1 else 0)
        matrices.append(gaussian_matrix(size, positions, sigma))
        change[axis, [axis, 3]] = step, positions[0]
    data = separable(volume.data.astype(np.float32, copy=False), matrices)
    result = Volume(data, volume.affine @ change).canonical()
    return Volume(np.ascontiguousarray(result.data), result.affine)


def at_scale(volume: Volume, spacing: float) -> Volume:
    """Remove the detail that samples ``spacing`` mm apart could not hold."""
    voxel = np.prod(volume.grid.spacing) ** (1 / 3)
    small = coarsened(volume, spacing / 2, np.sqrt(max(spacing**2 - voxel**2, 0)))
    return Volume(packed(small.data), small.affine)


@njit(cache=True, nogil=True, fastmath=True)
def _convolve(
    planes: np.ndarray, n_y: int, taps: np.ndarray, out: np.ndarray, first: int, last: int
) -> None:
    # Planes are flat and padded, so that every pass is one long loop that the compiler vectorises.
    n_x, n_z = planes.shape[1], planes.shape[2] // n_y
    reach = taps.size // 2
    width = n_z + reach
    along_x = np.zeros((n_y + 2 * reach) * n_z, np.float32)
    along_y = np.zeros(n_y * n_z, np.float32)
    padded = np.zeros(n_y * width + 2 * reach, np.float32)
    along_z = np.zeros(n_y * width, np.float32)
    middle = along_x[reach * n_z : (reach + n_y) * n_z]
    for channel in range(planes.shape[0]):
        for x in range(first, last):
            middle.fill(0)
            along_y.fill(0)
            along_z.fill(0)
            for tap in range(max(0, reach - x), min(taps.size, n_x + reach - x)):
                add_scaled(middle, planes[channel, x + tap - reach], taps[tap])
            for tap in range(taps.size):
                add_scaled(along_y, along_x[tap * n_z :], taps[tap])
            for y in range(n_y):
                source, target = along_y[y * n_z :], padded[reach + y * width :]
                for z in range(n_z):
                    target[z] = source[z]
            for tap in range(taps.size):
                add_scaled(along_z, padded[tap:], taps[tap])
            for y in range(n_y):
                source, target = along_z[y * width :], out[channel, x, y * n_z :]
                for z in range(n_z):
                    target[z] = source[z]


def convolve(array: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """Filter along each of the last three axes, with zeros beyond the edges."""
    n_x, n_y, n_z = shape = array.shape[-3:]
    planes = packed(array).reshape(-1, n_x, n_y * n_z)
    out = np.empty_like(planes)
    over_slabs(_convolve, shape, planes, n_y, packed(taps), out)
    return out.reshape(array.shape)


def blur(array: np.ndarray, sigma: float) -> np.ndarray:
    """Smooth the last three axes with a Gaussian of ``sigma`` voxels."""
    reach = int(np.ceil(2.5 * sigma))
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / max(sigma, 1e-3)) ** 2)
    return convolve(array, taps / taps.sum())
