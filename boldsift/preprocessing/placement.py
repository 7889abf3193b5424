"""Where each voxel of the output lies in a run's reference image."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from boldsift.dataset.images import load_image
from boldsift.dataset.records import Anatomy
from boldsift.dataset.templates import load_template, template_grid, template_mask
from boldsift.dataset.volumes import Grid, Volume
from boldsift.errors import UsageError
from boldsift.preprocessing.coregistration import register_to_anatomy
from boldsift.preprocessing.epi_template import register_epi_to_template
from boldsift.preprocessing.rigid import apply_affine
from boldsift.preprocessing.transforms import template_points_in_t1w

NATIVE_SPACE = "T1w"
_MARGIN_MM = 10

PointMap = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Placement:
    """A run's registration to an anatomy: the participant's, or else the template's."""

    output_brain: Volume
    """The brain's mask on the output grid."""
    from_output: PointMap
    """Takes n x 3 places of the output space to the reference image."""
    brain: Volume
    tissues: dict[str, Volume]
    from_anatomy: PointMap
    """Takes places of ``brain`` and ``tissues`` to the reference image."""
    quality: float
    to_t1w: np.ndarray | None = None


def place_by_t1w(reference: Volume, anatomy: Anatomy, space: str, resolution: float) -> Placement:
    """Register rigidly to the T1w, and follow that to the output space."""
    brain = load_image(anatomy.mask)
    alignment = register_to_anatomy(reference, load_image(anatomy.t1w), brain)
    from_t1w = partial(apply_affine, np.linalg.inv(alignment.matrix))

    def from_output(points: np.ndarray) -> np.ndarray:
        is_native = space == NATIVE_SPACE
        return from_t1w(points if is_native else template_points_in_t1w(anatomy, points))

    return Placement(
        _boxed(brain, resolution) if space == NATIVE_SPACE else _standard(space, resolution),
        from_output,
        brain,
        {name: load_image(anatomy.tissues[name]) for name in ("WM", "CSF")},
        from_t1w,
        alignment.quality,
        alignment.matrix,
    )


def place_by_template(reference: Volume, space: str, resolution: float) -> Placement:
    """Register straight to the template, for a participant with no T1w."""
    if space == NATIVE_SPACE:
        raise UsageError(
            "--output-space T1w needs a T1w image, and this participant has none. "
            "Choose a template as the output space."
        )
    template = load_template(space)
    found = register_epi_to_template(reference, template)
    return Placement(
        _standard(space, resolution),
        found.to_reference,
        template.mask,
        template.tissues,
        found.to_reference,
        found.quality,
    )


def _standard(space: str, resolution: float) -> Volume:
    grid = template_grid(space, resolution)
    return Volume(template_mask(space, grid), grid.affine)


def _boxed(brain: Volume, resolution: float) -> Volume:
    """Put a brain mask on a grid that follows the scanner's axes and just holds it."""
    points = brain.grid.to_world(np.argwhere(brain.data > 0.5))
    low = np.floor((points.min(axis=0) - _MARGIN_MM) / resolution)
    high = np.ceil((points.max(axis=0) + _MARGIN_MM) / resolution)
    affine = np.diag([resolution] * 3 + [1.0])
    affine[:3, 3] = low * resolution
    grid = Grid(tuple(int(size) for size in high - low + 1), affine)
    return Volume(brain.resampled(grid).data > 0.5, affine)
