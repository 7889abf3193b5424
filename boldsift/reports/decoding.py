"""The report's sections on decoding, beyond those that it shares with group prediction."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from boldsift.dataset.names import safe_label
from boldsift.dataset.templates import background
from boldsift.dataset.volumes import Volume
from boldsift.inference.clusters import cluster_table
from boldsift.reports.brain import statistic_slices
from boldsift.reports.sections import Figure, Section, Table
from boldsift.reports.validation_figures import size_figure

Atlases = Sequence[str | Path]

_SHOWN_PERCENT = 5
_MOST_FIGURES = 12
_MOST_CLUSTERS = 10


def _shown_above(values: np.ndarray) -> float:
    """The level that only the highest few percent of a map's voxels pass."""
    inside = values[values != 0]
    return float(np.nextafter(np.percentile(inside, 100 - _SHOWN_PERCENT), 0)) if inside.size else 0


def samples_section(rows: pd.DataFrame, kind: str, n_voxels: int) -> Section:
    """Say what was decoded."""
    n_people, kind = rows["participant_id"].nunique(), kind.replace("-", " ")
    counts = rows.groupby("condition", as_index=False).agg(
        samples=("run", "size"), runs=("run", "nunique")
    )
    section = Section("Decoding samples")
    section.content += [
        f"There are {len(rows):,} samples ({kind}) of {len(counts)} conditions in {n_voxels:,} "
        f"voxels, from {rows['run'].nunique():,} runs{f' of {n_people} people' * (n_people > 1)}. "
        f"Chance is a balanced accuracy of {1 / len(counts):.3g}.",
        Table("conditions", "The samples of each condition.", counts),
    ]
    section.methods = (
        f"Decoding used {kind}, estimated together with drift and confounds, and centred and "
        f"scaled within each run. Whole {'people' if n_people > 1 else 'runs'} were held out."
    )
    return section


def size_section(sizes: pd.DataFrame, n_classes: int) -> Section:
    """Draw the score against the number of voxels."""
    text = "For comparison, ridge on the voxels with the highest ANOVA F in each training fold."
    table = Table("anova_against_size", "The points of that figure.", sizes)
    figure = replace(size_figure(sizes, n_classes), name=table.name)
    return Section("Decoding with fewer voxels", [text, figure, table])


def pattern_section(
    maps: Mapping[str, Volume], lag: float, atlases: Atlases, space: str
) -> Section:
    """Draw each condition's pattern, and list its regions."""
    section = Section("Decoding patterns")
    section.content.append(
        "Each map is the correlation of a condition's held-out score with each voxel's samples, "
        f"at a lag of {lag:g} s. The strongest {_SHOWN_PERCENT}% of voxels are shown. This is no "
        "test of significance, and means nothing if decoding is at chance."
    )
    if len(maps) == 2:
        first, second = maps
        section.content.append(f"The pattern of {second} is that of {first} with its sign turned.")
    tables, n_drawn = [], 1 if len(maps) == 2 else _MOST_FIGURES
    for name, pattern in maps.items():
        threshold = _shown_above(np.abs(pattern.data))
        clusters = cluster_table(pattern, threshold, atlases, space).head(_MOST_CLUSTERS)
        clusters.insert(0, "condition", name)
        tables.append(clusters)
        if len(tables) <= n_drawn:
            label, caption = f"pattern_{safe_label(name)}", f"The pattern of {name}."
            section.content.append(
                statistic_slices(label, caption, pattern, "r", threshold, background(space))
            )
    if len(maps) > _MOST_FIGURES:
        section.notices.append(f"Only the first {_MOST_FIGURES} patterns are drawn; all are saved.")
    regions = pd.concat(tables).sort_values("cluster", kind="stable")
    caption = f"Up to {_MOST_CLUSTERS} clusters of each pattern, the strongest peaks first."
    section.content.append(Table("pattern_regions", caption, regions))
    return section


def selection_figure(frequency: Volume, space: str) -> Figure:
    """Draw how often each voxel was selected."""
    caption = "How often the primary selector kept each voxel."
    return statistic_slices("selection", caption, frequency, "share of folds", 0, background(space))


def searchlight_section(
    accuracy: Volume, chance: float, radius: float, atlases: Atlases, space: str
) -> Section:
    """Draw every sphere's accuracy, and list the regions of the best."""
    threshold = max(_shown_above(accuracy.data), chance)
    caption = f"Held-out balanced accuracy within {radius:g} mm. Chance is {chance:.3g}."
    content: list[str | Figure | Table] = [
        statistic_slices(
            "searchlight", caption, accuracy, "balanced accuracy", 0, background(space)
        ),
        Table(
            "searchlight_regions",
            f"Clusters above {threshold:.2f}. A peak is the best of many spheres, and optimistic.",
            cluster_table(accuracy, threshold, atlases, space).drop(columns="sign"),
        ),
    ]
    methods = f"A searchlight fitted a ridge classifier within {radius:g} mm of each voxel."
    return Section("Searchlight", content, methods=methods)
