"""Coordinates in the span of a few samples, which stand for very many columns at no loss."""

from dataclasses import dataclass
from typing import Self

import numpy as np

SMALLEST_VARIANCE_SHARE = 1e-10


@dataclass(frozen=True)
class Span:
    """The mean of some samples and their principal axes (rank x columns), largest first."""

    centre: np.ndarray
    axes: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray) -> Self:
        """The span of the rows, found from the smaller of the two cross-product matrices."""
        centre = X.mean(axis=0, dtype=float)
        centred = X - centre
        is_wide = X.shape[1] > len(X)
        variances, vectors = np.linalg.eigh(centred @ centred.T if is_wide else centred.T @ centred)
        kept = np.flatnonzero(variances > SMALLEST_VARIANCE_SHARE * variances[-1])[::-1]
        if is_wide:
            return cls(centre, (vectors[:, kept] / np.sqrt(variances[kept])).T @ centred)
        return cls(centre, vectors[:, kept].T)

    def locate(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's coordinates along the axes, and its squared distance from the span."""
        centred = X - self.centre
        coordinates = centred @ self.axes.T
        if len(self.axes) == X.shape[1]:
            return coordinates, np.zeros(len(X))
        lengths = np.einsum("ij,ij->i", centred, centred)
        return coordinates, np.maximum(lengths - np.square(coordinates).sum(axis=1), 0)
