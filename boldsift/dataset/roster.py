"""Who enters a group analysis, with what, and why anyone does not. It reads no voxel."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from boldsift.dataset.cohort import Cohort
from boldsift.dataset.families import Family, sort_into_families
from boldsift.dataset.filters import Filters
from boldsift.dataset.gates import apply_gates
from boldsift.dataset.index import DatasetIndex
from boldsift.dataset.names import natural_order
from boldsift.dataset.people import PeopleTable, read_exclusions
from boldsift.dataset.plan import chosen_participants
from boldsift.dataset.stored import Place, RunRecord, StoredFeature, read_stored
from boldsift.errors import MissingInputError, NothingSelectedError, UsageError
from boldsift.settings import Settings

MEASURED_COLUMNS = {"mean_fd": "head motion", "mean_connectivity": "--features connectivity"}
"""Columns that the participant level supplies if ``participants.tsv`` does not, and from what."""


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


def _named_columns(
    table: PeopleTable, metrics: pd.DataFrame, settings: Settings
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Read every column that the analysis needs, and the target's classes."""
    names = list(settings.covariates)
    if settings.formula:
        from boldsift.stages.statistics import formula_columns

        names += formula_columns(settings.formula)
    levels = [name for name in (settings.site, settings.family) if name]
    if settings.target in (*settings.covariates, *levels):
        raise UsageError(f"{settings.target!r} is the target, so it cannot also be adjusted for.")
    columns = pd.DataFrame(index=table.rows["participant_id"])
    classes: tuple[str, ...] = ()
    for name in (name for name in names if name not in (settings.target, *levels)):
        if name not in MEASURED_COLUMNS or table.find(name):
            columns[name] = table.values(name)
        elif name in metrics:
            columns[name] = metrics[name]
        else:
            raise MissingInputError(
                f"{name} is neither in {table.path} nor among the participant level's results, "
                f"where it needs {MEASURED_COLUMNS[name]}."
            )
    for name in levels:
        columns[name] = table.levels(name)
    if settings.target:
        is_new_cohort = settings.apply_model is not None
        target, classes = table.target(settings.target, settings.classes, is_new_cohort)
        columns[settings.target] = target
    return columns, classes


def _background(table: PeopleTable, name: str) -> pd.Series:
    """Read a column that nobody asked for, which therefore must not stop the analysis."""
    levels = table.levels(name)
    return levels if name == "sex" else pd.to_numeric(levels, errors="coerce")


def _table_reason(
    person: str, columns: pd.DataFrame, classes: tuple[str, ...], settings: Settings
) -> str:
    if columns.columns.empty:
        return ""
    may_lack = [settings.target] if settings.apply_model else []
    if person not in columns.index:
        return "" if list(columns) == may_lack else "not listed in participants.tsv"
    row = columns.loc[person]
    if gaps := [name for name, value in row.items() if pd.isna(value) and name not in may_lack]:
        return f"no value (n/a) for {', '.join(gaps)} in participants.tsv"
    if classes and not settings.apply_model and (level := row[settings.target]) not in classes:
        return f"{settings.target} is {level}, which is not among the classes"
    return ""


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


def read_roster(
    bids_dir: Path, output_dir: Path, settings: Settings
) -> tuple[Roster, list[Family]]:
    """Join the stored runs to ``participants.tsv``, and apply the gates."""
    in_dataset = DatasetIndex(bids_dir).participants()
    if settings.derivatives:
        in_dataset += DatasetIndex(settings.derivatives).participants()
    processed = DatasetIndex(output_dir).participants() if output_dir.is_dir() else []
    on_disk = set(in_dataset or processed)
    path = bids_dir / "participants.tsv"
    needs_table = settings.target or settings.formula or settings.covariates
    if path.is_symlink() or path.exists() or needs_table or settings.site or settings.family:
        table = PeopleTable.read(path, on_disk)
    else:
        table = PeopleTable(path, pd.DataFrame({"participant_id": []}, dtype=object))
    labels = {*on_disk, *processed, *(name[4:] for name in table.rows["participant_id"])}
    everyone = [f"sub-{label}" for label in sorted(labels, key=natural_order)]
    chosen = set(chosen_participants([name[4:] for name in everyone], settings, bids_dir))
    excluded = read_exclusions(settings.exclude, everyone) if settings.exclude else set()

    filters, records, files = Filters(settings), {}, {}
    for label in (label for label in processed if label in chosen and label in on_disk):
        own, files[f"sub-{label}"] = read_stored(output_dir, label)
        if own := [record for record in own if filters.allow_run(record.entities)]:
            records[f"sub-{label}"] = own
    if not records:
        raise NothingSelectedError(
            f"{output_dir} has no participant results that match. Run the participant level "
            "first, with the same output folder."
        )
    every_record = [record for own in records.values() for record in own]
    gates = apply_gates(every_record, settings.quality)
    metrics = _metrics(records, gates)
    columns, classes = _named_columns(table, metrics, settings)

    def reason(person: str) -> str:
        if person[4:] not in on_disk:
            return "has no folder in the dataset"
        if person[4:] not in chosen or person in excluded:
            return "listed in --exclude" if person in excluded else "not in --participant-label"
        if person not in records:
            return "missing: the participant level has no results for this person"
        if all(gates[record.place] for record in records[person]):
            return "; ".join(dict.fromkeys(str(gates[r.place]) for r in records[person]))
        return _table_reason(person, columns, classes, settings)

    reasons = pd.Series(map(reason, everyone), pd.Index(everyone, name="participant_id"), object)
    people = list(reasons.index[reasons == ""])
    sources = {r.place: r.source for r in every_record if not gates[r.place]}
    usable = [file for p in people for file in files[p] if _is_usable(file, sources, settings)]
    notices: list[str] = []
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
    for name in ("age", "sex", "mean_fd"):
        target = metrics if name == "mean_fd" else columns
        if name not in target and table.find(name):
            target[name] = _background(table, name)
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
    return Roster(
        cohort, reasons, columns.reindex(reasons.index), metrics, left_out, notices
    ), families
