"""Tell classes from a continuous outcome, and code either for a selector."""

import numpy as np

MOST_FLOAT_CLASSES = 10
MOST_INTEGER_CLASSES = 20


def is_continuous(y: np.ndarray) -> bool:
    """Whether a target is a measurement rather than classes.

    Text and two-valued targets are classes. Floats are a measurement if any has a fraction or
    more than 10 differ; integers, if more than 20 differ and most values have under 4 samples.
    """
    if y.dtype.kind not in "fiu":
        return False
    levels, counts = np.unique(y, return_counts=True)
    if len(levels) <= 2:
        return False
    if y.dtype.kind == "f":
        return len(levels) > MOST_FLOAT_CLASSES or bool(np.any(levels % 1))
    return len(levels) > MOST_INTEGER_CLASSES and bool(np.median(counts) < 4)


def class_codes(y: np.ndarray) -> np.ndarray:
    """Number the classes from 0. A continuous outcome is split at its median."""
    if is_continuous(y):
        median = np.median(y)
        y = y > median if median < y.max() else y >= median
    levels, codes = np.unique(y, return_inverse=True)
    if len(levels) < 2:
        raise ValueError("The target has one class only; selection needs at least two.")
    return codes
