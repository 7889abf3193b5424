"""Turning pooled samples into problems for the validation engine, at either level."""

import inspect
import pkgutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from boldsift.catalog.selectors import SELECTORS, SIZES
from boldsift.dataset.atlases import load_atlas
from boldsift.errors import UsageError
from boldsift.settings import DEFAULT_ATLAS, Settings
from boldsift.stages.context import Context
from boldsift.stages.decoding_pool import Pool
from boldsift.validation.candidates import EVERY_COLUMN
from boldsift.validation.cost import announcement
from boldsift.validation.nested import FoldResult, fit_fold
from boldsift.validation.planning import plan_problem
from boldsift.validation.problem import Problem
from boldsift.validation.samples import Family, Samples

MOTION_CONTROL = "motion"
_FEWER_PERMUTATIONS = 100


@dataclass(frozen=True, eq=False)
class DecodingPlan:
    """What is settled before the first fit."""

    pool: Pool
    problem: Problem
    curve: Problem | None
    """ANOVA at a range of sizes on the same folds, if ``problem`` has no sizes of its own."""
    lags: dict[str, float]
    """Each family's lag, by its name."""
    unwhitened: dict[float, Path]
    """Each lag's samples for maps, since whitening carries information to other voxels."""
    notices: tuple[str, ...]

    @property
    def n_folds(self) -> int:
        """The number of outer folds."""
        return len(self.problem.folds)

    @property
    def announcement(self) -> str:
        """The number of fits, and an estimate of their time."""
        return self.problem.announcement

    def fit_fold(self, index: int) -> tuple[FoldResult, ...]:
        """Fit one outer fold of the problem, and of the curve if there is one."""
        return tuple(fit_fold(problem, index) for problem in (self.problem, self.curve) if problem)


def _regions(pool: Pool, settings: Settings, notices: list[str]) -> np.ndarray | None:
    """Label the voxels for the selectors that take an atlas. Spheres grow to fill the brain."""
    classes = (pkgutil.resolve_name(SELECTORS[name].path) for name in settings.selector)
    if not any("regions" in inspect.signature(selector).parameters for selector in classes):
        return None
    atlas = load_atlas(settings.atlas[0])
    if settings.atlas[0] == DEFAULT_ATLAS and not atlas.fits(pool.space):
        notices.append(f"There is no atlas in space {pool.space}, so cubes stand in for regions.")
        return None
    members = atlas.members(pool.grid, pool.space)
    notices += filter(None, [atlas.note(pool.space)])
    if atlas.labels is None:
        return KDTree(atlas.coordinates).query(pool.grid.to_world(np.argwhere(pool.mask)))[1] + 1
    regions = (np.arange(1, len(atlas.regions) + 1) @ members)[pool.mask.ravel()].astype(int)
    if not regions.any():
        raise UsageError(
            f"Atlas {atlas.name} holds none of the decoded voxels. Give --atlas a label image in "
            f"{pool.space} that covers them."
        )
    return regions


def _with_fewer_permutations(problem: Problem) -> Problem:
    """Only plain ridge shares its work among permutations; the rest refit at every lag."""
    first = problem.primary[0]
    if not problem.permutations or (first.is_ridge and first.selector is None):
        return problem
    is_plain_svm = first.learner.startswith("svm") and first.gram_values
    count = _FEWER_PERMUTATIONS if first.is_ridge or is_plain_svm else 0
    notice = (
        f"With {first.selector if first.is_ridge else first.learner}, each permutation repeats "
        f"every fit, so by default there are {count}. Ask for more with --permutations."
    )
    problem = replace(problem, permutations=count, notices=(*problem.notices, notice))
    return replace(problem, announcement=announcement(problem))


def plan_pool(
    context: Context,
    pool: Pool,
    default_cv: str,
    arrays: tuple[str, ...] = ("values",),
    sites: np.ndarray | None = None,
) -> DecodingPlan:
    """Offer the inner folds one family for each lag and each of the runs' ``arrays``."""
    settings, notices = context.settings, list(pool.notices)
    classes, target = np.unique(pool.rows["condition"].to_numpy(str), return_inverse=True)
    groups, runs = (pool.rows[column].to_numpy(str) for column in ("group", "run"))
    samples = Samples(target, tuple(classes.tolist()), groups, runs, sites)
    coordinates = np.tile(np.argwhere(pool.mask), (pool.n_frames, 1))
    if (regions := _regions(pool, settings, notices)) is not None:
        regions = np.tile(regions, pool.n_frames)

    paths = {
        (array, lag): pool.write_values(array, lag, context.scratch / f"{array}_{lag:g}.npy")
        for array in dict.fromkeys(["values", *arrays])
        for lag in pool.lags
    }
    # The samples are in units of each voxel's noise, which standardising would undo.
    families = {
        (array, lag): Family(
            f"lag {lag:g} s" + " (whitened)" * (array == "whitened"),
            path,
            coordinates=coordinates,
            regions=regions,
            standardise=False,
        )
        for (array, lag), path in paths.items()
    }
    offered = [family for (array, _), family in families.items() if array in arrays]
    motion = pool.motion
    if motion is None:
        notices.append("The motion-only control is n/a: not every run has motion parameters.")
    controls = {MOTION_CONTROL: motion}
    problem = plan_problem(settings, samples, offered, "choose", default_cv, controls)
    if settings.permutations is None:
        problem = _with_fewer_permutations(problem)

    curve = None
    if all(len(procedure[0].sizes) == 1 for procedure in problem.procedures.values()):
        by_size = Settings(
            random_seed=settings.random_seed,
            cv=problem.scheme,
            permutations=0,
            selector=("anova",),
            prediction=settings.prediction,
            parameters={"anova": {"n_features": [10, 20, *SIZES, EVERY_COLUMN]}},
        )
        curve = plan_problem(by_size, samples, [families["values", t] for t in pool.lags], "choose")
    return DecodingPlan(
        pool,
        problem,
        curve,
        {family.name: lag for (_, lag), family in families.items()},
        {lag: paths["values", lag] for lag in pool.lags},
        tuple(notices),
    )
