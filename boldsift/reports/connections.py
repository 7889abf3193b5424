"""Pictures of region x region matrices."""

import numpy as np

from boldsift.reports.drawing import DIVERGING, Drawing, colours
from boldsift.reports.sections import Figure

_SIDE = 420
_PANEL = 300
# Horizontal axis, vertical axis, and the marks at the left and right of each view.
_VIEWS = ((0, 2, "L", "R"), (1, 2, "back", "front"), (0, 1, "L", "R"))


def _limit(values: np.ndarray, percentile: float) -> float:
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return float(np.percentile(sizes, percentile)) if sizes.size else 1.0


def matrix_figure(name: str, caption: str, matrix: np.ndarray, label: str) -> Figure:
    """Draw a matrix on a symmetric scale; missing entries are grey."""
    size = len(matrix)
    limit = _limit(matrix[~np.eye(size, dtype=bool)], 99)
    drawing = Drawing(_SIDE + 60, _SIDE + 75)
    drawing.pixels(colours(matrix, -limit, limit, DIVERGING), (40, 20, _SIDE, _SIDE))
    for region in (1, size):
        place = (region - 0.5) * _SIDE / size
        drawing.text(40 + place, 14, str(region), "middle")
        drawing.text(35, 24 + place, str(region), "end")
    drawing.text(40 + _SIDE / 2, 14, "region", "middle")
    drawing.colour_bar(_SIDE / 2 - 60, _SIDE + 35, -limit, limit, DIVERGING, label)
    return drawing.figure(name, caption)


def connectome_figure(
    name: str, caption: str, matrix: np.ndarray, coordinates: np.ndarray, n_edges: int = 200
) -> Figure:
    """Draw the strongest edges between the regions' centres, from three sides."""
    coordinates = np.asarray(coordinates, float)
    first, second = np.triu_indices(len(matrix), 1)
    placed = np.isfinite(coordinates).all(axis=1)
    weights = np.nan_to_num(matrix + matrix.T)[first, second] / 2 * (placed[first] & placed[second])
    edges = np.argsort(np.abs(weights), kind="stable")[-n_edges:]
    edges = edges[weights[edges] != 0]
    limit = _limit(weights[edges], 100)
    shades = colours(weights[edges], -limit, limit, DIVERGING)
    low, high = coordinates[placed].min(axis=0), coordinates[placed].max(axis=0)
    points = (coordinates - (low + high) / 2) * (_PANEL - 60) / max((high - low).max(), 1)
    drawing = Drawing(3 * _PANEL, _PANEL + 40)
    for panel, (across, up, left, right) in enumerate(_VIEWS):
        x, y = points[:, across] + (panel + 0.5) * _PANEL, _PANEL / 2 - points[:, up]
        dots = "".join(f"M{a:.0f} {b:.0f}h0" for a, b in zip(x[placed], y[placed], strict=True))
        drawing.shape("path", d=dots, stroke="#999", stroke_width=4, stroke_linecap="round")
        for edge, shade in zip(edges, shades, strict=True):
            ends = [first[edge], second[edge]]
            drawing.line(x[ends], y[ends], f"#{shade.tobytes().hex()}", 1.2)
        drawing.text(panel * _PANEL + 25, 22, left)
        drawing.text((panel + 1) * _PANEL - 25, 22, right, "end")
    drawing.colour_bar(1.5 * _PANEL - 100, _PANEL + 5, -limit, limit, DIVERGING, "edge weight")
    return drawing.figure(name, caption)
