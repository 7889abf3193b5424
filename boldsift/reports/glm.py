"""The GLM's part of a report: designs, collinearity, activation maps and their clusters."""

from collections.abc import Sequence

import numpy as np

from boldsift.dataset.names import safe_label
from boldsift.dataset.records import PreparedRun
from boldsift.dataset.templates import background
from boldsift.dataset.volumes import Volume
from boldsift.features.contrasts import Contrast
from boldsift.features.design import Design
from boldsift.inference.clusters import cluster_table
from boldsift.reports.brain import statistic_slices
from boldsift.reports.drawing import DIVERGING, Drawing, colours, ticks
from boldsift.reports.sections import Figure, Table
from boldsift.reports.wording import listed
from boldsift.settings import Settings

COLLINEAR_ABOVE = 10
_SMALLEST_CLUSTER_MM3 = 270
_ROW, _PLOT, _TOP = 16, 640, 22

Content = list[str | Figure | Table]


def design_content(label: str, design: Design) -> tuple[Content, list[str]]:
    """Draw a design with a row for each regressor; also give a notice if any is collinear."""
    inflation = design.variance_inflation()
    names = [*design.task, *design.nuisance]
    matrix = design.matrix
    size = np.abs(matrix[design.kept]).max(axis=0)
    shades = np.where(design.kept[:, None], matrix / np.where(size > 0, size, 1), np.nan)
    left, bottom = 30 + 7 * max(map(len, names)), _TOP + _ROW * len(names)
    drawing = Drawing(left + _PLOT + 100, bottom + 36)
    drawing.pixels(colours(shades.T, -1, 1, DIVERGING), (left, _TOP, _PLOT, bottom - _TOP))
    for row, name in enumerate(names):
        drawing.text(left - 6, _TOP + _ROW * row + 12, name, "end")
    drawing.text(left + _PLOT + 8, _TOP - 8, "VIF")
    for row, factor in enumerate(inflation):
        flag, ink = (" collinear", "#c00") if factor > COLLINEAR_ABOVE else ("", "")
        text = f"{factor:.1f}" if factor < 100 else ">99"
        drawing.text(left + _PLOT + 8, _TOP + _ROW * row + 12, text + flag, fill=ink)
    for volume in ticks(len(matrix)):
        drawing.text(
            left + (volume - 0.5) * _PLOT / len(matrix), bottom + 14, str(volume), "middle"
        )
    drawing.text(left + _PLOT / 2, bottom + 30, "volume", "middle")
    caption = (
        f"Design of {label}. Each row has its own scale, red above zero and blue below. VIF is "
        "the factor by which the other regressors raise the variance of a condition's effect."
    )
    if n_left_out := np.count_nonzero(~design.kept):
        caption += f" Volumes that are left out ({n_left_out}) are grey."
    notices = []
    if collinear := list(inflation.index[inflation > COLLINEAR_ABOVE]):
        notices.append(
            f"{label}: collinear regressors (VIF above {COLLINEAR_ABOVE}): {listed(collinear)}. "
            "Their separate effects are imprecise."
        )
    return [drawing.figure(f"{label}_design", caption)], notices


def activation_content(
    contrast: Contrast, runs: Sequence[PreparedRun], z: Volume, settings: Settings
) -> Content:
    """Draw a contrast's z map, and list its clusters."""
    threshold, space = settings.glm.report_threshold, runs[0].entities.get("space", "")
    name = f"{runs[0].label}_contrast-{safe_label(contrast.name)}"
    source = runs[0].label if len(runs) == 1 else f"fixed effects of {len(runs)} runs"
    is_f = len(contrast.rows) > 1
    if is_f:
        z = Volume(np.maximum(z.data, 0), z.affine)
    subject = f"{'F contrast' if is_f else 'Contrast'} {contrast.name} = {contrast.expression}"
    if contrast.rows == ({contrast.name: 1},):
        subject = f"Condition {contrast.name} against the baseline"
    caption = f"{subject}; {source}. The threshold is not corrected for multiple comparisons."
    figure = statistic_slices(name, caption, z, "z", threshold, background(space))
    least = max(round(_SMALLEST_CLUSTER_MM3 / z.grid.spacing.prod()), 1)
    clusters = cluster_table(z, threshold, settings.atlas, space, least)
    rule = f"{least} or more voxels beyond z = {threshold:g}"
    if clusters.empty:
        return [figure, f"{contrast.name} has no cluster of {rule}."]
    return [figure, Table(f"{name}_clusters", f"{contrast.name}: clusters of {rule}.", clusters)]


def glm_methods(settings: Settings, combined: bool) -> str:
    """Describe the model for the methods paragraph."""
    options = settings.glm
    terms = [
        "events convolved with the canonical double-gamma response"
        + ("", " and its temporal derivative", " and its two derivatives")[options.derivatives]
    ]
    if options.modulators:
        terms.append(f"their modulation by {listed(options.modulators)}")
    if options.confounds != "none":
        terms.append(f"the available {options.confounds} confounds")
    if options.drift_cutoff:
        terms.append(f"cosine drift ({options.drift_cutoff:g} s cut-off)")
    smoothed = f", smoothed at {settings.smoothing:g} mm FWHM," if settings.smoothing else ""
    noise = "AR(1)" if options.noise == "ar1" else "white"
    text = f"Task runs{smoothed} were fitted with {noise} noise to {listed(terms)}."
    if options.censor_threshold:
        text += f" Volumes displaced by over {options.censor_threshold:g} mm were censored."
    return text + " Runs were combined by precision-weighted fixed effects." * combined
