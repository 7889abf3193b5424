"""The B0 field from EPI images with opposite phase encoding.

The field is the smooth one under which both images, once corrected, look most alike.
"""

from dataclasses import dataclass

import numpy as np

from boldsift.dataset.volumes import Grid, Volume
from boldsift.preprocessing.blurring import coarsened, gaussian_matrix, separable
from boldsift.preprocessing.coregistration import foreground, register_nearby
from boldsift.preprocessing.distortion import Distortion, Field, Readout, UnusableFieldMapError
from boldsift.preprocessing.interpolation import resampled_cubic

# Blur of the images and spacing of the field's knots in mm, and the weight of roughness.
_LEVELS = ((16.0, 24.0, 0.02), (8.0, 14.0, 0.015), (3.0, 8.0, 0.015))
_ITERATIONS = 25


@dataclass(frozen=True, eq=False)
class Encoded:
    """An echo-planar image with its phase encoding."""

    image: Volume
    readout: Readout

    @property
    def mm_per_hertz(self) -> np.ndarray:
        """Where 1 Hz moves the signal, as a vector in the scanner."""
        return self.image.affine[:3, self.readout.axis] * self.readout.voxels_per_hertz

    def cosine_with(self, other: "Encoded") -> float:
        """Give 1 for the same direction of phase encoding, and -1 for the opposite one."""
        own, others = self.mm_per_hertz, other.mm_per_hertz
        return float(own @ others / np.linalg.norm(own) / np.linalg.norm(others))


def field_from_opposites(images: list[Encoded], run: Encoded) -> Field:
    """Estimate the field from the first opposite pair, turning to ``run`` if there is none."""
    pairs = [(a, b) for partners in (images, [run]) for a in images for b in partners]
    pair = next(((a, b) for a, b in pairs if a.cosine_with(b) < -0.95), None)
    if pair is None:
        raise UnusableFieldMapError("no two of its images have opposite phase encoding")
    grid = coarsened(pair[0].image, 3.0, 0).grid
    rates = [np.linalg.solve(grid.affine[:3, :3], side.mm_per_hertz) for side in pair]
    axis = int(np.abs(rates[0]).argmax())
    ratio = rates[1][axis] / rates[0][axis]
    first, second = (_scaled(coarsened(side.image, 3.0, 0)) for side in pair)

    def corrected(image: Volume, shifts: np.ndarray) -> Volume:
        return Distortion(Volume(shifts, grid.affine), axis).undone(image)

    shifts = np.zeros(grid.shape, np.float32)
    partner = resampled_cubic(second, grid, np.eye(4))
    motion = np.eye(4)
    for level, (fwhm, knot_spacing, stiffness) in enumerate(_LEVELS):
        if level:
            found = register_nearby(corrected(first, shifts), corrected(partner, ratio * shifts))
            motion = motion if found is None else motion @ found
            partner = resampled_cubic(second, grid, motion)
        blurred = [coarsened(image, 0, fwhm).data for image in (first, partner)]
        shifts = _refined(shifts, _Mismatch(blurred, ratio, axis, stiffness), grid, knot_spacing)
    magnitude = corrected(first, shifts).data + corrected(partner, ratio * shifts).data
    return Field(Volume(shifts / rates[0][axis], grid.affine), Volume(magnitude, grid.affine))


def _scaled(image: Volume) -> Volume:
    """Distortion keeps the total signal, so images with equal totals are on one scale."""
    if not (image.data > 0).any():
        raise UnusableFieldMapError("one of its images is blank")
    total = image.data.sum(dtype=float) * image.grid.spacing.prod()
    return Volume(image.data / np.float32(total / 1e6), image.affine)


class _Mismatch:
    """The squared difference of the corrected images, plus the roughness of the shifts."""

    def __init__(self, images: list[np.ndarray], ratio: float, axis: int, stiffness: float) -> None:
        level = images[0][foreground(images[0])].mean()
        self.lines = [np.ascontiguousarray(np.moveaxis(image / level, axis, 2)) for image in images]
        self.ratios = (1.0, float(ratio))
        self.axis, self.stiffness = axis, stiffness
        shape = self.lines[0].shape
        self.places = np.arange(shape[2], dtype=np.float32)
        self.line_starts = np.arange(0, self.lines[0].size, shape[2]).reshape(*shape[:2], 1)
        self.derivative = np.asarray(np.gradient(np.eye(shape[2], dtype=np.float32), axis=0))

    def __call__(self, shifts: np.ndarray) -> tuple[float, np.ndarray]:
        """Give the cost, and its gradient for each voxel's shift."""
        shifts = np.ascontiguousarray(np.moveaxis(shifts, self.axis, 2))
        strain = shifts @ self.derivative.T
        difference, by_shift, by_strain = np.zeros((3, *shifts.shape), np.float32)
        for sign, ratio, lines in zip((1, -1), self.ratios, self.lines, strict=True):
            places = np.clip(self.places + ratio * shifts, 0, len(self.places) - 1.001)
            low = np.floor(places)
            index = self.line_starts + low.astype(np.intp)
            below = lines.ravel()[index]
            slope = lines.ravel()[index + 1] - below
            values, stretch = below + (places - low) * slope, 1 + ratio * strain
            difference += sign * values * stretch
            by_shift += sign * ratio * slope * stretch
            by_strain += sign * ratio * values
        cost = np.square(difference).sum(dtype=float)
        gradient = difference * by_shift + (difference * by_strain) @ self.derivative
        for axis in range(3):
            steps = np.diff(shifts, axis=axis)
            cost += self.stiffness * np.square(steps).sum(dtype=float)
            along, pull = np.moveaxis(gradient, axis, 0), np.moveaxis(steps, axis, 0)
            along[1:] += self.stiffness * pull
            along[:-1] -= self.stiffness * pull
        return float(cost) / 2, np.moveaxis(gradient, 2, self.axis)


def _refined(shifts: np.ndarray, mismatch: _Mismatch, grid: Grid, knot_mm: float) -> np.ndarray:
    """Add to the shifts the best sum of Gaussian bumps, ``knot_mm`` apart."""
    from scipy.optimize import minimize

    bases = []
    for size, voxel in zip(grid.shape, grid.spacing.round(3), strict=True):
        n_knots = min(size, round((size - 1) * voxel / knot_mm) + 2)
        bases.append(gaussian_matrix(n_knots, np.linspace(0, n_knots - 1, size), 0.65))
    knots = [basis.shape[1] for basis in bases]

    def spread(weights: np.ndarray) -> np.ndarray:
        return shifts + separable(weights.reshape(knots).astype(np.float32), bases)

    def cost(weights: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = mismatch(spread(weights))
        return value, separable(gradient, [basis.T for basis in bases]).ravel().astype(float)

    start = np.zeros(np.prod(knots))
    best = minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxiter": _ITERATIONS})
    return spread(best.x)
