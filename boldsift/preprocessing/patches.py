"""Rigid and affine registration by the mean correlation of small cubes.

Each cube has its own mean and scale, so a bias field does not matter, and neither does whatever
lies outside the fixed image's mask or the moving image's field of view. The images must have one
contrast; for those that differ, see :mod:`boldsift.preprocessing.coregistration`.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from boldsift.dataset.volumes import Volume
from boldsift.preprocessing.blurring import at_scale
from boldsift.preprocessing.fields import grid_around, pull
from boldsift.preprocessing.kernels import packed

_FEWEST_POINTS = 12
_HEAD_RADIUS = 70.0


@dataclass(frozen=True, eq=False)
class Patches:
    """Samples of the fixed image, sorted into cubes."""

    points: np.ndarray
    values: np.ndarray
    edges: np.ndarray
    """Cube ``k`` holds the samples from ``edges[k]`` to ``edges[k + 1]``."""

    @classmethod
    def of(cls, fixed: Volume, mask: np.ndarray, spacing: float, size: float) -> "Patches":
        """Sample ``fixed`` inside ``mask`` every ``spacing`` mm, in cubes of ``size`` mm."""
        region = Volume(mask, fixed.affine)
        grid = grid_around(region, spacing, 0)
        inside = pull(region, grid) > 0.5
        voxels = np.argwhere(inside)
        cube = np.ravel_multi_index((voxels.T * spacing / size).astype(int), grid.shape)
        order = np.argsort(cube, kind="stable")
        edges = np.append(np.unique(cube[order], return_index=True)[1], len(cube))
        values = pull(at_scale(fixed, spacing), grid)[inside]
        return cls(packed(grid.to_world(voxels[order])), values[order], edges)


@njit(cache=True, nogil=True, fastmath=True)
def _correlate(
    points: np.ndarray,
    fixed: np.ndarray,
    edges: np.ndarray,
    image: np.ndarray,
    matrices: np.ndarray,
    floor: float,
    slopes: np.ndarray,
) -> np.ndarray:
    """Score each matrix. If ``slopes`` has rows, fill them with the terms of Gauss-Newton.

    Its columns are the 12 derivatives of a cube's standardised values, then their residual.
    """
    n_x, n_y, n_z = image.shape
    totals = np.zeros((len(matrices), 2))
    moving = np.empty(len(points))
    seen = np.empty(len(points), np.int64)
    for index in range(len(matrices)):
        m = matrices[index]
        for cube in range(len(edges) - 1):
            count, sum_f, sum_m, sum_ff, sum_mm, sum_fm = 0, 0.0, 0.0, 0.0, 0.0, 0.0
            for p in range(edges[cube], edges[cube + 1]):
                px, py, pz = points[p, 0], points[p, 1], points[p, 2]
                x = m[0, 0] * px + m[0, 1] * py + m[0, 2] * pz + m[0, 3]
                y = m[1, 0] * px + m[1, 1] * py + m[1, 2] * pz + m[1, 3]
                z = m[2, 0] * px + m[2, 1] * py + m[2, 2] * pz + m[2, 3]
                if not (0 <= x < n_x - 1 and 0 <= y < n_y - 1 and 0 <= z < n_z - 1):
                    continue
                i, j, k = np.uint32(x), np.uint32(y), np.uint32(z)
                x, y, z = x - i, y - j, z - k
                i1, j1, k1 = i + np.uint32(1), j + np.uint32(1), k + np.uint32(1)
                a, b, c, d = image[i, j, k], image[i, j1, k], image[i1, j, k], image[i1, j1, k]
                da, db = image[i, j, k1] - a, image[i, j1, k1] - b
                dc, dd = image[i1, j, k1] - c, image[i1, j1, k1] - d
                va, vb, vc, vd = a + z * da, b + z * db, c + z * dc, d + z * dd
                near, far = va + y * (vb - va), vc + y * (vd - vc)
                value = near + x * (far - near)
                if len(slopes):
                    dy = (1 - x) * (vb - va) + x * (vd - vc)
                    dz = (1 - x) * (da + y * (db - da)) + x * (dc + y * (dd - dc))
                    for axis, slope in enumerate((far - near, dy, dz)):
                        for column in range(3):
                            slopes[p, 4 * axis + column] = slope * points[p, column]
                        slopes[p, 4 * axis + 3] = slope
                seen[count], moving[count] = p, value
                count += 1
                sum_f, sum_ff = sum_f + fixed[p], sum_ff + np.float64(fixed[p]) ** 2
                sum_m, sum_mm, sum_fm = sum_m + value, sum_mm + value**2, sum_fm + value * fixed[p]
            n = max(count, 1)
            weight = np.sqrt(max(sum_ff - sum_f**2 / n, 1e-12) * n) * (count >= _FEWEST_POINTS)
            sd_f = np.sqrt(max(sum_ff / n - (sum_f / n) ** 2, 1e-12))
            sd_m = np.sqrt(max(sum_mm / n - (sum_m / n) ** 2, 0.0) + floor**2)
            r = (sum_fm / n - sum_f * sum_m / n**2) / (sd_f * sd_m)
            totals[index, 0] += weight * r
            totals[index, 1] += weight
            if len(slopes):
                root = np.sqrt(weight / n)
                for column in range(12):
                    mean, along = 0.0, 0.0
                    for q in range(count):
                        mean += slopes[seen[q], column] / n
                        along += slopes[seen[q], column] * (moving[q] - sum_m / n) / (n * sd_m**2)
                    for q in range(count):
                        rest = slopes[seen[q], column] - mean - along * (moving[q] - sum_m / n)
                        slopes[seen[q], column] = root * rest / sd_m
                for q in range(count):
                    standard = (fixed[seen[q]] - sum_f / n) / sd_f
                    slopes[seen[q], 12] = root * (standard - r * (moving[q] - sum_m / n) / sd_m)
    return totals


def _totals(
    patches: Patches, moving: Volume, matrices: np.ndarray, slopes: np.ndarray | None = None
) -> np.ndarray:
    image = packed(moving.data)
    # The floor keeps the noise of an empty cube from counting as structure.
    floor = 0.02 * float(image[::3, ::3, ::3].std()) + 1e-12
    in_voxels = np.linalg.inv(moving.affine) @ matrices
    slopes = np.empty((0, 13)) if slopes is None else slopes
    return _correlate(
        patches.points, patches.values, patches.edges, image, in_voxels, floor, slopes
    )


def _full_weight(patches: Patches) -> float:
    counts, values = np.diff(patches.edges), patches.values.astype(float)
    sums, squares = (np.add.reduceat(values**power, patches.edges[:-1]) for power in (1, 2))
    return float(np.sqrt(np.maximum(squares * counts - sums**2, 0))[counts >= _FEWEST_POINTS].sum())


def _score(totals: np.ndarray, full_weight: float, least_overlap: float) -> np.ndarray:
    return totals[:, 0] / np.maximum(totals[:, 1], least_overlap * full_weight)


def scores(
    patches: Patches, moving: Volume, matrices: np.ndarray, least_overlap: float
) -> np.ndarray:
    """Give the mean correlation under each of n x 4 x 4 matrices from fixed to moving mm.

    A match that rests on less than ``least_overlap`` of the fixed image is marked down in
    proportion, so that sliding out of the field of view gains nothing.
    """
    return _score(_totals(patches, moving, matrices), _full_weight(patches), least_overlap)


def _generators() -> np.ndarray:
    """Three shifts, three turns, the size, two stretches and three shears, as 3 x 4 matrices."""
    basis = np.zeros((12, 3, 4))
    basis[:3, :, 3] = np.eye(3)
    basis[3:6, :, :3] = [np.cross(np.eye(3), axis) for axis in np.eye(3)]
    basis[6:9, :, :3] = [np.diag(sizes) for sizes in ([1, 1, 1], [1, -1, 0], [1, 0, -1])]
    basis[9:, :, :3] = abs(basis[3:6, :, :3])
    basis[3:] /= _HEAD_RADIUS
    return basis


_GENERATORS = _generators()


def _moves(steps: np.ndarray) -> np.ndarray:
    """Exponentiate n x dof steps, so that turns stay rigid."""
    logarithm = np.zeros((len(steps), 4, 4))
    logarithm[:, :3] = np.tensordot(steps, _GENERATORS[: steps.shape[1]], 1)
    result = np.eye(4)
    for order in range(9, 0, -1):
        result = np.eye(4) + logarithm @ result / order
    return result


def refine(
    patches: Patches,
    moving: Volume,
    start: np.ndarray,
    dof: int,
    n_steps: int,
    least_overlap: float = 0.6,
) -> tuple[np.ndarray, float]:
    """Improve a matrix from fixed to moving mm, and give it with its score.

    ``dof`` is 6 for a rigid move, 7 with size, 9 with stretches and 12 with shears.
    """
    matrix, full_weight = start, _full_weight(patches)
    # What the images do not share inflates the curvature, so the best step is often a longer one.
    lengths = np.array([0.4, 1, 2.5, 6])[:, None]
    for _ in range(n_steps):
        slopes = np.zeros((len(patches.values), 13))
        best = _score(_totals(patches, moving, matrix[None], slopes), full_weight, least_overlap)[0]
        products = slopes.T @ slopes
        chain = ((np.linalg.inv(moving.affine) @ matrix)[:3, :3] @ _GENERATORS[:dof]).reshape(
            dof, 12
        )
        curvature = chain @ products[:12, :12] @ chain.T
        curvature += np.eye(dof) * (1e-3 * np.trace(curvature) / dof + 1e-12)
        step = np.linalg.solve(curvature, chain @ products[:12, 12])
        steps = lengths * step / max(1, np.linalg.norm(step) / 3)
        trials = matrix @ _moves(steps)
        found = _score(_totals(patches, moving, trials), full_weight, least_overlap)
        if found.max() <= best:
            break
        matrix, best = trials[found.argmax()], found.max()
        if np.linalg.norm(steps[found.argmax()]) < 0.02:
            break
    return matrix, float(best)
