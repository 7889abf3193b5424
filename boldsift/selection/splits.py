"""Splits inside a training set, for wrappers and thresholds. Runs and people stay whole."""

import numpy as np
from sklearn.utils import check_random_state

from boldsift.selection.targets import is_continuous

Split = tuple[np.ndarray, np.ndarray]
Seed = int | np.random.RandomState | None


def inner_splits(
    y: np.ndarray, groups: np.ndarray | None, n_splits: int, random_state: Seed
) -> list[Split]:
    """Seeded folds of row indices, as (train, test), that share out each class evenly.

    There are fewer folds if there are fewer groups. With a single group, such as one run, there
    is nothing to keep whole, and its samples are split.
    """
    if groups is None or len(np.unique(groups)) < 2:
        groups = np.arange(len(y))
    units = np.unique(groups, return_inverse=True)[1]
    strata = np.zeros(len(y), int) if is_continuous(y) else np.unique(y, return_inverse=True)[1]
    counts = np.zeros((units.max() + 1, strata.max() + 1))
    np.add.at(counts, (units, strata), 1)
    shares = counts / counts.sum(axis=0)

    order = check_random_state(random_state).permutation(len(shares))
    order = order[np.argsort(-shares[order].max(axis=1), kind="stable")]
    filled = np.zeros((min(n_splits, len(shares)), shares.shape[1]))
    fold_of_unit = np.empty(len(shares), int)
    for unit in order:
        # The fold that has least of this unit's classes takes it; of those, the emptiest.
        fold = np.lexsort((filled.sum(axis=1), (filled @ shares[unit]).round(12)))[0]
        filled[fold] += shares[unit]
        fold_of_unit[unit] = fold
    folds = fold_of_unit[units]
    return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(len(filled))]
