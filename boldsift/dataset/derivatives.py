"""Writing a participant's features, each with a sidecar that says how it was made."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from boldsift.dataset.files import plain, write_arrays, write_json
from boldsift.dataset.images import save_image
from boldsift.dataset.names import Entities, derivative_path, sidecar_path
from boldsift.dataset.records import ParcelRun, PreparedRun
from boldsift.dataset.tables import write_table
from boldsift.dataset.volumes import Grid, Volume
from boldsift.settings import Settings

FORMAT_VERSION = 1
_DEFAULTS = Settings()

Metadata = Mapping[str, Any] | None


def setting(settings: Settings, name: str) -> Any:
    """Look up a setting by its dotted name, as JSON would hold it."""
    return plain(reduce(getattr, name.split("."), settings))


def variant_label(settings: Settings, uses: Sequence[str]) -> str:
    """Name the settings that differ from the defaults, as in ``denoise36pSmoothing8``."""
    words = []
    for name in sorted(uses):
        if (value := setting(settings, name)) == setting(_DEFAULTS, name):
            continue
        text = f"{value:g}".replace(".", "p") if isinstance(value, float) else str(value)
        if not re.fullmatch(r"[A-Za-z0-9]{1,12}", text):
            text = hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:6]
        words.append(name.rpartition(".")[2].title().replace("_", "") + text)
    label = "".join(words)
    return label[:1].lower() + label[1:]


@dataclass(frozen=True)
class FeatureWriter:
    """Writes the features of one run, or of several runs combined.

    In every method, ``entities`` adds to the run's own, ``uses`` names the settings that shaped
    the file, and ``analysed`` offers it to the group level. What ``metadata["Comparable"]`` holds
    must be equal for all the people of a group analysis.
    """

    output_dir: Path
    entities: Entities
    sources: Mapping[str, str]
    """Each run's ``source``, by its label."""
    made_with: Mapping[str, Any]
    settings: Settings

    @classmethod
    def for_runs(
        cls, output_dir: Path, runs: Sequence[PreparedRun | ParcelRun], settings: Settings
    ) -> "FeatureWriter":
        """Make a writer whose file names hold the entities that all ``runs`` share."""
        shared = {
            key: value
            for key, value in runs[0].entities.items()
            if all(run.entities.get(key) == value for run in runs)
        }
        sources = {run.label: run.source for run in runs}
        return cls(output_dir, shared, sources, runs[0].made_with, settings)

    def path(self, entities: Mapping[str, str], ending: str, uses: Sequence[str] = ()) -> Path:
        """Name a file; ``ending`` is its suffix and extension."""
        named = {**self.entities, **entities}
        if label := named.pop("desc", "") + variant_label(self.settings, uses):
            named["desc"] = label
        return derivative_path(self.output_dir, named, ending)

    def map(
        self,
        feature: str,
        values: np.ndarray,
        mask: np.ndarray,
        grid: Grid,
        suffix: str = "boldmap",
        *,
        entities: Mapping[str, str],
        uses: Sequence[str] = (),
        metadata: Metadata = None,
        analysed: bool = True,
    ) -> Path:
        """Write one value for each voxel of ``array[mask]``. A stored 0 means not covered."""
        values = np.asarray(values, np.float32)
        data = np.zeros(grid.shape, np.float32, order="F")
        data[mask] = np.nan_to_num(np.where(values == 0, np.finfo(np.float32).tiny, values))
        path = save_image(self.path(entities, f"{suffix}.nii.gz", uses), Volume(data, grid.affine))
        return self._describe(path, feature, "map", uses, metadata, analysed)

    def matrix(
        self,
        feature: str,
        matrix: np.ndarray,
        regions: Sequence[str],
        *,
        entities: Mapping[str, str],
        uses: Sequence[str] = (),
        metadata: Metadata = None,
        analysed: bool = True,
    ) -> Path:
        """Write a regions x regions matrix, with the regions' names along both sides."""
        table = pd.DataFrame(matrix, columns=list(regions))
        table.insert(0, "Node", list(regions), allow_duplicates=True)
        path = write_table(self.path(entities, "relmat.tsv", uses), table)
        return self._describe(path, feature, "matrix", uses, metadata, analysed)

    def table(
        self,
        feature: str,
        frame: pd.DataFrame,
        suffix: str,
        *,
        entities: Mapping[str, str],
        uses: Sequence[str] = (),
        metadata: Metadata = None,
        analysed: bool = True,
    ) -> Path:
        """Write a table. If it is analysed, column one names the rows and the rest are numbers."""
        path = write_table(self.path(entities, f"{suffix}.tsv", uses), frame)
        return self._describe(path, feature, "table", uses, metadata, analysed)

    def arrays(
        self,
        feature: str,
        arrays: Mapping[str, np.ndarray],
        suffix: str,
        *,
        entities: Mapping[str, str],
        uses: Sequence[str] = (),
        metadata: Metadata = None,
        analysed: bool = True,
    ) -> Path:
        """Write named arrays, which the group level hands on as files."""
        path = write_arrays(self.path(entities, f"{suffix}.npz", uses), arrays)
        return self._describe(path, feature, "arrays", uses, metadata, analysed)

    def _describe(
        self,
        path: Path,
        feature: str,
        kind: str,
        uses: Sequence[str],
        metadata: Metadata,
        analysed: bool,
    ) -> Path:
        description = {
            "FormatVersion": FORMAT_VERSION,
            "Feature": feature,
            "Kind": kind,
            "File": path.name,
            "Analysed": analysed,
            "Settings": {**self.made_with, **{name: setting(self.settings, name) for name in uses}},
            "MadeFrom": self.sources,
        }
        write_json(sidecar_path(path), {**description, **(metadata or {})})
        return path
