"""What a stage contributes to a report. All text is plain, and is escaped when it is rendered."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Figure:
    """A rendered picture. The group level also saves it as ``figures/<name>.svg``."""

    name: str
    caption: str
    svg: str


@dataclass(frozen=True)
class Table:
    """A table. The page shows its first rows; the group level saves it as ``tables/<name>.tsv``."""

    name: str
    caption: str
    rows: pd.DataFrame


@dataclass
class Section:
    """A titled part of a report."""

    title: str
    content: list[str | Figure | Table] = field(default_factory=list)
    """Paragraphs, figures and tables, in reading order."""
    notices: list[str] = field(default_factory=list)
    """What was skipped, left out or looks wrong. These are also logged."""
    methods: str = ""
    """Sentences for the methods paragraph, written from what ran."""


@dataclass
class Outcome:
    """What a stage returns."""

    value: Any = None
    """What later stages take from it."""
    sections: list[Section] = field(default_factory=list)
    metrics: dict[str, Any] = field(default_factory=dict)
    """Numbers for the run's quality record."""


@dataclass(frozen=True)
class Finished:
    """How a step ended, as the reports are told."""

    stage: str
    subject: str
    """The label of the participant, run or task that it worked on."""
    outcome: Outcome | None
    reason: str = ""
    """Why there is no outcome. It is empty if an earlier step's reason says it."""
    written: tuple[Path, ...] = ()
