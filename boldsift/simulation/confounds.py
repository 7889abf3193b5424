"""The confounds table of a simulated run, under fMRIPrep's names."""

from pathlib import Path

import numpy as np
import pandas as pd

from boldsift.dataset.files import write_json
from boldsift.dataset.names import sidecar_path
from boldsift.dataset.tables import write_table

_MOTION = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")
_TISSUES = {"a": "combined", "w": "WM", "c": "CSF"}
_N_COMPONENTS = 6


def write_confounds(
    path: Path,
    motion: np.ndarray,
    series: np.ndarray,
    physiology: np.ndarray,
    repetition_time: float,
    random: np.random.Generator,
) -> Path:
    """Describe a run of volumes x voxels, whose tissue signals follow ``physiology``."""
    n_volumes = len(series)
    signals = dict(zip(_MOTION, motion.T, strict=True))
    signals["global_signal"] = series.mean(axis=1)
    for name, level in (("white_matter", 750), ("csf", 1300)):
        signals[name] = level + 2 * physiology + random.normal(0, 0.5, n_volumes)
    columns = {}
    for name, signal in signals.items():
        change = np.diff(signal, prepend=np.nan)
        columns[name], columns[f"{name}_power2"] = signal, signal**2
        columns[f"{name}_derivative1"], columns[f"{name}_derivative1_power2"] = change, change**2
    dvars = np.r_[np.nan, np.sqrt(np.mean(np.diff(series, axis=0) ** 2, axis=1))]
    columns["dvars"], columns["std_dvars"] = dvars, dvars / np.nanmedian(dvars)
    steps = np.abs(np.diff(motion, axis=0, prepend=np.nan))
    columns["framewise_displacement"] = steps @ [1, 1, 1, 50, 50, 50]
    metadata = {}
    shares = 0.2 / np.arange(1, _N_COMPONENTS + 1)
    for prefix, tissue in _TISSUES.items():
        components = random.standard_normal((n_volumes, _N_COMPONENTS))
        components[:, 0] = physiology + 0.1 * components[:, 0]
        for index, component in enumerate(components.T):
            name = f"{prefix}_comp_cor_{index:02}"
            columns[name] = (component - component.mean()) / component.std() / np.sqrt(n_volumes)
            metadata[name] = {
                "Method": "aCompCor",
                "Mask": tissue,
                "Retained": True,
                "VarianceExplained": shares[index],
                "CumulativeVarianceExplained": shares[: index + 1].sum(),
            }
    phase = np.pi * (np.arange(n_volumes) + 0.5) / n_volumes
    for index in range(int(2 * n_volumes * repetition_time / 128)):
        columns[f"cosine{index:02}"] = np.sqrt(2 / n_volumes) * np.cos((index + 1) * phase)
    write_json(sidecar_path(path), metadata)
    return write_table(path, pd.DataFrame(columns))
