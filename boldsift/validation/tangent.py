"""Correlation matrices in the tangent space at the training mean."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import eigh

from boldsift.parallel import thread_map

_SMALLEST_EIGENVALUE = 1e-4


def _spectral(matrix: np.ndarray, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    values, vectors = eigh(matrix, driver="evd", check_finite=False)
    return (vectors * function(np.maximum(values, _SMALLEST_EIGENVALUE))) @ vectors.T


def _shrunk(correlations: np.ndarray, shrinkage: float) -> np.ndarray:
    size = round(len(correlations) ** 0.5)
    matrix = np.reshape(correlations, (size, size)).astype(np.float32) * np.float32(1 - shrinkage)
    np.fill_diagonal(matrix, 1)
    return matrix


def tangent_reference(correlations: np.ndarray, shrinkage: float) -> np.ndarray:
    """The mean of flattened correlation matrices, shrunk. Missing entries are left out of it."""
    known = np.isfinite(correlations)
    mean = correlations.sum(axis=0, where=known, dtype=float) / np.maximum(known.sum(axis=0), 1)
    return _spectral(_shrunk(mean, shrinkage), np.positive)


def _completed(matrix: np.ndarray, reference: np.ndarray, absent: np.ndarray) -> np.ndarray:
    """Let absent regions depend on the others as in the reference, which keeps it definite."""
    matrix = np.where(np.isnan(matrix), reference, matrix)
    seen = np.ix_(~absent, ~absent)
    loadings = np.linalg.solve(reference[seen], reference[~absent])
    return reference + loadings.T @ (matrix[seen] - reference[seen]) @ loadings


def tangent_vectors(
    correlations: np.ndarray, reference: np.ndarray, shrinkage: float
) -> np.ndarray:
    """Give each flattened matrix's upper triangle in tangent space, the diagonal included.

    Entries of a region that the matrix lacks are NaN.
    """
    whitener = _spectral(reference, lambda values: values**-0.5)
    first, second = np.triu_indices(len(reference))
    # Off-diagonal entries stand for two, so these weights keep distances as they are.
    weights = np.where(first == second, 1, np.sqrt(2)).astype(np.float32)

    def project(flat: np.ndarray) -> np.ndarray:
        matrix = _shrunk(flat, shrinkage)
        gaps = np.isnan(matrix).sum(axis=1)
        absent = gaps == len(matrix) - 1
        if gaps.any():
            matrix = _completed(matrix, reference, absent)
        vector = _spectral(whitener @ matrix @ whitener, np.log)[first, second] * weights
        vector[absent[first] | absent[second]] = np.nan
        return vector

    return np.array(thread_map(project, correlations))
