"""The clusters of a thresholded map, with their peaks and the names of their places."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage

from boldsift.arrays import as_floats
from boldsift.dataset.places import name_places
from boldsift.dataset.volumes import Volume


def cluster_table(
    values: Volume, threshold: float, atlases: Sequence[str | Path], space: str, min_voxels: int = 1
) -> pd.DataFrame:
    """List the clusters above ``threshold`` and below its negative, the strongest peak first.

    Of clusters with equal peaks, the largest comes first.

    Parameters
    ----------
    values
        A 3D map. Voxels of one sign that share a face belong to one cluster.
    threshold
        What a voxel's absolute value must exceed.
    atlases, space
        The atlases that name the peaks, and the map's space.
    min_voxels
        Smaller clusters are left out.

    Returns
    -------
    pandas.DataFrame
        Columns ``cluster sign voxels volume_mm3 peak x y z region``; coordinates are in mm.
    """
    if values.data.ndim != 3:
        raise ValueError(f"values must be a 3D map, not of shape {values.data.shape}.")
    if threshold < 0:
        raise ValueError(f"threshold serves both signs: it must be 0 or more, not {threshold}.")
    # In one orientation, tied peaks are chosen alike however the map is stored.
    values = values.canonical()
    data = as_floats(values.data)
    labels, n_positive = ndimage.label(data > threshold)
    negative = ndimage.label(-data > threshold)[0]
    labels[negative > 0] = negative[negative > 0] + n_positive
    voxels = np.argwhere(labels)
    voxels = voxels[np.argsort(-np.abs(data[labels > 0]), kind="stable")]
    _, first, sizes = np.unique(labels[tuple(voxels.T)], return_index=True, return_counts=True)
    kept = np.lexsort((first, -sizes, -np.abs(data[tuple(voxels[first].T)])))
    kept = kept[sizes[kept] >= min_voxels]
    peaks = voxels[first[kept]]
    heights, places = data[tuple(peaks.T)], values.grid.to_world(peaks)
    return pd.DataFrame(
        {
            "cluster": np.arange(1, len(kept) + 1),
            "sign": np.where(heights > 0, "positive", "negative"),
            "voxels": sizes[kept],
            "volume_mm3": np.round(sizes[kept] * abs(np.linalg.det(values.affine)), 1),
            "peak": heights,
            **dict(zip("xyz", np.round(places, 1).T, strict=True)),
            "region": name_places(places, tuple(atlases), space) if len(kept) else [],
        }
    )
