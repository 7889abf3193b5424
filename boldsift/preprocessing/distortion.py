"""What a B0 field does to an echo-planar image, and how that is undone.

A field of f Hz moves signal by f x the readout time, in voxels, in the phase-encoding direction.
"""

import re
from dataclasses import dataclass

import numpy as np

from boldsift.dataset.images import read_header
from boldsift.dataset.records import Scan
from boldsift.dataset.timing import positive_number
from boldsift.dataset.volumes import Grid, Volume
from boldsift.preprocessing.coregistration import register_nearby
from boldsift.preprocessing.interpolation import sample_linear, sample_spline, spline_coefficients
from boldsift.preprocessing.rigid import apply_affine

_STRETCH_RANGE = (0.2, 5.0)


class UnusableFieldMapError(Exception):
    """A field map cannot be applied. The run goes on without it, and the report says why."""


@dataclass(frozen=True)
class Readout:
    """How an image was phase-encoded, in the order in which it is stored."""

    axis: int
    voxels_per_hertz: float
    """The total readout time, negative for a direction such as ``j-``."""


def read_readout(scan: Scan) -> Readout:
    """Read an echo-planar image's direction and readout time from its sidecar."""
    direction = str(scan.metadata.get("PhaseEncodingDirection"))
    if not re.fullmatch("[ijk]-?", direction):
        raise UnusableFieldMapError(f"{scan.path.name} has no PhaseEncodingDirection")
    axis = "ijk".index(direction[0])
    steps = read_header(scan.path).grid.shape[axis] - 1
    for key, factor in (
        ("TotalReadoutTime", 1),
        ("EffectiveEchoSpacing", steps),
        ("EstimatedTotalReadoutTime", 1),
        ("EstimatedEffectiveEchoSpacing", steps),
    ):
        if value := positive_number(scan, key):
            if value * factor > 1:
                raise UnusableFieldMapError(f"the {key} of {scan.path.name} is not in seconds")
            return Readout(axis, value * factor * (-1 if direction.endswith("-") else 1))
    raise UnusableFieldMapError(
        f"{scan.path.name} has neither TotalReadoutTime nor EffectiveEchoSpacing"
    )


@dataclass(frozen=True, eq=False)
class Distortion:
    """How many voxels along ``axis`` the signal of each true place has moved."""

    shifts: Volume
    axis: int

    def at(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the shift at points in mm, and the gain that undoes the signal's thinning there."""
        stretch = np.clip(1 + np.gradient(self.shifts.data, axis=self.axis), *_STRETCH_RANGE)
        gains = sample_linear(Volume(stretch, self.shifts.affine), points)
        return sample_linear(self.shifts, points), gains

    def undone(self, image: Volume) -> Volume:
        """Correct an image that lies on the grid of the shifts."""
        points = image.grid.centres()
        shifts, gains = self.at(points)
        values = sample_spline(
            spline_coefficients(image.data), points, np.linalg.inv(image.affine), shifts, self.axis
        )
        return Volume((values * gains).reshape(image.data.shape), image.affine)


@dataclass(frozen=True, eq=False)
class Field:
    """A B0 field in Hz, with an undistorted picture of the head as it lay then."""

    hertz: Volume
    magnitude: Volume | None

    def distortion(self, reference: Volume, readout: Readout) -> Distortion:
        """Carry the field to a run, allowing for the head's having moved in between."""
        distortion = self._carried(np.eye(4), reference.grid, readout)
        if self.magnitude is None:
            return distortion
        # Alignment needs an undistorted run, and undistorting needs the alignment: go round twice.
        for _ in range(2):
            alignment = register_nearby(distortion.undone(reference), self.magnitude)
            if alignment is not None:
                distortion = self._carried(alignment, reference.grid, readout)
        return distortion

    def _carried(self, to_field: np.ndarray, grid: Grid, readout: Readout) -> Distortion:
        hertz = sample_linear(self.hertz, apply_affine(to_field, grid.centres()))
        shifts = hertz.reshape(grid.shape) * np.float32(readout.voxels_per_hertz)
        return Distortion(Volume(shifts, grid.affine), readout.axis)
