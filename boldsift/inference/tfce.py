"""Threshold-free cluster enhancement, integrated exactly in one pass over the sorted voxels."""

import numba
import numpy as np

from boldsift.arrays import as_floats
from boldsift.inference.forest import find_root


class Tfce:
    """Give each voxel the integral of ``size(h) ** extent * h ** height`` up to its own value.

    ``size(h)`` counts the voxels of its cluster at threshold ``h``. Clusters join voxels of one
    sign that share a face, and the result keeps that sign.

    Parameters
    ----------
    shape
        The grid's three sizes.
    voxels
        Each column's index in the flattened (C order) grid: ``np.flatnonzero(mask)``.
    extent, height
        The powers E and H.
    """

    def __init__(
        self, shape: tuple[int, ...], voxels: np.ndarray, extent: float = 0.5, height: float = 2.0
    ) -> None:
        voxels = np.asarray(voxels)
        if len(shape) != 3:
            raise ValueError(f"shape must have three sizes, not {shape}.")
        if voxels.dtype.kind not in "iu" or np.unique(voxels).shape != voxels.shape:
            raise ValueError("voxels must be distinct indices, as np.flatnonzero(mask) gives.")
        places = np.column_stack(np.unravel_index(voxels, shape)) + 1
        columns = np.full(np.add(shape, 2), -1, np.int32)
        columns[tuple(places.T)] = np.arange(len(voxels))
        steps = np.vstack([np.eye(3, dtype=int), -np.eye(3, dtype=int)])
        self._neighbours = np.column_stack([columns[tuple((places + step).T)] for step in steps])
        self._weights = np.arange(len(voxels) + 1.0) ** extent
        self._power = height + 1

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """Enhance one value for each voxel. NaN counts as 0."""
        scores = as_floats(scores)
        if scores.shape != (len(self._neighbours),):
            raise ValueError(f"Scores {scores.shape} do not fit {len(self._neighbours)} voxels.")
        heights = np.abs(scores)
        order = np.argsort(-heights)[: np.count_nonzero(heights > 0)]
        areas = (heights**self._power / self._power).astype(float)
        enhanced = _integrate(order, areas, scores > 0, self._neighbours, self._weights)
        return np.copysign(enhanced, scores)


@numba.njit(cache=True, nogil=True)
def _integrate(
    order: np.ndarray,
    areas: np.ndarray,
    signs: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """Lower the threshold voxel by voxel; each voxel becomes the parent of the clusters it joins.

    A cluster keeps its size from its newest voxel's height down to its parent's, so a voxel's
    integral is the sum of those slabs along its line of parents.
    """
    n = len(areas)
    links, parents = np.empty(n, np.int32), np.empty(n, np.int32)
    sizes = np.zeros(n, np.int32)
    for voxel in order:
        links[voxel] = parents[voxel] = voxel
        sizes[voxel] = 1
        for side in range(6):
            other = neighbours[voxel, side]
            if other >= 0 and sizes[other] > 0 and signs[other] == signs[voxel]:
                root = find_root(links, other)
                if root != voxel:
                    links[root] = parents[root] = voxel
                    sizes[voxel] += sizes[root]
    enhanced = np.zeros(n)
    for rank in range(len(order) - 1, -1, -1):
        voxel = order[rank]
        parent = parents[voxel]
        floor = 0.0 if parent == voxel else areas[parent]
        enhanced[voxel] = enhanced[parent] + weights[sizes[voxel]] * (areas[voxel] - floor)
    return enhanced
