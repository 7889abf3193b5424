"""The participant level: plan, check, run, and say how it went."""

import logging
from pathlib import Path

from bidsapp.checks import check_runs, check_settings
from bidsapp.folders import describe_output, work_folder
from bidsapp.running import conclude, problems_of, run_graph
from boldsift.dataset.plan import ParticipantPlan, Problem, StudyPlan, plan_study
from boldsift.errors import BadDataError, NothingSelectedError
from boldsift.settings import Settings
from workflows.receipts import code_digest
from workflows.resources import available_resources
from workflows.steps import Result, Workspace

logger = logging.getLogger("boldsift")


def _has_nothing(plan: ParticipantPlan, done: set[str], settings: Settings) -> bool:
    """Tell whether a participant had input, and none of it came through the ``done`` steps."""
    owner = f"sub-{plan.label}"
    if settings.anat_only:
        return bool(plan.t1ws) and f"{owner}_process_anatomy" not in done
    had_runs = bool(plan.runs) or any(problem.label != owner for problem in plan.problems)
    ends = (f"{run.label}_inspect_{kind}" for run in plan.runs for kind in ("run", "parcels"))
    return had_runs and done.isdisjoint(ends)


def _silent_failures(
    study: StudyPlan, results: dict[str, Result], settings: Settings
) -> list[Problem]:
    """A participant whose every run was left out has failed, though no single step did."""
    done = {name for name, result in results.items() if result.status == "done"}
    failed = {result.owner for result in results.values() if result.status == "failed"}
    return [
        Problem(f"sub-{plan.label}", "Nothing could be processed.", BadDataError.exit_code)
        for plan in study.participants
        if _has_nothing(plan, done, settings)
        and f"sub-{plan.label}" not in failed
        and not any(problem.exit_code for problem in plan.problems)
    ]


def run_participant_level(bids_dir: Path, output_dir: Path, settings: Settings) -> int:
    """Process everyone who can be. A problem of one run or person does not stop the others."""
    study = plan_study(bids_dir, settings)
    general = check_settings(study, settings)
    check_runs(study, settings)
    problems = [problem for plan in study.participants for problem in plan.problems]
    has_work = any(plan.runs or plan.t1ws for plan in study.participants)
    if not has_work and not any(problem.exit_code for problem in problems):
        general.append(
            Problem(bids_dir.name, "No usable run is selected.", NothingSelectedError.exit_code)
        )
    if settings.dry_run:
        from bidsapp.dry_run import describe_study

        general += describe_study(bids_dir, study, settings)
    if settings.dry_run or general or not has_work:
        return conclude(problems + general)
    for problem in problems:
        logger.warning(problem.message, extra={"subject": problem.label})

    from workflows.participant import init_participant_wf

    workspace = Workspace(settings, output_dir, work_folder(output_dir, settings), code_digest())
    workflow = init_participant_wf(study, workspace, available_resources(settings).cpus)
    describe_output(output_dir)
    results = run_graph(workflow, workspace, output_dir)
    problems += problems_of(results.values()) + _silent_failures(study, results, settings)
    labels = [plan.label for plan in study.participants]
    print(f"Reports: {output_dir}/sub-{labels[0] if len(labels) == 1 else '*'}.html")
    return conclude(problems)
