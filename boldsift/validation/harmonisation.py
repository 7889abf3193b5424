"""ComBat: each site's shift and spread of every feature, shrunk by empirical Bayes."""

import numpy as np

_ITERATIONS = 20


def _shrunk(means: np.ndarray, variances: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """One site's posterior means and variances, under normal and inverse-gamma priors."""
    prior_mean, prior_spread = means.mean(), means.var(ddof=1)
    typical, scatter = variances.mean(), max(variances.var(ddof=1), 1e-12)
    shape, scale = 2 + typical**2 / scatter, typical + typical**3 / scatter
    spread = np.maximum(variances, 1e-12)
    for _ in range(_ITERATIONS):
        trust = count * prior_spread
        shift = (trust * means + spread * prior_mean) / (trust + spread)
        squares = (count - 1) * variances + count * (means - shift) ** 2
        spread = (scale + squares / 2) / (count / 2 + shape - 1)
    return shift, spread


def fit_combat(residuals: np.ndarray, sites: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Estimate what to subtract from each site's features, and what to multiply them by next.

    Parameters
    ----------
    residuals : ndarray, shape (n_rows, n_columns)
        Training features without their mean and their covariates' effects.
    sites : ndarray of int, shape (n_rows,)
        Site numbers from 0, each with at least two rows; -1 for rows of no such site.

    Returns
    -------
    shifts, gains : ndarray, shape (n_sites, n_columns)
    """
    members = [np.flatnonzero(sites == site) for site in range(sites.max() + 1)]
    counts = np.array([len(rows) for rows in members])
    shifts = np.array([residuals[rows].mean(axis=0) for rows in members], float)
    variances = np.array([residuals[rows].var(axis=0, ddof=1) for rows in members], float)
    pooled = (counts - 1) @ variances / counts.sum()
    gains = np.ones_like(shifts)
    varied = pooled > 1e-10 * (pooled + np.square(shifts).mean(axis=0))
    if np.count_nonzero(varied) < 2:
        return shifts, gains
    unit = np.sqrt(pooled[varied])
    for site, count in enumerate(counts):
        shift, spread = _shrunk(
            shifts[site, varied] / unit, variances[site, varied] / unit**2, count
        )
        shifts[site, varied] = shift * unit
        gains[site, varied] = np.maximum(spread, 1e-6) ** -0.5
    return shifts, gains
