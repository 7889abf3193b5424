"""One self-contained HTML page from sections."""

import base64
import math
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from boldsift import __version__
from boldsift.reports.sections import Figure, Section, Table

ROWS_SHOWN = 100
METRIC_NAMES = {
    "mean_fd": "mean FD (mm)",
    "max_translation": "largest shift (mm)",
    "max_rotation": "largest turn (°)",
    "tsnr": "temporal SNR",
    "coverage": "brain covered",
    "template_correlation": "T1w to template",
    "registration_quality": "BOLD registration",
    "retained_minutes": "minutes retained",
    "degrees_of_freedom": "degrees of freedom",
    "uncovered_regions": "uncovered regions",
    "mean_connectivity": "mean connectivity",
}


def _address(figure: Figure) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(figure.svg.encode()).decode()}"


def _cell(value: Any) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "n/a"
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return str(value)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"address": _address, "cell": _cell}
    environment.tests["table"] = lambda item: isinstance(item, Table)
    return environment.from_string(Path(__file__).with_name("page.html").read_text("utf-8"))


def render_page(title: str, chapters: Mapping[str, Sequence[Section]]) -> str:
    """Render sections under their chapters' titles, and end with the methods paragraph."""
    every_section = [section for sections in chapters.values() for section in sections]
    methods = " ".join(dict.fromkeys(filter(None, (section.methods for section in every_section))))
    shown = {
        name: [section for section in sections if section.content or section.notices]
        for name, sections in chapters.items()
    }
    return _template().render(
        title=title, chapters=shown, methods=methods, version=__version__, rows_shown=ROWS_SHOWN
    )
