"""The resting stage: denoise a run, and write each of its features."""

import pkgutil
from typing import Any

import numpy as np

from boldsift.catalog.features import FEATURES
from boldsift.dataset.records import Anatomy, ParcelRun, PreparedRun
from boldsift.errors import LeftOutError, UsageError
from boldsift.reports.resting import denoising_figure
from boldsift.reports.sections import Outcome, Section
from boldsift.stages.context import Context
from boldsift.stages.rest_features import UnsupportedError
from boldsift.stages.rest_features.inputs import RestingRun

_SAMPLED_VOXELS = 300


def resting_features(
    context: Context,
    run: PreparedRun | ParcelRun,
    features: tuple[str, ...],
    anatomy: Anatomy | None = None,
) -> Outcome:
    """Write a run's resting features. ``anatomy`` carries atlases and seeds to the T1w's space."""
    rest = RestingRun(context, run, anatomy)
    overview = Section("Denoising")
    outcome = Outcome(sections=[overview])
    try:
        describe = _describe_parcels if isinstance(run, ParcelRun) else _describe_denoising
        describe(rest, overview, outcome.metrics)
    except LeftOutError as error:
        outcome.metrics["left_out"] = str(error)
        overview.notices.append(f"{run.label} has no resting features: {error}")
        return outcome
    for name in (name for name in features if FEATURES[name].stage == "rest"):
        try:
            outcome.sections.append(pkgutil.resolve_name(FEATURES[name].path)(rest))
        except UnsupportedError as error:
            if name in context.settings.features:
                raise UsageError(f"{run.label} cannot give {name}: {error}.") from error
            overview.notices.append(f"The feature {name} was skipped: {error}.")
        else:
            if FEATURES[name].from_parcels:
                outcome.metrics |= _region_metrics(rest)
    return outcome


def _describe_denoising(rest: RestingRun, section: Section, metrics: dict[str, Any]) -> None:
    plan, left = rest.plan, rest.denoiser.degrees_of_freedom
    metrics |= {"degrees_of_freedom": left, "retained_minutes": plan.retained_minutes}
    censored = np.sum(plan.steady & ~plan.kept)
    section.notices += plan.notices
    section.content.append(
        f"{plan.kept.sum()} of {len(plan.kept)} volumes were kept ({plan.retained_minutes:.1f} "
        f"minutes): {np.sum(~plan.steady)} were not in steady state, and {censored} were censored "
        f"for motion. With the filter and {plan.regressors.shape[1]} confounds, {left} degrees of "
        "freedom are left."
    )
    _require_freedom(rest, left, f"filtering, regression and censoring {censored} volumes")
    section.methods = plan.sentence()
    voxels = rest.voxels
    usable = np.flatnonzero(voxels.usable)
    sample = np.linspace(0, len(usable) - 1, min(_SAMPLED_VOXELS, len(usable))).astype(int)
    if len(sample) > 1:
        before = voxels.raw.values[:, usable[sample]][plan.steady]
        section.content.append(denoising_figure(before, voxels.denoised[:, sample]))


def _describe_parcels(rest: RestingRun, section: Section, metrics: dict[str, Any]) -> None:
    assert isinstance(rest.run, ParcelRun)
    n_volumes = min(len(parcels.series) for parcels in rest.parcels)
    metrics["degrees_of_freedom"] = left = max(n_volumes - 1, 0)
    if rest.run.repetition_time:
        metrics["retained_minutes"] = n_volumes * rest.run.repetition_time / 60
    section.content.append(f"The series count as denoised, and have {n_volumes} usable volumes.")
    _require_freedom(rest, left, f"keeping {n_volumes} volumes that hold a signal")


def _require_freedom(rest: RestingRun, left: int, cause: str) -> None:
    if left < (needed := rest.settings.denoising.min_degrees_of_freedom):
        raise LeftOutError(f"{left} degrees of freedom are left after {cause}; {needed} are needed")


def _region_metrics(rest: RestingRun) -> dict[str, Any]:
    """The first atlas stands for the run in the quality record."""
    parcels = rest.parcels[0]
    return {
        "n_regions": len(parcels.regions),
        "uncovered_regions": int(np.sum(parcels.coverage < 0.5)),
        "mean_connectivity": parcels.mean_connectivity,
    }
