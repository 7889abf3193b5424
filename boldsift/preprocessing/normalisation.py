"""From a T1w head to its bias field, template transforms, brain mask and tissues."""

from dataclasses import dataclass

import numpy as np

from boldsift.dataset.images import Volume
from boldsift.dataset.templates import Template
from boldsift.preprocessing.bias import bias_correction
from boldsift.preprocessing.brain_mask import brain_mask
from boldsift.preprocessing.brain_search import place_template
from boldsift.preprocessing.deformation import Level, deform
from boldsift.preprocessing.fields import at_scale, grid_around, packed, pull, sample
from boldsift.preprocessing.interpolation import coarsened
from boldsift.preprocessing.rigid import apply_affine
from boldsift.preprocessing.tissues import TISSUES, segment
from boldsift.preprocessing.transforms import Transform

LEAST_PLACEMENT_SCORE = 0.3
LEAST_CORRELATION = 0.6
_FINEST_VOXEL = 1.0
_SCALP_MARGIN = 20.0
# Fat and vessels are brighter than any brain tissue, and would outweigh it.
_BRIGHTEST = 1.15


class NormalisationError(Exception):
    """The image does not match the template. The message says by what measure."""


@dataclass(frozen=True, eq=False)
class Normalised:
    """A processed head. ``t1w``, ``mask`` and ``tissues`` share a grid around the brain."""

    t1w: Volume
    """Corrected for bias, with white matter at 1."""
    mask: Volume
    tissues: dict[str, Volume]
    correction: Volume
    """The factor that removes the bias, over the whole head."""
    to_t1w: Transform
    to_template: Transform
    correlation: float
    """Between the normalised image and the template, inside the template's brain."""


def coarse_brain(template: Template) -> Volume:
    """Give the template as :func:`place_template` takes it."""
    return coarsened(template.t1w, 2.0, 0)


def normalise(head: Volume, template: Template) -> Normalised:
    """Process a T1w image, with or without skull, in any orientation.

    Raises
    ------
    NormalisationError
        If no brain is found, or the result is unlike the template.
    """
    outline = coarsened(head, 2.0, 0)
    matrix, score = place_template(coarse_brain(template), outline)
    if not score >= LEAST_PLACEMENT_SCORE:
        raise NormalisationError(
            f"no whole brain with T1 contrast was found (local correlation {score:.2f}, "
            f"where {LEAST_PLACEMENT_SCORE} is needed)"
        )
    region = coarsened(template.mask, 1.5, 0)
    priors = [at_scale(template.tissues[name], 3.0) for name in TISSUES]
    probes = grid_around(region, 4.5, 0)
    inside = pull(region, probes) > 0.9
    points = probes.to_world(np.argwhere(inside))
    shares = np.array([pull(prior, probes)[inside] for prior in priors])
    t1w = _around(head, apply_affine(matrix, points))
    bias_grid = coarsened(outline, 4.0, 0).grid

    def corrected(places: np.ndarray) -> tuple[Volume, Volume]:
        values = sample(t1w.data, t1w.affine, places)
        seen = values > 0.05 * np.percentile(values, 75)
        factor = bias_correction(bias_grid, places[seen], values[seen], shares[:, seen])
        return Volume(t1w.data * pull(factor, t1w.grid), t1w.affine), factor

    first, _ = corrected(apply_affine(matrix, points))
    expected = sample(template.t1w.data.T, template.t1w.affine[:, [2, 1, 0, 3]], points)
    fixed = _cropped(template.t1w, points)
    fixed = Volume(fixed.data / np.median(expected[shares[2] > 0.8]), fixed.affine)
    moving = Volume(np.clip(first.data, 0, _BRIGHTEST), first.affine)
    to_t1w = deform(fixed, region, moving, matrix, _levels(t1w))

    places = to_t1w(points)
    t1w, correction = corrected(places)
    found = sample(t1w.data, t1w.affine, places)
    correlation = float(np.corrcoef(found[found > 0], expected[found > 0])[0, 1])
    if not correlation >= LEAST_CORRELATION:
        raise NormalisationError(
            f"the normalised image correlates {correlation:.2f} with the template, where "
            f"{LEAST_CORRELATION} is needed"
        )
    to_template = to_t1w.inverse()
    stacked = Volume(np.stack([prior.data for prior in priors]), priors[0].affine)
    mask = brain_mask(t1w, to_template.pull(region, t1w.grid))
    carried = to_template.pull(stacked, t1w.grid).reshape(3, -1).compress(mask.ravel(), axis=1)
    tissues = segment(t1w, mask, carried)
    return Normalised(
        t1w, Volume(mask, t1w.affine), tissues, correction, to_t1w, to_template, correlation
    )


def _cropped(image: Volume, points: np.ndarray) -> Volume:
    """View the box that holds ``points`` and the scalp around them, with axes near RAS."""
    image = image.canonical()
    voxels = apply_affine(np.linalg.inv(image.affine), points)
    margin = _SCALP_MARGIN / image.grid.spacing
    low = np.maximum(voxels.min(axis=0) - margin, 0).astype(int)
    high = np.ceil(voxels.max(axis=0) + margin).astype(int)
    affine = image.affine.copy()
    affine[:3, 3] = image.grid.to_world(low)
    return Volume(image.data[tuple(map(slice, low, high + 1))], affine)


def _around(head: Volume, points: np.ndarray) -> Volume:
    small = coarsened(_cropped(head, points), _FINEST_VOXEL, 0)
    return Volume(packed(small.data), small.affine)


def _levels(t1w: Volume) -> list[Level]:
    """Go as fine as the image has detail for."""
    voxel = float(np.prod(t1w.grid.spacing) ** (1 / 3))
    if voxel < 2.2:
        return [Level(8, 20), Level(4, 30), Level(2, 15), Level(1.5, 15)]
    return [Level(8, 20), Level(4, 30)] + ([Level(3, 12)] if voxel < 3.2 else [])
