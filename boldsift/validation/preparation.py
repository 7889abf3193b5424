"""The steps that need no targets. One fit serves every candidate and permutation of a fold."""

from dataclasses import dataclass

import numpy as np

from boldsift.settings import Settings
from boldsift.validation.adjustment import Adjustment, fit_adjustment, nuisance_design, residuals_on
from boldsift.validation.samples import Family, Kind, Samples
from boldsift.validation.tangent import tangent_reference, tangent_vectors

Arrays = dict[str, np.ndarray]


def _upper_triangle(n_entries: int, kind: Kind) -> np.ndarray:
    size = round(n_entries**0.5)
    return np.ravel_multi_index(np.triu_indices(size, int(kind == "symmetric")), (size, size))


def _represent(kind: Kind, state: Arrays, values: np.ndarray, settings: Settings) -> np.ndarray:
    if kind == "correlations":
        return tangent_vectors(values, state["reference"], settings.prediction.tangent_shrinkage)
    if kind == "symmetric":
        return values.take(_upper_triangle(values.shape[1], kind), axis=1)
    if kind == "ica":
        from boldsift.features.ica_features import IcaFeatures

        return IcaFeatures.from_arrays(settings, state).transform(list(values))
    return values


def _fit_representation(
    kind: Kind, values: np.ndarray, basis: slice | np.ndarray, settings: Settings
) -> tuple[Arrays, np.ndarray]:
    """Fit on the ``basis`` rows. Give what was fitted, and every row's representation."""
    state = {}
    if kind == "ica":
        from boldsift.features.ica_features import IcaFeatures
        from boldsift.validation.ica_left_out import left_out_features

        ica = IcaFeatures(settings).fit(list(values[basis]))
        table = np.empty((len(values), len(ica.feature_names())), np.float32)
        table[basis] = left_out_features(ica, list(values[basis]))
        others = np.delete(np.arange(len(values)), basis)
        table[others] = ica.transform(list(values[others]))
        return ica.to_arrays(), table
    if kind == "correlations":
        state["reference"] = tangent_reference(values[basis], settings.prediction.tangent_shrinkage)
    return state, _represent(kind, state, values, settings)


@dataclass(frozen=True, eq=False)
class Preparation:
    """A family's fitted representation (tangent reference, group ICA) and adjustment."""

    kind: Kind
    state: Arrays
    adjustment: Adjustment
    n_inputs: int
    """The family's own columns; for ICA, those that the components give."""

    @property
    def sources(self) -> np.ndarray:
        """The family's own column behind each prepared one."""
        if self.kind in ("symmetric", "correlations"):
            return _upper_triangle(self.n_inputs, self.kind)[self.adjustment.columns]
        return self.adjustment.columns

    def apply(
        self,
        values: np.ndarray,
        sites: np.ndarray | None,
        covariates: np.ndarray | None,
        settings: Settings,
    ) -> np.ndarray:
        """Prepare new rows."""
        table = _represent(self.kind, self.state, values, settings)
        return self.adjustment.apply(table, sites, covariates)


def _of(values: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if values is None else values[rows]


def _nuisance(
    samples: Samples, rows: np.ndarray, settings: Settings
) -> tuple[np.ndarray | None, np.ndarray | None]:
    options = settings.prediction
    return (
        _of(samples.sites, rows) if options.harmonise else None,
        _of(samples.covariates, rows) if options.regress_covariates else None,
    )


def adjusted_for(samples: Samples, rows: np.ndarray, settings: Settings) -> np.ndarray:
    """Give the design of what is removed from some rows. A single column is their mean alone."""
    return nuisance_design(*_nuisance(samples, rows, settings), len(rows))


def _as_if_left_out(rows: np.ndarray, design: np.ndarray, is_scaled: bool) -> np.ndarray:
    """Undo each training row's pull on its own adjustment, as studentised residuals do.

    Without this, new controls would all look more deviant than those that set the threshold.
    """
    count = len(rows)
    freedom = np.maximum(1 - np.diag(design @ np.linalg.pinv(design)), 0.25)[:, None]
    others = np.maximum((count - rows**2 / freedom) / max(count - 1, 1), 0.1) if is_scaled else 1
    return rows * (1 - 1 / count) / freedom / np.sqrt(others)


def prepare(
    family: Family,
    samples: Samples,
    rows: np.ndarray,
    basis: slice | np.ndarray,
    settings: Settings,
) -> tuple[Preparation, np.ndarray]:
    """Fit on the ``basis`` within ``rows``, then prepare all of ``rows``.

    The basis is a slice of all training rows, or the positions of a one-class model's controls.
    """
    options = settings.prediction
    values = np.asarray(family.load()[rows])
    state, table = _fit_representation(family.kind, values, basis, settings)
    nuisance = _nuisance(samples, rows[basis], settings)
    is_scaled = family.standardise and options.standardise
    adjustment = fit_adjustment(table[basis], *nuisance, is_scaled, options.min_coverage)
    n_inputs = (table if family.kind == "ica" else values).shape[1]
    prepared = adjustment.apply(table, _of(samples.sites, rows), _of(samples.covariates, rows))
    design = adjusted_for(samples, rows[basis], settings)
    if len(adjustment.sites):
        # ComBat leaves part of a site's mean in its training rows, and takes the rest from its
        # test rows. Where classes differ by site, a learner would turn that into a false score.
        prepared[basis] = residuals_on(design, prepared[basis], np.arange(len(design)))
    if not isinstance(basis, slice):
        prepared[basis] = _as_if_left_out(prepared[basis], design, is_scaled)
    return Preparation(family.kind, state, adjustment, n_inputs), prepared
