"""The first-level GLM of one person's runs of one task, and their fixed effects."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from boldsift.dataset.derivatives import FeatureWriter
from boldsift.dataset.names import safe_label
from boldsift.dataset.records import PreparedRun
from boldsift.dataset.tables import write_table
from boldsift.dataset.volumes import Grid, Volume
from boldsift.errors import BadDataError, LeftOutError
from boldsift.features.contrasts import (
    Contrast,
)
from boldsift.features.glm import Estimate, fit_linear_model, fixed_effects
from boldsift.reports.glm import activation_content, design_content, glm_methods
from boldsift.reports.sections import Outcome, Section
from boldsift.settings import Settings
from boldsift.stages.context import Context
from boldsift.stages.task_contrasts import glm_contrasts
from boldsift.stages.task_design import (
    DESIGN_SETTINGS,
    PERCENT,
    SERIES_SETTINGS,
    RunModel,
    run_model,
    smoothed_change,
)

_USES = (*DESIGN_SETTINGS, *SERIES_SETTINGS, "glm.noise")


@dataclass(frozen=True)
class _Map:
    """A contrast's estimate in one run, or in several combined."""

    runs: tuple[PreparedRun, ...]
    estimate: Estimate
    mask: np.ndarray
    grid: Grid
    units: str


def fit_glm(context: Context, runs: tuple[PreparedRun, ...]) -> Outcome:
    """Write each run's contrast maps, and their fixed effects if there are several runs."""
    settings = context.settings
    section = Section(f"Activation: task-{runs[0].entities.get('task', '')}")
    models = _models(runs, settings, section)
    contrasts, asked = glm_contrasts(settings, [model for _, model in models], section.notices)
    maps: dict[str, list[_Map]] = {contrast.name: [] for contrast in contrasts}
    designs = []
    for run, model in models:
        try:
            found = _fit_run(run, model, contrasts, settings, section)
        except LeftOutError as error:
            section.notices.append(f"Left out of the GLM: {error}")
            continue
        for name, estimate in found.items():
            maps[name].append(estimate)
        writer = FeatureWriter.for_runs(context.output_dir, [run], settings)
        design = model.design
        table = pd.concat(
            [design.task, design.nuisance, pd.Series(design.kept * 1, name="kept")], axis=1
        )
        write_table(writer.path({}, "design.tsv", _USES), table)
        content, notices = design_content(run.label, design)
        designs += content
        section.notices += notices
    if not designs:
        raise LeftOutError(" ".join(section.notices))

    for contrast in contrasts:
        if maps[contrast.name]:
            for shown, z in _write_contrast(context, runs, contrast, maps[contrast.name], section):
                section.content += activation_content(contrast, shown.runs, z, settings)
        elif asked:
            raise BadDataError(
                f"No run of {runs[0].label} can estimate the contrast {contrast.name!r} "
                f"({contrast.expression}). {' '.join(section.notices)} Check {runs[0].events}, "
                "or change the contrast."
            )
    section.content += designs
    section.methods = glm_methods(settings, len(runs) > 1)
    return Outcome(sections=[section])


def _models(
    runs: tuple[PreparedRun, ...], settings: Settings, section: Section
) -> list[tuple[PreparedRun, RunModel]]:
    models = []
    for run in runs:
        try:
            model = run_model(run, settings)
        except LeftOutError as error:
            section.notices.append(f"Left out of the GLM: {error}")
            continue
        section.notices += model.notices
        if model.conditions:
            models.append((run, model))
        else:
            section.notices.append(f"Left out of the GLM: {run.label} has no events.")
    return models


def _fit_run(
    run: PreparedRun,
    model: RunModel,
    contrasts: list[Contrast],
    settings: Settings,
    section: Section,
) -> dict[str, _Map]:
    design = model.design
    series, units = smoothed_change(run, settings, design.kept)
    if units != PERCENT:
        section.notices.append(f"{run.label} has no baseline signal: effects are in {units}.")
    fit = fit_linear_model(series.values, design.matrix, design.kept, settings.glm.noise)
    found = {}
    for contrast in contrasts:
        weights = contrast.matrix(list(design.task))
        if absent := sorted(contrast.conditions - set(design.task)):
            reason = f"it has no {', '.join(absent)}"
        elif not fit.can_estimate(weights):
            reason = "its regressors cannot be told apart"
        else:
            estimate = fit.contrast(weights)
            found[contrast.name] = _Map((run,), estimate, series.mask, series.grid, units)
            continue
        section.notices.append(f"{run.label} cannot estimate {contrast.name!r}: {reason}.")
    return found


def _write_contrast(
    context: Context,
    runs: tuple[PreparedRun, ...],
    contrast: Contrast,
    maps: list[_Map],
    section: Section,
) -> list[tuple[_Map, Volume]]:
    """Write a contrast's files. Give the maps that stand for the person, each with its z."""
    together = FeatureWriter.for_runs(context.output_dir, runs, context.settings)
    first = maps[0]
    alike = all(one.grid.matches(first.grid) and one.units == first.units for one in maps)
    combine = len(runs) > 1 and alike
    if not alike:
        section.notices.append(
            f"The runs differ in grid or units, so {contrast.name!r} has no fixed effects."
        )
    shown = []
    for one in maps:
        writer = FeatureWriter.for_runs(context.output_dir, one.runs, context.settings)
        if combine and writer.entities == together.entities:
            # A run named only by what all runs share would be overwritten by the fixed effects.
            writer = replace(writer, entities={**writer.entities, "desc": "run"})
        shown.append((one, _write_maps(writer, contrast, one, analysed=not combine)))
    if not combine:
        return shown
    mask = np.logical_or.reduce([one.mask for one in maps])
    estimate = fixed_effects([one.estimate.placed(one.mask[mask]) for one in maps])
    combined = _Map(tuple(one.runs[0] for one in maps), estimate, mask, first.grid, first.units)
    writer = replace(together, sources={run.label: run.source for run in combined.runs})
    return [(combined, _write_maps(writer, contrast, combined, analysed=True))]


def _write_maps(writer: FeatureWriter, contrast: Contrast, one: _Map, analysed: bool) -> Volume:
    statistics = one.estimate.maps()
    known = one.estimate.precision[:, 0, 0] > 0
    metadata = {
        "ContrastName": contrast.name,
        "DegreesOfFreedom": int(one.estimate.dof.max()),
        "Comparable": {"ContrastWeights": contrast.rows, "EffectUnits": one.units},
    }
    for stat, values in statistics.items():
        writer.map(
            "glm",
            np.where(known, values, np.nan),
            one.mask,
            one.grid,
            "statmap",
            entities={"contrast": safe_label(contrast.name), "stat": stat},
            uses=_USES,
            metadata=metadata,
            analysed=analysed and stat == "effect",
        )
    z = np.zeros(one.grid.shape, np.float32)
    z[one.mask] = statistics["z"]
    return Volume(z, one.grid.affine)
