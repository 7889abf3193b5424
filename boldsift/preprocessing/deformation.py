"""Nonlinear registration: greedy ascent of local correlation, by small smooth steps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numba import njit

from boldsift.dataset.volumes import Volume
from boldsift.preprocessing.blurring import at_scale, blur, convolve
from boldsift.preprocessing.fields import grid_around, interpolate, pull
from boldsift.preprocessing.kernels import over_slabs
from boldsift.preprocessing.transforms import Transform

_MARGIN = 10.0
_WINDOW = np.ones(5)
# In squared units of white matter's brightness: flatter windows than this hold only noise.
_LEAST_VARIANCE = 1e-3
_LEAST_JACOBIAN = 0.08


@dataclass(frozen=True)
class Level:
    """One scale of the registration. Both blurs are Gaussian sigmas, in the level's voxels."""

    spacing: float
    n_steps: int
    step_blur: float = 1.7
    field_blur: float = 0.5


def deform(
    fixed: Volume, region: Volume, moving: Volume, matrix: np.ndarray, levels: Sequence[Level]
) -> Transform:
    """Find the transform from ``fixed`` to ``moving`` millimetres, starting from an affine.

    Only what lies inside ``region`` and inside the moving field of view is compared. Both images
    should be near 1 where they are bright.
    """
    grid = grid_around(region, levels[0].spacing, _MARGIN)
    transform = Transform(matrix, np.zeros((3, *grid.shape), np.float32), grid)
    # One voxel as large as the whole field of view tells what lies inside it.
    extent = np.array(moving.data.shape)
    to_view = np.vstack([np.column_stack([np.diag(extent), (extent - 1) / 2]), [0, 0, 0, 1]])
    view = Volume(np.ones((1, 1, 1)), moving.affine @ to_view)
    for level in levels:
        grid = grid_around(region, level.spacing, _MARGIN)
        weight = pull(region, grid) * transform.pull(view, grid)
        finer = np.linalg.inv(transform.grid.affine) @ grid.affine
        transform = Transform(matrix, interpolate(transform.field, grid.shape, finer), grid)
        match = _LocalCorrelation(pull(at_scale(fixed, level.spacing), grid), weight)
        field = _ascend(match, at_scale(moving, level.spacing), transform, level)
        transform = replace(transform, field=_unfolded(field, level.spacing))
    return transform


class _LocalCorrelation:
    """The sum of signed squared correlations in small weighted windows."""

    def __init__(self, fixed: np.ndarray, weight: np.ndarray) -> None:
        self.fixed, self.weight = fixed, weight
        total, first, second = convolve(weight * [fixed**0, fixed, fixed**2], _WINDOW)
        self.per_weight = 1 / (total + 1e-3)
        self.mean = first * self.per_weight
        variance = second * self.per_weight - self.mean**2 + _LEAST_VARIANCE
        self.scale = weight * self.per_weight / variance

    def slope(self, moving: np.ndarray) -> np.ndarray:
        """How the sum changes with each voxel of ``moving``."""
        terms = np.empty((3, *moving.shape), np.float32)
        np.multiply(self.weight, moving, out=terms[0])
        np.multiply(terms[0], moving, out=terms[1])
        np.multiply(terms[0], self.fixed, out=terms[2])
        terms = convolve(terms, _WINDOW)
        over_slabs(_window_terms, moving.shape, terms, self.per_weight, self.mean, self.scale)
        with_fixed, with_moving, constant = convolve(terms, _WINDOW)
        with_fixed *= self.fixed
        with_moving *= moving
        constant += with_fixed
        constant -= with_moving
        constant *= self.weight
        return constant


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _window_terms(
    sums: np.ndarray,
    per_weight: np.ndarray,
    fixed_mean: np.ndarray,
    scale: np.ndarray,
    first: int,
    last: int,
) -> None:
    """Turn each window's sums into the coefficients of its derivative, in place."""
    for i in range(first, last):
        for j in range(sums.shape[2]):
            for k in range(sums.shape[3]):
                share = per_weight[i, j, k]
                mean = sums[0, i, j, k] * share
                variance = sums[1, i, j, k] * share - mean * mean + np.float32(_LEAST_VARIANCE)
                covariance = sums[2, i, j, k] * share - mean * fixed_mean[i, j, k]
                with_fixed = scale[i, j, k] * abs(covariance) / variance
                with_moving = with_fixed * covariance / variance
                sums[0, i, j, k], sums[1, i, j, k] = with_fixed, with_moving
                sums[2, i, j, k] = with_moving * mean - with_fixed * fixed_mean[i, j, k]


