"""A picture of the group statistics of regional metrics."""

from collections.abc import Sequence

import numpy as np

from boldsift.reports.drawing import Drawing
from boldsift.reports.sections import Figure

_LEFT, _WIDTH, _ROW = 150, 520, 28


def metric_strips(
    name: str,
    caption: str,
    statistics: np.ndarray,
    significant: np.ndarray,
    metrics: Sequence[str],
    label: str,
) -> Figure:
    """Draw regions x metrics statistics as a row of dots for each metric, red if significant."""
    known = np.isfinite(statistics)
    high = np.ceil(np.abs(statistics[known]).max(initial=4) / 4) * 4
    low = -high if (statistics < 0).any() else 0
    bottom = _ROW * len(metrics) + 10
    drawing = Drawing(_LEFT + _WIDTH + 30, bottom + 42)
    for tick in np.linspace(low, high, 5):
        x = _LEFT + _WIDTH * (tick - low) / (high - low)
        drawing.line(np.array([x, x]), np.array([10, bottom]), "#ddd" if tick else "#555")
        drawing.text(x, bottom + 15, f"{tick:g}", "middle")
    drawing.text(_LEFT + _WIDTH / 2, bottom + 34, label, "middle")
    across = _LEFT + _WIDTH * (statistics - low) / (high - low)
    spread = (np.arange(len(statistics)) + 0.5) / len(statistics) - 0.5
    for row, metric in enumerate(metrics):
        middle = 10 + _ROW * (row + 0.5)
        drawing.text(_LEFT - 10, middle + 4, metric.replace("_", " "), "end")
        if not known[:, row].any():
            drawing.text(_LEFT + 6, middle + 4, "not tested", fill="#777")
        for chosen, colour in ((~significant[:, row], "#8a94a0"), (significant[:, row], "#c8202c")):
            shown = chosen & known[:, row]
            places = zip(across[shown, row], middle + 0.6 * _ROW * spread[shown], strict=True)
            dots = "".join(f"M{x:.1f} {y:.1f}h0" for x, y in places)
            drawing.shape("path", d=dots, stroke=colour, stroke_width=5, stroke_linecap="round")
    return drawing.figure(name, caption)
