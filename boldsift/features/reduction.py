"""Principal components of a run, and of a group whose runs are seen one at a time."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

_BLOCK = 4096
_NEGLIGIBLE = 1e-6


@dataclass(frozen=True)
class Reduction:
    """A run as ``courses @ maps``, in its own units."""

    courses: np.ndarray
    """Volumes x components."""
    maps: np.ndarray
    """Components x voxels, each with a mean square of 1; 0 where the run has no data."""
    covered: np.ndarray
    """The voxels where the run has data."""


def leading_axes(gram: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Give up to ``count`` eigenvalues and eigenvectors, largest first, above rounding error."""
    values, vectors = np.linalg.eigh(gram.astype(float))
    values, vectors = values[::-1][:count], vectors[:, ::-1][:, :count]
    real = values > _NEGLIGIBLE * values.max(initial=0)
    return values[real], vectors[:, real]


def reduce_series(values: np.ndarray, n_components: int) -> Reduction:
    """Keep the leading principal components of volumes x voxels, about each voxel's mean."""
    n_volumes, n_voxels = values.shape
    blocks = [slice(first, first + _BLOCK) for first in range(0, n_voxels, _BLOCK)]
    mean = values.mean(axis=0, dtype=float).astype(values.dtype)

    def centred(block: slice) -> np.ndarray:
        return (values[:, block] - mean[block]).astype(np.float32, copy=False)

    gram = np.zeros((n_volumes, n_volumes))
    for part in map(centred, blocks):
        gram += part @ part.T
    variances, axes = leading_axes(gram / n_voxels, n_components)
    projection = (axes / np.sqrt(variances)).T.astype(np.float32)
    maps = np.hstack([projection @ centred(block) for block in blocks])
    return Reduction(axes * np.sqrt(variances), maps, np.ones(n_voxels, bool))


def group_subspace(reductions: Iterable[Reduction], size: int) -> np.ndarray:
    """Give the group's leading spatial components, scaled by their size: ``size`` x voxels.

    Every run counts with the same total variance. Runs are stacked a few at a time and the stack
    is cut back to ``size`` rows, so that memory does not grow with the group.
    """

    def cut_back(stack: list[np.ndarray]) -> np.ndarray:
        rows = np.vstack(stack)
        stack.clear()
        _, axes = leading_axes(rows @ rows.T, size)
        return axes.T.astype(np.float32) @ rows

    stack: list[np.ndarray] = []
    for run in reductions:
        if sum(map(len, stack)) >= 2 * size:
            stack.append(cut_back(stack))
        sizes = np.linalg.norm(run.courses, axis=0)
        rows = run.maps - run.maps.sum(axis=1, keepdims=True) / np.float32(run.covered.sum())
        rows *= (sizes / np.linalg.norm(sizes)).astype(np.float32)[:, None]
        rows[:, ~run.covered] = 0
        stack.append(rows)
    return cut_back(stack)
