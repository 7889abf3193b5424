"""What a finished step leaves in the work folder, so that it need not run again.

A receipt holds when the step's arguments, the settings that it really read, the content of the
files named in either, and the files that it wrote are all as they were.
"""

import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import boldsift
from boldsift.config import EXECUTION_SETTINGS
from boldsift.dataset.digests import Digester, Stamp, stamp
from boldsift.dataset.files import atomic_path
from boldsift.dataset.label_images import table_beside
from boldsift.dataset.names import sidecar_path
from boldsift.reports.sections import Outcome
from boldsift.settings import Settings

_RESULT_SETTINGS = frozenset(Settings.model_fields) - EXECUTION_SETTINGS
settings_read: set[str] = set()


class WatchedSettings(Settings):
    """Settings that note in ``settings_read`` which of them are read."""

    def __getattribute__(self, name: str) -> Any:
        if name in _RESULT_SETTINGS:
            settings_read.add(name)
        elif name == "__dict__":  # Copied, dumped or pickled whole.
            settings_read.update(_RESULT_SETTINGS)
        return super().__getattribute__(name)


class InputDigester(Digester):
    """Counts a file's place and its sidecars too, since results refer to them."""

    def path(self, path: Path) -> str:
        """Digest a file together with the JSON and TSV files that describe it."""
        sidecar = sidecar_path(path)
        files = dict.fromkeys((path, sidecar, table_beside(path) or path))
        return " ".join([str(path), *map(super().path, files)])


def code_digest() -> str:
    """Digest the library's source, which also tells apart two installs of one version."""
    root = Path(boldsift.__file__).parent
    return Digester()(sorted(root.rglob("*.py")) + sorted(root.rglob("*.html")))


def is_large_scratch(path: Path, work_dir: Path, size: int) -> bool:
    """Tell whether a file is deleted when its participant or group is done."""
    return size > 200_000 and path.suffix in (".npy", ".nii") and path.is_relative_to(work_dir)


@dataclass(frozen=True)
class Receipt:
    """The first of the two objects in a receipt's file; the second is the outcome."""

    settings: dict[str, str]
    written: dict[Path, Stamp]
    left_out: str | None

    def missing(self) -> dict[Path, Stamp]:
        """The files that are no longer as the step wrote them."""
        return {path: then for path, then in self.written.items() if stamp(path) != then}


def save(path: Path, *objects: object) -> None:
    """Pickle objects one after another. They never leave the work folder."""
    with atomic_path(path) as partial, partial.open("wb") as file:
        for item in objects:
            pickle.dump(item, file)


def load(path: Path) -> Any:
    """Read the first object of a file."""
    with path.open("rb") as file:
        return pickle.load(file)


def load_outcome(path: Path) -> Outcome:
    """Read what a step returned."""
    with path.open("rb") as file:
        pickle.load(file)
        return pickle.load(file)
