"""The samples that decoding classifies: one pattern of voxels for each block of a run.

Everything here is estimated within one run, so a held-out run shares nothing with the others.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from boldsift.errors import LeftOutError
from boldsift.features.design import event_responses
from boldsift.features.glm import column_space
from boldsift.settings import SampleKind

LAGS = (0.0, 2.5, 5.0, 7.5)
CANONICAL_LAG = 5.0
"""The lag at which betas use the canonical response as it is."""
SHORTEST_BLOCK = 6.0
_SEPARABLE_SHARE = 0.1
_FEWEST_NOISE_VOLUMES = 5
_MOST_NOISE_VOLUMES = 400
_SHRINKAGE = 0.3
_TIME_TOLERANCE = 1e-3


@dataclass(frozen=True, eq=False)
class RunSamples:
    """One run's samples at each lag."""

    table: pd.DataFrame
    """A row for each sample: ``condition``, ``onset`` and ``duration``."""
    values: np.ndarray
    """Lags x samples x frames x voxels. Only flattened blocks have more than one frame."""
    noise: np.ndarray
    """Volumes x voxels: what the task leaves unexplained, in the samples' voxel scale."""
    n_unseen: int
    """Blocks that were left out, because at some lag they hold no usable volume."""

    def whitened(self) -> np.ndarray:
        """Damp the spatial patterns along which the run's noise is strong.

        The samples are multiplied by the symmetric inverse root of the shrunk noise covariance.
        That is worked out in the span of the volumes, so no voxels x voxels matrix is formed.
        """
        power, vectors = np.linalg.eigh((self.noise @ self.noise.T).astype(float))
        spanned = power > 1e-5 * power[-1]
        power, vectors = power[spanned], vectors[:, spanned]
        variance = power / power.sum() * np.count_nonzero(self.noise.any(axis=0))
        gain = np.sqrt(_SHRINKAGE / ((1 - _SHRINKAGE) * variance + _SHRINKAGE))
        change = ((vectors * ((gain - 1) / power)) @ vectors.T).astype(np.float32)
        rows = self.values.reshape(-1, self.values.shape[-1])
        white = rows + rows @ self.noise.T @ change @ self.noise
        return _unit_size(white.reshape(self.values.shape))


def number_blocks(events: pd.DataFrame, block_gap: float = 6.0) -> np.ndarray:
    """Give each event its block's number. Events are sorted by onset.

    A block goes on while the condition stays the same and no pause is longer than ``block_gap``.
    """
    stretch = (events["trial_type"] != events["trial_type"].shift()).cumsum()
    end_so_far = (events["onset"] + events["duration"]).groupby(stretch).cummax()
    pause = events["onset"] - end_so_far.groupby(stretch).shift()
    return (~(pause <= block_gap)).cumsum().to_numpy() - 1


def block_table(events: pd.DataFrame, blocks: np.ndarray) -> pd.DataFrame:
    """Give the ``condition``, ``onset`` and ``duration`` of each numbered block."""
    grouped = events.assign(end=events["onset"] + events["duration"]).groupby(blocks)
    table = grouped.agg(condition=("trial_type", "first"), onset=("onset", "min"))
    return table.assign(duration=grouped["end"].max() - table["onset"]).reset_index(drop=True)


def default_kind(runs: Sequence[pd.DataFrame], block_gap: float = 6.0) -> SampleKind:
    """Choose from the events of a task's runs: block means, or trial betas for brief events."""
    blocks = pd.concat(block_table(events, number_blocks(events, block_gap)) for events in runs)
    return "block-means" if blocks["duration"].median() >= SHORTEST_BLOCK else "trial-betas"


def _windows(table: pd.DataFrame, times: np.ndarray, lag: float) -> np.ndarray:
    """Mark volumes x blocks. A block shorter than a volume takes the next volume."""
    since = times[:, None] - table["onset"].to_numpy() - lag + _TIME_TOLERANCE
    return (since >= 0) & (since < np.maximum(table["duration"].to_numpy(), _step(times)))


def _step(times: np.ndarray) -> float:
    return float(np.median(np.diff(times)))


def _responses(
    events: pd.DataFrame, labels: np.ndarray, times: np.ndarray, lag: float
) -> np.ndarray:
    """Add up the haemodynamic responses of the events that share a label."""
    onsets = events["onset"].to_numpy() + lag - CANONICAL_LAG
    responses = event_responses(onsets, events["duration"].to_numpy(), times)
    return responses @ (labels[:, None] == np.unique(labels))


def _without(values: np.ndarray, design: np.ndarray) -> np.ndarray:
    """Remove the design's columns and a constant."""
    basis = column_space(np.column_stack([np.ones(len(design)), design]))[0].astype(values.dtype)
    fitted = basis @ (basis.T @ values)
    return np.subtract(values, fitted, out=fitted)


