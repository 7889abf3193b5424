"""Where in the brain a model looks: its patterns and its selections, as files and figures."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from boldsift.dataset.cohort import FeatureSet
from boldsift.dataset.images import save_image
from boldsift.dataset.names import safe_label, stem
from boldsift.dataset.tables import write_table
from boldsift.dataset.templates import background
from boldsift.inference.clusters import cluster_table
from boldsift.inference.tables import on_grid
from boldsift.reports.brain import statistic_slices
from boldsift.reports.connections import connectome_figure, matrix_figure
from boldsift.reports.sections import Figure, Section, Table
from boldsift.validation.model import Member, estimator_of

Content = list[Figure | Table]

_SHOWN_PERCENTILE = 97
_LISTED = 10
_PATTERN = "Haufe pattern"
_FREQUENCY = "Share of folds that selected it"


def _map(
    path: Path, values: np.ndarray, features: FeatureSet, label: str, atlases: Sequence[str | Path]
) -> Content:
    assert features.grid is not None and features.voxels is not None
    volume, space = on_grid(values, features.grid, features.voxels), features.all_entities["space"]
    save_image(path.with_name(f"{path.name}_statmap.nii.gz"), volume)
    threshold = float(np.percentile(np.abs(values), _SHOWN_PERCENTILE))
    caption = f"{label}: the strongest {100 - _SHOWN_PERCENTILE}% of voxels."
    if label == _FREQUENCY:
        threshold, caption = 0.5, "Voxels that more than half of the folds selected."
    clusters = cluster_table(volume, threshold, atlases, space, min_voxels=2)
    write_table(path.with_name(f"{path.name}_clusters.tsv"), clusters)
    listed = f"The strongest clusters of that map, of {len(clusters):,} in all."
    return [
        statistic_slices(path.name, caption, volume, label, threshold, background(space)),
        Table(path.name, listed, clusters.head(_LISTED)),
    ]


def _names(features: FeatureSet, columns: np.ndarray) -> pd.DataFrame:
    """Say what each of a family's ``columns`` is."""
    if features.kind == "map":
        assert features.grid is not None and features.voxels is not None
        indices = np.transpose(np.unravel_index(features.voxels[columns], features.grid.shape))
        return pd.DataFrame(features.grid.to_world(indices).round().astype(int), columns=[*"xyz"])
    if features.kind == "arrays":
        return pd.DataFrame({"feature": columns + 1})
    axes = {"region": features.regions, "metric": features.columns}
    if features.kind == "matrix":
        axes = {"region_1": features.regions, "region_2": features.regions}
    return pd.MultiIndex.from_product([*axes.values()])[columns].to_frame(False, [*axes])


def _strongest(features: FeatureSet, values: np.ndarray, path: Path, label: str) -> Table:
    order = np.argsort(-np.abs(values), kind="stable")[: min(_LISTED, np.count_nonzero(values))]
    rows = _names(features, order).assign(value=values[order])
    return Table(path.name, f"{label}: the largest values.", rows)


def _matrix(path: Path, values: np.ndarray, features: FeatureSet, label: str) -> Content:
    regions = features.regions
    matrix = values.reshape(len(regions), -1)
    edges = (matrix * (1 - np.eye(len(regions)))).ravel()
    if not np.tril(matrix, -1).any():
        matrix = matrix + np.triu(matrix, 1).T
    table = pd.DataFrame(matrix, columns=list(regions))
    table.insert(0, "Node", regions, allow_duplicates=True)
    write_table(path.with_name(f"{path.name}_relmat.tsv"), table)
    if features.coordinates is None:
        figure = matrix_figure(path.name, f"{label}: every edge.", matrix, label)
    else:
        caption = f"{label}: the strongest edges."
        figure = connectome_figure(path.name, caption, matrix, features.coordinates, label, 100)
    return [figure, _strongest(features, edges, path, label)]


def _content(
    path: Path, values: np.ndarray, features: FeatureSet, label: str, atlases: Sequence[str | Path]
) -> Content:
    if features.kind == "map":
        return _map(path, values, features, label, atlases)
    if features.kind == "matrix":
        return _matrix(path, values, features, label)
    names = _names(features, np.arange(len(values)))
    write_table(path.with_name(f"{path.name}_metrics.tsv"), names.assign(value=values))
    return [_strongest(features, values, path, label)]


def _rules(member: Member, features: FeatureSet, target: str) -> Content:
    if not hasattr(estimator := estimator_of(member.learner), "rules"):
        return []
    names = None
    if member.selected is not None:
        parts = _names(features, member.selected).astype(str).to_numpy()
        names = [f"[{', '.join(row)}]" for row in parts]
    rows = pd.DataFrame({"rule": estimator.rules(names, target)})
    return [Table(f"{member.name}_rules", "The final model's rules, in standard deviations.", rows)]


def pattern_section(
    folder: Path,
    features: FeatureSet,
    member: Member,
    frequency: np.ndarray | None,
    targets: Sequence[str],
    atlases: Sequence[str | Path],
) -> Section:
    """Write one family's maps into ``folder``. ``targets`` names each of the model's scores."""
    assert member.pattern is not None
    section = Section(f"Where the model looks: {features.title}")
    pointed_to = targets[0] if len(targets) == 1 else "the class that it is named after"
    section.content.append(
        "A Haufe pattern is each feature's covariance with the score of a model fitted on "
        f"everyone; it is positive where a high value points to {pointed_to}. It is no test: a "
        "model that scores chance has a pattern too."
    )
    if features.kind == "arrays":
        section.content.append(
            "These features are the betas or connections of the saved model's own ICA, in its "
            "order. Their numbers are not those of the components under Group ICA."
        )
    for target, pattern in zip(targets, member.pattern, strict=True):
        term = {"term": safe_label(target)} if len(targets) > 1 else {}
        path = folder / stem(features.entities | term | {"stat": "pattern"})
        label = f"{_PATTERN} of {target}" if term else _PATTERN
        section.content += _content(path, pattern, features, label, atlases)
    if frequency is not None and features.kind != "arrays":
        path = folder / stem(features.entities | {"stat": "selection"})
        section.content += _content(path, frequency, features, _FREQUENCY, atlases)
    section.content += _rules(member, features, targets[0])
    return section
