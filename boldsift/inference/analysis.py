"""One hypothesis tested in every column, with p values that allow for their number."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc, fdtri

from boldsift.arrays import as_columns
from boldsift.inference.linear import Hypothesis, fit_hypothesis
from boldsift.inference.permutation import observed_scores, permuted_scores
from boldsift.parallel import thread_map

Enhancer = Callable[[np.ndarray], np.ndarray]

# A permutation that repeats the observed labels must count as a tie, though it ran in float32.
_TIE = 1 - 2e-4


@dataclass(frozen=True, eq=False)
class Inference:
    """A test's results, one for each column. Untested columns hold NaN.

    Attributes
    ----------
    effect, statistic
        The tested regressor's coefficient and its t; for several regressors, NaN and F.
    n
        The number of people who have the column.
    p, p_fdr
        Two-sided p, and Benjamini and Hochberg's adjustment of it.
    p_fwe
        Family-wise p, from the largest statistic of each permutation.
    scores
        t, or the root of F, as it would be with nobody missing; 0 where untested.
    enhanced, p_enhanced
        The enhancer's values, and their family-wise p.
    """

    effect: np.ndarray
    statistic: np.ndarray
    n: np.ndarray
    p: np.ndarray
    p_fdr: np.ndarray
    p_fwe: np.ndarray
    scores: np.ndarray
    enhanced: np.ndarray
    p_enhanced: np.ndarray

    @property
    def tested(self) -> np.ndarray:
        """Whether each column was tested."""
        return ~np.isnan(self.statistic)


def score_threshold(hypothesis: Hypothesis, p: float) -> float:
    """Give the score whose two-sided uncorrected p value is ``p``."""
    return float(np.sqrt(fdtri(hypothesis.n_tested, hypothesis.dof, 1 - p)))


def infer(
    values: np.ndarray,
    hypothesis: Hypothesis,
    n_permutations: int = 1000,
    seed: int = 0,
    enhancer: Enhancer | None = None,
    min_coverage: float = 0.5,
) -> Inference:
    """Test one hypothesis in every column, by least squares and Freedman-Lane permutation.

    Parameters
    ----------
    values
        People x columns, NaN where missing. Each column is fitted on the people who have it.
    hypothesis
        The regressors, and how people may be exchanged.
    n_permutations
        With 0, there are no family-wise p values.
    seed
        The seed of the permutations.
    enhancer
        A second statistic to correct, made from all the columns' scores: :class:`Tfce` or
        :class:`Subnetworks`.
    min_coverage
        The smallest share of people who must have a column for it to be tested.

    Returns
    -------
    Inference
        With families, whose members are not independent, ``p`` too comes from the permutations.
    """
    values = as_columns(values, "values", len(hypothesis.tested))
    if n_permutations < 0:
        raise ValueError(f"n_permutations must be 0 or more, not {n_permutations}.")
    if not 0 < min_coverage <= 1:
        raise ValueError(f"min_coverage must be above 0 and at most 1, not {min_coverage}.")
    if hypothesis.dof < 1:
        raise ValueError(f"{len(values)} people leave the design no degrees of freedom.")
    if not hypothesis.is_estimable:
        raise ValueError("The tested regressors follow from each other or from the nuisance.")
    fit = fit_hypothesis(values, hypothesis, min_coverage)
    tested = ~np.isnan(fit.statistic)
    scores = observed_scores(fit, hypothesis)
    enhanced = enhancer(scores) if enhancer else np.full(len(scores), np.nan)
    p, p_fwe, p_enhanced = np.full((3, len(scores)), np.nan)
    if n_permutations and tested.any():
        as_large = np.ones(len(scores))
        largest, largest_enhanced = [], []
        for batch in permuted_scores(fit, hypothesis, n_permutations, seed):
            if enhancer:
                largest_enhanced += thread_map(lambda row: np.abs(enhancer(row)).max(), batch)
            np.abs(batch, out=batch)
            largest += list(batch.max(axis=1))
            if hypothesis.families is not None:
                as_large += (batch >= _TIE * np.abs(scores)).sum(axis=0)
        p[tested] = as_large[tested] / (n_permutations + 1)
        p_fwe[tested] = _share_as_large(largest, scores[tested])
        if enhancer:
            p_enhanced[tested] = _share_as_large(largest_enhanced, enhanced[tested])
    if hypothesis.families is None:
        ratio = fit.statistic**2 if hypothesis.n_tested == 1 else fit.statistic
        p[tested] = fdtrc(hypothesis.n_tested, fit.dof[tested], ratio[tested])
    return Inference(
        fit.effect, fit.statistic, fit.n, p, _adjust_fdr(p), p_fwe, scores, enhanced, p_enhanced
    )


def _share_as_large(null: list[float], observed: np.ndarray) -> np.ndarray:
    """Count the observed arrangement as one of the permutations, so that p is never 0."""
    smaller = np.searchsorted(np.sort(null), _TIE * np.abs(observed))
    return (len(null) + 1 - smaller) / (len(null) + 1)


def _adjust_fdr(p: np.ndarray) -> np.ndarray:
    order = np.argsort(p)[: np.isfinite(p).sum()]
    bounds = p[order] * len(order) / np.arange(1, len(order) + 1)
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum.accumulate(bounds[::-1])[::-1]
    return adjusted
