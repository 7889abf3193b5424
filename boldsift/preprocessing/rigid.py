"""Rigid motions as matrices and as six parameters: shifts in mm, then turns in radians."""

from collections.abc import Callable, Iterable
from math import asin, atan2, cos, sin

import numpy as np

from boldsift.dataset.volumes import Grid


def grid_centre(grid: Grid) -> np.ndarray:
    """The middle of the field of view, in mm."""
    return grid.to_world((np.array(grid.shape) - 1) / 2)


def apply_affine(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Move n x 3 points by a 4 x 4 matrix."""
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def rigid_matrix(parameters: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Turn about the x, y and z axes through ``centre``, in that order, and then shift."""
    x, y, z = parameters[3:].tolist()
    cx, sx, cy, sy, cz, sz = cos(x), sin(x), cos(y), sin(y), cos(z), sin(z)
    matrix = np.array(
        [
            [cz * cy, cz * sy * sx - sz * cx, cz * sy * cx + sz * sx, 0],
            [sz * cy, sz * sy * sx + cz * cx, sz * sy * cx - cz * sx, 0],
            [-sy, cy * sx, cy * cx, 0],
            [0, 0, 0, 1],
        ]
    )
    matrix[:3, 3] = parameters[:3] + centre - matrix[:3, :3] @ centre
    return matrix


def rigid_parameters(matrix: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """The inverse of :func:`rigid_matrix`."""
    turns = (
        atan2(matrix[2, 1], matrix[2, 2]),
        asin(np.clip(-matrix[2, 0], -1, 1)),
        atan2(matrix[1, 0], matrix[0, 0]),
    )
    return np.array([*(apply_affine(matrix, centre) - centre), *turns])


def rigid_jacobian(offsets: np.ndarray, gradients: np.ndarray) -> np.ndarray:
    """How values change with the six parameters, from gradients at offsets from the centre."""
    return np.concatenate([gradients, np.cross(offsets, gradients)], axis=-1)


def step_length(parameters: np.ndarray) -> float:
    """About how far a small motion moves the cortex, in mm."""
    return float(np.abs(parameters[:3]).max() + 60 * np.abs(parameters[3:]).max())


def distinct(
    matrices: Iterable[np.ndarray], is_far: Callable[[np.ndarray], bool]
) -> list[np.ndarray]:
    """Keep each matrix whose difference from every one kept before it ``is_far``."""
    kept: list[np.ndarray] = []
    for matrix in matrices:
        if all(is_far(matrix - other) for other in kept):
            kept.append(matrix)
    return kept
