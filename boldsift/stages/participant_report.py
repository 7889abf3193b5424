"""A participant's last step: the runs' records, the report and the settings."""

from collections.abc import Sequence

import pandas as pd

from boldsift.config import settings_toml
from boldsift.dataset.files import write_text
from boldsift.dataset.plan import Problem
from boldsift.dataset.stored import RunRecord
from boldsift.reports.page import METRIC_NAMES, render_page
from boldsift.reports.sections import Finished, Outcome, Section, Table
from boldsift.stages.context import Context
from boldsift.stages.run_records import run_records, store_records


def _summary(
    records: list[RunRecord], steps: Sequence[Finished], problems: Sequence[Problem]
) -> Section:
    section = Section("Summary")
    section.notices += [f"{problem.label}: {problem.message}" for problem in problems]
    section.notices += [f"{step.subject}: {step.reason}" for step in steps if step.reason]
    rows = [
        {"run": record.label.partition("_")[2]}
        | {
            title: record.metrics[key]
            for key, title in METRIC_NAMES.items()
            if key in record.metrics
        }
        for record in records
        if record.source
    ]
    if rows:
        section.content.append(Table("runs", "The quality of each run.", pd.DataFrame(rows)))
    return section


def report_participant(
    context: Context,
    participant: str,
    steps: Sequence[Finished],
    problems: Sequence[Problem],
    labels_on_disk: Sequence[str],
) -> Outcome:
    """Record each run's state for the group level, and write the participant's page."""
    owner = f"sub-{participant}"
    records = run_records(participant, steps, problems)
    store_records(context.output_dir, participant, records, labels_on_disk)
    chapters = {"": [_summary(records, steps, problems)], "All runs": []}
    for step in steps:
        if step.outcome and step.outcome.sections:
            is_anatomy = step.stage.startswith("anatomy:")
            title = "" if is_anatomy else step.subject.removeprefix(owner).strip("_") or "All runs"
            chapters.setdefault(title, []).extend(step.outcome.sections)
    write_text(context.output_dir / f"{owner}.html", render_page(owner, chapters))
    write_text(context.output_dir / owner / "log/settings.toml", settings_toml(context.settings))
    return Outcome()
