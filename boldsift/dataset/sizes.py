"""Estimates of the memory and disk that a run takes, for the scheduler and the dry run."""

from collections.abc import Sequence

from boldsift.dataset.families import Family
from boldsift.dataset.plan import AnyRun
from boldsift.dataset.records import ParcelRun, RawRun
from boldsift.settings import Settings

ANATOMY_GB = 1.0
ANATOMY_DISK_GB = 0.1
_PROGRAM_GB = 0.45
_BRAIN_MM3 = 1.95e6


def series_gb(run: AnyRun, settings: Settings) -> float:
    """The size of a run's in-mask values on the grid of the features."""
    if isinstance(run, ParcelRun):
        return 0.0
    return run.timing.n_volumes * _BRAIN_MM3 / settings.resolution**3 * 4 / 1e9


def run_memory_gb(run: AnyRun, settings: Settings) -> float:
    """The most memory that a step on this run takes."""
    return _PROGRAM_GB + 4 * series_gb(run, settings)


def run_disk_gb(run: AnyRun, settings: Settings) -> float:
    """The size of a run's outputs."""
    if isinstance(run, ParcelRun):
        return 0.001 * len(run.tables)
    return 0.01 + (1.5 * series_gb(run, settings) if isinstance(run, RawRun) else 0)


def cohort_memory_gb(n_people: int, families: Sequence[Family]) -> float:
    """The most memory that a step of the group level takes."""
    resolutions = [family.description.made_with.get("resolution", 3.0) for family in families]
    n_columns = _BRAIN_MM3 / min(resolutions, default=3.0) ** 3
    return _PROGRAM_GB + 0.3 + (4 * 4 * n_people * n_columns + 6 * 8 * n_people**2) / 1e9