def _joint_estimator(regressors: np.ndarray, nuisance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the samples x volumes weights of a joint fit, and the nuisance that it holds.

    A nuisance direction that the samples' regressors nearly span is left out: with no rest
    between blocks, a slow drift cannot be told from them, and fitting it would only add noise.
    """
    basis = column_space(np.column_stack([np.ones(len(nuisance)), nuisance]))[0]
    _, outside, directions = np.linalg.svd(_without(basis, regressors), full_matrices=False)
    separable = basis @ directions[outside**2 > _SEPARABLE_SHARE].T
    return np.linalg.pinv(_without(regressors, separable), rcond=1e-6), separable


def _separate_estimator(regressors: np.ndarray, nuisance: np.ndarray) -> np.ndarray:
    """Fit each trial beside one regressor for all the others, which suits overlapping trials."""
    own = _without(regressors, nuisance)
    others = own.sum(axis=1, keepdims=True) - own
    own -= others * (own * others).sum(axis=0) / (others**2).sum(axis=0)
    return (own / np.maximum((own**2).sum(axis=0), 1e-12)).T


def _frame_estimator(
    windows: np.ndarray, kept: np.ndarray, nuisance: np.ndarray, n_frames: int
) -> np.ndarray:
    """Pick each block's cleaned volumes. The block's mean stands in for one that is missing."""
    regressors = windows[kept].astype(float)
    means, separable = _joint_estimator(regressors, nuisance)
    weights = np.repeat(means[:, None], n_frames, axis=1)
    residuals = _without(np.eye(len(regressors)), np.hstack([regressors, separable]))
    row_of_volume = np.cumsum(kept) - 1
    for block, window in enumerate(windows.T):
        volumes = np.flatnonzero(window)[:n_frames]
        present = np.flatnonzero(kept[volumes])
        weights[block, present] += residuals[row_of_volume[volumes[present]]]
    return weights


def _noise(series: np.ndarray, regressors: list[np.ndarray]) -> np.ndarray:
    """Remove the task at every lag. Crowded trials count as one, to leave some volumes."""
    task = np.hstack(regressors)
    if column_space(task)[0].shape[1] > len(series) / 2:
        task = np.column_stack([columns.sum(axis=1) for columns in regressors])
    return _without(series, np.column_stack([task, np.arange(len(series))]))


def _unit_size(values: np.ndarray) -> np.ndarray:
    """Give each lag's samples a mean square of 1, so that no run outweighs the others."""
    size = np.sqrt(np.mean(np.square(values), axis=(1, 2, 3), keepdims=True, dtype=float))
    return values / np.where(size > 0, size, 1).astype(np.float32)


def run_samples(
    series: np.ndarray,
    times: np.ndarray,
    events: pd.DataFrame,
    kind: SampleKind = "block-means",
    lags: Sequence[float] = LAGS,
    *,
    nuisance: np.ndarray | None = None,
    kept: np.ndarray | None = None,
    conditions: Collection[str] = (),
    block_gap: float = 6.0,
) -> RunSamples:
    """Estimate one run's samples, centred and scaled within the run.

    Parameters
    ----------
    series : array of shape (n_volumes, n_voxels)
        Unfiltered.
    times : array of shape (n_volumes,)
        When each volume's values were taken, on the events' clock.
    events : DataFrame
        With ``onset``, ``duration`` and ``trial_type``, sorted by onset.
    kind : {"block-means", "flattened-blocks", "run-betas", "trial-betas"}
    lags : sequence of float
        Seconds from an event to its response. Betas use the canonical response at 5.
    nuisance : array of shape (n_volumes, n_columns), optional
        Drift and confounds, which are fitted together with the samples.
    kept : boolean array of shape (n_volumes,), optional
        The other volumes have no influence.
    conditions : collection of str
        Those to sample; by default all. The others are modelled as nuisance.
    block_gap : float
        The longest pause within a block, in seconds.

    Raises
    ------
    LeftOutError
        If the run holds under two conditions, or too few volumes.
    """
    kept = np.ones(len(times), bool) if kept is None else kept
    nuisance = np.empty((len(times), 0)) if nuisance is None else nuisance
    if kept.sum() < nuisance.shape[1] + len(lags) + _FEWEST_NOISE_VOLUMES:
        raise LeftOutError(f"its {kept.sum()} usable volumes are too few for the model")
    wanted = events["trial_type"].isin(conditions or events["trial_type"]).to_numpy(copy=True)
    blocks = number_blocks(events[wanted], block_gap)
    table = block_table(events[wanted], blocks)
    seen = np.all([_windows(table, times, lag)[kept].any(axis=0) for lag in lags], axis=0)
    wanted[wanted] = seen[blocks]
    blocks, table = blocks[seen[blocks]], table[seen]
    if table["condition"].nunique() < 2:
        raise LeftOutError("its usable volumes hold fewer than two of the conditions")
    if kind == "run-betas":
        blocks = events["trial_type"][wanted].to_numpy()
        table = table.groupby("condition", as_index=False).agg({"onset": "min", "duration": "sum"})

    estimators, regressors = [], []
    for lag in lags:
        others = _responses(events[~wanted], events["trial_type"][~wanted].to_numpy(), times, lag)
        model = np.hstack([nuisance, others])[kept]
        windows = _windows(table, times, lag)
        task = _responses(events[wanted], blocks, times, lag) if "betas" in kind else windows
        regressors.append(task[kept].astype(float))
        if kind == "flattened-blocks":
            n_frames = max(round(table["duration"].median() / _step(times)), 1)
            estimators.append(_frame_estimator(windows, kept, model, n_frames))
        elif kind == "trial-betas":
            estimators.append(_separate_estimator(regressors[-1], model)[:, None])
        else:
            estimators.append(_joint_estimator(regressors[-1], model)[0][:, None])
    weights = np.array(estimators, np.float32)
    weights -= weights.mean(axis=1, keepdims=True)

    centred = np.asarray(series[kept], np.float32)
    # Subtracting a volume keeps single precision enough, and a constant voxel exactly zero.
    centred -= centred[0].copy()
    noise = _noise(centred, regressors)
    spread = np.sqrt(np.einsum("tv,tv->v", noise, noise) / len(noise))
    if not spread.any():
        raise LeftOutError("none of its voxels varies")
    scale = np.divide(1, spread, np.zeros_like(spread), where=spread > 0)
    values = (weights.reshape(-1, len(centred)) @ centred).reshape(*weights.shape[:3], -1)
    return RunSamples(
        table.reset_index(drop=True),
        _unit_size(values * scale),
        noise[:: -(-len(noise) // _MOST_NOISE_VOLUMES)] * scale,
        int((~seen).sum()),
    )
