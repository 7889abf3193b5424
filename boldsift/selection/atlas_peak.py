"""The localiser of Hourani et al.: each region's best voxel for each condition."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_consistent_length, check_scalar

from boldsift.selection.base import Selector
from boldsift.selection.targets import class_codes

_VOXELS_PER_STAND_IN = 20


def voxels_of_columns(coordinates: ArrayLike | None, n_columns: int) -> tuple[np.ndarray, ...]:
    """Give the distinct voxels' indices, and each column's voxel.

    The frames of a flattened block are columns of one voxel. A plain table lies along a line.
    """
    if coordinates is None:
        places = np.outer(np.arange(n_columns), [1, 0, 0])
    else:
        places = np.asarray(coordinates, int)
    if places.shape != (n_columns, 3):
        raise ValueError(f"coordinates must have shape ({n_columns}, 3), not {places.shape}.")
    places = places - places.min(axis=0)
    flat = np.ravel_multi_index(places.T, places.max(axis=0) + 1)
    _, first, voxel = np.unique(flat, return_index=True, return_inverse=True)
    return places[first], voxel


def averaging_matrix(labels: np.ndarray) -> sparse.csr_array:
    """Columns x labels weights that average the columns with one label; labels count from 0."""
    weights = 1 / np.bincount(labels)[labels]
    return sparse.csr_array((weights, (np.arange(len(labels)), labels)))


def _against_the_others(X: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Classes x columns: t of a class's mean against the average of the other classes' means."""
    counts = np.bincount(codes)
    X = X - X[0]
    means = averaging_matrix(codes).T @ X
    variance = np.square(X - means[codes]).sum(axis=0) / max(len(X) - len(counts), 1)
    contrasts = (len(counts) * np.eye(len(counts)) - 1) / (len(counts) - 1)
    error = np.sqrt(np.outer(contrasts**2 @ (1 / counts), variance))
    return contrasts @ means / np.maximum(error, 1e-30)


def _cubes(places: np.ndarray, count: int) -> np.ndarray:
    """Label about ``count`` equal cubes, from 1."""
    dimensions = max(int(np.count_nonzero(places.max(axis=0))), 1)
    cells = (places / (len(places) / count) ** (1 / dimensions)).astype(int)
    return np.ravel_multi_index(cells.T, cells.max(axis=0) + 1) + 1


class AtlasPeakSelector(Selector):
    """Keep, in each region, the voxel with the highest t for each class against the others.

    The linear model has one regressor for each class, and is fitted to the training samples alone.
    A continuous outcome is split at its median.

    Parameters
    ----------
    regions : array-like of int, shape (n_columns,), optional
        Each column's region; 0 is outside the atlas. Without it, equal cubes stand in.
    coordinates : array-like of int, shape (n_columns, 3), optional
        Voxel indices. Columns of one voxel are averaged for the test, and kept together.
    n_regions : int
        About how many cubes stand in for an atlas; fewer, if they would hold under 20 voxels.

    Attributes
    ----------
    scores_ : ndarray, shape (n_classes, n_columns)
        The t statistics.
    """

    def __init__(
        self,
        regions: ArrayLike | None = None,
        coordinates: ArrayLike | None = None,
        n_regions: int = 96,
    ) -> None:
        self.regions = regions
        self.coordinates = coordinates
        self.n_regions = n_regions

    def _select(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
        check_scalar(self.n_regions, "n_regions", Integral, min_val=1)
        places, voxel = voxels_of_columns(self.coordinates, X.shape[1])
        if self.regions is None:
            count = min(self.n_regions, max(len(places) // _VOXELS_PER_STAND_IN, 1))
            regions = _cubes(places, count)
        else:
            check_consistent_length(self.regions, voxel)
            regions = np.zeros(len(places), int)
            regions[voxel] = self.regions
        if not regions.any():
            raise ValueError("No column lies in a region of the atlas.")

        t = _against_the_others(X @ averaging_matrix(voxel), class_codes(y))
        self.scores_ = t[:, voxel]
        peaks = np.zeros(len(places), bool)
        for of_class in t:
            best_first = np.argsort(-of_class, kind="stable")
            peaks[best_first[np.unique(regions[best_first], return_index=True)[1]]] = True
        return (peaks & (regions != 0))[voxel]
