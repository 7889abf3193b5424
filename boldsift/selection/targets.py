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
    levels = np.unique(y)
    if len(levels) <= 2:
        return False
    if y.dtype.kind == "f":
        return len(levels) > MOST_FLOAT_CLASSES or bool(np.any(levels % 1))
    if len(levels) <= MOST_INTEGER_CLASSES:
        return False
    return bool(np.median(np.unique_counts(y).counts) < 4)


def class_codes(y: np.ndarray) -> np.ndarray:
    """Number the classes from 0. A continuous outcome is split at its median."""
    if is_continuous(y):
        median = np.median(y)
        y = y > median if median < y.max() else y >= median
    levels, codes = np.unique(y, return_inverse=True)
    if len(levels) < 2:
        raise ValueError("The target has one class only; selection needs at least two.")
    return codes


def class_indicators(y: np.ndarray) -> np.ndarray:
    """A column of ones and zeros for each class but the first."""
    codes = class_codes(y)
    return np.eye(codes.max() + 1)[codes, 1:]


def target_basis(y: np.ndarray) -> np.ndarray:
    """Orthonormal, centred columns that span an outcome or its class indicators."""
    design = y[:, np.newaxis].astype(float) if is_continuous(y) else class_indicators(y)
    return np.linalg.qr(design - design.mean(axis=0))[0]
