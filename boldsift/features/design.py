"""The design of a task run: responses to events, drift and confounds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

DERIVATIVES = ("derivative", "dispersion")
_STEP = 0.01
_LAGS = np.arange(0, 32 + _STEP, _STEP)
_FAINT = 1e-4


def _double_gamma(delay: float = 0.0, dispersion: float = 1.0) -> np.ndarray:
    lags = np.maximum(_LAGS - delay, 0)

    def density(shape: float, scale: float) -> np.ndarray:
        return (lags / scale) ** (shape - 1) * np.exp(-lags / scale) / (math.gamma(shape) * scale)

    response = density(6 / dispersion, dispersion) - density(16, 1) / 6
    return response / (response.sum() * _STEP)


@cache
def _responses(basis: str) -> tuple[np.ndarray, np.ndarray]:
    """Tabulate a basis function's response to an impulse and to a step."""
    impulse = _double_gamma()
    if basis == "derivative":
        impulse = (impulse - _double_gamma(delay=0.1)) / 0.1
    elif basis == "dispersion":
        impulse = (impulse - _double_gamma(dispersion=1.01)) / 0.01
    elif basis != "canonical":
        raise ValueError(f"basis must be canonical, derivative or dispersion, not {basis!r}")
    return impulse, (np.cumsum(impulse) - impulse / 2) * _STEP


def event_responses(
    onsets: np.ndarray, durations: np.ndarray, times: np.ndarray, basis: str = "canonical"
) -> np.ndarray:
    """Compute each event's haemodynamic response at the given times.

    The convolution is the difference of two step responses, so neither events nor volumes are
    rounded to a grid. A long block settles at 1. An event of duration 0 is an impulse with the
    area of a one-second event.

    Parameters
    ----------
    onsets, durations : array of shape (n_events,)
        In seconds.
    times : array of shape (n_volumes,)
        When each volume's values were taken, on the events' clock.
    basis : {"canonical", "derivative", "dispersion"}
        The double-gamma response, or its derivative in time or in width.

    Returns
    -------
    array of shape (n_volumes, n_events)
    """
    impulse, step = _responses(basis)
    durations = np.asarray(durations, float)
    lags = np.asarray(times, float)[:, None] - np.asarray(onsets, float)
    responses = np.interp(lags, _LAGS, step) - np.interp(lags - durations, _LAGS, step)
    brief = durations == 0
    responses[:, brief] = np.interp(lags[:, brief], _LAGS, impulse, right=0)
    return responses


def condition_weights(events: pd.DataFrame, modulators: Sequence[str] = ()) -> pd.DataFrame:
    """Give each event's weight in each condition and in each ``condition:modulator``.

    A modulator is centred within its condition. Events without a value get the mean, and a
    modulator that does not vary within a condition has no column.
    """
    names, weights = [], []
    for condition in sorted(set(events["trial_type"])):
        members = (events["trial_type"] == condition).to_numpy()
        names.append(condition)
        weights.append(members.astype(float))
        for modulator in modulators:
            values = events[modulator].astype(float).where(members)
            if values.nunique() > 1:
                names.append(f"{condition}:{modulator}")
                weights.append((values - values.mean()).fillna(0).to_numpy())
    return pd.DataFrame(np.reshape(weights, (len(names), len(events))).T, columns=names)


def task_regressors(
    events: pd.DataFrame, times: np.ndarray, derivatives: int = 0, modulators: Sequence[str] = ()
) -> pd.DataFrame:
    """Make one column for each condition, then for its modulators and derivatives.

    Parameters
    ----------
    events : DataFrame
        With ``onset``, ``duration``, ``trial_type`` and the modulators' columns.
    times : array of shape (n_volumes,)
    derivatives : {0, 1, 2}
        1 adds ``condition:derivative``, and 2 also ``condition:dispersion``. Each is made
        uncorrelated with those before it, so that the canonical column keeps its meaning.
    modulators : sequence of str
        Columns of ``events`` that scale the response, as ``condition:column``.
    """
    weights = condition_weights(events, modulators)
    onsets, durations = events["onset"].to_numpy(), events["duration"].to_numpy()
    blocks: list[np.ndarray] = []
    names = list(weights)
    for basis in ("canonical", *DERIVATIVES[:derivatives]):
        block = event_responses(onsets, durations, times, basis) @ weights.to_numpy()
        for earlier in blocks:
            centred = earlier - earlier.mean(axis=0)
            power = np.maximum((centred**2).sum(axis=0), np.finfo(float).tiny)
            block -= earlier * (centred * block).sum(axis=0) / power
        blocks.append(block)
    names += [f"{name}:{basis}" for basis in DERIVATIVES[:derivatives] for name in weights]
    return pd.DataFrame(np.hstack(blocks), columns=names)


def drift_regressors(times: np.ndarray, cutoff: float = 128.0) -> pd.DataFrame:
    """Make the cosines whose period is at least ``cutoff`` seconds (0: none), and a constant."""
    step = np.ptp(times) / max(len(times) - 1, 1)
    span = step * len(times)
    count = min(int(2 * span / cutoff + 1e-9), len(times) - 1) if cutoff else 0
    columns = {
        f"drift_{order}": np.cos(np.pi * order * (times - times.min() + step / 2) / span)
        for order in range(1, count + 1)
    }
    return pd.DataFrame({**columns, "constant": np.ones(len(times))})


@dataclass(frozen=True)
class Design:
    """A run's model, with a row for every volume.

    Task and nuisance columns are held apart, so that a condition may have any name.
    """

    task: pd.DataFrame
    nuisance: pd.DataFrame
    """Confounds, drift and the constant."""
    kept: np.ndarray
    """False for censored and non-steady-state volumes."""

    @property
    def matrix(self) -> np.ndarray:
        """The task's columns, then the nuisance's."""
        return np.hstack([self.task.to_numpy(float), self.nuisance.to_numpy(float)])

    def observed(self) -> "Design":
        """Drop the task columns that leave no trace in the kept volumes."""
        size = self.task.abs()
        seen = size[self.kept].max() > _FAINT * size.max()
        return Design(self.task.loc[:, seen.to_numpy()], self.nuisance, self.kept)

    def variance_inflation(self) -> pd.Series:
        """Tell by what factor the other columns raise the variance of each task column's beta."""
        matrix = self.matrix[self.kept]
        matrix = matrix - matrix.mean(axis=0)
        norms = np.linalg.norm(matrix, axis=0)
        matrix /= np.where(norms > 1e-9, norms, np.inf)
        values, vectors = np.linalg.eigh(matrix.T @ matrix)
        factors = (vectors[: self.task.shape[1]] ** 2 / np.maximum(values, 1e-14)).sum(axis=1)
        return pd.Series(np.where(factors > 1e10, np.inf, factors), index=self.task.columns)
