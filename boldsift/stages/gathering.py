"""Reading one feature family of a whole cohort into one matrix."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path

import numpy as np

from boldsift.dataset.cohort import Cohort, FeatureSet
from boldsift.dataset.files import write_rows
from boldsift.dataset.images import load_image, read_header
from boldsift.dataset.tables import read_numbers
from boldsift.parallel import thread_map
from boldsift.reports.sections import Outcome
from boldsift.stages.context import Context

WeightedPaths = tuple[tuple[Path, int], ...]

_LARGEST_CORRELATION = 1 - 1e-7


def _mean(arrays: Iterable[tuple[np.ndarray, int]], shape: tuple[int, ...]) -> np.ndarray:
    """Average over the runs that have a value; NaN where none has."""
    total, weights = np.zeros(shape), np.zeros(shape)
    for array, weight in arrays:
        is_known = np.isfinite(array)
        total += np.where(is_known, array, 0) * weight
        weights += is_known * weight
    return np.divide(total, weights, out=np.full(shape, np.nan), where=weights > 0)


def _maps(path: Path, features: FeatureSet, people: Sequence[WeightedPaths]) -> FeatureSet:
    grid = read_header(next(own for own in people if own)[0][0]).grid
    n_voxels = math.prod(grid.shape)

    def read(own: WeightedPaths) -> tuple[np.ndarray, np.ndarray]:
        maps = [load_image(file).resampled(grid, 0).data.ravel() for file, _ in own]
        is_covered = reduce(np.logical_or, (m != 0 for m in maps), np.zeros(n_voxels, bool))
        values = (np.where(inside == 0, np.nan, inside) for inside in (m[is_covered] for m in maps))
        mean = _mean(zip(values, (w for _, w in own), strict=True), (is_covered.sum(),))
        return np.packbits(is_covered), mean.astype(np.float32)

    packed = thread_map(read, people)
    voxels = np.flatnonzero(np.unpackbits(np.bitwise_or.reduce([bits for bits, _ in packed])))

    def rows() -> Iterable[np.ndarray]:
        for bits, values in packed:
            row = np.full(len(voxels), np.nan, np.float32)
            row[np.unpackbits(bits)[voxels] > 0] = values
            yield row

    write_rows(path, rows(), (len(people), len(voxels)))
    return replace(features, values=path, grid=grid, voxels=voxels)


def _tables(path: Path, features: FeatureSet, people: Sequence[WeightedPaths]) -> FeatureSet:
    is_matrix = features.kind == "matrix"
    is_correlation = features.all_entities.get("stat") == "pearsoncorrelation"
    regions: dict[str, None] = {}
    columns: dict[str, None] = {}
    tables = []
    for own in people:
        tables.append(
            [(read_numbers(file, True).astype(np.float32), weight) for file, weight in own]
        )
        for table, _ in tables[-1]:
            regions |= dict.fromkeys(table.index)
            columns |= dict.fromkeys(table.columns)
    shape = len(regions), len(columns)

    def row(own: list) -> np.ndarray:
        # By name, so that a person who lacks a region does not shift the others.
        runs = [
            (t.reindex(list(regions), columns=list(columns)).to_numpy(float), w) for t, w in own
        ]
        if not is_correlation or len(runs) < 2:
            return _mean(runs, shape)
        fisher = [(np.arctanh(r * _LARGEST_CORRELATION), weight) for r, weight in runs]
        return np.tanh(_mean(fisher, shape)) / _LARGEST_CORRELATION

    write_rows(path, map(row, tables), (len(people), shape[0] * shape[1]))
    coordinates = np.array(features.metadata.get("Coordinates") or [], float)
    return replace(
        features,
        values=path,
        regions=tuple(regions),
        columns=() if is_matrix else tuple(columns),
        coordinates=coordinates if len(coordinates) == len(regions) else None,
    )


def gather_features(
    context: Context, features: FeatureSet, people: tuple[WeightedPaths, ...]
) -> Outcome:
    """Average each person's runs. Nothing is shared between people but the list of columns."""
    if features.kind == "arrays":
        return Outcome(replace(features, files=tuple(tuple(f for f, _ in own) for own in people)))
    read = _maps if features.kind == "map" else _tables
    return Outcome(read(context.scratch / "values.npy", features, people))


def join_features(context: Context, cohort: Cohort, features: tuple[FeatureSet, ...]) -> Outcome:
    """Give the cohort its features."""
    return Outcome(replace(cohort, features=features))
