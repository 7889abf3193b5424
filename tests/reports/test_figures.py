"""Figures put things where they are, and say what they show."""

import base64
import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from boldsift.dataset.volumes import Volume
from boldsift.reports.brain import statistic_slices
from boldsift.reports.connections import connectome_figure, matrix_figure
from boldsift.reports.page import render_page
from boldsift.reports.sections import Section, Table
from boldsift.reports.statistics import metric_strips


def elements(figure, tag):
    return ElementTree.fromstring(figure.svg).findall(f"{{*}}{tag}")


def words(figure):
    return [text.text for text in elements(figure, "text")]


def across(figure, word):
    return [float(text.get("x")) for text in elements(figure, "text") if text.text == word]


def coloured_columns(image):
    content = base64.b64decode(image.get("href").partition(",")[2])
    rgb = np.asarray(Image.open(io.BytesIO(content))).astype(int)
    return np.nonzero(np.ptp(rgb, axis=2) > 100)[1] / rgb.shape[1]


def cube(where, flipped=False):
    """Weak values from -78 to 78 mm, and strong ones at ``where(x, y, z)``."""
    affine = np.diag([-4.0 if flipped else 4.0, 4, 4, 1])
    affine[:3, 3] = -19.5 * affine.diagonal()[:3]
    world = np.moveaxis(np.indices((40, 40, 40)), 0, -1) * affine.diagonal()[:3] + affine[:3, 3]
    return Volume(np.where(where(*np.moveaxis(world, -1, 0)), 5.0, 0.5), affine)


@pytest.mark.parametrize("flipped", [False, True])
def test_slices_have_the_left_on_the_left_and_the_front_on_the_right(flipped):
    values = cube(lambda x, y, z: (x < -20) & (y > 20), flipped)
    figure = statistic_slices("", "", values, "z", threshold=1)
    axial, coronal, sagittal, _ = map(coloured_columns, elements(figure, "image"))
    assert (axial * 7 % 1).max() < 0.5 and (coronal * 7 % 1).max() < 0.5
    assert (sagittal * 6 % 1).min() > 0.5
    assert max(across(figure, "L")) < min(across(figure, "R"))
    assert across(figure, "P") < across(figure, "A")


def test_slices_cut_through_the_middle_of_a_plateau():
    values = cube(lambda x, y, z: np.hypot(np.hypot(x + 30, y - 10), z - 26) < 15)
    figure = statistic_slices("", "", values, "z", threshold=1)
    assert {"x = -30", "y = 10", "z = 26"} <= set(words(figure))


def test_an_empty_map_says_so():
    figure = statistic_slices("", "", cube(lambda x, y, z: x < 0), "z", threshold=6)
    assert words(figure)[-1] == "No voxel is beyond 6."


def test_a_connectome_has_the_left_on_the_left():
    places = [(-60, 0, 0), (-40, 30, 20), (60, -30, -20)]
    figure = connectome_figure("", "", np.array([[0, 1, 0], [1, 0, 0], [0, 0, 0.0]]), places, "r")
    behind, _, above = elements(figure, "polyline")
    marks = zip((behind, above), across(figure, "L"), across(figure, "R"), strict=True)
    for edge, left, right in marks:
        for point in edge.get("points").split():
            x = float(point.split(",")[0])
            assert abs(x - left) < abs(x - right)


@pytest.mark.parametrize("reverse", [0, 4, np.nan])
def test_a_directed_edge_keeps_its_value(reverse):
    figure = connectome_figure("", "", np.array([[0, reverse], [-6, 0]]), np.eye(3)[:2], "t")
    assert len(elements(figure, "polyline")) == 3
    assert words(figure)[-3:] == ["-6", "6", "t"]


def test_scales_have_no_negative_half_without_negative_values():
    assert words(matrix_figure("", "", np.full((3, 3), 20.0), "F"))[-3:] == ["0", "20", "F"]
    statistics = np.array([[1, np.nan], [20, np.nan]])
    strips = metric_strips("", "", statistics, statistics > 5, ["degree", "cost"], "F")
    assert words(strips) == ["0", "5", "10", "15", "20", "F", "degree", "cost", "not tested"]


def test_column_names_may_wrap_and_stay_escaped():
    table = Table("", "", pd.DataFrame({"<i>_p": [1]}))
    assert "<th>&lt;i&gt;_<wbr>p</th>" in render_page("", {"": [Section("", [table])]})
