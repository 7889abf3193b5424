"""A run's confounds, with the names and definitions that fMRIPrep gives them."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage

from boldsift.dataset.confounds import MOTION_COLUMNS, Confounds, framewise_displacement
from boldsift.dataset.volumes import Volume
from boldsift.features.design import drift_regressors
from boldsift.preprocessing.blurring import coarsened

_PURITY = {"WM": 0.9, "CSF": 0.8}
_TISSUE_POINTS = (30, 8000)
_COMPONENTS = (5, 50)
_SIGNAL_NAMES = {"WM": "white_matter", "CSF": "csf"}
_COMPCOR_PREFIXES = {"CSF": "c", "WM": "w", "combined": "a"}
_OUTLIER_FD, _OUTLIER_DVARS = 0.5, 1.5
_CHUNK_VALUES = 4_000_000


def _ramp(values: np.ndarray, middle: float, width: float) -> np.ndarray:
    return np.clip((values - middle) / width + 0.5, 0, 1)


def tissue_points(
    tissues: dict[str, Volume], brain: Volume, voxel: float
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Find places, in mm, where a BOLD voxel of ``voxel`` mm holds only white matter or only CSF.

    Where few are pure enough, the purest are taken, down to half. CSF at the brain's surface
    is never used, since it shares its voxels with cortex. Each place has a weight that fades at
    those limits: if rounding could add or drop a whole place, the components would jump.
    """
    depth = ndimage.minimum_filter(coarsened(brain, 3.0, 3.0).data, 5, mode="constant")
    fewest, most = _TISSUE_POINTS
    points = {}
    for name, purity in _PURITY.items():
        share = coarsened(tissues[name], 3.0, 1.2 * voxel)
        ranked = np.sort(share.data[depth > 0.5])[::-1]
        least = max(0.5, ranked[:fewest].min(initial=purity))
        weights = _ramp(depth, 0.5, 0.5) * _ramp(share.data, least, 0.1)
        places = np.argwhere(weights)
        places = places[places.sum(axis=1) % (1 + len(places) // most) == 0]
        points[name] = share.grid.to_world(places), weights[tuple(places.T)]
    return points


def compute_confounds(
    brain: np.ndarray,
    tissues: dict[str, np.ndarray],
    motion: np.ndarray,
    times: np.ndarray,
    n_non_steady: int,
    weights: dict[str, np.ndarray] | None = None,
) -> Confounds:
    """Build the table and its sidecar.

    Parameters
    ----------
    brain
        Volumes x voxels of the whole brain; it may be mapped from disk.
    tissues
        Volumes x voxels under ``WM`` and ``CSF``. A tissue that is missing gives no columns.
    motion
        Volumes x 6 parameters, in mm and radians.
    times
        When each volume was taken, in seconds.
    n_non_steady
        Leading volumes that take no part in components or cosines, and are 0 in them.
    weights
        How much each voxel of each tissue counts; by default, all alike.
    """
    weights = weights or {name: np.ones(x.shape[1], np.float32) for name, x in tissues.items()}
    global_signal, dvars, std_dvars = _whole_brain(brain, n_non_steady)
    signals = {"global_signal": global_signal}
    for name, x in tissues.items():
        signals[_SIGNAL_NAMES[name]] = np.average(x, axis=1, weights=weights[name].astype(float))
    displacement = framewise_displacement(motion)
    columns = _expanded(signals)
    columns |= {"std_dvars": std_dvars, "dvars": dvars, "framewise_displacement": displacement}

    cosines = _cosines(times[n_non_steady:])
    steady_tissues = {name: x[n_non_steady:] for name, x in tissues.items()}
    steady, metadata = _compcor(steady_tissues, weights, cosines)
    steady |= {f"cosine{index:02d}": cosine for index, cosine in enumerate(cosines.T)}
    columns |= {name: np.pad(values, (n_non_steady, 0)) for name, values in steady.items()}
    columns |= _spikes("non_steady_state_outlier", np.arange(len(times)) < n_non_steady)
    columns |= _expanded(dict(zip(MOTION_COLUMNS, motion.T, strict=True)))
    columns |= _spikes(
        "motion_outlier", (displacement > _OUTLIER_FD) | (std_dvars > _OUTLIER_DVARS)
    )
    return Confounds(pd.DataFrame(columns), metadata)


def _expanded(signals: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    columns = {}
    for name, values in signals.items():
        change = np.diff(values, prepend=np.nan)
        columns[name] = values
        columns[f"{name}_derivative1"] = change
        columns[f"{name}_derivative1_power2"] = change**2
        columns[f"{name}_power2"] = values**2
    return columns


def _spikes(prefix: str, flagged: np.ndarray) -> dict[str, np.ndarray]:
    return {
        f"{prefix}{number:02d}": (np.arange(len(flagged)) == index).astype(np.int8)
        for number, index in enumerate(np.flatnonzero(flagged))
    }


def _cosines(times: np.ndarray) -> np.ndarray:
    drift = drift_regressors(times).to_numpy()
    cosines = drift[:, np.ptp(drift, axis=0) > 0]
    return cosines / np.linalg.norm(cosines, axis=0)


def _whole_brain(values: np.ndarray, n_non_steady: int) -> tuple[np.ndarray, ...]:
    """The global signal, DVARS at a median signal of 1000, and standardised DVARS."""
    means, changes = np.empty(len(values)), np.full(len(values), np.nan)
    rows = max(1, _CHUNK_VALUES // values.shape[1])
    for start in range(0, len(values), rows):
        chunk = values[start : start + rows + 1]
        means[start : start + len(chunk)] = chunk.mean(axis=1, dtype=float)
        steps = np.diff(chunk, axis=0)
        changes[start + 1 : start + len(chunk)] = np.sqrt(np.square(steps).mean(axis=1))

    # The change expected of each voxel is only averaged, so a few thousand voxels tell it.
    sample = np.array(values[n_non_steady:, :: 1 + values.shape[1] // 5000].T, order="C")
    low, median, high = np.percentile(sample, [25, 50, 75], axis=1)
    sample -= sample.mean(axis=1, keepdims=True)
    lagged = (sample[:, 1:] * sample[:, :-1]).sum(axis=1) / ((sample**2).sum(axis=1) + 1e-20)
    expected = np.mean(np.sqrt(2 * (1 - lagged)) * (high - low) / 1.349)
    return means, 1000 * changes / np.median(median), changes / (expected or 1.0)


def _compcor(
    tissues: dict[str, np.ndarray], weights: dict[str, np.ndarray], cosines: np.ndarray
) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """CompCor: the principal components of high-passed, standardised series."""
    drift = np.linalg.qr(np.column_stack([np.ones(len(cosines)), cosines]))[0].astype(np.float32)
    products = {}
    for name, values in tissues.items():
        values = values - values.mean(axis=0)
        values -= drift @ (drift.T @ values)
        values *= np.sqrt(weights[name]) / (values.std(axis=0) + 1e-20)
        products[name] = (values @ values.T).astype(float)
    if products:
        products["combined"] = np.sum(list(products.values()), axis=0)

    columns, metadata = {}, {}
    for mask, product in products.items():
        powers, vectors = np.linalg.eigh(product)
        powers, vectors = powers[::-1], vectors.T[::-1]
        shares = powers / (powers.sum() or 1.0)
        half = np.searchsorted(np.cumsum(shares), 0.5) + 1
        for index in range(min(np.clip(half, *_COMPONENTS), np.count_nonzero(shares > 1e-6))):
            name, vector = f"{_COMPCOR_PREFIXES[mask]}_comp_cor_{index:02d}", vectors[index]
            columns[name] = vector * np.sign(vector[np.abs(vector).argmax()])
            metadata[name] = {
                "Method": "aCompCor",
                "Mask": mask,
                "Retained": True,
                "SingularValue": np.sqrt(powers[index]),
                "VarianceExplained": shares[index],
                "CumulativeVarianceExplained": shares[: index + 1].sum(),
            }
    return columns, metadata
