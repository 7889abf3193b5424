"""Who enters a group analysis, with what, and why anyone does not. It reads no voxel."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from boldsift.dataset.cohort import Cohort
from boldsift.dataset.columns import (
    add_background,
    named_columns,
    read_people,
    site_notices,
    table_reason,
)
from boldsift.dataset.families import Family, sort_into_families
from boldsift.dataset.filters import Filters
from boldsift.dataset.gates import apply_gates
from boldsift.dataset.index import DatasetIndex
from boldsift.dataset.names import natural_order
from boldsift.dataset.people import read_exclusions
from boldsift.dataset.plan import chosen_participants
from boldsift.dataset.stored import Place, RunRecord, StoredFeature, read_stored
from boldsift.errors import MissingInputError, NothingSelectedError
from boldsift.settings import Settings


@dataclass(frozen=True)
class Roster:
    """Everyone in the dataset. Each table is indexed by ``participant_id``."""

    cohort: Cohort
    """The included people, as yet without features."""
    reasons: pd.Series
    """Why each person is left out; empty for those included."""
    columns: pd.DataFrame
    """The columns that the analysis names, with age and sex where the dataset has them."""
    metrics: pd.DataFrame
    """Each processed person's quality measures, averaged over their runs."""
    runs_left_out: pd.DataFrame
    notices: list[str]


def _is_wanted(feature: str, settings: Settings) -> bool:
    if settings.decode or feature == "decoding":
        return settings.decode and feature == "decoding"
    if settings.features:
        return feature in settings.features
    return has_question(settings) or feature in ("glm", "ica", "connectivity")


def has_question(settings: Settings) -> bool:
    """Tell whether people are compared or predicted, beyond quality control."""
    return bool(settings.target or settings.formula or settings.apply_model)


def _metrics(records: dict[str, list[RunRecord]], gates: dict[Place, str | None]) -> pd.DataFrame:
    rows = [
        {"participant_id": person}
        | {key: value for key, value in record.metrics.items() if isinstance(value, int | float)}
        for person, own in records.items()
        for record in [record for record in own if not gates[record.place]] or own
    ]
    by_person = pd.DataFrame(rows).groupby("participant_id", sort=False)
    summaries = {"max_translation": "max", "max_rotation": "max", "retained_minutes": "sum"}
    metrics = by_person.mean()
    for name in set(summaries) & set(metrics):
        metrics[name] = by_person[name].agg(summaries[name]).where(metrics[name].notna())
    return metrics


def _is_usable(file: StoredFeature, sources: dict[Place, str | None], settings: Settings) -> bool:
    is_current = all(sources.get(place) == digest for place, digest in file.sources.items())
    return is_current and _is_wanted(file.description["Feature"], settings) and file.path.exists()


def _usable_families(
    families: list[Family], n_people: int, settings: Settings, notices: list[str]
) -> list[Family]:
    stored = {family.description.feature for family in families}
    if absent := [name for name in settings.features if name not in stored and not settings.decode]:
        raise MissingInputError(
            f"No included participant has {absent[0]} features. Run the participant level with "
            f"--features {absent[0]} first."
        )
    kept = []
    for family in families:
        name, count = family.description.name, len(family.files)
        if 2 * count < n_people and not settings.features and len(families) > 1:
            notices.append(f"The {name} features are skipped: only {count} people have them.")
            continue
        if count < n_people:
            notices.append(f"{n_people - count} of {n_people} people have no {name} features.")
        kept.append(family)
    return kept


def _lack_of_features(person: str, families: list[Family], records: list[RunRecord]) -> str:
    needed = [family for family in families if family.description.feature == "ica"]
    if any(person in f.files for f in families) and all(person in f.files for f in needed):
        return ""
    told = [record.metrics["left_out"] for record in records if "left_out" in record.metrics]
    return told[0] if told else "no features made with these settings; run the participant level"


def _stored(
    output_dir: Path, labels: list[str], filters: Filters
) -> tuple[dict[str, list[RunRecord]], dict[str, list[StoredFeature]]]:
    records, files = {}, {}
    for label in labels:
        own, files[f"sub-{label}"] = read_stored(output_dir, label)
        if own := [record for record in own if filters.allow_run(record.entities)]:
            records[f"sub-{label}"] = own
    if not records:
        raise NothingSelectedError(
            f"{output_dir} has no participant results that match. Run the participant level "
            "first, with the same output folder."
        )
    return records, files


def read_roster(
    bids_dir: Path, output_dir: Path, settings: Settings
) -> tuple[Roster, list[Family]]:
    """Join the stored runs to ``participants.tsv``, and apply the gates."""
    in_dataset = DatasetIndex(bids_dir).participants()
    if settings.derivatives:
        in_dataset += DatasetIndex(settings.derivatives).participants()
    processed = DatasetIndex(output_dir).participants() if output_dir.is_dir() else []
    on_disk = set(in_dataset or processed)
    table = read_people(bids_dir, on_disk, settings)
    labels = {*on_disk, *processed, *(name[4:] for name in table.rows["participant_id"])}
    everyone = [f"sub-{label}" for label in sorted(labels, key=natural_order)]
    chosen = set(chosen_participants([name[4:] for name in everyone], settings, bids_dir))
    excluded = read_exclusions(settings.exclude, everyone) if settings.exclude else set()

    wanted = [label for label in processed if label in chosen and label in on_disk]
    records, files = _stored(output_dir, wanted, Filters(settings))
    every_record = [record for own in records.values() for record in own]
    gates = apply_gates(every_record, settings.quality)
    metrics = _metrics(records, gates)
    columns, classes = named_columns(table, metrics, settings)

    def reason(person: str) -> str:
        if person[4:] not in on_disk:
            return "has no folder in the dataset"
        if person[4:] not in chosen or person in excluded:
            return "listed in --exclude" if person in excluded else "not in --participant-label"
        if person not in records:
            return "missing: the participant level has no results for this person"
        if all(gates[record.place] for record in records[person]):
            return "; ".join(dict.fromkeys(str(gates[r.place]) for r in records[person]))
        return table_reason(person, columns, classes, settings)

    reasons = pd.Series(map(reason, everyone), pd.Index(everyone, name="participant_id"), object)
    people = list(reasons.index[reasons == ""])
    sources = {r.place: r.source for r in every_record if not gates[r.place]}
    usable = [file for p in people for file in files[p] if _is_usable(file, sources, settings)]
    notices = site_notices(table, columns, settings)
    families = sort_into_families(usable, settings, notices)
    if people:
        families = _usable_families(families, len(people), settings, notices)
    if has_question(settings) or settings.decode:
        for person in people:
            reasons[person] = _lack_of_features(person, families, records[person])
    people = list(reasons.index[reasons == ""])

    named = columns.reindex(pd.Index(people, name="participant_id"))
    if classes and not settings.classes:
        classes = tuple(level for level in classes if level in set(named[settings.target]))
    add_background(table, columns, metrics)
    motion = metrics.reindex(people).get("mean_fd", pd.Series(np.nan)).to_numpy(float)
    cohort = Cohort(
        named,
        (),
        settings.target,
        classes,
        settings.covariates,
        settings.site,
        settings.family,
        motion if np.isfinite(motion).any() else None,
    )
    runs = [(r.label, gates[r.place]) for r in every_record if gates[r.place]]
    left_out = pd.DataFrame(runs, columns=["run", "reason"])
    roster = Roster(cohort, reasons, columns.reindex(reasons.index), metrics, left_out, notices)
    return roster, families
