"""The group's last step: the list of people, the settings, the figures, the tables, the page."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from boldsift.config import EXECUTION_SETTINGS, settings_toml
from boldsift.dataset.files import write_text
from boldsift.dataset.tables import write_table
from boldsift.reports.page import render_page
from boldsift.reports.sections import Figure, Finished, Outcome, Section, Table
from boldsift.settings import Settings
from boldsift.stages.context import Context

_CHAPTERS = {
    "group_quality": "Quality control",
    "statistics": "Group statistics",
    "group_ica": "Group ICA",
}
_OWN_FOLDERS = ("maps", "tables", "figures", "model")
_OWN_FILES = ("scores.tsv", "predictions.tsv")


def _save_parts(folder: Path, sections: Sequence[Section]) -> list[Path]:
    paths = []
    for item in (item for section in sections for item in section.content):
        if isinstance(item, Figure):
            paths.append(write_text(folder / "figures" / f"{item.name}.svg", item.svg))
        elif isinstance(item, Table):
            paths.append(write_table(folder / "tables" / f"{item.name}.tsv", item.rows))
    return paths


def _remove_earlier_results(folder: Path, current: set[Path]) -> None:
    """A name holds one analysis: what an earlier one wrote must not pass for part of this."""
    found = [path for name in _OWN_FOLDERS for path in (folder / name).glob("*")]
    for path in (*found, *(folder / name for name in _OWN_FILES)):
        if path not in current and path.is_file():
            path.unlink()


def _settings_used(settings: Settings) -> str:
    # Settings of the features count only if given, since they then choose among stored ones.
    always = {"name", "random_seed", "quality", "statistics", "prediction"}
    unset = set(Settings.model_fields) - settings.model_fields_set - always
    return settings_toml(settings, (EXECUTION_SETTINGS - {"participant_label"}) | unset)


def report_group(context: Context, people: pd.DataFrame, steps: Sequence[Finished]) -> Outcome:
    """Write the group's report from whatever steps ended well, and name those that did not."""
    folder = context.output_dir
    failures = [f"{step.subject}: {step.reason}" for step in steps if step.reason]
    chapters = {"": [Section("Steps that did not finish", notices=failures)]}
    for step in steps:
        title = _CHAPTERS.get(step.stage.partition(":")[0], "Prediction")
        chapters.setdefault(title, []).extend(step.outcome.sections if step.outcome else ())
    sections = [section for own in chapters.values() for section in own]
    current = {*_save_parts(folder, sections), *(path for step in steps for path in step.written)}
    _remove_earlier_results(folder, current)
    write_table(folder / "participants.tsv", people)
    write_text(folder / "settings.toml", _settings_used(context.settings))
    write_text(folder / "report.html", render_page(f"Group analysis: {folder.name}", chapters))
    return Outcome()
