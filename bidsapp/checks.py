"""Checks of the settings against a planned study, made before any long work."""

from collections.abc import Callable, Iterable
from functools import partial

from boldsift.catalog.features import FEATURES
from boldsift.dataset.atlases import load_atlas
from boldsift.dataset.confounds import run_confounds
from boldsift.dataset.images import read_header
from boldsift.dataset.plan import ParticipantPlan, Problem, StudyPlan
from boldsift.dataset.records import ParcelRun, PreparedRun
from boldsift.dataset.templates import template_files
from boldsift.errors import BoldsiftError, UsageError
from boldsift.settings import Settings
from boldsift.stages.rest_features.plan import plan_denoising

Check = tuple[str, Callable[[], object]]
"""What is checked, and a call that raises if it is wrong."""

_SPECTRAL = ("alff", "falff")


def failures(checks: Iterable[Check]) -> list[Problem]:
    """Make every check, so that one problem does not hide the next."""
    problems = []
    for label, check in checks:
        try:
            check()
        except BoldsiftError as error:
            problems.append(Problem(label, str(error), error.exit_code or 1))
    return problems


def _needs_events(settings: Settings) -> bool:
    return bool(settings.contrast or settings.decode or "glm" in settings.features)


def check_settings(study: StudyPlan, settings: Settings) -> list[Problem]:
    """Find the problems that would stop everyone: missing templates, atlases, masks and seeds."""
    checks: list[Check] = []
    if study.kind == "raw" and settings.output_space != "T1w":
        checks.append(("--output-space", partial(template_files, settings.output_space)))
    if study.kind != "parcels":
        checks += [("--atlas", partial(load_atlas, atlas)) for atlas in settings.atlas]
        images = {"--mask": settings.mask} | {f"--seed {k}": v for k, v in settings.seed.items()}
        checks += [
            (flag, partial(read_header, path))
            for flag, path in images.items()
            if not isinstance(path, tuple | None)
        ]
    problems = failures(checks)
    if study.kind != "parcels" and _needs_events(settings):
        problems += _event_problems(study.participants, "events", settings)
    return problems


def _event_problems(plans: list[ParticipantPlan], label: str, settings: Settings) -> list[Problem]:
    from boldsift.stages.task_contrasts import check_conditions, check_contrasts

    tasks: dict[str, set[str]] = {}
    for plan in plans:
        for run in (run for run in plan.runs if run.label in plan.conditions):
            tasks.setdefault(run.entities.get("task", ""), set()).update(plan.conditions[run.label])
    if tasks:
        messages = check_contrasts(settings, tasks) + check_conditions(settings, tasks)
    elif any(plan.runs for plan in plans):
        messages = [
            "No run has events, which the GLM and decoding need. Add *_events.tsv files; for "
            "derivatives, give the raw dataset as BIDS_DIR and the derivatives with -d."
        ]
    else:
        messages = []
    return [Problem(label, message, UsageError.exit_code) for message in messages]


def check_runs(study: StudyPlan, settings: Settings) -> None:
    """Add the problems of single participants and runs to their plans."""
    is_resting = any(FEATURES[name].stage == "rest" for name in study.features)
    # If nobody has events, check_settings says so once.
    checks_events = _needs_events(settings) and study.has_events
    spectral = [name for name in _SPECTRAL if name in settings.features]
    for plan in study.participants:
        for run in list(plan.runs):
            n_problems = len(plan.problems)
            with plan.noting_problems(run.label):
                is_resting_ica = "ica" in study.features and run.label not in plan.conditions
                if isinstance(run, PreparedRun) and (is_resting or is_resting_ica):
                    name = str(run.confounds or run.bold)
                    plan_denoising(settings, run.timing, run_confounds(run), name)
                if spectral and not isinstance(run, ParcelRun) and not run.timing.repetition_time:
                    raise UsageError(
                        f"{spectral[0]} needs a constant repetition time, and this run has "
                        "VolumeTiming. Leave it out of --features."
                    )
            if len(plan.problems) > n_problems:
                plan.runs.remove(run)
        if checks_events:
            plan.problems += _event_problems([plan], f"sub-{plan.label}", settings)
