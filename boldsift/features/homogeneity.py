"""Regional homogeneity: Kendall's W of each voxel with its neighbours."""

import numba
import numpy as np

from boldsift.parallel import thread_map

_BLOCK = 512


def reho(bold: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Compute Kendall's W over the in-mask voxels of each 27-voxel cube.

    Parameters
    ----------
    bold : ndarray of shape (x, y, z, n_volumes)
        Unsmoothed data, finite in the mask. Tied values share their mean rank.
    mask : ndarray of shape (x, y, z)
        0 and NaN are outside.

    Returns
    -------
    ndarray of shape (x, y, z)
        Raw W, from 0 to 1; 0 outside the mask.
    """
    bold, mask = np.asarray(bold), np.nan_to_num(mask) != 0
    if bold.ndim != 4 or bold.shape[:3] != mask.shape or bold.shape[3] < 2:
        raise ValueError(
            f"bold must be the mask's shape {mask.shape} by 2 or more volumes, not {bold.shape}."
        )
    values = bold[mask].T
    if not np.isfinite(values).all():
        raise ValueError(
            "bold must be finite in the mask. Leave out the voxels or volumes with NaN."
        )
    result = np.zeros(mask.shape)
    result[mask] = concordance(values, mask)
    return result


def concordance(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Compute :func:`reho` from volumes x voxels, in the order of ``array[mask]``."""
    n_volumes, n_voxels = values.shape
    if n_volumes > np.iinfo(np.int16).max:
        raise ValueError(f"ReHo takes at most 32,767 volumes, not {n_volumes:,}.")
    blocks = [slice(start, start + _BLOCK) for start in range(0, n_voxels, _BLOCK)]
    ranks = np.empty((n_voxels, n_volumes), np.int16)
    dtype = np.result_type(values, np.float32)

    def rank(block: slice) -> None:
        series = np.ascontiguousarray(values[:, block].T, dtype)
        _centred_ranks(series, np.argsort(series, axis=1), ranks[block])

    thread_map(rank, blocks)
    rows = np.full(np.add(mask.shape, 2), -1)
    rows[1:-1, 1:-1, 1:-1][mask] = np.arange(n_voxels)
    centres = np.flatnonzero(rows >= 0)
    cube = np.ravel_multi_index(tuple(np.indices((3, 3, 3))), rows.shape)
    offsets = cube.ravel() - cube[1, 1, 1]
    result = np.empty(n_voxels)
    thread_map(
        lambda block: _agree(ranks, rows.ravel(), centres[block], offsets, result[block]), blocks
    )
    return result


@numba.njit(cache=True, nogil=True)
def _centred_ranks(series: np.ndarray, order: np.ndarray, ranks: np.ndarray) -> None:
    """Store twice each rank's distance from the mean rank, which is whole even with ties."""
    n_volumes = series.shape[1]
    for voxel in range(len(series)):
        values, places, out = series[voxel], order[voxel], ranks[voxel]
        first = 0
        while first < n_volumes:
            end = first + 1
            while end < n_volumes and values[places[end]] == values[places[first]]:
                end += 1
            out[places[first]] = first + end - n_volumes
            for tied in range(first + 1, end):
                out[places[tied]] = first + end - n_volumes
            first = end


@numba.njit(cache=True, nogil=True)
def _agree(
    ranks: np.ndarray, rows: np.ndarray, centres: np.ndarray, offsets: np.ndarray, out: np.ndarray
) -> None:
    n_volumes = ranks.shape[1]
    sums = np.zeros(n_volumes, np.int32)
    for voxel in range(len(centres)):
        n_neighbours = 0
        for offset in offsets:
            row = rows[centres[voxel] + offset]
            if row >= 0:
                n_neighbours += 1
                for time in range(n_volumes):
                    sums[time] += ranks[row, time]
        squares = 0
        for time in range(n_volumes):
            squares += sums[time] * sums[time]
            sums[time] = 0
        out[voxel] = 3 * squares / (n_neighbours**2 * (n_volumes**3 - n_volumes))
