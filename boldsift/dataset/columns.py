"""The columns of ``participants.tsv`` that a group analysis uses."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from boldsift.dataset.people import PeopleTable
from boldsift.errors import MissingInputError, UsageError
from boldsift.inference.formulas import parse_formula
from boldsift.settings import Settings

MEASURED_COLUMNS = {"mean_fd": "head motion", "mean_connectivity": "--features connectivity"}
"""Columns that the participant level supplies if ``participants.tsv`` does not, and from what."""


def read_people(bids_dir: Path, on_disk: Iterable[str], settings: Settings) -> PeopleTable:
    """Read the table. An analysis that names no column can do without one."""
    path = bids_dir / "participants.tsv"
    named = settings.target, settings.formula, settings.covariates, settings.site, settings.family
    if path.is_symlink() or path.exists():
        return PeopleTable.read(path, on_disk)
    if any(named):
        raise MissingInputError(
            f"{path} does not exist, and the analysis names columns of it. Add it; for "
            "derivatives, give the raw dataset as BIDS_DIR and the derivatives with -d."
        )
    return PeopleTable(path, pd.DataFrame({"participant_id": []}, dtype=object))


def named_columns(
    table: PeopleTable, metrics: pd.DataFrame, settings: Settings
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Read every column that the analysis needs, and the target's classes."""
    names = list(settings.covariates)
    if settings.formula:
        names += parse_formula(settings.formula).columns
    levels = [name for name in (settings.site, settings.family) if name]
    adjusted_for = [table.find(name) or name for name in (*settings.covariates, *levels)]
    if settings.target and (table.find(settings.target) or settings.target) in adjusted_for:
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


def add_background(table: PeopleTable, columns: pd.DataFrame, metrics: pd.DataFrame) -> None:
    """Add the columns that describe a cohort. Nobody asked for them, so they stop nothing."""
    for name, own in (("age", columns), ("sex", columns), ("mean_fd", metrics)):
        if name not in own and table.find(name):
            levels = table.levels(name)
            numbers = pd.to_numeric(levels, errors="coerce").astype(float)
            own[name] = levels if name == "sex" else numbers


def site_notices(table: PeopleTable, columns: pd.DataFrame, settings: Settings) -> list[str]:
    """Point out sites that a prediction would ignore."""
    name = table.find("site")
    if settings.site or not settings.target or not name or name in columns:
        return []
    notice = (
        f"participants.tsv has several sites, which this analysis ignores. Give --site {name} to "
        "harmonise them, and to test whether the site alone predicts the target."
    )
    return [notice] if table.levels(name).nunique() > 1 else []


def table_reason(
    person: str, columns: pd.DataFrame, classes: tuple[str, ...], settings: Settings
) -> str:
    """Say why a person's row keeps them out of the analysis; empty if it does not."""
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
