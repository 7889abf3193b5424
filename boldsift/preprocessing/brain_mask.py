"""The brain mask: the template's own, carried to the person and widened a little."""

import numpy as np

from boldsift.dataset.volumes import Volume
from boldsift.preprocessing.blurring import blur

_EDGE_SIGMA = 1.5


def brain_mask(t1w: Volume, carried: np.ndarray) -> np.ndarray:
    """Make a mask from the share of each voxel that the carried template calls brain.

    The template is an average, so single gyri reach about a millimetre beyond its outline.
    """
    depth = blur(carried, _EDGE_SIGMA / t1w.grid.spacing.mean())
    # In an image that came without its skull, what was removed stays out.
    return (depth > 0.98) | ((depth > 0.25) & (t1w.data > 0.01))
