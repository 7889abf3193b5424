"""Measures of connectivity, between regions and from seeds to voxels."""

from dataclasses import dataclass

import numpy as np

from boldsift.arrays import as_columns

MEASURES = ("correlation", "regression", "multivariate", "semipartial", "partial", "tangent")
_SMALLEST_EIGENVALUE = 1e-3
_SINGULAR = 1e-10


@dataclass(frozen=True, eq=False)
class Connectivity:
    """A measure from each source (row) to each target (column)."""

    values: np.ndarray
    shrinkage: float = 0.0
    """The weight of the identity in the correlation matrix that was inverted."""


def connectivity_matrix(
    series: np.ndarray,
    measure: str = "correlation",
    degrees_of_freedom: int | None = None,
    shrinkage: float | None = None,
) -> Connectivity:
    """Compute a measure between all pairs of regions.

    Parameters
    ----------
    series : ndarray of shape (n_volumes, n_regions)
        A region that is constant or has gaps gets NaN, and takes no part.
    measure : str
        ``correlation`` or ``regression`` (bivariate); ``multivariate`` regression, ``semipartial``
        or ``partial`` correlation, given all other regions; or ``tangent``, the logarithm of the
        correlation matrix.
    degrees_of_freedom : int, optional
        What denoising left; by default one less than the volumes.
    shrinkage : float, optional
        For the last four measures. By default, see :func:`estimate_shrinkage`.
    """
    _check(measure, MEASURES)
    series = as_columns(series, "series").astype(float, copy=False)
    usable = varies(series)
    result = np.full((len(usable), len(usable)), np.nan)
    if not usable.any():
        return Connectivity(result)
    sources, spread = standardise(series[:, usable])
    correlation = _correlation(sources)
    if measure in ("correlation", "regression"):
        values, shrinkage = correlation, 0.0
    else:
        shrunk, shrinkage = _shrink(correlation, degrees_of_freedom or len(series) - 1, shrinkage)
        values = _conditional(shrunk, measure)
    if measure in ("regression", "multivariate"):
        values = values * spread / spread[:, None]
    result[np.ix_(usable, usable)] = values
    return Connectivity(result, shrinkage)


def seed_connectivity(
    seeds: np.ndarray,
    series: np.ndarray,
    measure: str = "correlation",
    degrees_of_freedom: int | None = None,
    shrinkage: float | None = None,
) -> Connectivity:
    """Compute a measure from each seed to each voxel.

    Parameters
    ----------
    seeds : ndarray of shape (n_volumes, n_seeds)
    series : ndarray of shape (n_volumes, n_voxels)
        A seed or voxel that is constant or has gaps gets NaN, and takes no part.
    measure, degrees_of_freedom, shrinkage
        As for :func:`connectivity_matrix`, without ``tangent``. The other seeds are what
        ``multivariate``, ``semipartial`` and ``partial`` hold constant.
    """
    _check(measure, MEASURES[:-1])
    series = as_columns(series, "series")
    seeds = as_columns(seeds, "seeds", len(series)).astype(float, copy=False)
    usable = varies(seeds)
    result = np.full((len(usable), series.shape[1]), np.nan)
    if not usable.any():
        return Connectivity(result)
    sources, source_spread = standardise(seeds[:, usable])
    targets, target_spread = standardise(series)
    values = (sources.T.astype(targets.dtype) @ targets).astype(float) / len(series)
    if measure in ("correlation", "regression"):
        shrinkage = 0.0
    else:
        correlation = _correlation(sources)
        shrunk, shrinkage = _shrink(correlation, degrees_of_freedom or len(series) - 1, shrinkage)
        precision = np.linalg.inv(shrunk)
        cross = (1 - shrinkage) * values
        values = precision @ cross
        unexplained = np.maximum(1 - np.sum(values * cross, axis=0), 1e-12)
        if measure != "multivariate":
            values = values / np.sqrt(np.diag(precision))[:, None]
        if measure == "partial":
            values = values / np.sqrt(values**2 + unexplained)
    if measure in ("regression", "multivariate"):
        values = values * target_spread / source_spread[:, None]
    result[usable] = np.where(target_spread > 0, values, np.nan)
    return Connectivity(result, shrinkage)


def estimate_shrinkage(correlation: np.ndarray, degrees_of_freedom: int) -> float:
    """Choose the weight of the identity in a correlation matrix that will be inverted.

    It is 0 with at least two degrees of freedom a region, unless the matrix is close to singular.
    Otherwise it is the oracle approximating shrinkage, with the degrees of freedom as the sample
    size: filtered volumes are far from independent.
    """
    size = len(correlation)
    if 2 * size <= degrees_of_freedom and np.linalg.eigvalsh(correlation)[0] > _SMALLEST_EIGENVALUE:
        return 0.0
    squares = np.sum(correlation**2)
    excess = (degrees_of_freedom + 1) * (squares - size)
    return min(1.0, float((squares + size**2) / excess)) if excess > 0 else 1.0


def varies(series: np.ndarray) -> np.ndarray:
    """Tell which columns are complete and not constant."""
    extent = np.ptp(series, axis=0)
    return np.isfinite(extent) & (extent > 0)


def standardise(series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give columns mean 0 and variance 1 (0 if constant); also return their standard deviations."""
    centred = series - series.mean(axis=0)
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(series)) * varies(series)
    centred /= np.where(spread > 0, spread, np.inf)
    return centred, spread


def fisher_z(correlation: np.ndarray) -> np.ndarray:
    """Apply Fisher's transform, keeping a correlation of 1 finite."""
    return np.arctanh(np.clip(correlation, -0.999999, 0.999999))


def _check(measure: str, known: tuple[str, ...]) -> None:
    if measure not in known:
        raise ValueError(f"{measure!r} is not one of: {', '.join(known)}")


def _correlation(standardised: np.ndarray) -> np.ndarray:
    correlation = np.clip(standardised.T @ standardised / len(standardised), -1, 1)
    np.fill_diagonal(correlation, 1)
    return correlation


def _shrink(
    correlation: np.ndarray, degrees_of_freedom: int, shrinkage: float | None
) -> tuple[np.ndarray, float]:
    """Mix the identity into a matrix that will be inverted; also give its weight."""
    if degrees_of_freedom < 1:
        raise ValueError(f"degrees_of_freedom must be at least 1, not {degrees_of_freedom}.")
    if shrinkage is None:
        shrinkage = estimate_shrinkage(correlation, degrees_of_freedom)
    elif not 0 <= shrinkage <= 1:
        raise ValueError(f"shrinkage must be from 0 to 1, not {shrinkage}.")
    elif shrinkage == 0 and np.linalg.eigvalsh(correlation)[0] < _SINGULAR:
        raise ValueError("The series depend on each other, so shrinkage must be above 0.")
    return (1 - shrinkage) * correlation + shrinkage * np.eye(len(correlation)), shrinkage


def _conditional(correlation: np.ndarray, measure: str) -> np.ndarray:
    """The measures that take every region into account, for standardised series."""
    if measure == "tangent":
        strengths, axes = np.linalg.eigh(correlation)
        return (axes * np.log(strengths)) @ axes.T
    precision = np.linalg.inv(correlation)
    own = np.diag(precision)
    partial = -precision / np.sqrt(np.outer(own, own))
    np.fill_diagonal(partial, 0)
    if measure == "multivariate":
        return partial * np.sqrt(own[:, None] / own)
    if measure == "semipartial":
        return partial / np.sqrt(own * (1 - partial**2))
    return partial + np.eye(len(partial))
