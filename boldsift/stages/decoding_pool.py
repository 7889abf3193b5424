"""Pooling the samples of many runs, of one person or of a cohort, on one set of voxels."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from boldsift.dataset.files import write_rows
from boldsift.dataset.names import parse_name
from boldsift.dataset.series import load_mask
from boldsift.dataset.volumes import Grid, Volume
from boldsift.errors import BadDataError, LeftOutError, UsageError
from boldsift.settings import Settings
from boldsift.stages.decoding_samples import StoredRun


@dataclass(frozen=True, eq=False)
class Pool:
    """The rows and columns that decoding works on."""

    runs: tuple[StoredRun, ...]
    rows: pd.DataFrame
    """``participant_id run onset duration condition group``, indexed by place among all the runs'
    samples. A group is held out whole."""
    lags: tuple[float, ...]
    n_frames: int
    mask: np.ndarray
    grid: Grid
    notices: tuple[str, ...]

    @property
    def space(self) -> str:
        """The space that the runs share."""
        return self.runs[0].space

    @property
    def motion(self) -> np.ndarray | None:
        """The rows' head motion, if every run has it."""
        if not all(run.motion.size for run in self.runs):
            return None
        return np.concatenate([run.motion for run in self.runs])[self.rows.index]

    def volume(self, values: np.ndarray) -> Volume:
        """Put one value for each voxel back on the grid."""
        data = np.zeros(self.grid.shape, np.float32)
        data[self.mask] = values
        return Volume(data, self.grid.affine)

    def write_values(self, array: str, lag: float, path: Path) -> Path:
        """Write rows x (frames x voxels). A voxel that a run lacks gets 0, that run's mean."""

        def rows() -> Iterator[np.ndarray]:
            for run in self.runs:
                used = run.table["condition"].isin(self.rows["condition"]).to_numpy()
                values = run.array(array)[run.lags.index(lag), used, : self.n_frames]
                columns = _columns_on(run, self.grid)[self.mask]
                yield from map(np.ravel, np.where(columns > 0, values[..., columns - 1], 0))

        return write_rows(path, rows(), (len(self.rows), self.n_frames * int(self.mask.sum())))


def _columns_on(run: StoredRun, grid: Grid) -> np.ndarray:
    """Number the run's voxels from 1, and give the nearest one at each place of ``grid``."""
    mask = run.array("mask")
    numbers = Volume(mask.cumsum().reshape(mask.shape) * mask, run.grid.affine)
    return numbers.resampled(grid, 0).data


def _of_one_design(runs: Sequence[StoredRun], notices: list[str]) -> list[StoredRun]:
    """Keep the tasks that have the same conditions, and of several such sets the largest."""
    by_task = defaultdict(list)
    for run in runs:
        by_task[parse_name(f"{run.label}_")[0].get("task")].append(run)
    by_conditions = defaultdict(list)
    for task, of_task in by_task.items():
        by_conditions[frozenset(c for run in of_task for c in run.table["condition"])].append(task)
    chosen = max(by_conditions.values(), key=lambda tasks: sum(len(by_task[t]) for t in tasks))
    notices += [
        f"task-{task} has other conditions than task-{chosen[0]}. Decode it with --task-id {task}."
        for task in by_task
        if task not in chosen
    ]
    return [run for task in chosen for run in by_task[task]]


def _rows(runs: Sequence[StoredRun], groups: Mapping[str, str]) -> pd.DataFrame:
    tables = [
        run.table.assign(
            participant_id=run.label.partition("_")[0], run=run.label, group=groups[run.label]
        )
        for run in runs
    ]
    rows = pd.concat(tables, ignore_index=True)
    return rows[["participant_id", "run", "onset", "duration", "condition", "group"]]


def _lags(runs: Sequence[StoredRun], lag: float | None) -> tuple[float, ...]:
    lags = runs[0].lags
    for run in runs:
        if (run.space, run.lags) != (runs[0].space, lags):
            raise BadDataError(
                f"{run.path} and {runs[0].path} differ in space or lags. Run the participant "
                "level again with the same settings for both."
            )
    if lag is not None and lag not in lags:
        raise UsageError(
            f"{runs[0].path} has no samples at decoding.lag = {lag:g}. Choose from "
            f"{', '.join(f'{lag:g}' for lag in lags)}, or run the participant level with that lag."
        )
    return lags if lag is None else (lag,)


def _voxels(runs: Sequence[StoredRun], within: Path | None) -> tuple[np.ndarray, Grid]:
    """Take the commonest grid, and the voxels that over half of the runs cover."""
    keys = [(run.grid.shape, (run.grid.affine.round(3) + 0.0).tobytes()) for run in runs]
    grid = runs[keys.index(Counter(keys).most_common(1)[0][0])].grid
    mask = sum(_columns_on(run, grid) > 0 for run in runs) > np.full(grid.shape, len(runs) / 2)
    if within is not None:
        mask &= load_mask(within, grid)
    if not mask.any():
        place = f" in {within}" if within else ""
        raise BadDataError(
            f"{runs[0].label} and the other runs share no voxel{place}. Check that they are "
            "aligned in one space."
        )
    return mask, grid


def pool_runs(runs: Sequence[StoredRun], groups: Mapping[str, str], settings: Settings) -> Pool:
    """Choose the runs, conditions and voxels. ``groups`` gives each run's group, by its label.

    Raises
    ------
    LeftOutError
        If fewer than two conditions occur in two groups.
    """
    notices: list[str] = []
    asked = set(settings.decoding.conditions)
    if absent := sorted(asked - {name for run in runs for name in run.table["condition"]}):
        notices.append(f"Not decoded, as no run has samples of it: {', '.join(absent)}.")
    runs = [run for run in runs if not asked or asked & set(run.table["condition"])]
    if not runs:
        raise LeftOutError("No run has samples.")
    runs = _of_one_design(runs, notices)
    rows = _rows(runs, groups)
    rows = rows[rows["condition"].isin(asked or rows["condition"])]
    spread = rows.groupby("condition")["group"].nunique()
    if (spread > 1).sum() < 2:
        raise LeftOutError("Fewer than two conditions occur in two groups.")
    if rare := sorted(spread.index[spread < 2]):
        notices.append(f"Not decoded, as no second run or person has it: {', '.join(rare)}.")
    mask, grid = _voxels(runs, settings.mask)
    if moved := sum(not run.grid.matches(grid) for run in runs):
        notices.append(f"{moved} run(s) on another grid were resampled by the nearest voxel.")
    return Pool(
        tuple(runs),
        rows[~rows["condition"].isin(rare)],
        _lags(runs, settings.decoding.lag),
        min(run.n_frames for run in runs),
        mask,
        grid,
        tuple(notices),
    )
