"""Outer and inner folds. A group (a family, a person or a run) is never split."""

from dataclasses import dataclass

import numpy as np

from boldsift.errors import UsageError
from boldsift.selection.splits import Split, inner_splits
from boldsift.validation.samples import Samples, numbered


@dataclass(frozen=True, eq=False)
class Fold:
    """One outer fold. ``repeat`` and ``index`` count from 0."""

    repeat: int
    index: int
    partition: np.ndarray
    """The fold that tests each row, in this repeat."""

    @property
    def train(self) -> np.ndarray:
        """The rows to learn from."""
        return np.flatnonzero(self.partition != self.index)

    @property
    def test(self) -> np.ndarray:
        """The rows to score."""
        return np.flatnonzero(self.partition == self.index)


def _class_counts(samples: Samples, units: np.ndarray) -> np.ndarray:
    counts = np.zeros((units.max() + 1, max(len(samples.classes), 1)), int)
    np.add.at(counts, (units, samples.target if samples.classes else np.zeros_like(units)), 1)
    return counts


def most_folds(samples: Samples) -> int:
    """Count the folds that can each test every class, or two rows of a continuous outcome."""
    groups = np.count_nonzero(_class_counts(samples, numbered(samples.groups, 0)), axis=0).min()
    return int(min(groups, len(samples) // 2))


def _deal(samples: Samples, n_folds: int, random: np.random.Generator) -> np.ndarray:
    """Deal groups to folds so that classes, and then sites, are shared out evenly."""
    units = numbered(samples.groups, 0)
    counts = _class_counts(samples, units)
    shares = counts / counts.sum(axis=0)
    sites = numbered(samples.sites, len(samples))[np.unique(units, return_index=True)[1]]
    site_order = random.permutation(sites.max() + 1)[sites]
    filled = np.zeros((sites.max() + 1, n_folds, counts.shape[1]))
    dealt = np.empty(len(counts), int)
    keys = (random.random(len(counts)), shares.argmax(axis=1), site_order, -counts.sum(axis=1))
    for unit in np.lexsort(keys):
        everywhere, here = filled.sum(axis=0), filled[sites[unit]]
        # Joining other classes of the same site leaves labels to permute within site and fold.
        preference = (
            everywhere.sum(axis=1),
            -here.sum(axis=1),
            here @ shares[unit],
            everywhere @ shares[unit],
        )
        dealt[unit] = np.lexsort(np.round(preference, 12))[0]
        here[dealt[unit]] += counts[unit]
    return dealt[units]


def _held_out(samples: Samples, scheme: str) -> np.ndarray:
    labels = {"loo": samples.groups, "site": samples.sites, "run": samples.runs}[scheme]
    if labels is None:
        remedy = "Name its column with --site" if scheme == "site" else "Add --decode"
        raise UsageError(f"--cv {scheme} needs each sample's {scheme}. {remedy}, or use --cv 10x5.")
    partition = numbered(labels, 0)
    units = numbered(samples.groups, 0)
    if len(np.unique(np.column_stack([units, partition]), axis=0)) > units.max() + 1:
        raise UsageError(
            f"--cv {scheme} would put one person or family on both sides of a fold, because they "
            f"have more than one {scheme}. Use --cv 10x5 or --cv loo."
        )
    return partition


def make_folds(samples: Samples, scheme: str, seed: int) -> tuple[Fold, ...]:
    """Make the outer folds of a ``--cv`` scheme, with no more than :func:`most_folds` a repeat."""
    if scheme[0].isdigit():
        n_folds, n_repeats = map(int, scheme.split("x"))
        n_folds, random = min(n_folds, most_folds(samples)), np.random.default_rng(seed)
        partitions = [_deal(samples, n_folds, random) for _ in range(n_repeats)]
    else:
        partitions = [_held_out(samples, scheme)]
    spread = np.count_nonzero(_class_counts(samples, partitions[0]), axis=0)
    if spread.min() < 2:
        rarest = f"class {samples.classes[spread.argmin()]!r}" if samples.classes else "the target"
        raise UsageError(
            f"With --cv {scheme}, all of {rarest} falls in one fold, so nothing is left to learn "
            "it from. Add data, pool or drop a class with --classes, or choose another --cv."
        )
    return tuple(
        Fold(repeat, index, partition)
        for repeat, partition in enumerate(partitions)
        for index in range(partition.max() + 1)
    )


def inner_folds(
    samples: Samples, train: np.ndarray, partition: np.ndarray, n_folds: int, seed: int
) -> list[Split]:
    """Split training rows, giving positions in ``train``.

    Where there are enough outer folds, inner folds are made of whole ones. Permutations keep
    each outer fold's class counts, so the inner folds are then as stratified for them.
    """
    units = partition[train]
    if len(np.unique(units)) < n_folds:
        units = samples.groups[train]
    strata = samples.target[train] if samples.classes else np.zeros(len(train), int)
    return inner_splits(strata, units, n_folds, seed)
