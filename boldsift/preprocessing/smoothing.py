"""Gaussian smoothing inside a mask."""

import numpy as np

_SIGMA_PER_FWHM = 1 / np.sqrt(8 * np.log(2))
_VALUES_IN_CACHE = 400_000


def _kernel(size: int, sigma: float) -> np.ndarray:
    distance = np.abs(np.subtract.outer(np.arange(size), np.arange(size)))
    weights = np.exp(-0.5 * (distance / sigma) ** 2)
    return np.where(distance <= int(4 * sigma + 0.5), weights, 0).astype(np.float32)


def smooth(values: np.ndarray, mask: np.ndarray, spacing: np.ndarray, fwhm: float) -> np.ndarray:
    """Smooth maps or volumes whose last axis holds the voxels of ``array[mask]``.

    Each result is a weighted mean of in-mask voxels alone, so the edge does not fade.
    """
    if not fwhm or not mask.any():
        return values
    places = np.argwhere(mask)
    places -= places.min(axis=0)
    nx, ny, nz = shape = tuple(places.max(axis=0) + 1)
    inside = np.asarray(np.ravel_multi_index(places.T, shape))
    along_x, along_y, along_z = (
        _kernel(size, fwhm * _SIGMA_PER_FWHM / step)
        for size, step in zip(shape, spacing, strict=True)
    )

    def blur(rows: np.ndarray) -> np.ndarray:
        # Three matrix products beat three short convolutions.
        box = np.zeros((len(rows), nx * ny * nz), np.float32)
        for volume, row in zip(box, rows, strict=True):
            volume[inside] = row
        box = along_y @ (box.reshape(-1, nz) @ along_z).reshape(-1, ny, nz)
        return (along_x @ box.reshape(-1, nx, ny * nz)).reshape(len(rows), -1).take(inside, 1)

    rows = values.reshape(-1, len(inside))
    weight = blur(np.ones((1, len(inside)), np.float32))
    result = np.empty(rows.shape, np.float32)
    step = max(_VALUES_IN_CACHE // (nx * ny * nz), 1)
    for start in range(0, len(rows), step):
        block = slice(start, start + step)
        np.divide(blur(rows[block]), weight, out=result[block])
    return result.reshape(values.shape)
