"""Column by column, from training rows alone: mask, fill, covariates, sites and scale."""

from dataclasses import dataclass

import numpy as np

from boldsift.validation.harmonisation import fit_combat


@dataclass(frozen=True, eq=False)
class Adjustment:
    """A fitted adjustment. Every array's last axis follows ``columns``, but for the site names."""

    columns: np.ndarray
    """The columns that enough training rows cover, and that vary among them."""
    means: np.ndarray
    """Each column's value where every covariate is 0."""
    slopes: np.ndarray
    sites: np.ndarray
    shifts: np.ndarray
    gains: np.ndarray
    scales: np.ndarray

    def apply(
        self, table: np.ndarray, sites: np.ndarray | None, covariates: np.ndarray | None
    ) -> np.ndarray:
        """Adjust rows, each by itself.

        A missing value becomes 0, which is what the training rows predict for it. A site that
        training did not see is taken to be average: it is neither shifted nor rescaled.
        """
        if len(self.columns) < table.shape[1]:
            table = table.take(self.columns, axis=1)
        adjusted = np.subtract(table, self.means, dtype=np.float32)
        if len(self.slopes):
            adjusted -= np.asarray(covariates, np.float32) @ self.slopes
        for site, shift, gain in zip(self.sites, self.shifts, self.gains, strict=True):
            rows = np.flatnonzero(sites == site)
            adjusted[rows] = (adjusted[rows] - shift) * gain
        adjusted /= self.scales
        gaps = np.flatnonzero(~np.isfinite(adjusted.sum(axis=1)))
        adjusted[gaps] = np.nan_to_num(adjusted[gaps], posinf=0, neginf=0)
        return adjusted


def _centred(table: np.ndarray, min_coverage: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the usable columns, their means, and the centred values with 0 where missing."""
    lowest, highest = np.fmin.reduce(table, axis=0), np.fmax.reduce(table, axis=0)
    usable = (highest > lowest) & np.isfinite(highest) & np.isfinite(lowest)
    means = table.mean(axis=0)
    gapped = np.flatnonzero(usable & np.isnan(means))
    partial = table[:, gapped]
    means[gapped] = np.nanmean(partial, axis=0)
    usable[gapped] = np.isfinite(partial).mean(axis=0) >= min_coverage
    centred = table - means
    centred[:, gapped] = np.nan_to_num(partial - means[gapped])
    columns = np.flatnonzero(usable)
    return columns, means[columns], centred if usable.all() else centred.take(columns, axis=1)


def _site_numbers(sites: np.ndarray | None, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Name the sites with at least two rows, if there are several, and number each row's."""
    names, counts = np.unique(np.asarray([] if sites is None else sites, str), return_counts=True)
    names = names[counts >= 2] if np.count_nonzero(counts >= 2) >= 2 else names[:0]
    numbers = np.full(n_rows, -1)
    for number, name in enumerate(names):
        numbers[sites == name] = number
    return names, numbers


def _within_sites(covariates: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Centre covariates on their site, so that a site's offset is not taken for an age effect."""
    within = np.array(covariates, float)
    for number in np.unique(numbers):
        within[numbers == number] -= within[numbers == number].mean(axis=0)
    spreads = np.linalg.norm(covariates, axis=0) + np.finfo(float).tiny
    within[:, np.linalg.norm(within, axis=0) < 1e-9 * spreads] = 0
    return within


def nuisance_design(
    sites: np.ndarray | None, covariates: np.ndarray | None, n_rows: int
) -> np.ndarray:
    """Give a column for each site that is adjusted, or else for the mean; then the covariates."""
    numbers = _site_numbers(sites, n_rows)[1]
    design = (numbers[:, None] == np.unique(numbers)).astype(float)
    return design if covariates is None else np.hstack([design, _within_sites(covariates, numbers)])


def residuals_on(design: np.ndarray, table: np.ndarray, fit: np.ndarray) -> np.ndarray:
    """Remove from every row what least squares on the ``fit`` rows predicts for it."""
    solver = np.zeros(design.T.shape, table.dtype)
    solver[:, fit] = np.linalg.pinv(design[fit], 1e-9)
    return table - design.astype(table.dtype) @ (solver @ table)


def _blank() -> Adjustment:
    """Give one column of zeros, from which a learner can learn only the mean."""
    none = np.empty((0, 1), np.float32)
    missing, ones = np.full(1, np.nan, np.float32), np.ones(1, np.float32)
    return Adjustment(np.zeros(1, int), missing, none, np.array([], str), none, none, ones)


def fit_adjustment(
    table: np.ndarray,
    sites: np.ndarray | None = None,
    covariates: np.ndarray | None = None,
    standardise: bool = True,
    min_coverage: float = 0.5,
) -> Adjustment:
    """Fit an adjustment to training rows. It never sees their targets."""
    columns, means, residuals = _centred(np.asarray(table, np.float32), min_coverage)
    if not len(columns):
        return _blank()
    raw_scales = np.sqrt(np.einsum("ij,ij->j", residuals, residuals) / len(table))
    names, numbers = _site_numbers(sites, len(table))
    slopes = shifts = gains = np.empty((0, len(columns)), np.float32)
    if covariates is not None:
        within = _within_sites(covariates, numbers)
        slopes = np.linalg.pinv(within, 1e-9).astype(np.float32) @ residuals
        centres = covariates.mean(axis=0)
        residuals -= (covariates - centres).astype(np.float32) @ slopes
        means = (means - centres @ slopes).astype(np.float32)
    if len(names):
        shifts, gains = (array.astype(np.float32) for array in fit_combat(residuals, numbers))
        for number, (shift, gain) in enumerate(zip(shifts, gains, strict=True)):
            residuals[numbers == number] = (residuals[numbers == number] - shift) * gain
    scales = raw_scales if standardise else np.ones_like(raw_scales)
    if standardise and (len(slopes) or len(names)):
        # The floor keeps a column that the confounds explain in full from becoming pure rounding.
        scales = np.maximum(residuals.std(axis=0), raw_scales / 100)
    return Adjustment(columns, means, slopes, names, shifts, gains, scales)
