"""What the stages of the participant level hand to each other: paths and facts, never voxels."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from boldsift.dataset.names import Entities, run_entities, stem


@dataclass(frozen=True)
class Timing:
    """When each volume was taken, on the clock of the events file."""

    n_volumes: int
    repetition_time: float | None
    volume_onsets: tuple[float, ...] | None = None
    """BIDS ``VolumeTiming``, for a run with no constant repetition time."""
    start_time: float = 0.0
    """The moment within a volume that its values stand for; slice-time correction moves it."""

    @property
    def times(self) -> np.ndarray:
        """The time of each volume's values, in seconds."""
        if self.repetition_time is None:
            return np.asarray(self.volume_onsets) + self.start_time
        return np.arange(self.n_volumes) * self.repetition_time + self.start_time


@dataclass(frozen=True)
class Scan:
    """An image with its merged sidecars."""

    path: Path
    metadata: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class FieldMap:
    """The scans that measure one B0 field.

    ``scans`` holds the phase difference, the two phases, the field map, or every EPI image.
    """

    kind: Literal["phasediff", "phases", "fieldmap", "epi"]
    scans: tuple[Scan, ...]
    magnitude: Scan | None = None


@dataclass(frozen=True)
class Run:
    """What every kind of run has."""

    entities: Entities

    @property
    def label(self) -> str:
        """The run's own entities, as in ``sub-01_task-rest_run-1``."""
        return stem(run_entities(self.entities))


@dataclass(frozen=True)
class RawRun(Run):
    """A BOLD run as the scanner gave it. A single-echo run has one echo."""

    echoes: tuple[Scan, ...]
    timing: Timing
    slice_times: tuple[float, ...] | None = None
    """Checked, in seconds, and in the order of the stored array along ``slice_axis``."""
    slice_axis: int = 2
    sbref: Scan | None = None
    fieldmap: FieldMap | None = None
    events: Path | None = None


@dataclass(frozen=True)
class PreparedRun(Run):
    """A preprocessed run, ours or another tool's. Its entities include ``space``.

    Read its voxels with :func:`boldsift.dataset.series.load_series`: ``bold`` may be on another
    grid than ``mask``, which is on the grid of the features.
    """

    bold: Path
    mask: Path
    timing: Timing
    confounds: Path | None = None
    events: Path | None = None
    source: str = ""
    """A digest of the run's files and timing, which ties features to what they came from."""
    made_with: dict[str, Any] = field(default_factory=dict)
    series: Path | None = None
    """The in-mask values as a volumes x voxels ``.npy`` file, which saves unpacking ``bold``."""


@dataclass(frozen=True)
class ParcelRun(Run):
    """Denoised time series of a run's regions: one table for each atlas."""

    tables: dict[str, Path]
    repetition_time: float | None = None
    confounds: Path | None = None
    source: str = ""
    made_with: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Anatomy:
    """A participant's processed T1w. The images share one grid, in the T1w's own space."""

    t1w: Path
    mask: Path
    tissues: dict[str, Path]
    """Probability maps under ``GM``, ``WM`` and ``CSF``."""
    template: str
    to_template: Path
    from_template: Path
    metrics: dict[str, float] = field(default_factory=dict)
