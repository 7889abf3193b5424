"""Turning what a caller gives (lists, tables, integers) into the arrays that the methods need."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


def as_floats(values: ArrayLike) -> np.ndarray:
    """Convert to floats. Single precision stays as it is, so that a large run is not copied."""
    array = np.asarray(values)
    return array if array.dtype == np.float32 else array.astype(float, copy=False)


def as_columns(values: ArrayLike, name: str, n_rows: int | None = None) -> np.ndarray:
    """Convert to a matrix of floats, of ``n_rows`` rows if given. A vector is one column."""
    array = as_floats(values)
    if array.ndim not in (1, 2) or not len(array):
        raise ValueError(f"{name} must be a vector or a matrix with rows, not {array.shape}.")
    if n_rows not in (None, len(array)):
        raise ValueError(
            f"{name} must have {n_rows} rows, to be as long as the rest, not {len(array)}."
        )
    return array[:, None] if array.ndim == 1 else array


def as_labels(labels: ArrayLike, name: str, count: int) -> np.ndarray:
    """Number ``count`` labels of any type from 0, in their sorted order."""
    if np.shape(labels) != (count,):
        raise ValueError(f"{name} must have the shape ({count},), not {np.shape(labels)}.")
    numbers = pd.Series(labels).factorize(sort=True)[0]
    if (numbers < 0).any():
        raise ValueError(f"{name} must have no missing labels.")
    return numbers
