"""Finding a brain in a scan: a wide search, then an affine fit of the template."""

import itertools

import numpy as np

from boldsift.dataset.volumes import Volume
from boldsift.parallel import thread_map
from boldsift.preprocessing.blurring import at_scale, blur, coarsened
from boldsift.preprocessing.fields import pull
from boldsift.preprocessing.patches import Patches, refine, scores
from boldsift.preprocessing.rigid import distinct, rigid_matrix

# The MNI152 brains are larger than most people's, and a template that starts too large can take
# the scalp for the cortex.
_SIZES = (0.74, 0.84, 0.94)
_PITCHES, _ROLLS_AND_YAWS = (-40, -20, 0, 20, 40), (-22, 0, 22)
_SHIFTS = (-30, -20, -10, 0, 10, 20, 30)
_CANDIDATES_OF_A_SIZE = 5
_SHADING_SIGMA = 20.0

Fit = tuple[np.ndarray, float]


def _flattened(image: Volume) -> Volume:
    """Take out most of the shading, and dim the fat, which would outshine the brain."""
    scaled = np.maximum(image.data, 0)
    scaled /= np.percentile(scaled[::3, ::3, ::3], 99) or 1
    rough = coarsened(Volume(np.minimum(scaled, 1), image.affine), 6.0, 0)
    sigma = _SHADING_SIGMA / rough.grid.spacing.mean()
    # Weighting each voxel by its own brightness keeps the air out of the local mean.
    total, squares = blur(np.array([rough.data, rough.data**2]), sigma)
    gain = Volume((total + 0.02) / (squares + 0.01), rough.affine)
    return Volume(np.minimum(scaled * pull(gain, image.grid), 1.25), image.affine)


def _upper_centre(flat: Volume) -> np.ndarray:
    """Find the middle of the top 13 cm of the head, which a neck or shoulders do not move."""
    solid = blur(flat.data > 0.3, 1.5) > 0.5
    points = flat.grid.to_world(np.argwhere(solid if solid.any() else ~solid))
    return points[points[:, 2] > np.percentile(points[:, 2], 99.5) - 130].mean(axis=0)


def _search(patches: Patches, image: Volume, least_overlap: float) -> list[np.ndarray]:
    """Try every size and turn at every shift, and keep the best shift of the best turns."""
    centres = _upper_centre(image) + np.array(list(itertools.product(_SHIFTS, repeat=3)))

    def best_shift(linear: np.ndarray) -> Fit:
        matrices = np.tile(np.eye(4), (len(centres), 1, 1))
        matrices[:, :3, :3] = linear
        matrices[:, :3, 3] = centres - linear @ patches.points.mean(axis=0)
        found = scores(patches, image, matrices, least_overlap)
        return matrices[found.argmax()], found.max()

    turns = [
        rigid_matrix(np.radians([0, 0, 0, *angles]), np.zeros(3))[:3, :3]
        for angles in itertools.product(_PITCHES, _ROLLS_AND_YAWS, _ROLLS_AND_YAWS)
    ]
    fits = [thread_map(best_shift, [size * turn for turn in turns]) for size in _SIZES]
    return [matrix for of_size in fits for matrix in _best(of_size, _CANDIDATES_OF_A_SIZE)]


def _best(fits: list[Fit], count: int) -> list[np.ndarray]:
    """Keep the best matrices that differ from each other."""
    ranked = (matrix for matrix, _ in sorted(fits, key=lambda fit: -fit[1]))
    return distinct(ranked, lambda change: np.abs(change * [70, 70, 70, 1]).max() > 3)[:count]


def _shrunk(matrix: np.ndarray) -> list[np.ndarray]:
    """Pull a fit inwards towards each side, in case that it rests on the scalp elsewhere."""
    moves = np.tile(np.diag([0.88, 0.88, 0.88, 1]), (5, 1, 1))
    moves[:, :3, 3] = [(0, -2, -8), (0, 6, -3), (0, -10, -3), (7, -2, -3), (-7, -2, -3)]
    return list(matrix @ moves)


def place_template(brain: Volume, image: Volume, least_overlap: float = 0.8) -> Fit:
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
    flat = _flattened(image)
    starts = _search(Patches.of(brain, region, 12, 60), at_scale(flat, 10), least_overlap)

    def refined(matrices: list[np.ndarray], spacing: float, dof: int) -> list[Fit]:
        patches, moving = Patches.of(brain, region, spacing, 5 * spacing), at_scale(flat, spacing)
        return thread_map(
            lambda matrix: refine(patches, moving, matrix, dof, 10, least_overlap), matrices
        )

    starts = _best(refined(starts, 8, dof=7), 3)
    starts = _best(refined(starts + _shrunk(starts[0]), 6, dof=12), 2)
    return max(refined(starts, 4.5, dof=12), key=lambda fit: fit[1])
