"""Reading a run's events."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from boldsift.dataset.tables import numbers, read_table
from boldsift.errors import BadDataError


@dataclass(frozen=True)
class Events:
    """The usable events by onset, and how many rows had no condition or no onset."""

    rows: pd.DataFrame
    """``onset``, ``duration`` and ``trial_type``; other columns are text. Indexed by line."""
    n_left_out: int


def read_events(path: Path, condition_column: str = "trial_type") -> Events:
    """Read an events file. A missing duration counts as 0, which is an impulse."""
    table = read_table(path, ("onset", "duration"))
    if condition_column not in table:
        spelling = {condition_column.lower(): condition_column}
        table = table.rename(columns=lambda name: spelling.get(name.lower(), name))
    if condition_column not in table and len(table):
        candidates = ", ".join(table.columns.drop(["onset", "duration"])) or "none"
        raise BadDataError(
            f"{path} has no column {condition_column!r} to name the conditions. Candidate "
            f"columns: {candidates}. Rename one, or set glm.condition_column in the config file."
        )
    table = table.assign(
        onset=numbers(table, "onset", path),
        duration=np.nan_to_num(numbers(table, "duration", path)),
        trial_type=table.get(condition_column),
    )
    if (negative := table.index[table["duration"] < 0]).size:
        raise BadDataError(f"{path}, line {negative[0]}: the duration is negative. Correct it.")
    rows = table.dropna(subset=["onset", "trial_type"]).sort_values(["onset", "trial_type"])
    return Events(rows, len(table) - len(rows))
