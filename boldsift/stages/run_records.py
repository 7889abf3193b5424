"""The state of each of a participant's runs, recorded for the group level."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from boldsift.dataset.names import parse_name
from boldsift.dataset.plan import Problem
from boldsift.dataset.stored import RunRecord, read_stored
from boldsift.reports.sections import Finished


def run_records(
    participant: str, steps: Sequence[Finished], problems: Sequence[Problem]
) -> list[RunRecord]:
    """Give each run's source and quality measures, or the reason why it has none."""
    owner = f"sub-{participant}"
    records = []
    for problem in problems:
        if problem.label != owner:
            entities = parse_name(f"{problem.label}_bold")[0]
            records.append(RunRecord(entities, None, left_out=problem.message))
    for ready in (step for step in steps if step.stage.startswith("inspection:")):
        own = [step for step in steps if step.subject in (owner, ready.subject)]
        if ready.outcome is None:
            reason = next(step.reason for step in own if step.reason)
            records.append(RunRecord(parse_name(f"{ready.subject}_bold")[0], None, left_out=reason))
            continue
        metrics: dict[str, object] = {}
        for step in own:
            metrics |= step.outcome.metrics if step.outcome else {}
            if step.reason and step.subject != owner:
                metrics["left_out"] = step.reason
        records.append(RunRecord(ready.outcome.value.entities, ready.outcome.value.source, metrics))
    return records


def store_records(
    output_dir: Path, participant: str, records: list[RunRecord], labels_on_disk: Sequence[str]
) -> None:
    """Write the records, and delete features whose data has changed since they were made."""
    before, features = read_stored(output_dir, participant)
    new = {record.place: record for record in records}
    unusable = {record.label for record in records if record.source is None}
    labels = {record.label for record in records}
    for old in before:
        if (record := new.get(old.place)) and record.source == old.source:
            # This command may have computed fewer features than the last.
            kept = {} if "degrees_of_freedom" in record.metrics else old.metrics
            new[old.place] = replace(record, metrics=kept | record.metrics)
        elif not record and (
            old.label in unusable
            or old.label not in labels_on_disk
            or (old.source is None and old.label in labels)
        ):
            old.path(output_dir).unlink(missing_ok=True)
    for record in new.values():
        record.write(output_dir)
    for feature in features:
        now = {place: new[place].source for place in feature.sources if place in new}
        if any(source not in (None, feature.sources[place]) for place, source in now.items()):
            feature.path.unlink(missing_ok=True)
            feature.sidecar.unlink(missing_ok=True)
