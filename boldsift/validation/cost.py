"""A rough count of a problem's fits and time, to announce before it starts."""

from boldsift.catalog.learners import LEARNERS
from boldsift.validation.candidates import Candidates, count_columns
from boldsift.validation.problem import Problem
from boldsift.validation.samples import Family

_PRODUCT = 2e-11
"""Seconds for one multiply and add in a matrix product, on one core."""
_FACTORISATION = 2e-10
_PASS = 1e-8
_ESTIMATOR = 2e-3
_TREE_PER_VALUE = 1e-7
_SLOW_SELECTOR = 20.0
_SLOW_LEARNER = 2.0
_ICA_PER_PERSON = 0.5


def _preparation_seconds(family: Family, n_rows: int) -> float:
    n_columns = count_columns(family)
    extra = {"ica": _ICA_PER_PERSON, "correlations": 4 * _FACTORISATION * (2 * n_columns) ** 1.5}
    return n_rows * (n_columns * (_PASS + n_rows * _PRODUCT) + extra.get(family.kind, 0))


def _permutation_seconds(candidates: Candidates, n_rows: int, n_columns: int) -> float:
    """The time that one more permutation adds to one split."""
    sizes = [size or n_columns // 10 for size in candidates.sizes if size < n_columns]
    seconds = sum(sizes) * n_rows**2 * _PRODUCT
    if candidates.is_ridge:
        solve = 5e-6 + n_rows**3 * _FACTORISATION / 4
        seconds += len(candidates.grid) * (len(sizes) * solve + n_rows**2 * _PRODUCT)
    elif candidates.gram_values:
        seconds += candidates.count * n_rows**2 * _PASS
    elif candidates.learner == "tree":
        columns = sum(sizes) + n_columns * (len(candidates.sizes) - len(sizes))
        seconds += candidates.count * _ESTIMATOR
        seconds += len(candidates.grid) * columns * n_rows * _TREE_PER_VALUE
    else:
        fit = _SLOW_LEARNER if LEARNERS[candidates.learner].slow else _ESTIMATOR
        seconds += candidates.count * (fit + n_rows**3 * _FACTORISATION)
    if not sizes or candidates.selects_once:
        return seconds
    if candidates.is_univariate:
        return seconds + n_columns * _PASS
    return seconds + _ESTIMATOR + n_columns * n_rows * _PASS


def _duration(seconds: float) -> str:
    for unit, length in (("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{max(round(seconds, -1), 5):.0f} seconds"


def announcement(problem: Problem) -> str:
    """Say how many fits there will be, and about how long they take."""
    n_rows, n_folds = len(problem.samples), len(problem.folds)
    n_passes = n_folds + problem.permutations * sum(fold.repeat == 0 for fold in problem.folds)
    fits, seconds = 0, 0.0
    for family, *procedures in zip(problem.families, *problem.procedures.values(), strict=True):
        seconds += n_folds * _preparation_seconds(family, n_rows)
        for candidates in procedures:
            splits = 1 + problem.settings.prediction.inner_folds * (candidates.count > 1)
            fits += n_passes * splits * candidates.count
            each = splits * _permutation_seconds(candidates, n_rows, count_columns(family))
            slow_fits = candidates.has_slow_selector * (1 if candidates.selects_once else splits)
            seconds += n_passes * (each + _SLOW_SELECTOR * slow_fits)
            seconds += n_folds * splits * min(n_rows, count_columns(family)) ** 3 * _FACTORISATION
    advice = " Fewer --permutations take less." * bool(problem.permutations and seconds > 1800)
    return (
        f"{n_folds} outer folds and {problem.permutations:,} permutations make {fits:,} fits: "
        f"roughly {_duration(seconds)} on one core.{advice}"
    )
