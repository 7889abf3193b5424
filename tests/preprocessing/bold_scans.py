"""Small scans with a known truth, made with SciPy and NiBabel rather than the code under test."""

from functools import cache

import nibabel as nib
import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from boldsift.dataset.images import save_image
from boldsift.dataset.records import RawRun, Scan, Timing
from boldsift.dataset.volumes import Volume
from boldsift.settings import Settings
from boldsift.simulation.heads import BRAIN_CENTRE, centred_grid, phantom
from boldsift.stages.context import Context

READOUT_TIME = 0.04


@cache
def epi(spacing=5.0):
    """The phantom's head in an RAS box."""
    source = phantom().epi
    blurred = Volume(ndimage.gaussian_filter(source.data, spacing / 4), source.affine)
    image = blurred.resampled(centred_grid((190, 230, 190), spacing, BRAIN_CENTRE))
    return Volume(1000 * image.data, image.affine)


def brain():
    return Volume(phantom().epi.data > 0.72, phantom().epi.affine)


def world(grid):
    return grid.to_world(np.moveaxis(np.indices(grid.shape), 0, -1))


def turn(parameters, grid):
    """The matrix of shifts (mm) and turns (radians) about the middle of a grid."""
    centre = grid.to_world((np.array(grid.shape) - 1) / 2)
    rotation = Rotation.from_euler("xyz", parameters[3:]).as_matrix()
    return nib.affines.from_matvec(rotation, parameters[:3] + centre - rotation @ centre)


def moved(image, parameters):
    """The image after the head has moved."""
    back = (
        np.linalg.inv(turn(np.array(parameters, float), image.grid) @ image.affine) @ image.affine
    )
    return Volume(ndimage.affine_transform(image.data, back, order=3), image.affine)


def restored(image, codes):
    """The same image stored with other axes, such as ``LAS`` or ``PIL``."""
    orientations = nib.orientations
    change = orientations.ornt_transform(
        orientations.io_orientation(image.affine), orientations.axcodes2ornt(codes)
    )
    affine = image.affine @ orientations.inv_ornt_aff(change, image.data.shape[:3])
    return Volume(orientations.apply_orientation(image.data, change), affine)


def distorted(image, hertz, direction):
    """Carry each voxel's signal by ``hertz`` x the readout time along a BIDS direction."""
    axis, sign = "ijk".index(direction[0]), -1 if direction.endswith("-") else 1
    lines, shifts = (np.moveaxis(a, axis, -1) for a in (image.data, sign * READOUT_TIME * hertz))
    edges = np.arange(lines.shape[-1] + 1) - 0.5
    result = np.empty_like(lines)
    for line in np.ndindex(lines.shape[:2]):
        arrived = edges + np.interp(edges, edges[1:] - 0.5, shifts[line])
        result[line] = np.diff(np.interp(edges, arrived, np.r_[0, np.cumsum(lines[line])]))
    return Volume(np.moveaxis(result, -1, axis), image.affine)


def known_field(grid):
    """Hz: a rise above the sinuses and a dip near the left ear."""
    points = world(grid)

    def bump(centre):
        return np.exp(-((points - centre) ** 2).sum(axis=-1) / (2 * 28**2))

    return (50 * bump((5, 35, -10)) - 35 * bump((-45, -35, -5))).astype(np.float32)


def scan(path, image, **metadata):
    return Scan(save_image(path, image), metadata)


def series(images):
    return Volume(np.stack([image.data for image in images], axis=-1), images[0].affine)


def raw_run(folder, images, metadata=(), **fields):
    bold = scan(folder / "bold.nii", series(images), **dict(metadata))
    fields.setdefault("timing", Timing(len(images), 2.0))
    return RawRun({"sub": "01", "task": "rest"}, (bold,), **fields)


def context(folder, **settings):
    return Context(Settings(**settings), folder / "out", folder / "scratch")
