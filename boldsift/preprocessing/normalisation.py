"""From a T1w head to its bias field, template transforms, brain mask and tissues."""

from dataclasses import dataclass

import numpy as np

from boldsift.dataset.templates import Template
from boldsift.dataset.volumes import Grid, Volume
from boldsift.preprocessing.bias import bias_correction
from boldsift.preprocessing.blurring import at_scale, blur, coarsened
from boldsift.preprocessing.brain_mask import brain_mask
from boldsift.preprocessing.brain_search import place_template
from boldsift.preprocessing.deformation import Level, deform
from boldsift.preprocessing.fields import cropped, pull, sample
from boldsift.preprocessing.rigid import apply_affine
from boldsift.preprocessing.template_guide import Guide, guide_from
from boldsift.preprocessing.tissues import segment
from boldsift.preprocessing.transforms import Transform

LEAST_PLACEMENT_SCORE = 0.3
LEAST_CORRELATION = 0.6
_FINEST_VOXEL = 1.0
_SCALP_MARGIN = 20.0
_EDGE_SIGMA = 5.0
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
    """Between the normalised image and the template, in the brain less its outer centimetre."""


def normalise(head: Volume, template: Template) -> Normalised:
    """Process a T1w image, with or without skull, in any orientation.

    Raises
    ------
    NormalisationError
        If no brain is found, or the result is unlike the template.
    """
    guide, outline = guide_from(template), coarsened(head, 2.0, 0)
    matrix, score = place_template(guide.outline, outline)
    if not score >= LEAST_PLACEMENT_SCORE:
        raise NormalisationError(
            f"no whole brain with T1 contrast was found (local correlation {score:.2f}, "
            f"where {LEAST_PLACEMENT_SCORE} is needed)"
        )
    places = apply_affine(matrix, guide.probes)
    t1w = coarsened(cropped(head.canonical(), places, _SCALP_MARGIN), _FINEST_VOXEL, 0)
    whole = coarsened(outline, 4.0, 0).grid
    moving = _scaled(t1w, _correction(t1w, whole, places, guide))
    np.clip(moving.data, 0, _BRIGHTEST, out=moving.data)
    to_t1w = deform(guide.t1w, guide.region, moving, matrix, _levels(t1w))
    del moving

    # With the tissues now in their right places, the bias is fitted afresh.
    places = to_t1w(guide.probes)
    correction = _correction(t1w, whole, places, guide)
    t1w = _scaled(t1w, correction)
    correlation = _correlation(t1w, places, guide)
    if not correlation >= LEAST_CORRELATION:
        raise NormalisationError(
            f"the normalised image correlates {correlation:.2f} with the template, where "
            f"{LEAST_CORRELATION} is needed"
        )
    to_template = to_t1w.inverse()
    smooth_grid = coarsened(t1w, 2.0, 0).grid

    def carried(shares: Volume) -> np.ndarray:
        return pull(Volume(to_template.pull(shares, smooth_grid), smooth_grid.affine), t1w.grid)

    mask = brain_mask(t1w, carried(guide.region))
    tissues = segment(t1w, mask, np.array([carried(prior)[mask] for prior in guide.priors]))
    return Normalised(
        t1w, Volume(mask, t1w.affine), tissues, correction, to_t1w, to_template, correlation
    )


def _correction(t1w: Volume, grid: Grid, places: np.ndarray, guide: Guide) -> Volume:
    values = sample(t1w.data, t1w.affine, places)
    seen = values > 0.05 * np.median(values[values > 0])
    return bias_correction(grid, places[seen], values[seen], guide.probe_shares[:, seen])


def _correlation(t1w: Volume, places: np.ndarray, guide: Guide) -> float:
    """Compare the image with the template, blurred as the image's voxels would blur it."""
    blurred = at_scale(guide.t1w, float(t1w.grid.spacing.mean()))
    expected = sample(blurred.data, blurred.affine, guide.probes)
    found = sample(t1w.data, t1w.affine, places)
    # Near its edge, a brain of any contrast resembles the template.
    depth = blur(guide.region.data, _EDGE_SIGMA / guide.region.grid.spacing.mean())
    used = (found > 0) & (sample(depth, guide.region.affine, guide.probes) > 0.97)
    return float(np.corrcoef(found[used], expected[used])[0, 1])


def _scaled(image: Volume, factor: Volume) -> Volume:
    values = pull(factor, image.grid)
    return Volume(np.multiply(values, image.data, out=values), image.affine)


def _levels(t1w: Volume) -> list[Level]:
    """Go as fine as the image has detail for."""
    voxel = float(np.prod(t1w.grid.spacing) ** (1 / 3))
    if voxel < 2.2:
        return [Level(8, 20), Level(4, 30), Level(2, 15), Level(1.5, 15)]
    return [Level(8, 20), Level(4, 30)] + ([Level(3, 12)] if voxel < 3.2 else [])
