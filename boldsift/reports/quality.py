"""The figures of group quality control."""

import math

import numpy as np
import pandas as pd

from boldsift.reports.canvas import as_svg, new_figure
from boldsift.reports.page import METRIC_NAMES
from boldsift.reports.sections import Figure

_PANELS_IN_A_ROW = 4


def quality_figure(metrics: pd.DataFrame) -> Figure:
    """Draw a histogram of each measure; the column ``included`` sets the colour."""
    names = metrics.columns.drop("included")
    n_rows = math.ceil(len(names) / _PANELS_IN_A_ROW)
    figure = new_figure(9.5, 1.9 * n_rows + 0.3)
    for index, name in enumerate(names):
        axes = figure.add_subplot(n_rows, _PANELS_IN_A_ROW, index + 1)
        bins = np.histogram_bin_edges(metrics[name].dropna().round(9), 15)
        # The included are drawn over everyone, which stacks the rest on top of them.
        for people, colour, label in (
            (metrics, "#c0392b", "left out"),
            (metrics[metrics["included"]], "#4a86b8", "included"),
        ):
            values = people[name].dropna().round(9)
            axes.stairs(np.histogram(values, bins)[0], bins, fill=True, color=colour, label=label)
        axes.set(xlabel=METRIC_NAMES[name], ylabel="" if index % _PANELS_IN_A_ROW else "people")
        axes.locator_params(axis="x", nbins=3)
        axes.locator_params(axis="y", nbins=3, integer=True)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return as_svg(figure, "quality", "The quality measures across people.")


def motion_effect_figure(name: str, r: np.ndarray, distance: np.ndarray | None) -> Figure:
    """Draw each connection's correlation with motion, against its length where that is known."""
    figure = new_figure(6, 3)
    axes = figure.add_subplot()
    label = "correlation of mean FD with connectivity"
    if distance is None:
        axes.stairs(*np.histogram(r, 50), fill=True, color="#4a86b8")
        axes.axvline(0, color="black", linewidth=0.8)
        axes.set(xlabel=label, ylabel="connections")
    else:
        known = np.isfinite(distance)
        counts, across, up = np.histogram2d(distance[known], r[known], 40)
        box = across[0], across[-1], up[0], up[-1]
        image = axes.imshow(counts.T, "Blues", origin="lower", extent=box, aspect="auto")
        figure.colorbar(image, label="connections")
        slope, level = np.polyfit(distance[known], r[known], 1)
        axes.axhline(0, color="black", linewidth=0.8)
        axes.plot(box[:2], level + slope * np.array(box[:2]), color="#c0392b")
        axes.set(xlabel="distance between regions (mm)", ylabel=label.replace(" with", "\nwith"))
    caption = (
        "How each connection follows head motion across people. Well-denoised data is centred on "
        "zero."
    ) + " Its trend with distance, in red, is level." * (distance is not None)
    return as_svg(figure, name, caption)
