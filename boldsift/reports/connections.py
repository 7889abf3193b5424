"""Pictures of region x region matrices."""

import numpy as np

from boldsift.reports.drawing import DIVERGING, Drawing, Stops, colours, ticks
from boldsift.reports.sections import Figure

_SIDE = 420
_PANEL = 300
# Horizontal axis, vertical axis, and the words at the left, middle and right of each view.
_VIEWS = (
    (0, 2, ("L", "from behind", "R")),
    (1, 2, ("P", "from the right", "A")),
    (0, 1, ("L", "from above", "R")),
)


def _scale(values: np.ndarray, percentile: float) -> tuple[float, float, Stops]:
    """A scale that is white at 0, without its blue half if no value is negative."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    limit = float(np.percentile(sizes, percentile)) if sizes.size else 1.0
    return (-limit, limit, DIVERGING) if (values < 0).any() else (0, limit, DIVERGING[2:])


def matrix_figure(
    name: str, caption: str, matrix: np.ndarray, label: str, axis: str = "region"
) -> Figure:
    """Draw a matrix; missing entries are grey."""
    size = len(matrix)
    scale = _scale(matrix[~np.eye(size, dtype=bool)], 99)
    drawing = Drawing(_SIDE + 80, _SIDE + 85)
    drawing.pixels(colours(matrix, *scale), (40, 36, _SIDE, _SIDE))
    for region in ticks(size):
        place = (region - 0.5) * _SIDE / size
        drawing.text(40 + place, 30, str(region), "middle")
        drawing.text(35, 40 + place, str(region), "end")
    drawing.text(40 + _SIDE / 2, 14, axis, "middle")
    drawing.colour_bar(*scale, label)
    return drawing.figure(name, caption)


def connectome_figure(
    name: str,
    caption: str,
    matrix: np.ndarray,
    coordinates: np.ndarray,
    label: str,
    n_edges: int = 200,
) -> Figure:
    """Draw the strongest edges between the regions' centres, from three sides.

    An edge of a directed measure is drawn with the stronger of its two directions.
    """
    coordinates = np.asarray(coordinates, float)
    first, second = np.triu_indices(len(matrix), 1)
    placed = np.isfinite(coordinates).all(axis=1)
    forth, back = np.nan_to_num([matrix[first, second], matrix[second, first]])
    weights = np.where(np.abs(forth) >= np.abs(back), forth, back) * placed[first] * placed[second]
    edges = np.argsort(np.abs(weights), kind="stable")[-n_edges:]
    edges = edges[weights[edges] != 0]
    scale = _scale(weights[edges], 100)
    shades = colours(weights[edges], *scale)
    low, high = coordinates[placed].min(axis=0), coordinates[placed].max(axis=0)
    points = (coordinates - (low + high) / 2) * (_PANEL - 60) / max((high - low).max(), 1)
    drawing = Drawing(3 * _PANEL, _PANEL + 40)
    for panel, (across, up, words) in enumerate(_VIEWS):
        x, y = points[:, across] + (panel + 0.5) * _PANEL, _PANEL / 2 - points[:, up]
        dots = "".join(f"M{a:.0f} {b:.0f}h0" for a, b in zip(x[placed], y[placed], strict=True))
        drawing.shape("path", d=dots, stroke="#999", stroke_width=4, stroke_linecap="round")
        for edge, shade in zip(edges, shades, strict=True):
            ends = [first[edge], second[edge]]
            drawing.line(x[ends], y[ends], f"#{shade.tobytes().hex()}", 1.2)
        for share, word in zip((0.15, 0.5, 0.85), words, strict=True):
            drawing.text((panel + share) * _PANEL, 18, word, "middle")
    drawing.colour_bar(*scale, label)
    return drawing.figure(name, caption)
