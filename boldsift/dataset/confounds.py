"""Reading a run's confounds, whichever fMRIPrep version named them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from boldsift.dataset.files import read_json
from boldsift.dataset.names import sidecar_path
from boldsift.dataset.records import ParcelRun, PreparedRun
from boldsift.dataset.tables import read_numbers
from boldsift.errors import BadDataError

MOTION_COLUMNS = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")
HEAD_RADIUS = 50.0


@dataclass(frozen=True)
class Confounds:
    """A row for each volume, and what the sidecar says of each column."""

    table: pd.DataFrame
    metadata: dict[str, Any]


def framewise_displacement(motion: np.ndarray) -> np.ndarray:
    """Power's displacement in mm from volumes x 6 parameters; the first volume has none."""
    steps = np.abs(np.diff(motion, axis=0, prepend=np.nan))
    return steps[:, :3].sum(axis=1) + HEAD_RADIUS * steps[:, 3:].sum(axis=1)


def read_confounds(path: Path) -> Confounds:
    """Read confounds. Differences have no first value, which stays NaN."""
    table = read_numbers(path)
    if "framewise_displacement" not in table and set(MOTION_COLUMNS) <= set(table):
        motion = table[list(MOTION_COLUMNS)].to_numpy()
        table["framewise_displacement"] = framewise_displacement(motion)
    sidecar = sidecar_path(path)
    return Confounds(table, read_json(sidecar) if sidecar.exists() else {})


def run_confounds(run: PreparedRun | ParcelRun) -> Confounds | None:
    """Read a run's confounds, if it has any."""
    if run.confounds is None:
        return None
    confounds = read_confounds(run.confounds)
    if isinstance(run, PreparedRun) and len(confounds.table) != run.timing.n_volumes:
        raise BadDataError(
            f"{run.confounds} has {len(confounds.table)} rows, but {run.bold.name} has "
            f"{run.timing.n_volumes} volumes. Use the confounds that were made with this image."
        )
    return confounds


def steady_volumes(
    confounds: Confounds | None, n_volumes: int, dummy_scans: int | None = None
) -> np.ndarray:
    """Mark the volumes in steady state. ``dummy_scans`` overrides what the confounds flag."""
    if dummy_scans is not None or confounds is None:
        return np.arange(n_volumes) >= (dummy_scans or 0)
    flags = [name for name in confounds.table if name.startswith("non_steady_state_outlier")]
    return ~(confounds.table[flags].to_numpy() > 0).any(axis=1)
