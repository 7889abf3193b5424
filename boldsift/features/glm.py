"""The general linear model of a run, with first-order autoregressive noise."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

_BLOCK_VALUES = 250_000
_RANK_TOLERANCE = 1e-7
_LARGEST_AUTOCORRELATION = 0.95
_LOWEST_BASELINE = 0.1
_TINY = np.finfo(float).tiny


def to_percent_change(values: np.ndarray, kept: np.ndarray) -> bool:
    """Turn volumes x voxels, in place, into percent change from each voxel's mean.

    A voxel's baseline counts as at least a tenth of the median, so that the dark rim of a mask
    cannot give huge values. Data that has lost its baseline is only centred: the result tells
    whether the values are now percentages.
    """
    baseline = (kept / kept.sum()).astype(values.dtype) @ values
    values -= baseline
    spread = np.ptp(values[np.flatnonzero(kept)[:: max(kept.sum() // 20, 1)]], axis=0)
    alive = spread > 0
    if not alive.any() or np.median(baseline[alive]) <= np.median(spread[alive]) / 2:
        return False
    values *= 100 / np.maximum(baseline, _LOWEST_BASELINE * np.median(baseline[alive]))
    return True


def column_space(design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give an orthonormal basis of a design, and the matrix that turns its weights into betas."""
    norms = np.linalg.norm(design, axis=0)
    norms[norms == 0] = 1
    left, values, right = np.linalg.svd(design / norms, full_matrices=False)
    used = values > _RANK_TOLERANCE * values[0]
    return left[:, used], right[used].T / values[used] / norms[:, None]


def contrast_filters(design: np.ndarray, weights: np.ndarray) -> np.ndarray | None:
    """Give the rows x volumes matrix that estimates a contrast by ordinary least squares.

    The result is ``None`` if dependence among the regressors leaves the contrast undetermined.
    """
    weights = _padded(weights, design.shape[1])
    basis, to_betas = column_space(design)
    filters = weights @ to_betas @ basis.T
    scale = np.linalg.norm(design, axis=0) * np.linalg.norm(filters) + np.abs(weights).max()
    return filters if (np.abs(filters @ design - weights) <= 1e-6 * scale).all() else None


def _padded(weights: np.ndarray, n_regressors: int) -> np.ndarray:
    weights = np.atleast_2d(weights).astype(float)
    return np.pad(weights, ((0, 0), (0, n_regressors - weights.shape[1])))


def _inverse(matrices: np.ndarray) -> np.ndarray:
    return 1 / matrices if matrices.shape[-1] == 1 else np.linalg.inv(matrices)


@dataclass(frozen=True)
class Estimate:
    """A contrast's effect at each voxel. With several rows it is an F contrast."""

    effect: np.ndarray
    """Voxels x rows."""
    precision: np.ndarray
    """Voxels x rows x rows: the inverse of the effect's covariance; 0 where nothing is known."""
    dof: np.ndarray
    """Degrees of freedom of each voxel's noise."""

    def maps(self) -> dict[str, np.ndarray]:
        """Compute ``effect``, ``variance``, ``t`` and ``z``; or ``F`` and ``z``."""
        rows = self.effect.shape[1]
        precision, dof = self.precision[:, 0, 0], np.maximum(self.dof, 1)
        if rows > 1:
            ratio = np.einsum("vi,vij,vj->v", self.effect, self.precision, self.effect) / rows
            tail = np.clip(special.fdtrc(rows, dof, ratio), _TINY, 1 - 1e-16)
            return {"F": ratio, "z": np.where(precision > 0, -special.ndtri(tail), 0)}
        t = self.effect[:, 0] * np.sqrt(precision)
        tail = np.maximum(special.stdtr(dof, -np.abs(t)), _TINY)
        return {
            "effect": self.effect[:, 0],
            "variance": np.divide(1, precision, np.zeros_like(precision), where=precision > 0),
            "t": t,
            "z": -np.sign(t) * special.ndtri(tail),
        }

    def placed(self, where: np.ndarray) -> "Estimate":
        """Spread the voxels over the true places of ``where``; the others stay unknown."""
        parts = []
        for part in (self.effect, self.precision, self.dof):
            parts.append(np.zeros((len(where), *part.shape[1:])))
            parts[-1][where] = part
        return Estimate(*parts)


def fixed_effects(estimates: Sequence[Estimate]) -> Estimate:
    """Average the runs' estimates of the same voxels, each weighted by its precision."""
    precision = np.sum([run.precision for run in estimates], axis=0)
    weighted = np.sum([run.precision @ run.effect[..., None] for run in estimates], axis=0)
    known = precision[:, 0, 0] > 0
    effect = np.zeros_like(estimates[0].effect)
    effect[known] = (_inverse(precision[known]) @ weighted[known])[..., 0]
    dof = np.sum([run.dof * (run.precision[:, 0, 0] > 0) for run in estimates], axis=0)
    return Estimate(effect, precision, dof)


@dataclass(frozen=True)
class LinearFit:
    """What :func:`fit_linear_model` found."""

    betas: np.ndarray
    """Regressors x voxels."""
    noise_variance: np.ndarray
    """0 for a voxel that does not vary."""
    autocorrelation: np.ndarray
    dof: int
    levels: np.ndarray
    """Each voxel's index into ``covariances``."""
    covariances: np.ndarray
    """The betas' covariance for unit noise, at each level of autocorrelation."""
    design: np.ndarray
    """The rows of the kept volumes."""

    def can_estimate(self, weights: np.ndarray) -> bool:
        """Tell whether a contrast has one value despite any dependence among the regressors."""
        return contrast_filters(self.design, weights) is not None

    def contrast(self, weights: np.ndarray) -> Estimate:
        """Estimate a row of weights, or several independent rows; later regressors get 0."""
        weights = _padded(weights, len(self.betas))
        if not self.can_estimate(weights):
            raise ValueError("The design cannot estimate this contrast.")
        known = self.noise_variance > 0
        scale = np.divide(1, self.noise_variance, np.zeros(len(known)), where=known)
        unit = _inverse(weights @ self.covariances @ weights.T)
        return Estimate(
            (weights @ self.betas * known).T,
            unit[self.levels] * scale[:, None, None],
            np.full(len(known), float(self.dof)),
        )


