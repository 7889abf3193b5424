"""Slices through the brain, cut along the world's axes, with the left on the left."""

import colorsys
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from boldsift.dataset.volumes import Volume
from boldsift.reports.drawing import COLD_HOT, GREYS, HEAT, Drawing, colours
from boldsift.reports.sections import Figure

_WIDTH = 960
_TALLEST_CUT = 260
_MOST_LISTED_LABELS = 40
# A darker brain lets the pale ends of the colour scales stand out.
_UNDERLAY_BRIGHTNESS = 0.65
_OUTLINE_COLOURS = ((255, 60, 50), (60, 190, 255), (255, 220, 40), (90, 230, 110))
_IN_PLANE = {0: (1, 2), 1: (0, 2), 2: (0, 1)}


Box = tuple[tuple[float, ...], tuple[float, ...]]


@dataclass(frozen=True)
class _Cut:
    """A plane across ``axis`` of a box in the world, as one of ``count`` in a row."""

    axis: int
    position: float
    box: Box
    count: int

    @cached_property
    def points(self) -> np.ndarray:
        """The world position of each pixel."""
        (across, up), (low, high) = _IN_PLANE[self.axis], np.array(self.box)
        size = high - low + 20
        scale = min(_WIDTH / self.count / size[across], _TALLEST_CUT / size[up])
        points = np.full((int(size[up] * scale), int(size[across] * scale), 3), self.position)
        points[..., across] = np.linspace(low[across] - 10, high[across] + 10, points.shape[1])
        points[..., up] = np.linspace(high[up] + 10, low[up] - 10, points.shape[0])[:, None]
        return points

    def sample(self, volume: Volume, order: int) -> np.ndarray:
        from scipy.ndimage import map_coordinates

        indices = np.moveaxis(volume.grid.to_voxels(self.points), -1, 0)
        data = volume.data.view(np.uint8) if volume.data.dtype == bool else volume.data
        return map_coordinates(data, indices, np.float32, order, mode="grid-constant")


def _world_box(inside: Volume) -> Box:
    """Bound the true voxels of an image, or all of it when there are none."""
    data = inside.data if inside.data.any() else np.ones_like(inside.data)
    step = max(1, round(data.size ** (1 / 3) / 80))
    sparse = np.argwhere(data[::step, ::step, ::step]) * step
    points = inside.grid.to_world(sparse if len(sparse) else np.argwhere(data))
    return tuple(points.min(axis=0)), tuple(points.max(axis=0))


def _rows(box: Box, peak: np.ndarray | None = None) -> list[list[_Cut]]:
    """Choose rows of cuts; with a ``peak``, the nearest cut of each row goes through it."""
    low, high = np.array(box)
    if (high - low).min() < 10:
        thin = int((high - low).argmin())
        return [[_Cut(thin, (low + high)[thin] / 2, box, 1)]]
    rows = []
    for axis, count in ((2, 7), (1, 7), (0, 6)):
        positions = np.linspace(low[axis], high[axis], count + 2)[1:-1]
        if peak is not None:
            positions[np.abs(positions - peak[axis]).argmin()] = peak[axis]
        rows.append([_Cut(axis, position, box, count) for position in positions])
    return rows


def _greys(planes: list[list[np.ndarray]], brightness: float = 1) -> list[list[np.ndarray]]:
    white = float(np.percentile(np.hstack(planes[0]), 99.5)) / brightness
    return [[colours(plane, 0, white, GREYS) for plane in row] for row in planes]


# Every map of a study lies on one template, and only the cuts through its peak are new.
@lru_cache(1)
def _background_box(background: Volume) -> Box:
    return _world_box(Volume(background.data > 0, background.affine))


@lru_cache(40)
def _background_plane(background: Volume, cut: _Cut) -> np.ndarray:
    return cut.sample(background, 1)


def _drawing(rows: list[list[_Cut]], planes: list[list[np.ndarray]], footer: int) -> Drawing:
    strips = [np.hstack(row) for row in planes]
    width = max(420, *(strip.shape[1] for strip in strips))
    drawing = Drawing(width, sum(len(strip) + 16 for strip in strips) + footer, dark=True)
    top = 0
    for row, strip in zip(rows, strips, strict=True):
        height, step = len(strip), strip.shape[1] / len(row)
        left = (width - strip.shape[1]) / 2
        drawing.pixels(strip, (left, top, strip.shape[1], height), photo=True)
        marks = ("P", "A") if row[0].axis == 0 else ("L", "R")
        drawing.text(left + 3, top + 13, marks[0])
        drawing.text(left + strip.shape[1] - 3, top + 13, marks[1], "end")
        for index, cut in enumerate(row):
            place = f"{'xyz'[cut.axis]} = {round(cut.position)}"
            drawing.text(left + (index + 0.5) * step, top + height + 12, place, "middle", "#bbb")
        top += height + 16
    return drawing


