"""One family in one outer fold, from its raw values to its test scores."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from boldsift.selection.splits import Split
from boldsift.settings import Settings
from boldsift.validation.candidates import Candidates
from boldsift.validation.model import Member, Reduction
from boldsift.validation.preparation import Preparation, adjusted_for, prepare
from boldsift.validation.samples import Family, Samples, numbered
from boldsift.validation.search import Search, refusing
from boldsift.validation.tuning import Tuning, batches, tune


@dataclass(frozen=True, eq=False)
class Task:
    """An outer fold's rows. Fits read targets from here alone, and it holds no test target."""

    samples: Samples
    train: np.ndarray
    test: np.ndarray
    targets: np.ndarray
    """Permutations x training rows, the observed targets first."""
    splits: list[Split]
    settings: Settings

    @cached_property
    def centres(self) -> np.ndarray:
        """Each permutation's mean outcome, as a column; 0 for classes."""
        return self.targets.mean(axis=1, keepdims=True) * (not self.samples.classes)

    @cached_property
    def scales(self) -> np.ndarray:
        """Each permutation's standard deviation, as a column; 1 for classes."""
        spreads = self.targets.std(axis=1, keepdims=True)
        return np.where((spreads > 0) & (not self.samples.classes), spreads, 1)

    @cached_property
    def labels(self) -> np.ndarray:
        """The targets for estimators. An outcome is standardised, so that its unit is no matter."""
        if self.samples.classes:
            return self.samples.labels(self.targets)
        return (self.targets - self.centres) / self.scales

    @cached_property
    def coded(self) -> np.ndarray:
        """The scores of a perfect model."""
        return self.samples.coded(self.targets if self.samples.classes else self.labels)


@dataclass(frozen=True, eq=False)
class FamilyFit:
    """A family's model for the observed targets, and its test scores for every permutation."""

    candidates: Candidates
    member: Member
    tuning: Tuning
    scores: np.ndarray
    test_inputs: np.ndarray
    """What the learner was given of the test rows; kept only for a learner without weights."""
    sizes: tuple[int, ...]
    curve: np.ndarray
    selected: np.ndarray | None
    seconds: float


def _pattern(table: np.ndarray, scores: np.ndarray, preparation: Preparation) -> np.ndarray:
    """Haufe's pattern: each prepared column's covariance with the standardised training scores."""
    centred = scores - scores.mean(axis=0)
    spreads = centred.std(axis=0)
    standard = (centred / np.where(spreads > 0, spreads, 1) / len(table)).astype(np.float32)
    pattern = np.zeros((scores.shape[1], preparation.n_inputs), np.float32)
    pattern[:, preparation.sources] = standard.T @ table
    return pattern


def _size(reduction: Reduction, n_columns: int) -> int:
    kept = reduction.components if reduction.columns is None else reduction.columns
    return n_columns if kept is None else len(kept)


def _other_scores(
    search: Search, tuning: Tuning, observed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Add the test scores of each permutation's best candidate, and of each size's best."""
    test, n_sizes = np.arange(len(search.train), len(search.table)), len(search.candidates.sizes)
    scores, curve = np.repeat(observed[None], len(search.coded), axis=0), observed[None]
    if not len(test):
        return scores, curve
    for which in batches(search, np.arange(int(n_sizes == 1), len(scores))):
        every = search.scores(search.train, test, which)
        scores[which] = every[np.arange(len(which)), tuning.best[which]]
        if which[0] == 0:
            points = tuning.losses[0].reshape(n_sizes, -1).argmin(axis=1)
            curve = every[0].reshape(n_sizes, -1, *observed.shape)[np.arange(n_sizes), points]
    scores[0] = observed
    return scores, curve


def _fit(name: str, search: Search, preparation: Preparation, splits: list[Split]) -> FamilyFit:
    candidates, n_columns = search.candidates, search.table.shape[1]
    tuning = tune(search, splits)
    with refusing("estimator", candidates.learner):
        reduction, learner = search.refit(int(tuning.best[0]))
        known, new = np.split(reduction.apply(search.table), [len(search.train)])
        known_scores = learner.scores(known)
    pattern = _pattern(search.table[: len(known)], known_scores, preparation)
    member = Member(name, preparation, reduction, learner, pattern)
    scores, curve = _other_scores(search, tuning, learner.scores(new))
    selections = search.selection()
    sizes = [_size(each, n_columns) for each in selections]
    sizes += [n_columns] * (len(candidates.sizes) - len(sizes))
    selected = member.selected
    if selected is None and selections:
        selected = Member(name, preparation, selections[-1], learner).selected
    kept = new[:0].copy() if candidates.is_ridge else new.copy()
    seconds = search.selector_seconds
    return FamilyFit(
        candidates, member, tuning, scores, kept, tuple(sizes), curve, selected, seconds
    )


def fit_family(
    family: Family, procedures: Sequence[Candidates], task: Task, is_weighed: bool
) -> list[FamilyFit]:
    """Prepare a family once, then tune and fit each procedure on it.

    Inner folds run if there are candidates to choose from, or the family ``is_weighed``.
    """
    basis: slice | np.ndarray = slice(len(task.train))
    if procedures[0].learns_controls_only:
        basis = np.flatnonzero(task.targets[0] == 1)
    rows = np.append(task.train, task.test)
    preparation, table = prepare(family, task.samples, rows, basis, task.settings)
    places = {"coordinates": family.coordinates, "regions": family.regions}
    offers: dict[str, Any] = {
        key: own[preparation.sources] for key, own in places.items() if own is not None
    }
    # Each fold draws afresh, or a random selection would look perfectly stable.
    offers["random_state"] = zlib.crc32(task.train.tobytes(), task.settings.random_seed) // 2
    groups = numbered(task.samples.groups[task.train], 0)
    design, fits = adjusted_for(task.samples, task.train, task.settings), []
    for candidates in procedures:
        search = Search(candidates, table, task.labels, task.coded, groups, offers, design)
        splits = task.splits if candidates.count > 1 or is_weighed else []
        fits.append(_fit(family.name, search, preparation, splits))
    return fits
