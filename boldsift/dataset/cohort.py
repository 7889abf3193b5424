"""What the stages of the group level work on: the included people and their features."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from boldsift.dataset.names import Entities, stem
from boldsift.dataset.volumes import Grid

Kind = Literal["map", "matrix", "table", "arrays"]


@dataclass(frozen=True)
class FeatureSet:
    """One feature family for a whole cohort, with each person's runs averaged.

    The columns of :meth:`load` depend on ``kind``:

    - ``map``: the grid's ``voxels``, which are all that anyone covers;
    - ``matrix``: the ``regions`` x ``regions`` entries, flattened by rows;
    - ``table``: the ``regions`` x ``columns`` entries, flattened by rows;
    - ``arrays``: nothing is averaged, and ``files`` lists each person's runs.
    """

    entities: Entities
    """``feature``, and whatever else tells this family from the others of the cohort."""
    kind: Kind
    values: Path | None = None
    files: tuple[tuple[Path, ...], ...] = ()
    made_with: dict[str, Any] = field(default_factory=dict)
    """The settings that shaped the feature; equal for everyone."""
    metadata: dict[str, Any] = field(default_factory=dict)
    """The first run's sidecar."""
    all_entities: Entities = field(default_factory=dict)
    """What names this family in any cohort: feature, task, space, atlas, seed, contrast, stat."""
    grid: Grid | None = None
    voxels: np.ndarray | None = None
    """Indices into the flattened (C order) grid."""
    regions: tuple[str, ...] = ()
    coordinates: np.ndarray | None = None
    """Each region's centre in mm, where the atlas is known."""
    columns: tuple[str, ...] = ()

    @property
    def feature(self) -> str:
        """The name under ``--features``, or ``decoding``."""
        return self.entities["feature"]

    @property
    def name(self) -> str:
        """A name for tables, such as ``reho`` or ``glm_contrast-places``."""
        return stem(self.entities).removeprefix("feature-")

    @property
    def title(self) -> str:
        """A name for headings, such as ``glm (contrast places)``."""
        others = [f"{key} {value}" for key, value in self.entities.items() if key != "feature"]
        return self.feature + f" ({', '.join(others)})" * bool(others)

    def load(self) -> np.ndarray:
        """Map the people x columns matrix into memory: float32, NaN where a value is missing."""
        assert self.values is not None
        return np.load(self.values, mmap_mode="r")


@dataclass(frozen=True)
class Cohort:
    """The people who passed the gates, sorted by ID, in the row order of every feature set."""

    people: pd.DataFrame
    """Indexed by ``participant_id``. It holds the columns that the settings name, with no gaps:
    floats for numbers and strings for levels. The target is pooled as ``classes`` are."""
    features: tuple[FeatureSet, ...]
    target: str | None = None
    """With a saved model, the target may be missing for some people or absent."""
    classes: tuple[str, ...] = ()
    """The positive class first; empty when the target is continuous or absent."""
    covariates: tuple[str, ...] = ()
    site: str | None = None
    family: str | None = None
    motion: np.ndarray | None = None
    """Each person's mean framewise displacement, NaN where unknown; ``None`` if nobody's is."""