def _overlay(
    values: Volume, background: Volume | None, peak: np.ndarray | None = None
) -> tuple[list[list[_Cut]], list[list[np.ndarray]]]:
    """Cut through the non-zero values, over the background or their own silhouette."""
    covered = Volume(values.data != 0, values.affine)
    if background is None:
        rows = _rows(_world_box(covered), peak)
        return rows, [[colours(cut.sample(covered, 0), 0, 3, GREYS) for cut in row] for row in rows]
    rows = _rows(_background_box(background), peak)
    planes = [[_background_plane(background, cut) for cut in row] for row in rows]
    return rows, _greys(planes, _UNDERLAY_BRIGHTNESS)


def _peak(values: Volume) -> np.ndarray:
    """The place of the largest size; of the middle one, where a plateau reaches it."""
    sizes = np.abs(values.data)
    tied = np.argwhere(sizes == sizes.max())
    return values.grid.to_world(tied[np.abs(tied - np.median(tied, axis=0)).sum(axis=1).argmin()])


def statistic_slices(
    name: str,
    caption: str,
    values: Volume,
    label: str,
    threshold: float = 0,
    background: Volume | None = None,
) -> Figure:
    """Draw the values whose size is above ``threshold``, through their peak."""
    values = Volume(np.nan_to_num(values.data), values.affine)
    shown = values.data[np.abs(values.data) > threshold]
    rows, planes = _overlay(values, background, _peak(values) if shown.size else None)
    low, high = np.percentile(np.abs(shown), (0.5, 99.5)) if shown.size else (0, 1)
    if (values.data < 0).any():
        low, stops = -high, COLD_HOT
    else:
        # The ends of the full scale would not stand out from the grey brain.
        low, stops = low if low < high else 0.0, HEAT[1:-1] if threshold else HEAT
    for row, row_planes in zip(rows, planes, strict=True):
        for cut, plane in zip(row, row_planes, strict=True):
            sampled = cut.sample(values, 0)
            above = np.abs(sampled) > threshold
            plane[above] = colours(sampled[above], low, high, stops)
    drawing = _drawing(rows, planes, 42)
    if shown.size:
        limit = f", shown beyond {threshold:.3g}" if threshold else ""
        drawing.colour_bar(low, high, stops, label + limit)
    else:
        empty = f"No voxel is beyond {threshold:.3g}."
        drawing.text(drawing.width / 2, drawing.height - 16, empty, "middle")
    return drawing.figure(name, caption)


def outline_slices(
    name: str, caption: str, background: Volume, outlines: dict[str, Volume]
) -> Figure:
    """Draw where each of ``outlines`` crosses 0.5. The first one frames the picture."""
    first = next(iter(outlines.values()))
    rows = _rows(_world_box(Volume(first.data > 0.5, first.affine)))
    planes = _greys([[cut.sample(background, 1) for cut in row] for row in rows])
    for outline, colour in zip(outlines.values(), _OUTLINE_COLOURS, strict=False):
        for row, row_planes in zip(rows, planes, strict=True):
            for cut, plane in zip(row, row_planes, strict=True):
                inside = cut.sample(outline, 1) > 0.5
                edge = (inside != np.roll(inside, 1, 0)) | (inside != np.roll(inside, 1, 1))
                plane[edge] = colour
    drawing = _drawing(rows, planes, 24)
    for index, (label, colour) in enumerate(zip(outlines, _OUTLINE_COLOURS, strict=False)):
        middle = (index + 0.5) * drawing.width / len(outlines)
        drawing.text(middle, drawing.height - 8, f"— {label}", "middle", f"rgb{colour}")
    return drawing.figure(name, caption)


def label_slices(
    name: str, caption: str, labels: Volume, background: Volume | None = None
) -> Figure:
    """Draw each label from 1 up in a colour of its own."""
    hues = np.arange(int(labels.data.max()) + 1) * 0.618 % 1
    palette = np.array([colorsys.hsv_to_rgb(hue, 0.75, 255) for hue in hues], np.uint8)
    rows, planes = _overlay(labels, background)
    for row, row_planes in zip(rows, planes, strict=True):
        for cut, plane in zip(row, row_planes, strict=True):
            sampled = cut.sample(labels, 0).astype(int)
            plane[sampled > 0] = palette[sampled[sampled > 0]]
    is_listed = len(palette) <= 1 + _MOST_LISTED_LABELS
    drawing = _drawing(rows, planes, 40 * is_listed)
    for label in range(1, len(palette) * is_listed):
        middle, shade = label * drawing.width / len(palette), f"#{palette[label].tobytes().hex()}"
        drawing.shape("rect", x=middle - 7, y=drawing.height - 34, width=14, height=14, fill=shade)
        drawing.text(middle, drawing.height - 6, str(label), "middle")
    return drawing.figure(name, caption)
