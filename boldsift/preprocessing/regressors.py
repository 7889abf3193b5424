"""The confound columns of each denoising strategy, and the volumes to censor."""

import re

import numpy as np
import pandas as pd

from boldsift.dataset.confounds import MOTION_COLUMNS, Confounds
from boldsift.settings import DenoisingOptions

_SIGNALS = ("white_matter", "csf", "global_signal")
_EXPANSIONS = ("", "_derivative1", "_power2", "_derivative1_power2")
_COLUMNS = {
    "compcor": [name + ending for name in MOTION_COLUMNS for ending in _EXPANSIONS[:2]],
    "24p": [name + ending for name in MOTION_COLUMNS for ending in _EXPANSIONS],
    "36p": [name + ending for name in MOTION_COLUMNS + _SIGNALS for ending in _EXPANSIONS],
    "gsr": list(MOTION_COLUMNS + _SIGNALS),
    "none": [],
}
_TISSUES = {"w_comp_cor": "WM", "c_comp_cor": "CSF"}


def nuisance_regressors(
    confounds: Confounds | None, strategy: str, options: DenoisingOptions
) -> pd.DataFrame:
    """Collect the columns of a strategy that a run has, with no gaps.

    :func:`missing_regressors` names those that it lacks.
    """
    return pd.DataFrame(_find(confounds, strategy, options)[0])


def missing_regressors(
    confounds: Confounds | None, strategy: str, options: DenoisingOptions
) -> list[str]:
    """Name the columns that a strategy needs and a run lacks."""
    return _find(confounds, strategy, options)[1]


def censored_volumes(confounds: Confounds, threshold: float) -> np.ndarray:
    """Mark volumes whose framewise displacement is above ``threshold`` mm; 0 marks none."""
    if not (threshold and can_censor(confounds)):
        return np.zeros(len(confounds.table), bool)
    return confounds.table["framewise_displacement"].to_numpy() > threshold


def can_censor(confounds: Confounds) -> bool:
    """Tell whether a run's framewise displacement is known."""
    return _has(confounds.table, "framewise_displacement")


def component_tissue(metadata: dict, name: str) -> str:
    """Tell where an ``a_comp_cor`` column is from: ``WM``, ``CSF`` or ``combined``."""
    return metadata.get(name, {}).get("Mask", "combined")


def _find(
    confounds: Confounds | None, strategy: str, options: DenoisingOptions
) -> tuple[dict[str, np.ndarray], list[str]]:
    table = pd.DataFrame() if confounds is None else confounds.table
    names = list(_COLUMNS[strategy] if options.confounds is None else options.confounds)
    if strategy == "compcor" and options.confounds is None:
        names += _compcor_names(
            table, confounds.metadata if confounds else {}, options.n_components
        )
    columns = {name: _column(table, name) for name in names}
    missing = [_source(name) for name, values in columns.items() if values is None]
    found = {name: values for name, values in columns.items() if values is not None}
    return found, list(dict.fromkeys(missing))


def _compcor_names(table: pd.DataFrame, metadata: dict, n_components: int) -> list[str]:
    """Name each tissue's first components, however this version of fMRIPrep stores them."""

    def components(prefix: str) -> list[str]:
        names = [name for name in table if re.fullmatch(rf"{prefix}_\d+", name)]
        return sorted(names, key=lambda name: int(name.rpartition("_")[2]))

    anatomical = components("a_comp_cor")
    masks = {name: component_tissue(metadata, name) for name in anatomical}
    by_tissue = {
        prefix: components(prefix) or [name for name in anatomical if masks[name] == tissue]
        for prefix, tissue in _TISSUES.items()
    }
    combined = [name for name in anatomical if masks[name] == "combined"]
    if combined and not all(by_tissue.values()):
        return combined[: 2 * n_components]
    return [
        name for prefix, names in by_tissue.items() for name in names[:n_components] or [prefix]
    ]


def _has(table: pd.DataFrame, name: str) -> bool:
    return name in table and bool(table[name].notna().any())


def _source(name: str) -> str:
    return name.removesuffix("_power2").removesuffix("_derivative1")


def _column(table: pd.DataFrame, name: str) -> np.ndarray | None:
    """Read a column, or derive it: old versions of fMRIPrep store no derivatives or squares."""
    if _source(name) != name and _has(table, _source(name)):
        values = _filled(table[_source(name)])
        if "_derivative1" in name.removeprefix(_source(name)):
            values = np.diff(values, prepend=values[0])
        return values**2 if name.endswith("_power2") else values
    return _filled(table[name]) if _has(table, name) else None


def _filled(column: pd.Series) -> np.ndarray:
    values = column.to_numpy(float)
    known = np.isfinite(values)
    return np.where(known, values, values[known].mean())
