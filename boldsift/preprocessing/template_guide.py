"""A template in the forms that the steps of anatomical processing take."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from boldsift.dataset.templates import Template
from boldsift.dataset.volumes import Volume
from boldsift.preprocessing.blurring import coarsened
from boldsift.preprocessing.fields import cropped, grid_around, pull
from boldsift.preprocessing.tissues import TISSUES


@dataclass(frozen=True, eq=False)
class Guide:
    """What a template tells about a brain."""

    t1w: Volume
    """At full resolution, with white matter at 1."""
    outline: Volume
    """The same with voxels of 2 mm."""
    region: Volume
    """The share of each voxel that is brain."""
    priors: list[Volume]
    """The shares of CSF, grey and white matter."""
    probes: np.ndarray
    """Places spread evenly through the brain, n x 3 in mm."""
    probe_shares: np.ndarray
    """``priors`` at the probes, 3 x n."""


@lru_cache(maxsize=1)
def guide_from(template: Template) -> Guide:
    """Prepare a template, once for all the heads of a process."""
    region = coarsened(template.mask, 1.5, 0)
    priors = [coarsened(template.tissues[name], 2.0, 2.8) for name in TISSUES]
    grid = grid_around(region, 4.5, 0)
    inside = pull(region, grid) > 0.9
    shares = np.array([pull(prior, grid)[inside] for prior in priors])
    values = pull(template.t1w, grid)[inside]
    probes = grid.to_world(np.argwhere(inside))
    t1w = cropped(template.t1w, probes, margin=14)
    t1w = Volume(t1w.data / np.median(values[shares[2] > 0.8]), t1w.affine)
    return Guide(t1w, coarsened(t1w, 2.0, 0), region, priors, probes, shares)
