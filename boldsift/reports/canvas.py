"""Matplotlib figures in the reports' style, without pyplot and its global state."""

import io
import warnings
from typing import TYPE_CHECKING, Any

from boldsift.reports.sections import Figure

if TYPE_CHECKING:
    import matplotlib.figure

_STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "boldsift",
}


def new_figure(width: float = 8, height: float = 3) -> "matplotlib.figure.Figure":
    """Start a figure of this size in inches. Dollar signs in its text stay as they are.

    A logarithmic axis therefore needs plain tick labels, such as ``ScalarFormatter``'s.
    """
    import matplotlib.figure

    matplotlib.rcParams.update(_STYLE)
    return matplotlib.figure.Figure((width, height), layout="constrained")


def as_svg(figure: "matplotlib.figure.Figure", name: str, caption: str) -> Figure:
    """Render a chart of lines, bars and a few thousand points at most."""
    svg = io.StringIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(svg, format="svg", dpi=110, metadata={"Date": None})
    return Figure(name, caption, svg.getvalue())
