"""Freedman-Lane permutation of a linear model, many permutations to one matrix product.

Permuting the nuisance's residuals and refitting is the same as keeping them still and permuting
an orthonormal basis of the design. A refit is then a projection on that basis, and each person's
gaps stay with their data.
"""

from collections.abc import Iterator

import numba
import numpy as np

from boldsift.inference.linear import (
    BLOCK,
    SMALLEST_RESIDUAL,
    Hypothesis,
    LinearFit,
    orthonormal,
    without,
)
from boldsift.inference.shuffles import draw_orders, draw_signs, exchangeable_sets
from boldsift.progress import track

_BATCH = 128


def common_scale(odds: np.ndarray, dof: np.ndarray, hypothesis_dof: int, q: int) -> np.ndarray:
    """Turn explained over residual variance into abs(t), or the root of F, for a complete column.

    A column with fewer people has heavier tails, and would raise everyone's threshold. Bartlett's
    approximation maps it to the value that is as rare with all the degrees of freedom.
    """
    gaps = dof < hypothesis_dof
    power = ((dof[gaps] + q / 2 - 1) / (hypothesis_dof + q / 2 - 1)).astype(odds.dtype)
    odds[gaps] = np.expm1(np.log1p(odds[gaps]) * power[:, None])
    return np.sqrt(odds * (hypothesis_dof / q))


def observed_scores(fit: LinearFit, hypothesis: Hypothesis) -> np.ndarray:
    """Put a fit on the scale of :func:`permuted_scores`; untested columns get 0."""
    q, dof = hypothesis.n_tested, np.maximum(fit.dof, 1)
    statistic = np.nan_to_num(fit.statistic)
    odds = (statistic**2 if q == 1 else statistic * q) / dof
    scores = common_scale(odds[:, None], dof, hypothesis.dof, q)[:, 0]
    return np.copysign(scores, statistic).astype(np.float32)


def permuted_scores(
    fit: LinearFit, hypothesis: Hypothesis, n_permutations: int, seed: int
) -> Iterator[np.ndarray]:
    """Yield batches of permutations x columns scores: t, or the root of F."""
    q, full_dof = hypothesis.n_tested, hypothesis.dof
    basis, strata = _moving_basis(hypothesis)
    starts, *gaps = _list_gaps(fit.absent, strata)
    dof = np.where(np.isnan(fit.statistic), full_dof, fit.dof)
    sets = exchangeable_sets(hypothesis)
    random = np.random.default_rng(seed)
    for done in track(range(0, n_permutations, _BATCH), "Batches of permutations"):
        size = min(_BATCH, n_permutations - done)
        if strata is None:
            design = basis[:, :, None] * draw_signs(hypothesis, size, random)[:, None]
        else:
            design = np.ascontiguousarray(basis[draw_orders(sets, size, random)].mT)
        scores = np.empty((size, len(dof)), np.float32)
        for start in range(0, len(dof), BLOCK):
            block = slice(start, start + BLOCK)
            parts = fit.residuals[block] @ design.reshape(len(design), -1)
            parts = parts.reshape(len(parts), -1, size)
            if (bounds := starts[start : start + BLOCK + 1])[-1] > bounds[0]:
                _refit_without(parts, design, bounds, *gaps)
            squares = parts**2
            residual = np.maximum(1 - squares.sum(axis=1), SMALLEST_RESIDUAL)
            sizes = common_scale(squares[:, -q:].sum(axis=1) / residual, dof[block], full_dof, q)
            scores[:, block] = (np.copysign(sizes, parts[:, -1]) if q == 1 else sizes).T
        yield scores


