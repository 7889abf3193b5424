"""What the report shows of a run's registration."""

import numpy as np

from boldsift.dataset.volumes import Volume
from boldsift.preprocessing.placement import Placement
from boldsift.reports.brain import outline_slices
from boldsift.reports.sections import Section

_DOUBTFUL_QUALITY = 0.2


def registration_section(
    placement: Placement, reference: Volume, boldref: Volume, mask: Volume, space: str
) -> Section:
    """Show the reference image under the anatomy's outlines, and in the output space."""
    section = Section("Registration")
    covered = np.count_nonzero(mask.data) / np.count_nonzero(placement.output_brain.data)
    section.content.append(
        f"Registration quality: {placement.quality:.2f} of 1. "
        f"The run has signal in {covered:.0%} of the brain."
    )
    if placement.quality < _DOUBTFUL_QUALITY:
        section.notices.append(
            "The registration's quality is low. Check the outlines: the cause may be strong "
            "distortion, little contrast, or left and right swapped in one of the images."
        )
    outlines = {"brain": placement.output_brain, "voxels with signal": mask}
    if placement.to_t1w is None:
        section.notices.append(
            "There is no T1w image, so the run was registered straight to the template, which is "
            "less exact. White matter and CSF are the template's."
        )
        section.methods = f"With no T1w image, the BOLD reference was registered to {space}."
        outlines["template's white matter"] = placement.tissues["WM"]
    else:
        section.methods = (
            "The BOLD reference was registered rigidly to the T1w image by local regression."
        )
        section.content.append(
            outline_slices(
                "coregistration",
                "The BOLD reference under the outlines of the T1w image. White matter is the "
                "darker tissue, and should fill its outline.",
                Volume(reference.data, placement.to_t1w @ reference.affine),
                {"brain": placement.brain, "white matter": placement.tissues["WM"]},
            )
        )
    section.content.append(
        outline_slices("boldref", f"The BOLD reference in {space} space.", boldref, outlines)
    )
    return section
