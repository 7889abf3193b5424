"""The files, tables and figures of one group test of maps, edges or metrics."""

from dataclasses import replace

import numpy as np
import pandas as pd

from boldsift.dataset.cohort import FeatureSet
from boldsift.dataset.images import save_image
from boldsift.dataset.tables import write_table
from boldsift.dataset.templates import background
from boldsift.inference.analysis import score_threshold
from boldsift.inference.subnetworks import Subnetworks
from boldsift.inference.tables import (
    on_grid,
    peak_table,
    result_table,
    strongest_first,
    subnetwork_table,
)
from boldsift.inference.tfce import Tfce
from boldsift.reports.brain import statistic_slices
from boldsift.reports.connections import connectome_figure, matrix_figure
from boldsift.reports.sections import Figure, Section, Table
from boldsift.reports.statistics import metric_strips
from boldsift.stages.group_tests import GroupTest

_LISTED_P = 0.001


def _report_maps(test: GroupTest, features: FeatureSet, values: np.ndarray) -> Section:
    settings, grid, voxels = test.context.settings, features.grid, features.voxels
    assert grid is not None and voxels is not None
    options, space = settings.statistics, features.all_entities.get("space", "")
    if options.correction == "tfce":
        result = test.run(
            values, Tfce(grid.shape, voxels, options.tfce_extent, options.tfce_height)
        )
        result, more = replace(result, p_fwe=result.p_enhanced), {"tfce": result.enhanced}
        method = "threshold-free cluster enhancement"
    else:
        result, more, method = test.run(values), {}, "the maximum statistic"
    section = test.section(result, features, "voxels", method)
    if not result.tested.any():
        return section
    for path, column in test.map_paths(features, result, "statmap.nii.gz", **more).items():
        is_p = column is result.p_fdr or column is result.p_fwe
        save_image(path, on_grid(column, grid, voxels, outside=float(is_p)))
    name, found = test.name(features), test.significant(result)

    def slices(label: str, caption: str, shown: np.ndarray) -> Figure:
        volume = on_grid(shown, grid, voxels)
        return statistic_slices(
            f"{name}_{label}", caption, volume, test.symbol, 0, background(space)
        )

    if found.any():
        caption = f"Voxels with {test.criterion}."
        section.content.append(slices("significant", caption, result.statistic * found))
    section.content.append(slices("unthresholded", "The unthresholded map.", result.statistic))
    listed = found | (np.abs(result.scores) > score_threshold(test.question.hypothesis, _LISTED_P))
    caption = (
        f"Clusters of the voxels that are significant or have uncorrected p < {_LISTED_P}. The "
        f"statistics are the peak's: a cluster is a finding only with {test.criterion}."
    )
    clusters = peak_table(result, test.symbol, listed, grid, voxels, settings.atlas, space)
    section.content.append(Table(f"{name}_clusters", caption, clusters))
    return section


def _report_edges(test: GroupTest, features: FeatureSet, values: np.ndarray) -> Section:
    options, regions = test.context.settings.statistics, np.array(features.regions)
    size = len(regions)
    is_symmetric = all(
        np.allclose(matrix, matrix.T, atol=1e-5, equal_nan=True)
        for matrix in values[:3].reshape(-1, size, size)
    )
    first, second = np.triu_indices(size, 1) if is_symmetric else np.nonzero(1 - np.eye(size))
    finder = Subnetworks(first, second, score_threshold(test.question.hypothesis, options.edge_p))
    result = test.run(values.take(first * size + second, axis=1), finder)
    method = (
        "the maximum statistic and, for connected components of the edges with "
        f"p < {options.edge_p:g}, by the network-based statistic"
    )
    section = test.section(result, features, "edges", method)
    if not result.tested.any():
        return section

    def square(column: np.ndarray) -> np.ndarray:
        matrix = np.full((size, size), np.nan)
        # A directed measure has both halves, and the second line puts each in its place.
        matrix[second, first] = column
        matrix[first, second] = column
        return matrix

    for path, column in test.map_paths(features, result, "relmat.tsv").items():
        table = pd.DataFrame(square(column), columns=regions)
        table.insert(0, "Node", regions, allow_duplicates=True)
        write_table(path, table)
    name, in_subnetwork = test.name(features), result.p_enhanced <= options.alpha
    caption = "Every edge, unthresholded."
    section.content.append(
        matrix_figure(f"{name}_unthresholded", caption, square(result.statistic), test.symbol)
    )
    found = test.significant(result) | in_subnetwork
    if found.any() and features.coordinates is not None:
        caption = (
            f"The strongest edges with {test.criterion} or in a significant subnetwork, coloured "
            f"by {test.symbol}."
        )
        matrix = square(result.statistic * found)
        section.content.append(
            connectome_figure(
                f"{name}_significant", caption, matrix, features.coordinates, test.symbol
            )
        )
    ends = ("region_1", "region_2") if is_symmetric else ("source", "target")
    names = pd.DataFrame(dict(zip(ends, (regions[first], regions[second]), strict=True)))
    edges = result_table(names, result, test.symbol).assign(p_nbs=result.p_enhanced)
    edges = edges[found | (result.p_fdr <= options.alpha) | (result.enhanced != 0)]
    edge_caption = (
        f"Edges that are significant or have uncorrected p < {options.edge_p:g}. p_nbs is that of "
        "the edge's subnetwork as a whole, and says nothing of the edge alone."
    )
    subnetworks = subnetwork_table(names, result, finder)
    caption = f"Connected subnetworks of the edges with uncorrected p < {options.edge_p:g}."
    section.content += [
        Table(f"{name}_edges", edge_caption, strongest_first(edges, result)),
        Table(f"{name}_subnetworks", caption, subnetworks),
    ]
    return section


def _report_metrics(test: GroupTest, features: FeatureSet, values: np.ndarray) -> Section:
    result = test.run(values)
    section = test.section(result, features, "metrics", "the maximum statistic")
    if not result.tested.any():
        return section
    cells = pd.MultiIndex.from_product([features.regions, features.columns])
    names = cells.to_frame(name=["region", "metric"])
    name, shape = test.name(features), (len(features.regions), len(features.columns))
    caption = f"Each dot is one region's metric; red ones have {test.criterion}."
    statistics, found = result.statistic.reshape(shape), test.significant(result).reshape(shape)
    table = strongest_first(result_table(names, result, test.symbol), result)
    section.content += [
        metric_strips(f"{name}_metrics", caption, statistics, found, features.columns, test.symbol),
        Table(f"{name}_metrics", "Every metric, corrected over the whole table.", table),
    ]
    return section


REPORTERS = {"map": _report_maps, "matrix": _report_edges, "table": _report_metrics}
