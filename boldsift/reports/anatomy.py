"""The anatomy's part of a participant's report."""

import numpy as np

from boldsift.dataset.templates import Template
from boldsift.dataset.volumes import Volume
from boldsift.preprocessing.fields import grid_around
from boldsift.preprocessing.normalisation import Normalised
from boldsift.preprocessing.t1w_average import Head
from boldsift.reports.brain import outline_slices
from boldsift.reports.sections import Section

_USUAL_CORRELATION = 0.75


def anatomy_section(head: Head, result: Normalised, template: Template) -> Section:
    """Show the mask, the tissues and the normalisation, and say what was done."""
    t1w = Volume(np.minimum(result.t1w.data, 1.2), result.t1w.affine)
    grid = grid_around(template.mask, max(1.0, t1w.grid.spacing.min()), 12)
    millilitres = np.prod(t1w.grid.spacing) / 1000
    grey, white = (result.tissues[name].data.sum() * millilitres for name in ("GM", "WM"))
    notices = list(head.notices)
    if result.correlation < _USUAL_CORRELATION:
        notices.append(
            f"The normalised T1w image correlates only {result.correlation:.2f} with the template. "
            "Look at the overlays before you use this participant."
        )
    averaged = len(head.sources) > 1
    summary = (
        f"{'The average of' if averaged else 'From'} {', '.join(p.name for p in head.sources)}. "
        f"Grey matter {grey:.0f} ml, white matter {white:.0f} ml. After normalisation the image "
        f"correlates {result.correlation:.2f} with {template.name}."
    )
    segmentation = outline_slices(
        "segmentation",
        "The bias-corrected T1w image. The mask should enclose the cortex and leave out the skull.",
        t1w,
        {"brain mask": result.mask, "white matter": result.tissues["WM"]},
    )
    normalisation = outline_slices(
        "normalisation",
        f"The T1w image in {template.name}. The template's outlines should follow its anatomy.",
        Volume(result.to_t1w.pull(t1w, grid), grid.affine),
        {"template's brain": template.mask, "template's white matter": template.tissues["WM"]},
    )
    source = (
        f"{len(head.sources)} T1w images were aligned rigidly and averaged. The average"
        if averaged
        else "The T1w image"
    )
    methods = (
        f"{source} was corrected for intensity bias and registered to {template.name} by an affine "
        "and a greedy nonlinear transform, both maximising local correlation. The brain mask was "
        "carried back from the template, and tissues were classified by a Gaussian mixture with "
        "the template's maps as weak priors."
    )
    return Section("Anatomy", [summary, segmentation, normalisation], notices, methods)
