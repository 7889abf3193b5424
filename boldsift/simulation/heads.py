"""Whole heads: the bundled template inside a skull and scalp, bent to each person's shape."""

from dataclasses import dataclass
from functools import cache

import numba
import numpy as np
from scipy import ndimage

from boldsift.dataset.templates import load_template
from boldsift.dataset.volumes import Grid, Volume
from boldsift.preprocessing.rigid import apply_affine, rigid_matrix
from boldsift.settings import DEFAULT_SPACE

BRAIN_CENTRE = np.array([0.0, -18.0, 8.0])
_SPACING = 2.0


@dataclass(frozen=True)
class Phantom:
    """The template's head as each kind of scan shows it. Brain tissue is near 1."""

    t1w: Volume
    epi: Volume
    grey: Volume


@dataclass(frozen=True)
class Head:
    """One head's shape, and its place in the scanner during the T1w scan."""

    affine: np.ndarray
    waves: np.ndarray
    """Three wave numbers and a phase, for each of the sines that bend the head."""
    bends: np.ndarray
    """Each sine's displacement, in mm."""

    def to_template(self, points: np.ndarray) -> np.ndarray:
        """Take n x 3 millimetres of the T1w scan to the template."""
        points = apply_affine(self.affine, points).astype(np.float32)
        return points + np.sin(points @ self.waves[:3] + self.waves[3]) @ self.bends


def centred_grid(field_of_view: tuple[int, int, int], spacing: float, centre: np.ndarray) -> Grid:
    """Make an RAS grid of cubic voxels."""
    shape = np.ceil(np.divide(field_of_view, spacing)).astype(int)
    affine = np.diag([spacing, spacing, spacing, 1.0])
    affine[:3, 3] = centre - spacing * (shape - 1) / 2
    return Grid(tuple(shape.tolist()), affine)


def draw_head(random: np.random.Generator) -> Head:
    """Draw a head of its own size and shape, lying roughly in the scanner's centre."""
    affine = rigid_matrix(random.uniform(-1, 1, 6) * [4, 5, 5, 0.12, 0.05, 0.05], np.zeros(3))
    affine[:3] *= random.uniform(1.03, 1.09) + random.uniform(-0.03, 0.03, (3, 1))
    affine[:3, 3] += BRAIN_CENTRE
    waves = np.vstack([random.normal(0, 0.035, (3, 6)), random.uniform(0, 2 * np.pi, 6)])
    return Head(affine, waves.astype(np.float32), random.normal(0, 0.7, (6, 3)).astype(np.float32))


@cache
def phantom() -> Phantom:
    """Wrap the template's brain in fluid, bone and scalp, and give it a neck and a face."""
    template = load_template(DEFAULT_SPACE)
    grid = centred_grid((200, 240, 250), _SPACING, BRAIN_CENTRE - [0, 0, 25])
    t1w, grey, white, brain = (
        image.resampled(grid).data.astype(np.float32)
        for image in (template.t1w, template.tissues["GM"], template.tissues["WM"], template.mask)
    )
    inside = ndimage.binary_fill_holes(brain > 0.5)
    depth = ndimage.gaussian_filter(ndimage.distance_transform_edt(~inside, _SPACING), 0.7)
    x, y, z = grid.centres().T.reshape(3, *grid.shape)
    neck = (np.hypot(x / 52, (y + 32) / 56) < 1) & (z < -30)
    face = (x / 56) ** 2 + ((y - 28) / 52) ** 2 + ((z + 62) / 56) ** 2 < 1
    layers = [inside, depth < 3.5, depth < 9, depth < 15, neck | face]
    fluid = np.clip(1 - grey - white, 0, 1)
    t1w_brain = np.maximum(t1w / np.median(t1w[white > 0.9]), 0.22)
    images = (
        np.select(layers, [t1w_brain, 0.22, 0.08, 0.9, 0.55]),
        np.select(layers, [grey + 0.75 * white + 1.3 * fluid, 0.7, 0.03, 0.12, 0.08]),
        grey,
    )
    return Phantom(*(Volume(image.astype(np.float32), grid.affine) for image in images))


def interpolate(image: Volume, points: np.ndarray, motion: np.ndarray | None = None) -> np.ndarray:
    """Read an image at n x 3 millimetres, after moving them by a matrix. Outside it is 0."""
    to_voxels = np.linalg.inv(image.affine)
    matrix = to_voxels if motion is None else to_voxels @ motion
    indices = apply_affine(matrix.astype(np.float32), points.astype(np.float32, copy=False))
    return _trilinear(np.ascontiguousarray(image.data), indices)


@numba.njit(cache=True, nogil=True)
def _trilinear(image: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Kept apart from the preprocessing's interpolation, which these scans are made to test."""
    values = np.zeros(len(indices), np.float32)
    nx, ny, nz = image.shape
    for point in range(len(indices)):
        x, y, z = indices[point, 0], indices[point, 1], indices[point, 2]
        if 0 <= x < nx - 1 and 0 <= y < ny - 1 and 0 <= z < nz - 1:
            i, j, k = int(x), int(y), int(z)
            x, y, z = x - i, y - j, z - k
            total = 0.0
            for a in range(2):
                for b in range(2):
                    along_z = (1 - z) * image[i + a, j + b, k] + z * image[i + a, j + b, k + 1]
                    total += (x if a else 1 - x) * (y if b else 1 - y) * along_z
            values[point] = total
    return values
