"""Small SVG drawings made directly. They take milliseconds, so every run can have them."""

import base64
import io
from html import escape

import numpy as np
from PIL import Image

from boldsift.reports.sections import Figure
from boldsift.reports.wording import shortened

Stops = tuple[tuple[int, int, int], ...]

DIVERGING: Stops = ((33, 82, 160), (120, 180, 215), (247, 247, 247), (240, 150, 115), (170, 20, 40))
COLD_HOT: Stops = ((170, 255, 255), (30, 90, 255), (45, 45, 45), (235, 45, 20), (255, 255, 110))
HEAT: Stops = ((30, 10, 70), (130, 35, 110), (225, 85, 50), (250, 190, 50), (252, 255, 190))
GREYS: Stops = ((0, 0, 0), (255, 255, 255))


def colours(values: np.ndarray, low: float, high: float, stops: Stops) -> np.ndarray:
    """Map values to RGB bytes, along a last axis. NaN is mid grey."""
    steps = np.linspace(0, len(stops) - 1, 255)
    ramp = [np.interp(steps, range(len(stops)), channel) for channel in np.transpose(stops)]
    table = np.vstack([np.transpose(ramp), [150, 150, 150]]).round().astype(np.uint8)
    position = np.clip((values - low) / ((high - low) or 1), 0, 1) * 254 + 0.5
    return table[np.nan_to_num(position, nan=255).astype(int)]


def ticks(count: int) -> np.ndarray:
    """Up to six whole numbers that spread from 1 to ``count``."""
    return np.unique(np.linspace(1, count, 6).round().astype(int))


class Drawing:
    """An SVG picture, built from shapes in pixel coordinates."""

    def __init__(self, width: float, height: float, dark: bool = False) -> None:
        self.width, self.height = width, height
        self.ink = "#fff" if dark else "#222"
        self._shapes: list[str] = []
        self.shape("rect", width=width, height=height, fill="#000" if dark else "#fff")

    def shape(self, tag: str, text: str = "", /, **attributes: object) -> None:
        """Add any element; underscores in attribute names become hyphens."""
        listed = " ".join(
            f'{name.replace("_", "-")}="{round(value, 2) if isinstance(value, float) else value}"'
            for name, value in attributes.items()
        )
        self._shapes.append(f"<{tag} {listed}>{escape(text)}</{tag}>")

    def text(self, x: float, y: float, text: str, anchor: str = "start", fill: str = "") -> None:
        """Write text with its baseline at ``y``."""
        self.shape("text", text, x=x, y=y, text_anchor=anchor, fill=fill or self.ink)

    def line(self, x: np.ndarray, y: np.ndarray, colour: str, width: float = 1) -> None:
        """Join points."""
        points = " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(x.tolist(), y.tolist(), strict=True))
        self.shape("polyline", points=points, fill="none", stroke=colour, stroke_width=width)

    def pixels(
        self, rgb: np.ndarray, box: tuple[float, float, float, float], photo: bool = False
    ) -> None:
        """Stretch RGB bytes over ``box``: left, top, width, height."""
        kind, content = "jpeg" if photo else "png", io.BytesIO()
        Image.fromarray(rgb).save(content, kind, quality=88, subsampling=0, compress_level=1)
        self.shape(
            "image",
            **dict(zip(("x", "y", "width", "height"), box, strict=True)),
            preserveAspectRatio="none",
            style="image-rendering:" + ("auto" if photo else "pixelated"),
            href=f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}",
        )

    def colour_bar(self, low: float, high: float, stops: Stops, label: str) -> None:
        """Draw a bar with its limits and ``label`` in the lowest 40 pixels."""
        x, y = self.width / 2 - 100, self.height - 34
        self.pixels(colours(np.linspace(0, 1, 100)[None], 0, 1, stops), (x, y, 200, 10))
        self.text(x - 5, y + 10, f"{low:.3g}", "end")
        self.text(x + 205, y + 10, f"{high:.3g}")
        self.text(x + 100, y + 25, shortened(label, int(self.width / 6.5)), "middle")

    def figure(self, name: str, caption: str) -> Figure:
        """Finish the picture."""
        svg = (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{self.width}" height="{self.height}" '
            f'viewBox="0 0 {self.width} {self.height}" font-family="sans-serif" font-size="12">'
            f"{''.join(self._shapes)}</svg>"
        )
        return Figure(name, caption, svg)
