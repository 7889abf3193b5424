"""Select the columns in which the classes' ranges overlap least (Zarei 2015, section 2.1.4)."""

from collections.abc import Sequence
from numbers import Integral, Real

import numpy as np
from sklearn.utils import check_scalar

from boldsift.progress import track
from boldsift.selection.base import RankingSelector, mask_of
from boldsift.selection.class_boxes import COMPARISONS, MEASURES, ClassOverlap, class_overlaps
from boldsift.selection.targets import class_codes
from boldsift.selection.univariate import explained_share

ALGORITHMS = (1, 2, 3)
# Sums of the same fractions in another order must still tie.
DECIMALS = 12


class OverlapSelector(RankingSelector):
    """Rank columns, or groups of columns, by how little the classes overlap in them.

    Ties go to the smaller sum of overlaps, and then to the larger ANOVA F. A continuous outcome
    is split at its median.

    Parameters
    ----------
    n_features : int, optional
        Columns to keep. The default is a tenth, from 10 to 500, and at most half.
    measure : {"count", "length"}
        The share of samples in the common range, or the share of the range that is common.
    comparison : {"pairwise", "one-vs-all"}
    algorithm : {1, 2, 3}
        Rank by the largest overlap, by the sum of overlaps, or by the number of overlaps that
        are at most ``alpha``.
    alpha : float
        The largest overlap that algorithm 3 counts as well separated.
    group_size : int
        Above 1, groups are grown greedily until they hold ``n_features`` columns: each starts
        from the best unused column and takes the one that lowers its overlap most.
    tolerance : float, optional
        The thesis's epsilon: keep every column within this of the best score, and not a fixed
        number. With groups, keep those of the grown groups that are within it.

    Attributes
    ----------
    overlaps_ : ndarray, shape (n_comparisons, n_columns)
        Each single column's overlaps, for the pairs (0, 1), (0, 2), ... or for each class.
    scores_ : ndarray, shape (n_columns,)
        Each single column's criterion, negated for algorithms 1 and 2.
    ranking_ : ndarray of int, shape (n_columns,)
        Column indices, best first. Grouped columns come first, group by group.
    groups_ : list of list of int
        With ``group_size`` above 1, the groups, best first.
    group_overlaps_ : ndarray, shape (n_comparisons, n_groups)
    """

    def __init__(
        self,
        n_features: int | None = None,
        measure: str = "count",
        comparison: str = "pairwise",
        algorithm: int = 2,
        alpha: float = 0.5,
        group_size: int = 1,
        tolerance: float | None = None,
    ) -> None:
        self.n_features = n_features
        self.measure = measure
        self.comparison = comparison
        self.algorithm = algorithm
        self.alpha = alpha
        self.group_size = group_size
        self.tolerance = tolerance

    def _check_parameters(self) -> None:
        choices = {"measure": MEASURES, "comparison": COMPARISONS, "algorithm": ALGORITHMS}
        for name, allowed in choices.items():
            if getattr(self, name) not in allowed:
                raise ValueError(f"{name} must be one of {allowed}, not {getattr(self, name)!r}.")
        check_scalar(self.alpha, "alpha", Real, min_val=0, max_val=1)
        check_scalar(self.group_size, "group_size", Integral, min_val=1)
        if self.tolerance is not None:
            check_scalar(self.tolerance, "tolerance", Real, min_val=0)

    def _select(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
        self._check_parameters()
        codes = class_codes(y)
        comparisons = class_overlaps(X, codes, self.measure, self.comparison)
        separation = explained_share(X, codes)[0]
        self.overlaps_ = _overlaps_with(comparisons, ())
        self.scores_ = self._criterion(self.overlaps_)
        self.ranking_ = self._order(self.overlaps_, separation)
        if self.group_size > 1:
            self._grow_groups(comparisons, separation)
        if self.tolerance is None:
            return mask_of(self.ranking_[: self._size()], X.shape[1])
        if self.group_size == 1:
            return self._within_tolerance(self.scores_)
        kept = np.flatnonzero(self._within_tolerance(self._criterion(self.group_overlaps_)))
        return mask_of(np.concatenate([self.groups_[index] for index in kept]), X.shape[1])

    def _criterion(self, overlaps: np.ndarray) -> np.ndarray:
        if self.algorithm == 3:
            return (overlaps <= self.alpha).sum(axis=0).astype(float)
        values = overlaps.max(axis=0) if self.algorithm == 1 else overlaps.sum(axis=0)
        return -values.round(DECIMALS)

    def _within_tolerance(self, scores: np.ndarray) -> np.ndarray:
        return scores.max() - scores - 10.0 ** (1 - DECIMALS) <= self.tolerance

    def _order(self, overlaps: np.ndarray, separation: np.ndarray) -> np.ndarray:
        sums = overlaps.sum(axis=0).round(DECIMALS)
        return np.lexsort((-separation, sums, -self._criterion(overlaps)))

    def _grow_groups(self, comparisons: list[ClassOverlap], separation: np.ndarray) -> None:
        unused = np.ones(len(separation), dtype=bool)
        groups, group_overlaps = [], []
        for _ in track(range(0, self._size(), self.group_size), "Growing groups of voxels"):
            group = [int(self.ranking_[unused[self.ranking_].argmax()])]
            unused[group] = False
            overlaps = self.overlaps_[:, group[0]]
            while len(group) < self.group_size and unused.any():
                trials = _overlaps_with(comparisons, group)
                scores = np.where(unused, self._criterion(trials), -np.inf)
                tied = np.flatnonzero(scores == scores.max())
                group.append(int(tied[self._order(trials[:, tied], separation[tied])[0]]))
                unused[group] = False
                overlaps = trials[:, group[-1]].copy()
            groups.append(group)
            group_overlaps.append(overlaps)
        table = np.transpose(group_overlaps)
        order = self._order(table, np.array([separation[group].mean() for group in groups]))
        self.groups_ = [groups[index] for index in order]
        self.group_overlaps_ = table[:, order]
        self.ranking_ = np.concatenate([*self.groups_, self.ranking_[unused[self.ranking_]]])


def _overlaps_with(comparisons: list[ClassOverlap], group: Sequence[int]) -> np.ndarray:
    return np.array([comparison.with_each_column(group) for comparison in comparisons])
