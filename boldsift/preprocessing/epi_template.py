"""Registration of an EPI image straight to a template, for a person with no T1w image."""

from dataclasses import dataclass

import numpy as np

from boldsift.dataset.images import Volume
from boldsift.dataset.templates import Template
from boldsift.errors import LeftOutError
from boldsift.preprocessing.brain_search import place_template
from boldsift.preprocessing.deformation import Level, deform
from boldsift.preprocessing.fields import blur
from boldsift.preprocessing.interpolation import coarsened
from boldsift.preprocessing.transforms import Transform

_BRIGHTNESS = {"GM": 1.0, "WM": 0.75, "CSF": 1.2}
_LEAST_OVERLAP = 0.5
_LEAST_QUALITY = 0.4
# Far stiffer than for a T1w image: an EPI shows less anatomy, and has lost signal near air.
_LEVELS = (Level(8, 15, 2.0, 0.8), Level(4, 20, 2.5, 1.0))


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
    tissues = {name: coarsened(shares, 2.0, 0) for name, shares in template.tissues.items()}
    shaded = np.sum([_BRIGHTNESS[name] * tissues[name].data for name in tissues], axis=0)
    brain = Volume(shaded, tissues["GM"].affine)
    image = coarsened(reference, 2.0, 0)
    matrix, quality = place_template(brain, image, _LEAST_OVERLAP)
    if not quality >= _LEAST_QUALITY:
        raise LeftOutError(
            f"The registration to {template.name} failed (quality {max(quality, 0):.2f}, where "
            f"{_LEAST_QUALITY} is needed). Without a T1w image, a run must show most of the brain."
        )
    typical = np.median(image.data[image.data >= image.data.mean()])
    moving = Volume(np.clip(image.data / typical, 0, 1.5), image.affine)
    region = Volume(blur(shaded > 0.5, 2.0) > 0.1, brain.affine)
    return EpiRegistration(deform(brain, region, moving, matrix, _LEVELS), quality)
