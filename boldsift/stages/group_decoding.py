"""Decoding across people, with whole people or families held out."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from boldsift.dataset.cohort import Cohort
from boldsift.dataset.names import OWN_SPACES, Entities, stem
from boldsift.errors import LeftOutError, NothingSelectedError, UsageError
from boldsift.reports.sections import Outcome
from boldsift.stages.context import Context
from boldsift.stages.decoding_plan import DecodingPlan, plan_pool
from boldsift.stages.decoding_pool import Pool, pool_runs
from boldsift.stages.decoding_samples import StoredRun
from boldsift.stages.decoding_summary import summarise
from boldsift.validation.nested import FoldResult

_FOLDS = 10


def _aligned(pool: Pool) -> Pool:
    """A voxel must be the same place in everyone."""
    if pool.space not in OWN_SPACES:
        return pool
    if other := next((run for run in pool.runs if not run.grid.matches(pool.grid)), None):
        raise UsageError(
            f"{other.path} is in the person's own space, where voxels do not match across people. "
            "Run the participant level with --decode on data in a template's space."
        )
    notice = (
        f"The samples are in no template's space ({pool.space or 'none is named'}). They share a "
        "grid, and are taken to be aligned."
    )
    return replace(pool, notices=(*pool.notices, notice))


def plan_decoding(context: Context, cohort: Cohort) -> Outcome:
    """Pool everyone's stored samples, and plan the folds."""
    runs, groups = [], {}
    for features in (features for features in cohort.features if features.feature == "decoding"):
        for person, paths in zip(cohort.people.index, features.files, strict=True):
            for run in map(StoredRun.read, paths):
                runs.append(run)
                groups[run.label] = (
                    cohort.people[cohort.family][person] if cohort.family else person
                )
    try:
        pool = _aligned(pool_runs(runs, groups, context.settings))
    except LeftOutError as error:
        raise NothingSelectedError(
            "Decoding across people needs two conditions that each occur in two people or "
            "families. Run the participant level with --decode for more of them."
        ) from error
    sites = None
    if cohort.site:
        sites = cohort.people[cohort.site][pool.rows["participant_id"]].to_numpy(str)
    scheme = f"{_FOLDS}x1" if pool.rows["group"].nunique() > _FOLDS else "loo"
    return Outcome(plan_pool(context, pool, scheme, sites=sites))


def fit_fold(context: Context, plan: DecodingPlan, index: int) -> Outcome:
    """Fit one outer fold, with all its permutations."""
    return Outcome(plan.fit_fold(index))


def summarise_decoding(
    context: Context, plan: DecodingPlan, folds: Sequence[tuple[FoldResult, ...]]
) -> Outcome:
    """Write the group's scores, predictions and maps."""

    def map_path(entities: Entities) -> Path:
        name = stem({"feature": "decoding"} | entities)
        return context.output_dir / "maps" / f"{name}_statmap.nii.gz"

    return summarise(context.settings, plan, folds, context.output_dir, map_path)
