"""The recall error of a lattice auto-associative memory (LAAM)."""

import numba
import numpy as np

from boldsift.arrays import as_columns
from boldsift.parallel import thread_map

_BLOCK = 256


def laam(patterns: np.ndarray, series: np.ndarray) -> np.ndarray:
    """Measure how far each series is from its recall by a memory of the patterns.

    The memory is ``M[i, j] = max over patterns of x[i] - x[j]``, the recall of ``x`` is
    ``min over j of M[i, j] + x[j]``, and h is the Chebyshev distance between the two. Nothing is
    standardised here.

    Parameters
    ----------
    patterns : ndarray of shape (n_times, n_patterns)
    series : ndarray of shape (n_times, n_series)

    Returns
    -------
    ndarray of shape (n_series,)
        h, which is 0 for a stored pattern, and NaN for a series that is not finite.
    """
    stored = as_columns(patterns, "patterns").astype(float)
    series = as_columns(series, "series", len(stored))
    if not stored.size or not np.isfinite(stored).all():
        raise ValueError("patterns must be finite, and at least one.")
    memory = np.full((len(stored), len(stored)), -np.inf)
    for pattern in np.ascontiguousarray(stored.T):
        np.maximum(memory, pattern[:, None] - pattern, out=memory)
    centre = stored.mean(axis=1)
    slack = memory - (centre[:, None] - centre)
    np.fill_diagonal(slack, np.inf)
    margins = centre + slack.min(axis=1)
    errors = np.empty(series.shape[1])

    def recall(start: int) -> None:
        block = slice(start, start + _BLOCK)
        rows = np.ascontiguousarray(series[:, block].T, float)
        finite = np.isfinite(rows).all(axis=1)
        _recall_errors(memory, centre, margins, rows, errors[block])
        errors[block][~finite] = np.nan

    thread_map(recall, range(0, len(errors), _BLOCK))
    return errors


@numba.njit(cache=True, nogil=True)
def _recall_errors(
    memory: np.ndarray, centre: np.ndarray, margins: np.ndarray, series: np.ndarray, out: np.ndarray
) -> None:
    """Find the largest ``x[i] - x[j] - memory[i, j]`` of each series.

    No entry of row i, its zero apart, is above ``x[i] - margins[i] - min(x - centre)``. Starting
    from the most promising row, that bound rules out nearly all the others.
    """
    for index in range(len(series)):
        x = series[index]
        lowest, highest, start = np.inf, -np.inf, 0
        for i in range(len(x)):
            lowest = min(lowest, x[i] - centre[i])
            if x[i] - margins[i] > highest:
                highest, start = x[i] - margins[i], i
        error = _row_error(memory, series, index, start, 0.0)
        for i in range(len(x)):
            if x[i] - margins[i] - lowest > error and i != start:
                error = _row_error(memory, series, index, i, error)
        out[index] = error


@numba.njit(cache=True, nogil=True, inline="always")
def _row_error(memory: np.ndarray, series: np.ndarray, index: int, i: int, error: float) -> float:
    """Raise ``error`` to the largest entry of row i."""
    # Few rows hold a larger entry, and the compiler vectorises a count but not a maximum.
    value, n_larger = series[index, i], 0
    for j in range(len(memory)):
        n_larger += value - series[index, j] - memory[i, j] > error
    if n_larger:
        for j in range(len(memory)):
            error = max(error, value - series[index, j] - memory[i, j])
    return error
