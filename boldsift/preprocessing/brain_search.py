"""Finding a brain in a scan: a wide search, then an affine fit of the template."""

import itertools

import numpy as np

from boldsift.dataset.images import Volume
from boldsift.preprocessing.patches import Patches, refine, scores
from boldsift.preprocessing.rigid import rigid_matrix
from boldsift.preprocessing.fields import at_scale, blur

_TYPICAL_SIZE = 0.93  # The MNI152 brains are larger than most people's.
_PITCHES, _ROLLS_AND_YAWS = (-45, -30, -15, 0, 15, 30, 45), (-22, 0, 22)
_SHIFTS = (-30, -20, -10, 0, 10, 20, 30)
_N_CANDIDATES = 16


def _upper_centre(image: Volume) -> np.ndarray:
    """Find the middle of the top 13 cm of the head, which a neck or shoulders do not move."""
    filled = image.data > 0.2 * np.percentile(image.data, 98)
    solid = blur(filled, 1.5) > 0.5
    points = image.grid.to_world(np.argwhere(solid if solid.any() else np.ones_like(solid)))
    return points[points[:, 2] > np.percentile(points[:, 2], 99.5) - 130].mean(axis=0)


def _search(patches: Patches, image: Volume, least_overlap: float) -> np.ndarray:
    """Try every turn at every shift, and keep the best shift of the best turns."""
    centres = _upper_centre(image) + np.array(list(itertools.product(_SHIFTS, repeat=3)))
    best = []
    for angles in itertools.product(_PITCHES, _ROLLS_AND_YAWS, _ROLLS_AND_YAWS):
        matrices = np.tile(np.eye(4), (len(centres), 1, 1))
        turn = rigid_matrix(np.radians([0, 0, 0, *angles]), np.zeros(3))
        matrices[:, :3, :3] = _TYPICAL_SIZE * turn[:3, :3]
        matrices[:, :3, 3] = centres - matrices[0, :3, :3] @ patches.points.mean(axis=0)
        found = scores(patches, image, matrices, least_overlap)
        best.append((found.max(), matrices[found.argmax()]))
    best.sort(key=lambda pair: -pair[0])
    return np.array([matrix for _, matrix in best[:_N_CANDIDATES]])


def place_template(
    brain: Volume, image: Volume, least_overlap: float = 0.8
) -> tuple[np.ndarray, float]:
    """Find the affine from a template's millimetres to those of a scan of the same contrast.

    Parameters
    ----------
    brain
        The template with voxels of about 2 mm, 0 outside the brain.
    image
        The scan, with or without skull and neck.
    least_overlap
        The share of the brain that the scan is expected to hold.

    Returns
    -------
    tuple
        The 4 x 4 matrix, and the mean correlation that it gives.
    """
    # The rim of zeros stands for the dark skull, and holds the brain's outline.
    region = blur(brain.data > 0, 3.0 / brain.grid.spacing.mean()) > 0.15
    coarse, medium = at_scale(image, 10), at_scale(image, 6)
    starts = _search(Patches.of(brain, region, 12, 60), coarse, least_overlap)
    patches = Patches.of(brain, region, 8, 40)
    fits = [refine(patches, medium, start, 7, 8, least_overlap) for start in starts]
    fits.sort(key=lambda fit: -fit[1])
    fits = [refine(patches, medium, matrix, 12, 15, least_overlap) for matrix, _ in fits[:3]]
    matrix, _ = max(fits, key=lambda fit: fit[1])
    patches = Patches.of(brain, region, 4, 24)
    return refine(patches, at_scale(image, 4), matrix, 12, 12, least_overlap)
