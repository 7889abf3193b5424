"""Overlaps between the boxes that enclose classes (Zarei 2015, sections 2.1.1 to 2.1.3)."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

MEASURES = ("count", "length")
COMPARISONS = ("pairwise", "one-vs-all")


class ClassOverlap:
    """The overlap of two sets of samples, in any column or group of columns.

    It is 1 if either set's box holds the other's. Otherwise it is the share of the samples that
    lie in both boxes (``"count"``), or the size of the boxes' intersection over that of the box
    around both (``"length"``).
    """

    def __init__(self, first: np.ndarray, second: np.ndarray, measure: str) -> None:
        lows = np.array([first.min(axis=0), second.min(axis=0)])
        highs = np.array([first.max(axis=0), second.max(axis=0)])
        self.holds_other = (lows <= lows[::-1]) & (highs >= highs[::-1])
        self.measure = measure
        start, end = lows.max(axis=0), highs.min(axis=0)
        if measure == "count":
            inside = np.concatenate([(side >= start) & (side <= end) for side in (first, second)])
            self.n_samples = len(inside)
            self.inside_bits = np.ascontiguousarray(np.packbits(inside, axis=0))
        else:
            whole = np.subtract(highs.max(axis=0), lows.min(axis=0), dtype=float)
            shared = np.maximum(np.subtract(end, start, dtype=float), 0)
            self.length_shares = np.divide(shared, whole, out=np.ones(len(whole)), where=whole > 0)

    def with_each_column(self, group: Sequence[int] = ()) -> np.ndarray:
        """The overlap of the group once each column is added; with no group, of each column."""
        members = list(group)
        if self.measure == "count":
            in_group = np.bitwise_and.reduce(self.inside_bits[:, members], axis=1, keepdims=True)
            counts = np.bitwise_count(self.inside_bits & in_group).sum(axis=0, dtype=np.int32)
            shares = counts / self.n_samples
        else:
            shares = self.length_shares * self.length_shares[members].prod()
        nested = self.holds_other & self.holds_other[:, members].all(axis=1, keepdims=True)
        return np.maximum(shares, nested[0] | nested[1])


def class_overlaps(
    X: np.ndarray, codes: np.ndarray, measure: str, comparison: str
) -> list[ClassOverlap]:
    """One overlap for each pair of classes, (0, 1), (0, 2) and so on, or for each class."""
    classes = range(codes.max() + 1)
    if comparison == "one-vs-all":
        return [ClassOverlap(X[codes == code], X[codes != code], measure) for code in classes]
    samples = [X[codes == code] for code in classes]
    return [ClassOverlap(first, second, measure) for first, second in combinations(samples, 2)]
