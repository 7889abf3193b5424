"""From a run's files and the settings to its design and its series."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from boldsift.dataset.confounds import MOTION_COLUMNS, run_confounds, steady_volumes
from boldsift.dataset.events import read_events
from boldsift.dataset.records import PreparedRun
from boldsift.dataset.series import Series, load_series
from boldsift.dataset.tables import numbers
from boldsift.errors import BadDataError, LeftOutError, UsageError
from boldsift.features.design import Design, drift_regressors, task_regressors
from boldsift.features.glm import column_space, to_percent_change
from boldsift.preprocessing.regressors import (
    censored_volumes,
    missing_regressors,
    nuisance_regressors,
)
from boldsift.preprocessing.smoothing import smooth
from boldsift.settings import DenoisingOptions, Settings

DESIGN_SETTINGS = (
    "glm.condition_column",
    "glm.derivatives",
    "glm.modulators",
    "glm.confounds",
    "glm.drift_cutoff",
    "glm.censor_threshold",
)
SERIES_SETTINGS = ("smoothing", "mask", "dummy_scans")
PERCENT = "percent signal change"
_LEAST_DEGREES_OF_FREEDOM = 5
_FILLED = 0.95


@dataclass(frozen=True)
class RunModel:
    """A run's design, and what was learnt in making it."""

    design: Design
    conditions: list[str]
    """Those that the design can see."""
    has_rest: bool
    """False if events fill the run, which leaves no baseline."""
    notices: list[str]


def run_events(run: PreparedRun, settings: Settings, notices: list[str]) -> pd.DataFrame:
    """Read a run's usable events, and note how many rows are not."""
    assert run.events is not None
    events = read_events(run.events, settings.glm.condition_column)
    if events.n_left_out:
        notices.append(
            f"{run.events.name}: {events.n_left_out} row(s) with no condition or onset left out."
        )
    return events.rows


def run_nuisance(
    run: PreparedRun, settings: Settings
) -> tuple[pd.DataFrame, np.ndarray, list[str]]:
    """Give a task run's confounds with drift and constant, its kept volumes, and notices."""
    options, confounds = settings.glm, run_confounds(run)
    if options.confounds == "motion":
        strategy = "none", DenoisingOptions(confounds=MOTION_COLUMNS)
    else:
        strategy = options.confounds, DenoisingOptions()
    notices = []
    if missing := ", ".join(missing_regressors(confounds, *strategy)):
        if options.confounds != "motion":
            raise UsageError(
                f"glm.confounds = {options.confounds!r} needs {missing}, which "
                f"{run.confounds or run.bold} does not give. Choose another strategy."
            )
        notices.append(f"{run.label} has no {missing}: its model goes without them.")
    kept = steady_volumes(confounds, run.timing.n_volumes, settings.dummy_scans)
    if confounds is not None:
        kept = kept & ~censored_volumes(confounds, options.censor_threshold)
    regressors = nuisance_regressors(confounds, *strategy)
    drift = drift_regressors(run.timing.times, options.drift_cutoff)
    return pd.concat([regressors - regressors.mean(), drift], axis=1), kept, notices


def _require_freedom(run: PreparedRun, design: Design) -> None:
    """Leave a run out if its design uses up nearly all of its volumes."""
    n_kept = int(design.kept.sum())
    free = n_kept - column_space(design.matrix[design.kept])[0].shape[1] if n_kept else 0
    if free < _LEAST_DEGREES_OF_FREEDOM:
        raise LeftOutError(
            f"{run.label} keeps {n_kept} of {len(design.kept)} volumes, which leave {free} degrees "
            f"of freedom after its model; at least {_LEAST_DEGREES_OF_FREEDOM} are needed."
        )


def run_model(run: PreparedRun, settings: Settings) -> RunModel:
    """Build the design of a run that has an events file."""
    assert run.events is not None
    options, times = settings.glm, run.timing.times
    nuisance, kept, notices = run_nuisance(run, settings)
    events = run_events(run, settings, notices)
    modulators = [name for name in options.modulators if name in events]
    if absent := [name for name in options.modulators if name not in modulators]:
        notices.append(f"{run.events.name} has no column {', '.join(absent)} to modulate with.")
    rows = events.assign(
        **{
            name: numbers(events, name, run.events)
            for name in modulators
            if name not in ("onset", "duration")
        }
    )
    task = task_regressors(rows, times, options.derivatives, modulators)
    if task.columns.has_duplicates:
        raise BadDataError(
            f"{run.events}: the condition {task.columns[task.columns.duplicated()][0]!r} has the "
            "name of another one's modulator or derivative. Rename it."
        )
    design = Design(task, nuisance, kept).observed()
    _require_freedom(run, design)
    named = sorted(set(rows["trial_type"]))
    if unseen := [name for name in named if name not in design.task]:
        notices.append(f"{run.label}: no kept volume sees {', '.join(unseen)}.")
    if late := int((rows["onset"] > times.max()).sum()):
        notices.append(
            f"{run.events.name}: {late} event(s) start after the last volume, at "
            f"{times.max():g} s. Are the onsets in seconds?"
        )
    lags = times[kept, None] - rows["onset"].to_numpy()
    filled = ((lags >= 0) & (lags < rows["duration"].to_numpy())).any(axis=1).mean()
    return RunModel(
        design, [name for name in named if name not in unseen], filled < _FILLED, notices
    )


def smoothed_change(run: PreparedRun, settings: Settings, kept: np.ndarray) -> tuple[Series, str]:
    """Load a run as smoothed percent signal change. Also name the units that it really has."""
    series = load_series(run, settings.mask)
    values = smooth(series.values, series.mask, series.grid.spacing, settings.smoothing)
    if values is series.values:
        values = values.copy()
    units = PERCENT if to_percent_change(values, kept) else "the input's units"
    return Series(values, series.mask, series.grid), units