def _moving_basis(hypothesis: Hypothesis) -> tuple[np.ndarray, np.ndarray | None]:
    """Give the part of the design that permutations change, with the tested regressors last.

    The rest is the means of some strata (the sites, or everyone), from which the residuals are
    already free. With no strata, there is no intercept to permute around, and signs are flipped.
    """
    nuisance, tested = hypothesis.bases()
    for strata in (hypothesis.sites, np.zeros(len(tested), int)):
        if strata is not None:
            means = orthonormal((strata[:, None] == np.unique(strata)).astype(float))
            if np.allclose(without(means, nuisance), 0, atol=1e-6):
                axes, sizes, _ = np.linalg.svd(without(nuisance, means), full_matrices=False)
                return np.hstack([axes[:, sizes > 0.5], tested]).astype(np.float32), strata
    return np.hstack([nuisance, tested]).astype(np.float32), None


def _list_gaps(absent: np.ndarray, strata: np.ndarray | None) -> tuple[np.ndarray, ...]:
    """List each column's absent people by stratum, as a CSR matrix does.

    Then come each person's stratum and its size. No mean is removed from an endless stratum.
    """
    n_people = absent.shape[1]
    sizes = np.full(n_people, np.inf) if strata is None else 1.0 * np.bincount(strata)[strata]
    strata = np.zeros(n_people, np.intp) if strata is None else strata.astype(np.intp)
    order = np.argsort(strata, kind="stable").astype(np.int32)
    counts = absent.sum(axis=1)
    listed = absent[counts > 0][:, order]
    people = np.broadcast_to(order, listed.shape)[listed]
    return np.r_[0, np.cumsum(counts)], people, strata, sizes


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _refit_without(
    parts: np.ndarray,
    design: np.ndarray,
    starts: np.ndarray,
    absent: np.ndarray,
    strata: np.ndarray,
    stratum_sizes: np.ndarray,
) -> None:
    """Turn columns x regressors x permutations projections into those of the present people.

    Without the absent rows the basis is no longer orthonormal, so its Gram matrix is downdated
    and the regressors are orthogonalised again in order. Permutations are the innermost loop.
    """
    _, k, batch = design.shape
    gram = np.empty((k, k, batch), np.float32)
    sums = np.zeros((k, batch), np.float32)
    for column in range(len(parts)):
        first, last = starts[column], starts[column + 1]
        if first == last:
            continue
        for i in range(k):
            for j in range(i + 1):
                for b in range(batch):
                    gram[i, j, b] = i == j
        count = 0
        for entry in range(first, last):
            person = absent[entry]
            count += 1
            for i in range(k):
                for b in range(batch):
                    sums[i, b] += design[person, i, b]
            _downdate(gram, design[person], np.float32(1))
            if entry + 1 == last or strata[absent[entry + 1]] != strata[person]:
                # The stratum's mean moves as well, unless nobody is left in it.
                if count < stratum_sizes[person]:
                    _downdate(gram, sums, np.float32(1 / (stratum_sizes[person] - count)))
                sums.fill(0)
                count = 0
        _orthogonalise(gram, parts[column])


@numba.njit(cache=True, nogil=True)
def _downdate(gram: np.ndarray, rows: np.ndarray, weight: np.float32) -> None:
    for i in range(rows.shape[0]):
        for j in range(i + 1):
            for b in range(rows.shape[1]):
                gram[i, j, b] -= weight * rows[i, b] * rows[j, b]


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _orthogonalise(gram: np.ndarray, parts: np.ndarray) -> None:
    """Divide by the Cholesky factor in place. A regressor that has become redundant gives 0."""
    k, batch = parts.shape
    for j in range(k):
        for b in range(batch):
            pivot = gram[j, j, b]
            gram[j, j, b] = np.float32(1) / np.sqrt(pivot) if pivot > 1e-5 else np.float32(0)
            parts[j, b] *= gram[j, j, b]
        for i in range(j + 1, k):
            for b in range(batch):
                gram[i, j, b] *= gram[j, j, b]
                parts[i, b] -= gram[i, j, b] * parts[j, b]
            for other in range(j + 1, i + 1):
                for b in range(batch):
                    gram[i, other, b] -= gram[i, j, b] * gram[other, j, b]
