"""Running a graph with progress shown, and saying at the end who failed and why."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from bidsapp.console import showing_progress
from boldsift.dataset.plan import Problem
from workflows.resources import available_resources
from workflows.steps import Result, Workspace


def run_graph(
    workflow: Any, workspace: Workspace, output_dir: Path, shown_before: Iterable[str] = ()
) -> dict[str, Result]:
    """Run a workflow, saving its graph first if the user asked."""
    from workflows.execution import nodes_of, run_workflow, write_graph

    if workspace.settings.write_graph:
        write_graph(workflow, output_dir / "logs" / f"{workflow.name}.dot")
    names = {step.name for node in nodes_of(workflow) for step in node.inputs.job.steps}
    with showing_progress(names.difference(shown_before)) as on_status:
        return run_workflow(workflow, workspace, available_resources(workspace.settings), on_status)


def problems_of(results: Iterable[Result]) -> list[Problem]:
    """The steps that failed or were left out."""
    return [Problem(r.title, r.message, r.exit_code) for r in results if r.message]


def conclude(problems: Sequence[Problem]) -> int:
    """Print what was left out, then what failed, and return the first failure's exit code."""
    sys.stdout.flush()
    by_cause: dict[tuple[bool, str], list[str]] = {}
    for problem in sorted(problems, key=lambda problem: bool(problem.exit_code)):
        by_cause.setdefault((bool(problem.exit_code), problem.message), []).append(problem.label)
    for (has_failed, message), labels in by_cause.items():
        who = ", ".join(labels[:10]) + (f" and {len(labels) - 10} more" if labels[10:] else "")
        verdict = "boldsift: error:" if has_failed else "Left out:"
        print(f"{verdict} {who}: {message}", file=sys.stderr)
    return next((problem.exit_code for problem in problems if problem.exit_code), 0)
