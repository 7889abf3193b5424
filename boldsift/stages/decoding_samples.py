"""From a person's runs to one file of decoding samples for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from boldsift.dataset.confounds import MOTION_COLUMNS, run_confounds
from boldsift.dataset.derivatives import FeatureWriter
from boldsift.dataset.files import write_array
from boldsift.dataset.records import PreparedRun
from boldsift.dataset.series import load_series
from boldsift.dataset.volumes import Grid
from boldsift.errors import LeftOutError
from boldsift.features.design import drift_regressors
from boldsift.features.samples import LAGS, default_kind, run_samples
from boldsift.preprocessing.smoothing import smooth
from boldsift.settings import SampleKind
from boldsift.stages.context import Context
from boldsift.stages.task_design import run_events, run_nuisance

_USES = (
    *(f"decoding.{name}" for name in ("samples", "lag", "conditions", "block_gap", "smoothing")),
    *(f"glm.{name}" for name in ("condition_column", "confounds", "drift_cutoff")),
    *("glm.censor_threshold", "mask", "dummy_scans"),
)


@dataclass(frozen=True, eq=False)
class StoredRun:
    """All of a run's samples file but the voxels' values, which are read when they are pooled."""

    path: Path
    label: str
    space: str
    kind: str
    lags: tuple[float, ...]
    n_frames: int
    table: pd.DataFrame
    motion: np.ndarray
    """Samples x columns: the same samples made of head motion. No columns if it is unknown."""
    grid: Grid
    whitened: Path | None = None

    @classmethod
    def read(cls, path: Path, whitened: Path | None = None) -> "StoredRun":
        """Read what :func:`store_samples` wrote."""
        with np.load(path, allow_pickle=False) as arrays:
            return cls(
                path,
                label=str(arrays["run"]),
                space=str(arrays["space"]),
                kind=str(arrays["kind"]),
                lags=tuple(arrays["lags"].tolist()),
                n_frames=int(arrays["n_frames"]),
                table=pd.DataFrame(
                    {key: arrays[key] for key in ("condition", "onset", "duration")}
                ),
                motion=arrays["motion"],
                grid=Grid(arrays["mask"].shape, arrays["affine"]),
                whitened=whitened,
            )

    def array(self, name: str) -> np.ndarray:
        """Read ``mask``, or ``values`` or ``whitened``: lags x samples x frames x its voxels."""
        if name == "whitened" and self.whitened is not None:
            return np.load(self.whitened)
        with np.load(self.path, allow_pickle=False) as arrays:
            return arrays[name]


def store_samples(
    context: Context, runs: Sequence[PreparedRun], whiten: bool
) -> tuple[list[StoredRun], list[str]]:
    """Write the samples of each run that has any, and give notices of the rest."""
    options = context.settings.decoding
    notices: list[str] = []
    events = [run_events(run, context.settings, notices) for run in runs]
    named = {name for rows in events for name in rows["trial_type"]}
    stored = []
    for run, rows in zip(runs, events, strict=True):
        of_task = [
            table[table["trial_type"].isin(options.conditions or named)]
            for other, table in zip(runs, events, strict=True)
            if other.entities.get("task") == run.entities.get("task")
        ]
        kind = options.samples or default_kind(of_task, options.block_gap)
        try:
            stored.append(_store_run(context, run, rows, kind, whiten, notices))
        except LeftOutError as error:
            notices.append(f"{run.label} is left out of decoding: {str(error).rstrip('.')}.")
    return stored, notices


def _motion_series(run: PreparedRun) -> np.ndarray | None:
    confounds = run_confounds(run)
    if confounds is None or not set(MOTION_COLUMNS) <= set(confounds.table):
        return None
    series = np.nan_to_num(confounds.table[[*MOTION_COLUMNS, "framewise_displacement"]].to_numpy())
    return series if np.ptp(series, axis=0).any() else None


def _store_run(
    context: Context,
    run: PreparedRun,
    events: pd.DataFrame,
    kind: SampleKind,
    whiten: bool,
    notices: list[str],
) -> StoredRun:
    settings, options, times = context.settings, context.settings.decoding, run.timing.times
    nuisance, kept, missing = run_nuisance(run, settings)
    notices += missing
    lags = LAGS if options.lag is None else (options.lag,)
    samples_of = partial(
        run_samples,
        times=times,
        events=events,
        kind=kind,
        lags=lags,
        kept=kept,
        conditions=options.conditions,
        block_gap=options.block_gap,
    )
    series = load_series(run, settings.mask)
    values = smooth(series.values, series.mask, series.grid.spacing, options.smoothing)
    samples = samples_of(values, nuisance=nuisance.to_numpy())
    if samples.n_unseen:
        notices.append(f"{run.label}: {samples.n_unseen} block(s) with no usable volume left out.")

    motion = np.empty((len(samples.table), 0))
    if (moves := _motion_series(run)) is not None:
        drift = drift_regressors(times, settings.glm.drift_cutoff).to_numpy()
        motion = np.hstack(samples_of(moves, nuisance=drift).values.mean(axis=2))
    arrays = {
        "values": samples.values,
        "condition": samples.table["condition"].to_numpy(str),
        "onset": samples.table["onset"],
        "duration": samples.table["duration"],
        "motion": motion,
        "mask": series.mask,
        "affine": series.grid.affine,
        "run": run.label,
        "space": run.entities.get("space", ""),
        "kind": kind,
        "lags": lags,
        "n_frames": samples.values.shape[2],
    }
    path = FeatureWriter.for_runs(context.output_dir, [run], settings).arrays(
        "decoding",
        {name: np.asarray(value) for name, value in arrays.items()},
        "samples",
        entities={},
        uses=_USES,
        metadata={"Comparable": {"SampleKind": kind}},
    )
    whitened = context.scratch / f"{run.label}_whitened.npy"
    return StoredRun.read(path, write_array(whitened, samples.whitened()) if whiten else None)
