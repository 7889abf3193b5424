"""Mending the few voxels of a raw run that hold no number."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from boldsift.dataset.images import iter_volumes

_NEIGHBOURS = np.vstack([np.eye(3, dtype=int), -np.eye(3, dtype=int)])
_MOST_GAPS = 0.01


def mended_volumes(path: Path) -> Iterator[np.ndarray]:
    """Yield a run's volumes, with each NaN taken from the volume before or from its neighbours.

    A zero in its place would be a spike, which interpolation would spread in space and in time.
    Where over 1% of a volume is NaN, that is a mask, and becomes 0.
    """
    previous = None
    for volume in iter_volumes(path, missing=np.nan):
        mended = volume
        if np.isnan(volume.max()):
            gaps = np.isnan(volume)
            mended = np.where(gaps, np.float32(0), volume)
            if gaps.mean() <= _MOST_GAPS:
                mended[gaps] = _guesses(volume, previous, np.argwhere(gaps))
        previous = volume
        yield mended


def _guesses(volume: np.ndarray, previous: np.ndarray | None, places: np.ndarray) -> np.ndarray:
    around = np.clip(places[:, None] + _NEIGHBOURS, 0, np.array(volume.shape) - 1)
    values = volume[tuple(around.T)]
    guesses = np.nansum(values, axis=0) / np.maximum(np.isfinite(values).sum(axis=0), 1)
    earlier = guesses if previous is None else previous[tuple(places.T)]
    return np.where(np.isnan(earlier), guesses, earlier)
