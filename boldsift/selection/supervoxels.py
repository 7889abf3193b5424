"""Volfíková's reduction of maps: SLIC supervoxels, then partial least squares."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree
from skimage.segmentation import slic
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_consistent_length, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from boldsift.selection.atlas_peak import averaging_matrix, voxels_of_columns
from boldsift.selection.splits import Seed, inner_splits
from boldsift.selection.targets import class_codes, target_basis


def _supervoxels(maps: np.ndarray, places: np.ndarray, count: int, compactness: float) -> Any:
    """Label each voxel from 0, given voxels x classes mean maps."""
    if len(places) <= count:
        return np.arange(len(places))
    inside = tuple(places.T)
    mask = np.zeros(places.max(axis=0) + 1, bool)
    mask[inside] = True
    image = np.zeros((*mask.shape, maps.shape[1]))
    image[inside] = maps
    labels = slic(image, count, compactness, mask=mask, convert2lab=False, channel_axis=-1)[inside]
    # SLIC leaves out the islands of a mask that lie far from every seed.
    if (found := labels > 0).any():
        labels[~found] = labels[found][KDTree(places[found]).query(places[~found])[1]]
    return np.unique(labels, return_inverse=True)[1]


def _partial_least_squares(X: np.ndarray, Y: np.ndarray, size: int) -> tuple[np.ndarray, ...]:
    """Give each component's weights on centred ``X``, and its coefficients for ``Y``.

    Scores have unit variance. Components past what ``X`` can tell of ``Y`` are zero.
    """
    left = X - X.mean(axis=0)
    negligible = 1e-10 * np.linalg.norm(X)
    weights, loadings = np.zeros((2, size, X.shape[1]))
    coefficients = np.zeros((size, Y.shape[1]))
    for component in range(size):
        directions, covariances, _ = np.linalg.svd(left.T @ Y, full_matrices=False)
        if covariances[0] <= negligible:
            break
        direction = directions[:, 0] * np.sign(directions[np.abs(directions[:, 0]).argmax(), 0])
        direction /= np.std(left @ direction)
        scores = left @ direction
        weights[component] = direction - (loadings @ direction) @ weights
        loadings[component] = scores @ left / (scores @ scores)
        coefficients[component] = scores @ Y / (scores @ scores)
        left -= np.outer(scores, loadings[component])
    return weights, coefficients


class SupervoxelPLS(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Average maps within supervoxels, and project the averages on PLS components.

    SLIC segments an image whose channels are the classes' mean maps. A continuous outcome is split
    at its median for that, and used as it is for PLS. The averages are centred but not scaled, so
    that a strong focal effect keeps its weight; the components have unit variance.

    Parameters
    ----------
    n_features : int, optional
        Components. By default, the number with the least squared error in inner folds.
    n_segments : int
        About how many supervoxels. With no more voxels than this, each is its own.
    compactness : float
        Higher values make supervoxels more cubic.
    max_features : int
        The most components that inner folds try.
    n_splits : int
        Inner folds. Groups stay whole.
    coordinates : array-like of int, shape (n_columns, 3), optional
        Each column's voxel indices. Without them, the columns lie along a line.
    random_state : int or RandomState, optional
        Seeds the inner folds.

    Attributes
    ----------
    labels_ : ndarray of int, shape (n_columns,)
        Each column's supervoxel.
    components_ : ndarray, shape (n_components, n_columns)
    offset_ : ndarray, shape (n_components,)
        ``transform(X)`` is ``X @ components_.T + offset_``.
    """

    def __init__(
        self,
        n_features: int | None = None,
        n_segments: int = 500,
        compactness: float = 0.2,
        max_features: int = 20,
        n_splits: int = 5,
        coordinates: ArrayLike | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.n_features = n_features
        self.n_segments = n_segments
        self.compactness = compactness
        self.max_features = max_features
        self.n_splits = n_splits
        self.coordinates = coordinates
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Segment and project training maps; ``groups`` names each one's run or person."""
        table, target = validate_data(
            self, X, y, dtype=[np.float64, np.float32], ensure_min_samples=2
        )
        check_consistent_length(table, groups)
        largest = self.max_features if self.n_features is None else self.n_features
        check_scalar(largest, "n_features or max_features", Integral, min_val=1)
        check_scalar(self.n_segments, "n_segments", Integral, min_val=2)
        check_scalar(self.n_splits, "n_splits", Integral, min_val=2)
        check_scalar(self.compactness, "compactness", Real, min_val=0, include_boundaries="neither")

        places, voxel = voxels_of_columns(self.coordinates, table.shape[1])
        maps = averaging_matrix(class_codes(target)).T @ table @ averaging_matrix(voxel)
        self.labels_ = _supervoxels(maps.T, places, self.n_segments, self.compactness)[voxel]
        averaging = averaging_matrix(self.labels_)
        means = table @ averaging

        size = min(largest, means.shape[1], len(means) - 1)
        if self.n_features is None:
            size = self._best_size(
                means, target, None if groups is None else np.array(groups), size
            )
        weights = _partial_least_squares(means, target_basis(target), size)[0]
        self.components_ = weights @ averaging.T
        self.offset_ = -weights @ means.mean(axis=0)
        self._n_features_out = size
        return self

    def _best_size(
        self, means: np.ndarray, target: np.ndarray, groups: np.ndarray | None, largest: int
    ) -> int:
        outcome = target_basis(target)
        errors = np.zeros(largest)
        for train, test in inner_splits(target, groups, self.n_splits, self.random_state):
            if len(train) < 2:
                continue
            weights, coefficients = _partial_least_squares(means[train], outcome[train], largest)
            scores = (means[test] - means[train].mean(axis=0)) @ weights.T
            predicted = np.cumsum(scores[:, :, None] * coefficients, axis=1)
            observed = outcome[test] - outcome[train].mean(axis=0)
            errors += np.square(predicted - observed[:, None]).sum(axis=(0, 2))
        return int(errors.argmin()) + 1

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Give each map's component scores."""
        check_is_fitted(self)
        table = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        return table @ self.components_.T + self.offset_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
