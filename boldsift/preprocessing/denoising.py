"""Detrending, band-pass, confound regression and censoring as one linear operator."""

from dataclasses import dataclass

import numpy as np

from boldsift.parallel import thread_map

_BLOCK_VALUES = 400_000
_RANK_TOLERANCE = 1e-8


@dataclass(frozen=True, eq=False)
class Denoiser:
    """An orthogonal projection of the kept volumes. Make one with :func:`make_denoiser`."""

    kept: np.ndarray
    """For each volume, whether it is used."""
    basis: np.ndarray
    """Kept volumes x degrees of freedom: orthonormal columns that span what is left."""

    @property
    def degrees_of_freedom(self) -> int:
        """What filter, regressors and censoring leave together."""
        return self.basis.shape[1]

    @property
    def operator(self) -> np.ndarray:
        """The square matrix that denoises the kept volumes."""
        return self.basis @ self.basis.T

    def apply(self, values: np.ndarray) -> np.ndarray:
        """Denoise volumes x series. The result is float32, with a row for each kept volume."""
        # With few degrees of freedom, the two thin factors cost less than their product.
        thin = 2 * self.degrees_of_freedom < len(self.basis)
        factors = [self.basis.T, self.basis] if thin else [self.operator]
        return multiply_kept(factors, values, self.kept)


def make_denoiser(
    times: np.ndarray,
    regressors: np.ndarray | None = None,
    kept: np.ndarray | None = None,
    high_pass: float = 0.0,
    low_pass: float = 0.0,
    trend_order: int = 1,
) -> Denoiser:
    """Build the joint projection away from trend, regressors and unwanted frequencies.

    It equals one least-squares fit, on the kept volumes, of all three together. So filtering puts
    no nuisance back, and a censored spike reaches no other volume.

    Parameters
    ----------
    times : ndarray of shape (n_volumes,)
        In seconds. A filter needs even steps.
    regressors : ndarray of shape (n_volumes, n_regressors), optional
    kept : ndarray of bool, optional
        The volumes to use; all by default.
    high_pass, low_pass : float
        The band to keep, in Hz. 0 turns either side off.
    trend_order : int
        The order of the polynomial trend. The mean is always removed.
    """
    kept = np.ones(len(times), bool) if kept is None else np.asarray(kept, bool)
    if kept.sum() < 2:
        return Denoiser(kept, np.empty((kept.sum(), 0)))
    span = kept_span(kept)
    inside = kept[span]
    band = _pass_band(np.asarray(times)[span], high_pass, low_pass)
    nuisance = np.polynomial.legendre.legvander(
        np.interp(times, np.asarray(times)[span][[0, -1]], [-1, 1])[kept], trend_order
    )
    if regressors is not None:
        columns = np.asarray(regressors, float)[kept]
        nuisance = np.column_stack([nuisance, columns - columns[0]])
    lengths = np.linalg.norm(nuisance, axis=0)
    nuisance = nuisance[:, lengths > 0] / lengths[lengths > 0]
    # A residual, with zeros for the censored volumes, is a pass-band signal that vanishes there
    # and is orthogonal to the nuisance. Solving for that avoids the far larger stop band.
    _, strengths, directions = np.linalg.svd(np.vstack([band[~inside], nuisance.T @ band[inside]]))
    return Denoiser(kept, band[inside] @ directions[np.sum(strengths > _RANK_TOLERANCE) :].T)


def kept_span(kept: np.ndarray) -> slice:
    """The volumes from the first that is kept to the last."""
    first, last = np.flatnonzero(kept)[[0, -1]]
    return slice(first, last + 1)


def multiply_kept(factors: list[np.ndarray], values: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Apply matrices in turn to the kept rows of ``values``. They must ignore a constant."""
    factors = [np.ascontiguousarray(factor, np.float32) for factor in factors]
    result = np.empty((len(factors[-1]), values.shape[1]), np.float32)
    width = max(512, _BLOCK_VALUES // len(values))

    def multiply(start: int) -> None:
        block = values[:, start : start + width][kept]
        # Without its baseline a series keeps its precision, and a constant one gives exactly 0.
        block = (block - block[0].astype(np.result_type(block, np.float32))).astype(
            np.float32, copy=False
        )
        for factor in factors:
            block = factor @ block
        result[:, start : start + width] = block

    thread_map(multiply, range(0, values.shape[1], width))
    return result


def _pass_band(times: np.ndarray, high_pass: float, low_pass: float) -> np.ndarray:
    """Orthonormal cosines within the band. Unlike Fourier's, they do not join a run's two ends."""
    n_volumes = len(times)
    if not (high_pass or low_pass):
        return np.eye(n_volumes)
    steps = np.diff(times)
    if not np.allclose(steps, steps[0]):
        raise ValueError("A band-pass needs evenly spaced volumes.")
    orders = np.arange(1, n_volumes)
    frequencies = np.round(orders / (2 * n_volumes * steps.mean()), 9)
    orders = orders[(frequencies >= high_pass) & (frequencies <= (low_pass or np.inf))]
    phases = np.outer(np.arange(n_volumes) + 0.5, orders) * np.pi / n_volumes
    return np.sqrt(2 / n_volumes) * np.cos(phases)
