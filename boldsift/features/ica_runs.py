"""What the participant level stores of a run for group ICA, and reading it back."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from boldsift.dataset.files import require_file
from boldsift.dataset.volumes import Grid, Volume
from boldsift.errors import BadDataError
from boldsift.features.reduction import Reduction


@dataclass(frozen=True)
class Paradigm:
    """A run's timing. Each matrix has a row for each contrast and a column for each volume."""

    kept: np.ndarray
    times: np.ndarray
    contrasts: np.ndarray
    """Their names; none at rest."""
    responses: np.ndarray
    """The conditions' regressors, summed with the contrast's weights."""
    waveforms: np.ndarray
    """The same after the nuisance is removed, as it was from the data."""
    filters: np.ndarray
    """What turns a time course into the contrast's beta."""


@dataclass(frozen=True)
class Region:
    """The voxels of a run or of a group."""

    grid: Grid
    voxels: np.ndarray
    """Rising indices into the flattened (C order) grid."""
    space: str

    def volume(self, values: np.ndarray) -> Volume:
        """Put a map, or maps x voxels, on the grid."""
        data = np.zeros((int(np.prod(self.grid.shape)), *values.shape[:-1]), np.float32)
        data[self.voxels] = values.T
        return Volume(data.reshape(*self.grid.shape, *values.shape[:-1]), self.grid.affine)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Give the arrays that :meth:`from_arrays` reads."""
        return {
            "shape": np.array(self.grid.shape),
            "affine": self.grid.affine,
            "voxels": self.voxels.astype(np.int32),
            "space": np.array(self.space),
        }

    @classmethod
    def from_arrays(cls, arrays: Any) -> "Region":
        """Read what :meth:`to_arrays` gave."""
        grid = Grid(tuple(arrays["shape"].tolist()), arrays["affine"])
        return cls(grid, arrays["voxels"], str(arrays["space"]))


def run_arrays(reduction: Reduction, region: Region, paradigm: Paradigm) -> dict[str, np.ndarray]:
    """Give a run's arrays. The maps have unit size, so half precision is ample."""
    return {
        "courses": reduction.courses.astype(np.float32),
        "maps": reduction.maps.astype(np.float16),
        **region.to_arrays(),
        **vars(paradigm),
    }


def _read(path: Path, names: Sequence[str]) -> dict[str, np.ndarray]:
    try:
        with np.load(require_file(path), allow_pickle=False) as stored:
            return {name: stored[name] for name in names}
    except (BadZipFile, KeyError, ValueError, EOFError) as error:
        raise BadDataError(
            f"{path} is damaged. Delete it and run the participant level again."
        ) from error


def _read_region(path: Path, like: Region | None = None) -> Region:
    region = Region.from_arrays(_read(path, ("shape", "affine", "voxels", "space")))
    if like is not None and not (region.grid.matches(like.grid) and region.space == like.space):
        raise BadDataError(
            f"{path} is not on the grid of the group's ICA. Run the participant level with one "
            "template as --output-space, and one --resolution, for everyone."
        )
    return region


def read_paradigm(path: Path) -> Paradigm:
    """Read a stored run's timing."""
    return Paradigm(**_read(path, [field.name for field in fields(Paradigm)]))


def common_region(paths: Sequence[Path]) -> Region:
    """Find the voxels that at least half of the runs cover, so that a slab shrinks nothing."""
    first = _read_region(paths[0])
    counts = np.zeros(int(np.prod(first.grid.shape)), int)
    for path in paths:
        counts[_read_region(path, first).voxels] += 1
    return Region(first.grid, np.flatnonzero(2 * counts >= len(paths)), first.space)


@dataclass(frozen=True)
class StoredRuns(Sequence[Reduction]):
    """Stored runs on a group's voxels, each read only when it is asked for."""

    paths: Sequence[Path]
    region: Region

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: Any) -> Any:
        path = self.paths[index]
        own = _read_region(path, self.region).voxels
        stored = _read(path, ("courses", "maps"))
        columns = np.minimum(np.searchsorted(own, self.region.voxels), len(own) - 1)
        covered = own[columns] == self.region.voxels
        maps = stored["maps"].take(columns, axis=1).astype(np.float32)
        maps[:, ~covered] = 0
        return Reduction(stored["courses"].astype(float), maps, covered)
