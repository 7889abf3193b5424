"""Finding a BIDS dataset's files, and the sidecars that each one inherits.

Only the folders of the participants asked for are ever listed.
"""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from boldsift.dataset.files import read_json
from boldsift.dataset.names import Entities, natural_order, parse_name, same_label
from boldsift.dataset.records import Scan
from boldsift.errors import MissingInputError

IMAGE_EXTENSIONS = (".nii", ".nii.gz")


@dataclass(frozen=True)
class File:
    """A file with its name taken apart."""

    folder: Path
    name: str
    entities: Entities
    suffix: str
    extension: str

    @property
    def path(self) -> Path:
        """Where the file is."""
        return self.folder / self.name

    def is_image(self, *suffixes: str) -> bool:
        """Tell whether this is a magnitude image with one of these suffixes."""
        return (
            self.suffix in suffixes
            and self.extension in IMAGE_EXTENSIONS
            and self.entities.get("part", "mag") == "mag"
        )

    def applies_to(self, entities: Entities) -> bool:
        """Tell whether ``entities`` holds every entity of this file."""
        return all(same_label(key, own, entities.get(key)) for key, own in self.entities.items())


class DatasetIndex:
    """A dataset's folders, each listed once and only when needed."""

    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise MissingInputError(f"{root} is not a folder. Check the path, and any mounts.")
        self.root = root
        self._listings: dict[Path, tuple[list[File], list[str]]] = {}
        self._sidecars: dict[Path, dict[str, Any]] = {}

    def _listing(self, folder: Path) -> tuple[list[File], list[str]]:
        if folder not in self._listings:
            entries = list(os.scandir(folder)) if folder.is_dir() else []
            files, folders = [], []
            for entry in sorted(entries, key=lambda entry: natural_order(entry.name)):
                if entry.name.startswith("."):
                    continue
                if entry.is_dir():
                    folders.append(entry.name)
                # Reports beside the participants' folders would be searched for every run.
                elif not entry.name.endswith(".html"):
                    files.append(File(folder, entry.name, *parse_name(entry.name)))
            self._listings[folder] = files, folders
        return self._listings[folder]

    def participants(self) -> list[str]:
        """The label of everyone who has a folder."""
        return [name[4:] for name in self._listing(self.root)[1] if name.startswith("sub-")]

    def files(self, participant: str, datatype: str) -> list[File]:
        """A participant's files of one type, such as ``func``, in all sessions."""
        home = self.root / f"sub-{participant}"
        sessions = [home / name for name in self._listing(home)[1] if name.startswith("ses-")]
        return [file for top in (home, *sessions) for file in self._listing(top / datatype)[0]]

    def inherited(
        self, entities: Entities, suffix: str, extension: str, datatype: str = "func"
    ) -> list[File]:
        """The files that apply to ``entities``, from the most general to the most specific."""
        folders = [self.root, self.root / f"sub-{entities['sub']}"]
        if "ses" in entities:
            folders.append(folders[-1] / f"ses-{entities['ses']}")
        folders.append(folders[-1] / datatype)
        found = []
        for folder in folders:
            files = [
                file
                for file in self._listing(folder)[0]
                if (file.suffix, file.extension) == (suffix, extension)
                and file.applies_to(entities)
            ]
            found += sorted(files, key=lambda file: len(file.entities))
        return found

    def metadata(self, entities: Entities, suffix: str, datatype: str = "func") -> dict[str, Any]:
        """Merge the sidecars that apply."""
        merged: dict[str, Any] = {}
        for file in self.inherited(entities, suffix, ".json", datatype):
            if file.path not in self._sidecars:
                self._sidecars[file.path] = read_json(file.path)
            merged.update(self._sidecars[file.path])
        return merged

    def scan(self, file: File) -> Scan:
        """An image with its merged sidecars."""
        return Scan(file.path, self.metadata(file.entities, file.suffix, file.folder.name))

    def events(self, entities: Entities) -> Path | None:
        """The most specific events file of a run."""
        files = self.inherited(entities, "events", ".tsv")
        return files[-1].path if files else None
