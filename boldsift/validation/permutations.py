"""Targets shuffled as the null hypothesis allows, and the p-values that they give."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from boldsift.validation.folds import Fold
from boldsift.validation.samples import Samples, numbered


def _exchangeable(samples: Samples, partition: np.ndarray) -> list[np.ndarray]:
    """List the sets of groups that may trade targets, each as a groups x members array of rows."""
    blocks = numbered(samples.sites if samples.runs is None else samples.runs, len(samples))
    units = numbered(samples.groups, 0) if samples.runs is None else np.arange(len(samples))
    order = np.lexsort((blocks, units))
    # A family that spans sites is taken apart, so that no target leaves its site.
    starts = np.flatnonzero(np.diff(units[order]) | np.diff(blocks[order])) + 1
    alike = defaultdict(list)
    for rows in np.split(order, starts):
        alike[blocks[rows[0]], partition[rows[0]], len(rows)].append(rows)
    return [np.array(groups) for groups in alike.values()]


def permuted_targets(
    samples: Samples, folds: Sequence[Fold], n_permutations: int, seed: int
) -> np.ndarray:
    """Give the observed target, then ``n_permutations`` shuffles of it, one a row.

    Targets stay within their run, or else their site. Families of one size trade targets as
    wholes, and their members trade among themselves. Folds that were stratified on the observed
    classes are not exchangeable with unstratified ones, so there targets also stay in their fold.
    """
    partition = folds[0].partition
    one_group_each = partition.max() + 1 == len(np.unique(samples.groups))
    if one_group_each or not samples.classes:
        partition = np.zeros_like(partition)
    random = np.random.default_rng([seed, 1])
    targets = np.tile(samples.target, (n_permutations + 1, 1))
    for groups in _exchangeable(samples, partition):
        traded = groups[random.random((n_permutations, len(groups))).argsort(axis=1)]
        targets[1:, groups] = samples.target[random.permuted(traded, axis=2)]
    return targets


def p_value(observed: float, null: np.ndarray) -> float:
    """The share of permutations, the observed one included, that score at least as high."""
    if not len(null) or np.isnan(observed):
        return np.nan
    return (1 + np.count_nonzero(~(null < observed - 1e-9 * abs(observed)))) / (1 + len(null))
