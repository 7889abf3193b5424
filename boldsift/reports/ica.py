"""Group ICA's part of a report: each component's map, time course and verdict."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from boldsift.dataset.places import name_places
from boldsift.dataset.templates import background
from boldsift.features.ica_features import IcaFeatures
from boldsift.features.ica_measures import People, mean_courses, share_timing
from boldsift.reports.brain import statistic_slices
from boldsift.reports.drawing import Drawing
from boldsift.reports.sections import Figure
from boldsift.reports.wording import shortened
from boldsift.settings import Settings

_SHOWN_Z = 3
_LEFT, _WIDTH, _TOP, _HEIGHT = 60, 880, 24, 100
_COURSE_INK, _TASK_INK = "#1f5aa6", "#d9822b"


def component_table(fitted: IcaFeatures, settings: Settings) -> pd.DataFrame:
    """Add to the verdicts whether each component is kept, and where its peak is."""
    region, table = fitted.region_, fitted.table_.copy()
    peaks = np.unravel_index(region.voxels[fitted.components_.argmax(axis=1)], region.grid.shape)
    places = region.grid.to_world(np.transpose(peaks))
    table.insert(1, "kept", np.where(table.index.isin(fitted.selected_), "yes", "no"))
    table.insert(
        3, "stable", np.where(table["stability"] >= settings.ica.min_stability, "yes", "no")
    )
    table[["x", "y", "z"]] = places.round(1)
    return table.assign(region=name_places(places, settings.atlas, region.space))


def component_content(
    name: str, fitted: IcaFeatures, table: pd.DataFrame, people: People, labels: Sequence[str]
) -> list[Figure]:
    """Draw every component, the kept ones first."""
    label, runs = next(pair for pair in zip(labels, people, strict=True) if pair[1])
    averaged = share_timing(people)
    shown = [runs for runs in people if runs] if averaged else [runs[:1]]
    courses, waveforms = mean_courses(shown, fitted.contrasts_)
    whose = "Mean time course" if averaged else f"Time course in the first run of {label}"
    times, figures = runs[0].paradigm.times, []
    for row in table.sort_values("kept", ascending=False, kind="stable").itertuples():
        stem, component = f"{name}_component-{row.component}", fitted.components_[row.Index]
        z = fitted.region_.volume(component / component.std())
        under = background(fitted.region_.space)
        figures.append(statistic_slices(stem, _verdict(row), z, "z", _SHOWN_Z, under))
        task = None
        if fitted.contrasts_:
            task = row.contrast, waveforms[:, fitted.contrasts_.index(row.contrast)]
        drawing = _course_drawing(times, courses[:, row.Index], task)
        figures.append(drawing.figure(f"{stem}_timecourse", f"Component {row.component}. {whose}."))
    return figures


def _verdict(row: Any) -> str:
    facts = [
        f"{'stable' if row.stable == 'yes' else 'unstable'} ({row.stability:.2f})",
        "no artefact" if row.artefact == "no" else f"artefact: {row.artefact}",
    ]
    if hasattr(row, "task_r"):
        facts.append(f"r = {row.task_r:.2f} with {row.contrast}")
    kept = "kept" if row.kept == "yes" else "not kept"
    return f"Component {row.component}, {kept}: {'; '.join(facts)}. Peak: {row.region}."


def _course_drawing(
    times: np.ndarray, course: np.ndarray, task: tuple[str, np.ndarray] | None
) -> Drawing:
    drawing = Drawing(_LEFT + _WIDTH + 20, _TOP + _HEIGHT + 36)
    x = _LEFT + (times - times[0]) / np.ptp(times) * _WIDTH
    middle, bottom = _TOP + _HEIGHT / 2, _TOP + _HEIGHT

    def trace(values: np.ndarray, ink: str) -> float:
        limit = float(np.abs(np.nan_to_num(values)).max()) or 1.0
        known = np.flatnonzero(np.isfinite(values))
        for part in np.split(known, np.flatnonzero(np.diff(known) > 1) + 1):
            drawing.line(x[part], middle - values[part] / limit * _HEIGHT / 2, ink, 1.3)
        return limit

    drawing.line(np.array([_LEFT, _LEFT, x[-1]]), np.array([_TOP, bottom, bottom]), "#888")
    if task is not None:
        trace(task[1], _TASK_INK)
        drawing.text(
            x[-1],
            14,
            f"— task: {shortened(task[0], 50)} (confounds removed, own scale)",
            "end",
            _TASK_INK,
        )
    limit = trace(course, _COURSE_INK)
    drawing.text(_LEFT, 14, "— percent signal change at the peak", fill=_COURSE_INK)
    for level, y in ((limit, _TOP), (0, middle), (-limit, bottom)):
        drawing.text(_LEFT - 5, y + 4, f"{level:.2g}", "end")
    for share in np.linspace(0, 1, 5):
        seconds = times[0] + share * np.ptp(times)
        drawing.text(_LEFT + share * _WIDTH, bottom + 15, f"{seconds:.0f}", "middle")
    drawing.text(_LEFT + _WIDTH / 2, bottom + 30, "seconds", "middle")
    return drawing


def ica_methods(settings: Settings, has_task: bool) -> str:
    """Describe the analysis for the methods paragraph."""
    options = settings.ica
    tie = f", followed the task with |r| > {options.min_task_correlation:g}" * has_task
    return (
        f"After PCA of each run and of the group, Infomax was asked for {options.n_components} "
        "spatial components, and their time courses were found by spatial regression. A component "
        f"passed if it had an ICASSO stability of at least {options.min_stability:g} over "
        f"{options.n_restarts} bootstrapped restarts{tie} and was no artefact by its tissue "
        "overlap and spectrum."
    )