def _ascend(match: _LocalCorrelation, moving: Volume, start: Transform, level: Level) -> np.ndarray:
    field, shape = start.field, start.grid.shape
    to_moving = np.linalg.inv(moving.affine) @ start.matrix
    placed, to_voxels = to_moving @ start.grid.affine, np.eye(3) / level.spacing
    force = np.zeros_like(field)
    for index in range(level.n_steps):
        warped = interpolate(moving.data, shape, placed, field, to_moving[:3, :3])
        np.subtract(warped[2:], warped[:-2], out=force[0, 1:-1])
        np.subtract(warped[:, 2:], warped[:, :-2], out=force[1, :, 1:-1])
        np.subtract(warped[..., 2:], warped[..., :-2], out=force[2, ..., 1:-1])
        force *= match.slope(warped)
        step = blur(force, level.step_blur)
        # The longest move is one voxel at first, and shrinks so that the level settles.
        length = level.spacing * min(1, 0.2 + 2 * (1 - index / level.n_steps))
        step *= length / (float(np.einsum("c...,c...->...", step, step).max()) ** 0.5 + 1e-12)
        step += interpolate(field, shape, np.eye(4), step, to_voxels)
        field = blur(step, level.field_blur)
    return field


@njit(cache=True, nogil=True, fastmath=True)
def _least_jacobian(
    field: np.ndarray, spacing: float, out: np.ndarray, first: int, last: int
) -> None:
    """The smallest of a voxel's eight one-sided Jacobian determinants."""
    unit = np.float32(spacing)
    u, v, w = field[0], field[1], field[2]
    for i in range(max(first, 1), min(last, out.shape[0] - 1)):
        for j in range(1, out.shape[1] - 1):
            for corner in range(8):
                p, q, r = (corner & 1) * 2 - 1, (corner & 2) - 1, (corner & 4) // 2 - 1
                factor = np.float32(p * q * r / spacing**3)
                along_p, along_q, along_r = np.float32(p), np.float32(q), np.float32(r)
                for k in range(1, out.shape[2] - 1):
                    x, y, z = u[i, j, k], v[i, j, k], w[i, j, k]
                    ax, ay, az = u[i + p, j, k] - x, v[i + p, j, k] - y, w[i + p, j, k] - z
                    bx, by, bz = u[i, j + q, k] - x, v[i, j + q, k] - y, w[i, j + q, k] - z
                    cx, cy, cz = u[i, j, k + r] - x, v[i, j, k + r] - y, w[i, j, k + r] - z
                    ax, by, cz = ax + along_p * unit, by + along_q * unit, cz + along_r * unit
                    volume = ax * (by * cz - bz * cy) - ay * (bx * cz - bz * cx)
                    volume += az * (bx * cy - by * cx)
                    out[i, j, k] = min(out[i, j, k], volume * factor)


def _unfolded(field: np.ndarray, spacing: float) -> np.ndarray:
    """Smooth a field where it nearly folds, ever more widely, until it does so nowhere."""
    shape = field.shape[1:]
    for attempt in range(100):
        jacobian = np.ones(shape, np.float32)
        over_slabs(_least_jacobian, shape, field, float(spacing), jacobian)
        if jacobian.min() >= _LEAST_JACOBIAN:
            break
        width = 1 + attempt / 4
        near = np.minimum(blur(jacobian < 1.5 * _LEAST_JACOBIAN, width) * 15 * width**3, 1)
        field += near * (blur(field, 0.8 * width) - field)
    return field