def _blocks(start: int, stop: int, n_volumes: int) -> list[slice]:
    """Cut voxels into blocks that stay in the processor's cache."""
    size = max(_BLOCK_VALUES // n_volumes, 256)
    return [slice(first, min(first + size, stop)) for first in range(start, stop, size)]


def _autocorrelation(values: np.ndarray, basis: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Estimate the noise's lag-1 correlation from least-squares residuals.

    Fitting takes slow noise away with the signal, so the residuals' own correlation is too low.
    Their lag-0 and lag-1 sums are linear in the noise's two autocovariances, and that 2 x 2
    system is solved for them.
    """
    full = np.zeros((len(kept), basis.shape[1]))
    full[kept] = basis
    shifted = np.zeros_like(full)
    shifted[1:] += full[:-1]
    shifted[:-1] += full[1:]
    shifted[~kept] = 0
    overlap = full.T @ shifted
    pairs = np.count_nonzero(kept[1:] & kept[:-1])
    lag_power = 2 * pairs - 2 * (shifted**2).sum() + (overlap**2).sum()
    expected = [
        [len(basis) - basis.shape[1], -np.trace(overlap)],
        [-np.trace(overlap), lag_power],
    ]
    single = full.astype(np.float32)
    sums = np.empty((2, values.shape[1]))
    for block in _blocks(0, values.shape[1], len(kept)):
        residuals = values[:, block] - single @ (single.T @ values[:, block])
        residuals[~kept] = 0
        sums[0, block] = np.einsum("tv,tv->v", residuals, residuals)
        sums[1, block] = 2 * np.einsum("tv,tv->v", residuals[1:], residuals[:-1])
    variance, covariance = np.linalg.pinv(expected) @ sums
    ratio = np.divide(covariance, variance, np.zeros_like(variance), where=variance > 0)
    return np.clip(ratio, -_LARGEST_AUTOCORRELATION, _LARGEST_AUTOCORRELATION)


def _whitened(rows: np.ndarray, carried: np.ndarray) -> np.ndarray:
    """Remove from each row what the one before it predicts, and scale the rest to unit noise."""
    carried = carried.astype(rows.dtype)[:, None]
    fresh = np.array(rows)
    fresh[1:] -= carried * rows[:-1]
    fresh[1:] /= np.sqrt(1 - carried**2)
    return fresh


def fit_linear_model(
    values: np.ndarray, design: np.ndarray, kept: np.ndarray | None = None, noise: str = "ar1"
) -> LinearFit:
    """Fit one design to every voxel by generalised least squares.

    Parameters
    ----------
    values : array of shape (n_volumes, n_voxels)
        Arithmetic is in single precision, so centre data that has a large mean.
    design : array of shape (n_volumes, n_regressors)
        Its columns may depend on each other; see :meth:`LinearFit.can_estimate`.
    kept : boolean array of shape (n_volumes,), optional
        The other volumes have no influence, as if each had a regressor of its own.
    noise : {"ar1", "ols"}
        With "ar1", each voxel has its own autocorrelation, in steps of 0.01.
    """
    values = np.asarray(values, np.float32)
    design = np.asarray(design, float)
    kept = np.ones(len(values), bool) if kept is None else np.asarray(kept, bool)
    rows = np.flatnonzero(kept)
    basis, to_betas = column_space(design[rows])
    dof = len(rows) - basis.shape[1]
    if dof < 1:
        raise ValueError(f"{len(rows)} volumes are too few for {basis.shape[1]} regressors.")
    if noise not in ("ar1", "ols"):
        raise ValueError(f"noise must be 'ar1' or 'ols', not {noise!r}")

    n_voxels = values.shape[1]
    estimated = _autocorrelation(values, basis, kept) if noise == "ar1" else np.zeros(n_voxels)
    steps, levels = np.unique(np.round(estimated, 2), return_inverse=True)
    order = np.argsort(levels, kind="stable")
    bounds = np.searchsorted(levels[order], np.arange(len(steps) + 1))
    ordered = np.empty((len(rows), n_voxels), np.float32)
    for target, row in zip(ordered, rows, strict=True):
        np.take(values[row], order, out=target, mode="clip")

    betas = np.empty((n_voxels, design.shape[1]))
    variance = np.empty(n_voxels)
    covariances = np.empty((len(steps), design.shape[1], design.shape[1]))
    for level, step in enumerate(steps):
        carried = step ** np.diff(rows)
        white_basis, triangle = np.linalg.qr(_whitened(basis, carried))
        solver = to_betas @ np.linalg.inv(triangle)
        covariances[level] = solver @ solver.T
        white_basis = white_basis.astype(np.float32)
        for block in _blocks(bounds[level], bounds[level + 1], len(rows)):
            white = _whitened(ordered[:, block], carried)
            weights = white_basis.T @ white
            white -= white_basis @ weights
            squares = np.einsum("tv,tv->v", white, white)
            # Less than this is the rounding error of a series that does not vary.
            squares[squares <= 1e-11 * np.einsum("pv,pv->v", weights, weights)] = 0
            betas[order[block]] = weights.T @ solver.T
            variance[order[block]] = squares / dof
    return LinearFit(betas.T, variance, steps[levels], dof, levels, covariances, design[rows])
