"""Cohorts whose features are drawn directly: quick enough to calibrate tests and scores."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

from boldsift.dataset.cohort import Cohort, FeatureSet
from boldsift.dataset.files import write_array
from boldsift.dataset.volumes import Grid
from boldsift.settings import DEFAULT_SPACE
from boldsift.simulation.study import draw_people

_VOXEL_SIZE = 6.0
_METRICS = ("degree", "clustering", "betweenness")
_FEATURE_AND_STAT = {
    "map": ("reho", "reho"),
    "matrix": ("connectivity", "pearsoncorrelation"),
    "table": ("graph", "graph"),
}


def simulate_cohort(
    folder: Path | str,
    n_per_group: int | tuple[int, int] = 20,
    effect: float = 1.0,
    seed: int = 0,
    *,
    kinds: Sequence[str] = ("map",),
    target: str | None = "group",
    n_sites: int = 1,
    site_effect: float = 0.0,
    family_size: int = 1,
    shape: tuple[int, int, int] = (10, 12, 10),
    n_regions: int = 20,
) -> tuple[Cohort, dict[str, np.ndarray]]:
    """Draw the group level's input, with patients higher in a known set of columns.

    Parameters
    ----------
    folder
        Where each feature's array is kept.
    n_per_group, seed, n_sites
        As for :func:`simulate_raw_study`.
    effect
        The groups' difference in the planted columns, in standard deviations of the noise.
    kinds
        Any of ``map`` (smooth noise, with a planted cube on the left), ``matrix`` (correlations,
        with a planted clique) and ``table`` (graph metrics, with planted degrees).
    target
        ``group``, ``symptoms`` or ``None``.
    site_effect
        The spread of each site's own offset in each column, in the same unit as ``effect``.
    family_size
        Relatives share their group, their site and half of their noise.
    shape, n_regions
        The size of the maps, and of the matrices and tables.

    Returns
    -------
    cohort : Cohort
    truth : dict
        For each feature set's name, whether each of its columns holds the effect.
    """
    if not set(kinds) <= set(_FEATURE_AND_STAT):
        raise ValueError(f"kinds must be a sequence of map, matrix or table, not {kinds!r}.")
    people, table = draw_people(n_per_group, n_sites, seed)
    random = np.random.default_rng([seed, 0, 2])
    cells = table.groupby(["group", "site"])
    place_in_cell = (cells.cumcount() // family_size).astype(str)
    families = (cells.ngroup().astype(str) + "-" + place_in_cell).factorize()[0]
    if family_size > 1:
        table["family"] = [f"family{number + 1}" for number in families]
    doses = np.array([person.dose for person in people])
    sites = [person.site for person in people]
    features, truth = [], {}
    for kind in kinds:
        feature, planted = _layout(kind, shape, n_regions)
        values = _noise(kind, random, len(people), planted.shape)
        if family_size > 1:
            values = (values + _noise(kind, random, len(people), planted.shape)[families]) / 2**0.5
        values += site_effect * _noise(kind, random, n_sites, planted.shape)[sites]
        values[:, planted] += effect * doses[:, None]
        if kind == "matrix":
            values = np.where(np.eye(n_regions, dtype=bool), 1, np.tanh(0.2 + 0.15 * values))
        flat = values.reshape(len(people), -1).astype(np.float32)
        path = write_array(Path(folder) / f"{feature.name}.npy", flat)
        features.append(replace(feature, values=path))
        truth[feature.name] = planted.ravel()
    cohort = Cohort(
        table,
        tuple(features),
        target,
        ("patient", "control") if target == "group" else (),
        site="site" if n_sites > 1 else None,
        family="family" if family_size > 1 else None,
        motion=random.uniform(0.05, 0.3, len(people)),
    )
    return cohort, truth


def _layout(kind: str, shape: tuple[int, ...], n_regions: int) -> tuple[FeatureSet, np.ndarray]:
    """Describe a feature set, and mark where its effect goes."""
    feature, stat = _FEATURE_AND_STAT[kind]
    entities = {"feature": feature}
    named = entities | {"task": "rest", "space": DEFAULT_SPACE, "stat": stat}
    if kind == "map":
        affine = np.diag([_VOXEL_SIZE] * 3 + [1.0])
        affine[:3, 3] = np.array([0, -18, 18]) - _VOXEL_SIZE * (np.array(shape) - 1) / 2
        planted = np.zeros(shape, bool)
        planted[1:4, 1:4, 1:4] = True
        grid, voxels = Grid(shape, affine), np.arange(planted.size)
        return FeatureSet(entities, "map", all_entities=named, grid=grid, voxels=voxels), planted
    regions = FeatureSet(
        entities,
        "matrix",
        all_entities=named | {"atlas": "Simulated"},
        regions=tuple(f"region{number}" for number in range(1, n_regions + 1)),
        coordinates=np.random.default_rng(0).uniform((-55, -80, -10), (55, 45, 55), (n_regions, 3)),
    )
    chosen = np.arange(n_regions) < max(n_regions // 4, 2)
    if kind == "matrix":
        return regions, np.outer(chosen, chosen) & ~np.eye(n_regions, dtype=bool)
    planted = np.outer(chosen, np.equal(_METRICS, "degree"))
    return replace(regions, kind="table", columns=_METRICS), planted


def _noise(kind: str, random: np.random.Generator, n: int, shape: tuple[int, ...]) -> np.ndarray:
    """Draw ``n`` arrays of unit variance: smooth if maps, symmetric if matrices."""
    noise = random.standard_normal((n, *shape), np.float32)
    if kind == "map":
        noise = gaussian_filter(noise, (0, 0.8, 0.8, 0.8), mode="wrap")
        return noise / noise.std()
    return (noise + noise.swapaxes(1, 2)) / 2**0.5 if kind == "matrix" else noise
