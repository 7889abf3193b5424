"""What the participant level has stored in an output folder: run records and features."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from boldsift.dataset.derivatives import FORMAT_VERSION
from boldsift.dataset.files import read_json, write_json
from boldsift.dataset.names import Entities, derivative_path, parse_name
from boldsift.dataset.records import Run
from boldsift.errors import BadDataError

RECORD_ENDING = "quality.json"

Place = tuple[str, str | None]
"""A run's label and space."""


@dataclass(frozen=True)
class RunRecord(Run):
    """The state of a run in one space, after the last command that processed it."""

    source: str | None
    """The digest of its present data; ``None`` if it could not be processed."""
    metrics: dict[str, Any] = field(default_factory=dict)
    left_out: str | None = None

    @property
    def place(self) -> Place:
        """The run's label and space."""
        return self.label, self.entities.get("space")

    def path(self, output_dir: Path) -> Path:
        """Name the record's file."""
        return derivative_path(output_dir, self.entities, RECORD_ENDING)

    def write(self, output_dir: Path) -> None:
        """Store the record."""
        content = {"Source": self.source, "LeftOut": self.left_out, "Metrics": self.metrics}
        write_json(self.path(output_dir), {"FormatVersion": FORMAT_VERSION, **content})


@dataclass(frozen=True)
class StoredFeature:
    """A feature's sidecar."""

    sidecar: Path
    entities: Entities
    suffix: str
    description: dict[str, Any]

    @property
    def path(self) -> Path:
        """The feature's own file."""
        return self.sidecar.with_name(self.description["File"])

    @property
    def sources(self) -> dict[Place, str]:
        """The digest of each run that it was made from, by the run's place."""
        space = self.entities.get("space")
        return {(label, space): digest for label, digest in self.description["MadeFrom"].items()}


def read_stored(output_dir: Path, participant: str) -> tuple[list[RunRecord], list[StoredFeature]]:
    """Read the records and the features' sidecars of one participant."""
    records, features = [], []
    for folder, _, names in sorted(os.walk(output_dir / f"sub-{participant}")):
        for name in sorted(names):
            if not (name.startswith("sub-") and name.endswith(".json") and folder.endswith("func")):
                continue
            entities, suffix, _ = parse_name(name)
            if entities.get("desc") in ("preproc", "confounds"):
                continue
            content = read_json(path := Path(folder, name))
            if content.get("FormatVersion", 0) > FORMAT_VERSION:
                raise BadDataError(f"{path} is from a newer boldsift. Upgrade this one.")
            if name.endswith(RECORD_ENDING):
                source, metrics = content["Source"], content["Metrics"]
                records.append(RunRecord(entities, source, metrics, content["LeftOut"]))
            elif "MadeFrom" in content:
                features.append(StoredFeature(path, entities, suffix, content))
    return records, features
