"""Registration of an EPI image straight to a template, for a person with no T1w image."""

from dataclasses import dataclass

import numpy as np

from boldsift.dataset.templates import Template
from boldsift.dataset.volumes import Volume
from boldsift.errors import LeftOutError
from boldsift.preprocessing.blurring import coarsened
from boldsift.preprocessing.brain_search import place_template
from boldsift.preprocessing.deformation import Level, deform
from boldsift.preprocessing.transforms import Transform

_BRIGHTNESS = {"GM": 1.0, "WM": 0.75, "CSF": 1.2}
_THINNEST_SLAB = 24.0
_LEAST_QUALITY = 0.5
# Stiffer than for a T1w image, and with no coarse level: that would pull the cortex into the
# holes where signal is lost near air.
_LEVELS = (Level(3, 25, step_blur=2.0, field_blur=0.7),)


@dataclass(frozen=True)
class EpiRegistration:
    """The result of registering a run's reference image to a template."""

    to_reference: Transform
    """Takes n x 3 millimetres of the template to the reference image."""
    quality: float
    """The mean local correlation after the affine step, from 0 to 1."""


def register_epi_to_template(reference: Volume, template: Template) -> EpiRegistration:
    """Match an EPI image to the template's tissue maps, shaded as an EPI would show them.

    Raises
    ------
    LeftOutError
        If the image does not match.
    """
    thickness = float((reference.grid.spacing * reference.grid.shape).min())
    if thickness < _THINNEST_SLAB:
        raise LeftOutError(
            f"A slab of {thickness:.0f} mm cannot be registered straight to {template.name}: that "
            f"takes {_THINNEST_SLAB:.0f} mm. Add a T1w image."
        )
    tissues = {name: coarsened(shares, 2.0, 0) for name, shares in template.tissues.items()}
    shaded = np.sum([_BRIGHTNESS[name] * tissues[name].data for name in tissues], axis=0)
    brain = Volume(shaded, tissues["GM"].affine)
    image = coarsened(reference, 2.0, 0)
    matrix, quality = place_template(brain, image, least_overlap=min(0.5, thickness / 200))
    if not quality >= _LEAST_QUALITY:
        raise LeftOutError(
            f"The registration to {template.name} failed (quality {max(quality, 0):.2f}, where "
            f"{_LEAST_QUALITY} is needed). Check the run's orientation, or add a T1w image."
        )
    typical = np.median(image.data[image.data >= image.data.mean()])
    moving = Volume(np.clip(image.data / typical, 0, 1.5), image.affine)
    region = Volume(shaded > 0.5, brain.affine)
    return EpiRegistration(deform(brain, region, moving, matrix, _LEVELS), quality)
