"""Measuring a run's quality, whatever kind of input it came from."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from boldsift.dataset.atlases import load_atlas
from boldsift.dataset.confounds import MOTION_COLUMNS, Confounds, run_confounds, steady_volumes
from boldsift.dataset.digests import Digester
from boldsift.dataset.records import ParcelRun, PreparedRun
from boldsift.dataset.series import Series, load_series
from boldsift.dataset.templates import is_mni152, template_mask
from boldsift.errors import LeftOutError
from boldsift.reports.carpet import carpet_figure
from boldsift.reports.sections import Outcome, Section
from boldsift.settings import DEFAULT_SPACE
from boldsift.stages.context import Context

_SAMPLED_VOXELS = 6000


def _motion_metrics(confounds: Confounds | None, steady: np.ndarray) -> dict[str, float]:
    """Mean displacement, and the largest shift and turn from the first known steady pose."""
    if confounds is None:
        return {}
    table = confounds.table[steady].reindex(columns=["framewise_displacement", *MOTION_COLUMNS])
    metrics = {}
    if len(steps := table["framewise_displacement"].iloc[1:].dropna()):
        metrics["mean_fd"] = float(steps.mean())
    if len(motion := table[list(MOTION_COLUMNS)].dropna().to_numpy()):
        reach = np.abs(motion - motion[0])
        metrics["max_translation"] = float(reach[:, :3].max())
        metrics["max_rotation"] = float(np.degrees(reach[:, 3:].max()))
    return metrics


def _region_coverage(series: Series, atlas: str | Path, space: str) -> dict[str, int]:
    """Count for the gate, which a study may use without computing any regional feature."""
    members = load_atlas(atlas).members(series.grid, space).astype(float)
    is_covered = members @ series.mask.ravel() >= np.maximum(members.sum(axis=1), 1) / 2
    return {"uncovered_regions": int((~is_covered).sum()), "n_regions": len(is_covered)}


def inspect_run(
    context: Context, run: PreparedRun, events: Path | None, given_mask: Path | None
) -> Outcome:
    """Measure motion, temporal SNR and coverage, and name the data that features come from."""
    confounds = run_confounds(run)
    steady = steady_volumes(confounds, run.timing.n_volumes, context.settings.dummy_scans)
    if steady.sum() < 3:
        raise LeftOutError(f"Only {steady.sum()} of the run's volumes are in steady state.")
    series = load_series(run)
    every = max(1, series.values.shape[1] // _SAMPLED_VOXELS)
    sample = series.values[:, ::every][steady].astype(float)
    mean = sample.mean(axis=0)
    times = run.timing.times[steady] - run.timing.times[steady].mean()
    wobble = sample - mean - np.outer(times, times @ sample / (times @ times))
    spread = np.maximum(wobble.std(axis=0), 1e-12)
    metrics = _motion_metrics(confounds, steady) | {"tsnr": float(np.median(mean / spread))}
    if is_mni152(run.entities.get("space", "")):
        brain = template_mask(DEFAULT_SPACE, series.grid)
        metrics["coverage"] = float((brain & series.mask).sum() / max(brain.sum(), 1))
        if context.settings.quality.uncovered_percentile is not None:
            metrics |= _region_coverage(series, context.settings.atlas[0], run.entities["space"])
    carpet = np.full((len(steady), len(mean)), np.nan)
    carpet[steady] = wobble / spread
    heights = np.argwhere(series.mask)[::every, 2]
    figure = carpet_figure(carpet[:, np.argsort(-heights, kind="stable")], confounds)
    section = Section("Motion and signal", [figure])
    if "max_translation" not in metrics:
        section.notices.append("The input has no motion estimates, so the motion gate is skipped.")
    source = Digester()([run.bold, given_mask, run.confounds, events, run.timing])
    return Outcome(replace(run, events=events, source=source), [section], metrics)


def inspect_parcels(context: Context, run: ParcelRun) -> Outcome:
    """Measure motion, if the parcel series came with confounds."""
    confounds = run_confounds(run)
    steady = steady_volumes(confounds, len(confounds.table) if confounds else 0)
    source = Digester()([run.tables, run.confounds, run.repetition_time])
    return Outcome(replace(run, source=source), metrics=_motion_metrics(confounds, steady))
