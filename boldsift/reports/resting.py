"""Charts of denoising, graph metrics and modules, drawn without matplotlib."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from boldsift.features.connectivity import connectivity_matrix
from boldsift.reports.drawing import Drawing
from boldsift.reports.sections import Figure

_BLUE, _GREY = "#2152a0", "#999"
_WIDTH, _CELL_HEIGHT = 840, 135


@dataclass(frozen=True)
class _Panel:
    title: str
    x: np.ndarray
    lines: Mapping[str, np.ndarray]
    """The y values under their colour."""
    top: float | None = None
    """Makes the y axis run from 0 to this."""


def denoising_figure(before: np.ndarray, after: np.ndarray) -> Figure:
    """Compare the correlations among a sample of voxels before and after denoising."""
    edges = np.linspace(-1, 1, 51)
    pairs = np.triu_indices(before.shape[1], 1)
    lines = {
        colour: 100
        * np.histogram(connectivity_matrix(series).values[pairs], edges)[0]
        / len(pairs[0])
        for colour, series in ((_GREY, before), (_BLUE, after))
    }
    panel = _Panel("% of pairs of voxels", (edges[1:] + edges[:-1]) / 2, lines)
    drawing = Drawing(460, 200)
    _draw(drawing, panel, "correlation", (0, 0, 460, 200), (-1, 1))
    drawing.text(72, 42, "before", fill=_GREY)
    drawing.text(72, 58, "after", fill=_BLUE)
    drawing.line(np.array([254, 254]), np.array([24, 164]), "#ddd")
    drawing.text(254, 178, "0", "middle")
    caption = "Correlations between voxels across the brain. Denoising should centre them near 0."
    return drawing.figure("denoising", caption)


def node_figure(name: str, caption: str, metrics: Mapping[str, np.ndarray]) -> Figure:
    """Draw each metric along the atlas's regions; a missing value leaves a gap."""
    panels = [
        _Panel(title.replace("_", " "), np.arange(1.0, len(values) + 1), {_BLUE: values})
        for title, values in metrics.items()
    ]
    return _grid(panels, "region", 2).figure(name, caption)


def sweep_figure(name: str, caption: str, curves: pd.DataFrame, kind: str) -> Figure:
    """Draw each column against the ``threshold`` column."""
    thresholds = curves["threshold"].to_numpy(float)
    panels = [
        _Panel(column.replace("_", " "), thresholds, {_BLUE: curves[column].to_numpy(float)})
        for column in curves.columns.drop("threshold")
    ]
    return _grid(panels, kind, 4).figure(name, caption)


def stability_figure(name: str, caption: str, sizes: np.ndarray) -> Figure:
    """Draw each module's size, from the step that added it; at most the first 40."""
    steps = np.arange(1.0, len(sizes) + 1)
    panels = [
        _Panel(
            f"regions in module {k + 1}",
            steps,
            {_BLUE: np.where(steps > k, size, np.nan)},
            size.max(),
        )
        for k, size in enumerate(sizes.T[:40])
    ]
    return _grid(panels, "number of modules", 4).figure(name, caption)


def _grid(panels: Sequence[_Panel], x_label: str, n_columns: int) -> Drawing:
    drawing = Drawing(_WIDTH, -(-len(panels) // n_columns) * _CELL_HEIGHT)
    width = _WIDTH / n_columns
    for index, panel in enumerate(panels):
        row, column = divmod(index, n_columns)
        cell = (column * width, row * _CELL_HEIGHT, width, _CELL_HEIGHT)
        _draw(drawing, panel, x_label, cell, (panel.x[0], panel.x[-1]))
    return drawing


def _draw(
    drawing: Drawing,
    panel: _Panel,
    x_label: str,
    cell: tuple[float, float, float, float],
    x_range: tuple[float, float],
) -> None:
    left, right = cell[0] + 62, cell[0] + cell[2] - 14
    top, bottom = cell[1] + 24, cell[1] + cell[3] - 36
    values = np.concatenate(list(panel.lines.values()))
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if len(values) else (0, 1)
    if panel.top is not None:
        low, high = 0, panel.top
    elif np.isclose(low, high):
        low, high = min(low, 0), max(high, 0) or 1
    drawing.line(np.array([left, left, right]), np.array([top, bottom, bottom]), "#444")
    drawing.text(left, top - 9, panel.title)
    drawing.text(left - 5, top + 6, f"{high:.3g}", "end")
    drawing.text(left - 5, bottom + 2, f"{low:.3g}", "end")
    drawing.text(left, bottom + 14, f"{x_range[0]:g}", "middle")
    drawing.text(right, bottom + 14, f"{x_range[1]:g}", "middle")
    drawing.text((left + right) / 2, bottom + 28, x_label, "middle", "#666")
    x = np.interp(panel.x, x_range, [left, right])
    for colour, line in panel.lines.items():
        y, known = np.interp(line, [low, high], [bottom, top]), np.isfinite(line)
        ends = np.flatnonzero(np.diff(known, prepend=False, append=False))
        for start, stop in ends.reshape(-1, 2):
            if stop - start == 1:
                drawing.shape("circle", cx=float(x[start]), cy=float(y[start]), r=1.5, fill=colour)
            else:
                drawing.line(x[start:stop], y[start:stop], colour, 1.3)
