"""The participant level: plan, check, run, and say how it went."""

import logging
from pathlib import Path

from bidsapp.checks import check_runs, check_settings
from bidsapp.folders import describe_output, work_folder
from bidsapp.running import conclude, problems_of, run_graph
from boldsift.dataset.plan import Problem, StudyPlan, plan_study
from boldsift.errors import BadDataError, NothingSelectedError
from boldsift.settings import Settings
from workflows.receipts import code_digest
from workflows.resources import available_resources
from workflows.steps import Result, Workspace

logger = logging.getLogger("boldsift")


def _without_results(study: StudyPlan, results: dict[str, Result]) -> list[Problem]:
    """A participant whose every run was left out has failed, though no single step did."""
    problems = []
    for plan in study.participants:
        ends = [f"{run.label}_inspect_{kind}" for run in plan.runs for kind in ("run", "parcels")]
        ends = [name for name in ends or [f"sub-{plan.label}_process_anatomy"] if name in results]
        had_input = plan.runs or any(p.label != f"sub-{plan.label}" for p in plan.problems) or ends
        if had_input and not any(results[name].status == "done" for name in ends):
            problems.append(
                Problem(f"sub-{plan.label}", "Nothing could be processed.", BadDataError.exit_code)
            )
    return problems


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
    problems += problems_of(results.values())
    failed = {
        problem.label.replace(":", "_").partition("_")[0]
        for problem in problems
        if problem.exit_code
    }
    problems += [p for p in _without_results(study, results) if p.label not in failed]
    labels = [plan.label for plan in study.participants]
    print(f"Reports: {output_dir}/sub-{labels[0] if len(labels) == 1 else '*'}.html")
    return conclude(problems)
