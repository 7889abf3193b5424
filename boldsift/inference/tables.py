"""A test's results as tables, with the strongest finding first."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from boldsift.dataset.volumes import Grid, Volume
from boldsift.inference.analysis import Inference
from boldsift.inference.clusters import cluster_table
from boldsift.inference.subnetworks import Subnetworks

_MOST_NAMED = 10


def result_table(names: pd.DataFrame, result: Inference, symbol: str) -> pd.DataFrame:
    """Put each column's results beside its names, in the columns' order. ``symbol`` is t or F."""
    return names.reset_index(drop=True).assign(
        n=result.n,
        effect=result.effect,
        **{symbol: result.statistic},
        p=result.p,
        p_fdr=result.p_fdr,
        p_fwe=result.p_fwe,
    )


def strongest_first(table: pd.DataFrame, result: Inference) -> pd.DataFrame:
    """Sort some rows of :func:`result_table`, and drop those that were not tested."""
    order = np.argsort(-np.abs(result.scores), kind="stable")
    order = order[result.tested[order]]
    return table.loc[order[np.isin(order, table.index)]].reset_index(drop=True)


def on_grid(values: np.ndarray, grid: Grid, voxels: np.ndarray, outside: float = 0) -> Volume:
    """Lay one value for each column on its voxel. NaN and all other voxels get ``outside``."""
    data = np.full(grid.shape, outside, np.float32)
    data.flat[voxels] = np.nan_to_num(values, nan=outside)
    return Volume(data, grid.affine)


def peak_table(
    result: Inference,
    symbol: str,
    listed: np.ndarray,
    grid: Grid,
    voxels: np.ndarray,
    atlases: Sequence[str | Path],
    space: str,
) -> pd.DataFrame:
    """Describe the clusters of the ``listed`` voxels by their size and their peak's results."""
    clusters = cluster_table(on_grid(result.scores * listed, grid, voxels), 0, atlases, space)
    to_voxels = np.linalg.inv(grid.affine)
    indices = clusters[["x", "y", "z"]].to_numpy() @ to_voxels[:3, :3].T + to_voxels[:3, 3]
    columns = on_grid(np.arange(len(voxels)), grid, voxels).data
    peaks = columns[tuple(np.rint(indices).astype(int).T)].astype(int)
    results = result_table(pd.DataFrame(index=range(len(voxels))), result, symbol).iloc[peaks]
    places = clusters[["cluster", "region", "x", "y", "z", "voxels", "volume_mm3"]]
    return places.join(results.reset_index(drop=True))


def subnetwork_table(edges: pd.DataFrame, result: Inference, finder: Subnetworks) -> pd.DataFrame:
    """List the components of the edges beyond the threshold, the largest first.

    ``edges`` names each edge's two regions. A component's busiest regions are named.
    """
    strong, components = finder.components(result.scores)
    names = edges.to_numpy()
    rows = []
    for component in np.unique(components):
        members = strong[components == component]
        degrees = pd.Series(names[members].ravel()).value_counts()
        sign = "positive" if result.scores[members[0]] > 0 else "negative"
        busiest = ", ".join(degrees.index[:_MOST_NAMED])
        rows.append((sign, len(members), len(degrees), result.p_enhanced[members[0]], busiest))
    table = pd.DataFrame(rows, columns=["sign", "edges", "regions", "p_nbs", "busiest_regions"])
    return table.sort_values("edges", ascending=False, kind="stable", ignore_index=True)
