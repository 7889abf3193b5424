"""The participant's share of group ICA: each run's principal components."""

from dataclasses import replace

import numpy as np

from boldsift.dataset.confounds import run_confounds
from boldsift.dataset.derivatives import FeatureWriter
from boldsift.dataset.records import PreparedRun
from boldsift.errors import LeftOutError
from boldsift.features.contrasts import (
    Contrast,
)
from boldsift.features.design import Design
from boldsift.features.glm import column_space, contrast_filters
from boldsift.features.ica_runs import Paradigm, Region, run_arrays
from boldsift.features.reduction import reduce_series
from boldsift.reports.sections import Outcome, Section
from boldsift.stages.context import Context
from boldsift.stages.rest_features.plan import plan_denoising
from boldsift.stages.task_contrasts import ica_contrasts
from boldsift.stages.task_design import (
    DESIGN_SETTINGS,
    SERIES_SETTINGS,
    run_model,
    smoothed_change,
)

# Runs with and without events can meet in one group analysis, so all record the same settings.
_USES = (*DESIGN_SETTINGS, *SERIES_SETTINGS, "denoise", "denoising", "ica.participant_components")


def reduce_run(context: Context, run: PreparedRun) -> Outcome:
    """Store a run's principal components, and what turns a time course into task betas."""
    settings = context.settings
    section = Section(f"ICA: {run.label}")
    model = run_model(run, settings) if run.events else None
    if model is not None and model.conditions:
        design = model.design
        nuisance = column_space(design.nuisance.to_numpy()[design.kept])[0]
        paradigm = _task_paradigm(run, design, ica_contrasts(model, settings), nuisance)
        series, units = smoothed_change(run, settings, design.kept)
        values = series.values[design.kept]
        weights = nuisance.T.astype(np.float32) @ values
        for volume, row in zip(values, nuisance.astype(np.float32), strict=True):
            volume -= row @ weights
        section.notices += model.notices
    else:
        plan = plan_denoising(settings, run.timing, run_confounds(run), run.label)
        # No low-pass: fast power is one of the marks of an artefact.
        denoiser = replace(plan, band=(plan.band[0], 0.0)).denoiser()
        if denoiser.degrees_of_freedom < settings.denoising.min_degrees_of_freedom:
            raise LeftOutError(
                f"{run.label} has {denoiser.degrees_of_freedom} degrees of freedom after "
                f"denoising; ICA needs {settings.denoising.min_degrees_of_freedom}."
            )
        none = np.empty((0, run.timing.n_volumes))
        paradigm = Paradigm(denoiser.kept, run.timing.times, np.array([], str), none, none, none)
        series, units = smoothed_change(run, settings, denoiser.kept)
        values = denoiser.apply(series.values)
        section.notices += plan.notices

    reduction = reduce_series(values, settings.ica.participant_components)
    if not len(reduction.maps):
        raise LeftOutError(f"{run.bold} does not vary in time.")
    region = Region(series.grid, np.flatnonzero(series.mask), run.entities.get("space", ""))
    FeatureWriter.for_runs(context.output_dir, [run], settings).arrays(
        "ica",
        run_arrays(reduction, region, paradigm),
        "components",
        entities={"stat": "pca"},
        uses=_USES,
        metadata={"Comparable": {"Contrasts": settings.contrast, "Units": units}},
    )
    total = np.einsum("tv,tv->t", values, values).sum(dtype=float) / values.shape[1]
    section.content.append(
        f"{len(reduction.maps)} principal components, with "
        f"{(reduction.courses**2).sum() / total:.0%} of the variance that the confounds leave, "
        "are stored for group ICA."
    )
    return Outcome(sections=[section])


def _task_paradigm(
    run: PreparedRun, design: Design, contrasts: list[Contrast], nuisance: np.ndarray
) -> Paradigm:
    names, rows = [], []
    for contrast in contrasts:
        if not contrast.conditions <= set(design.task):
            continue
        weights = contrast.matrix(list(design.task))[0]
        if (filters := contrast_filters(design.matrix[design.kept], weights)) is None:
            continue
        response, waveform, estimator = parts = np.zeros((3, len(design.kept)))
        response[:] = design.task.to_numpy() @ weights
        seen = response[design.kept]
        waveform[design.kept] = seen - nuisance @ (nuisance.T @ seen)
        estimator[design.kept] = filters[0]
        names.append(contrast.name)
        rows.append(parts)
    matrices = np.reshape(rows, (len(names), 3, len(design.kept))).transpose(1, 0, 2)
    return Paradigm(design.kept, run.timing.times, np.array(names, str), *matrices)
