"""What a run's component time courses say: betas, ties to the task, spectra and connectivity."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from boldsift.features.connectivity import fisher_z
from boldsift.features.ica_runs import Paradigm

_FAST_HERTZ = 0.1
_SAME_TIMING = 0.1


def mean_of_known(values: Iterable[np.ndarray]) -> np.ndarray:
    """Average equally shaped arrays, skipping NaN; NaN where all are."""
    stacked = np.array(list(values), float)
    counts = np.isfinite(stacked).sum(axis=0)
    return np.nansum(stacked, axis=0) / np.where(counts, counts, np.nan)


def _correlations(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Correlate each column of ``first`` with each of ``second``."""

    def unit(columns: np.ndarray) -> np.ndarray:
        centred = columns - columns.mean(axis=0)
        norms = np.linalg.norm(centred, axis=0)
        return centred / np.where(norms > 0, norms, np.nan)

    return unit(first).T @ unit(second)


@dataclass(frozen=True)
class RunCourses:
    """The components' time courses in one run."""

    values: np.ndarray
    """Kept volumes x components, in percent signal change."""
    paradigm: Paradigm

    def _by_contrast(self, rows: np.ndarray, contrasts: Sequence[str]) -> np.ndarray:
        return pd.DataFrame(rows, self.paradigm.contrasts).reindex(list(contrasts)).to_numpy()

    def with_gaps(self, kept_rows: np.ndarray) -> np.ndarray:
        """Give rows for the kept volumes a place among all volumes, with NaN between."""
        rows = np.full((len(self.paradigm.kept), kept_rows.shape[1]), np.nan)
        rows[self.paradigm.kept] = kept_rows
        return rows

    def waveforms(self, contrasts: Sequence[str]) -> np.ndarray:
        """Give kept volumes x contrasts of the task's time course; NaN where the run has none."""
        return self._by_contrast(self.paradigm.waveforms, contrasts).T[self.paradigm.kept]

    def betas(self, contrasts: Sequence[str]) -> np.ndarray:
        """Give contrasts x components effects."""
        filters = self._by_contrast(self.paradigm.filters, contrasts)
        return filters[:, self.paradigm.kept] @ self.values

    def connectivity(self) -> np.ndarray:
        """Give the Fisher z of the correlation between each two components."""
        return fisher_z(_correlations(self.values, self.values))

    def fast_power(self) -> np.ndarray:
        """Give each component's share of power above 0.1 Hz; NaN for uneven volume times."""
        steps = np.diff(self.paradigm.times)
        if not np.allclose(steps, steps[0], rtol=1e-3):
            return np.full(self.values.shape[1], np.nan)
        series = np.nan_to_num(self.with_gaps(self.values))
        power = np.abs(np.fft.rfft(series, axis=0)) ** 2
        total = power.sum(axis=0)
        fast = power[np.fft.rfftfreq(len(series), steps[0]) > _FAST_HERTZ].sum(axis=0)
        return fast / np.where(total > 0, total, np.nan)


People = Sequence[Sequence[RunCourses]]


def contrast_names(people: People) -> list[str]:
    """Name the contrasts that at least half of the people have."""
    counts = pd.Series(
        [name for runs in people for name in {n for run in runs for n in run.paradigm.contrasts}],
        dtype=str,
    ).value_counts()
    return sorted(str(name) for name in counts.index[2 * counts >= len(people)])


def share_timing(people: People) -> bool:
    """Tell whether all runs follow one task time course, so that they can be averaged."""
    first, *others = (run.paradigm for runs in people for run in runs)
    return bool(first.contrasts.size) and all(
        np.array_equal(other.contrasts, first.contrasts)
        and other.responses.shape == first.responses.shape
        and np.abs(other.responses - first.responses).max()
        <= _SAME_TIMING * np.abs(first.responses).max()
        for other in others
    )


def mean_courses(people: People, contrasts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Average the components' and the task's time courses over people who share their timing."""
    return (
        mean_of_known(mean_of_known(r.with_gaps(r.values) for r in runs) for runs in people),
        mean_of_known(
            mean_of_known(r.with_gaps(r.waveforms(contrasts)) for r in runs) for runs in people
        ),
    )


def task_correlations(people: People, contrasts: Sequence[str]) -> np.ndarray:
    """Give contrasts x components r: of the mean time course, or the mean of each person's r."""
    if share_timing(people):
        courses, waveforms = mean_courses(people, contrasts)
        seen = np.isfinite(waveforms).all(axis=1)
        return _correlations(waveforms[seen], np.nan_to_num(courses[seen]))
    return mean_of_known(
        mean_of_known(_correlations(run.waveforms(contrasts), run.values) for run in runs)
        for runs in people
    )
