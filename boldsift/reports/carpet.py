"""A run at a glance: head motion above the signal of voxels across the brain."""

import numpy as np

from boldsift.dataset.confounds import Confounds
from boldsift.reports.drawing import GREYS, Drawing, colours, ticks
from boldsift.reports.sections import Figure

_LEFT, _WIDTH, _TRACE, _CARPET = 60, 880, 62, 220
_AXIS_COLOURS = ("#c0392b", "#27864a", "#2166ac")
_PANELS = (
    ("Shift (mm)", ("trans_x", "trans_y", "trans_z"), 1.0),
    ("Turn (degrees)", ("rot_x", "rot_y", "rot_z"), 180 / np.pi),
    ("Framewise displacement (mm)", ("framewise_displacement",), 1.0),
    ("DVARS (standardised)", ("std_dvars",), 1.0),
)


def _trace(drawing: Drawing, top: int, label: str, values: np.ndarray) -> None:
    low, high = min(np.nanmin(values), 0), max(np.nanmax(values), 0.1)
    x = _LEFT + (np.arange(len(values)) + 0.5) * _WIDTH / len(values)
    drawing.text(_LEFT, top + 14, label)
    top += 18
    drawing.shape("rect", x=_LEFT, y=top, width=_WIDTH, height=_TRACE, fill="#f4f4f4")
    drawing.text(_LEFT - 5, top + 10, f"{high:.2f}", "end")
    drawing.text(_LEFT - 5, top + _TRACE, f"{low:.2f}", "end")
    shades = _AXIS_COLOURS if values.shape[1] == 3 else ("#222",)
    for axis, (column, shade) in enumerate(zip(values.T, shades, strict=True)):
        known = np.isfinite(column)
        drawing.line(x[known], top + _TRACE * (high - column[known]) / (high - low), shade)
        if len(shades) == 3:
            drawing.text(_LEFT + _WIDTH - 50 + 20 * axis, top - 4, "xyz"[axis], fill=shade)


def carpet_figure(scores: np.ndarray, confounds: Confounds | None) -> Figure:
    """Draw volumes x voxels z scores under whichever motion traces the confounds hold."""
    traces = [
        (label, confounds.table[list(names)].to_numpy() * unit)
        for label, names, unit in _PANELS
        if confounds and set(names) <= set(confounds.table.dropna(axis=1, how="all"))
    ]
    top = len(traces) * (_TRACE + 22)
    drawing = Drawing(_LEFT + _WIDTH + 20, top + _CARPET + 55)
    for index, (label, values) in enumerate(traces):
        _trace(drawing, index * (_TRACE + 22), label, values)
    rows = scores[:, np.linspace(0, scores.shape[1] - 1, 2 * _CARPET).astype(int)].T
    drawing.text(_LEFT, top + 14, "Detrended signal of voxels (black -2 SD, white +2 SD)")
    drawing.pixels(colours(rows, -2, 2, GREYS)[..., 0], (_LEFT, top + 18, _WIDTH, _CARPET))
    drawing.text(_LEFT - 5, top + 30, "top", "end")
    drawing.text(_LEFT - 5, top + 18 + _CARPET, "bottom", "end")
    for volume in ticks(len(scores)):
        x = _LEFT + (volume - 0.5) * _WIDTH / len(scores)
        drawing.text(x, top + _CARPET + 33, str(volume), "middle")
    drawing.text(_LEFT + _WIDTH / 2, top + _CARPET + 49, "volume", "middle")
    caption = (
        "Head motion and the carpet plot, before denoising. Vertical bands that line up with "
        "motion are artefacts. Volumes before the steady state are plain grey."
    )
    return drawing.figure("carpet", caption)
