"""Rigid registration of images whose contrasts differ.

The moving image is cut into blocks. In each block, its voxels are regressed on a few channels
made from the fixed image, and the cost is the share of variance left over. That needs no model of
contrast or bias field. The blocks belong to the moving image, so a slab is judged on the same
voxels wherever it is put.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import ndimage

from boldsift.dataset.volumes import Volume
from boldsift.parallel import thread_map
from boldsift.preprocessing.blurring import coarsened
from boldsift.preprocessing.interpolation import sample_linear, sample_with_gradient
from boldsift.preprocessing.rigid import (
    apply_affine,
    distinct,
    rigid_jacobian,
    rigid_matrix,
    rigid_parameters,
    step_length,
)

_PROBE_MM = 8.0
_NEARBY_MM = 30.0
_LEAST_NEARBY_QUALITY = 0.1


@dataclass(frozen=True)
class Alignment:
    """The result of a registration."""

    matrix: np.ndarray
    """Takes a place in the moving image to the same place in the fixed one, in mm."""
    quality: float
    """The share of the misfit, 8 mm from the answer, that is gone at the answer: 0 to 1."""


def foreground(data: np.ndarray) -> np.ndarray:
    """Tell tissue from air, roughly."""
    return data > 0.25 * data[data >= min(data.mean(), data.max())].mean()


class _Fit:
    """The cost of a pose, and its minimisation, at one scale."""

    def __init__(self, moving: Volume, region: np.ndarray, channels: Volume, side: int) -> None:
        inside = _blocks(region, side)
        kept = inside.sum(axis=1) >= min(24, inside.sum(axis=1).max())
        self.inside = inside[kept, None, :].astype(np.float32)
        points = moving.grid.centres().astype(np.float32).reshape(*region.shape, 3)
        self.points = _blocks(points, side)[kept].reshape(-1, 3)
        self.centre = points[region].mean(axis=0, dtype=float)
        self.channels = channels
        self.counts = self.inside.sum(axis=2, keepdims=True)

        values = self._centred(_blocks(moving.data, side)[kept, None, :])
        variances = (values**2).sum(axis=2, keepdims=True) / self.counts
        # Blocks count alike, except those so flat that they hold only noise.
        self.values = values / np.sqrt(variances + 0.1 * variances.mean() + np.float32(1e-20))
        self.total = float((self.values**2).sum()) + 1e-20

    def _centred(self, rows: np.ndarray) -> np.ndarray:
        return (rows - rows @ self.inside.mT / self.counts) * self.inside

    def evaluate(self, matrix: np.ndarray) -> tuple[float, np.ndarray]:
        """Give a pose's cost, and the Gauss-Newton step from it."""
        to_voxels = (np.linalg.inv(self.channels.affine) @ matrix).astype(np.float32)
        samples = sample_with_gradient(self.channels.data, apply_affine(to_voxels, self.points))
        n_blocks, n_channels = len(self.values), samples.shape[2]
        samples = samples.reshape(n_blocks, -1, 4, n_channels)
        design = self._centred(np.ascontiguousarray(samples[:, :, 0].mT))
        # The ridge keeps a channel that hardly varies in a block from explaining it.
        ridge = 1e-4 * self.counts * np.eye(n_channels, dtype=np.float32)
        solver = np.linalg.inv(design @ design.mT + ridge)
        weights = solver @ (design @ self.values.mT)
        residuals = self.values - weights.mT @ design

        slopes = (samples.reshape(n_blocks, -1, n_channels) @ weights).reshape(-1, 4)[:, 1:]
        offsets = self.points - self.centre.astype(np.float32)
        jacobian = rigid_jacobian(offsets, slopes @ to_voxels[:3, :3]).reshape(n_blocks, -1, 6)
        terms = self._centred(np.ascontiguousarray(jacobian.mT))
        shared = terms @ design.mT
        normal = (terms @ terms.mT - shared @ solver @ shared.mT).sum(axis=0, dtype=float)
        damping = 1e-3 * np.trace(normal[:3, :3]) * np.repeat([1, 3600], 3) + 1e-9
        pull = (terms @ residuals.mT).sum(axis=0, dtype=float)[:, 0]
        step = np.linalg.solve(normal + np.diag(damping), pull)
        return float((residuals * self.values).sum()) / self.total, step

    def minimise(self, matrix: np.ndarray, tolerance: float) -> tuple[float, np.ndarray]:
        """Descend from a pose until steps are shorter than ``tolerance`` mm."""
        cost, step = self.evaluate(matrix)
        stride = 1.5
        for _ in range(30):
            length = step_length(step)
            if stride * length < tolerance:
                break
            trial = matrix @ rigid_matrix(step * min(stride, 20 / length), self.centre)
            trial_cost, trial_step = self.evaluate(trial)
            if trial_cost < cost:
                # Far from the answer, steps are too short but keep their direction.
                onward = step[:3] @ trial_step[:3] + 3600 * step[3:] @ trial_step[3:] > 0
                stride = min(stride * 1.5, 6) if onward else max(stride / 2, 1)
                matrix, cost, step = trial, trial_cost, trial_step
            else:
                stride /= 3
        return cost, matrix

    def sharpness(self, matrix: np.ndarray) -> float:
        """Compare the cost of a pose with that of its neighbours along the three axes."""
        shifts = _PROBE_MM * np.vstack([np.eye(3, 6), -np.eye(3, 6)])
        around = [self.evaluate(rigid_matrix(shift, self.centre) @ matrix)[0] for shift in shifts]
        return max(0.0, 1 - self.evaluate(matrix)[0] / (float(np.mean(around)) + 1e-9))


def _blocks(array: np.ndarray, side: int) -> np.ndarray:
    """Cut the first three axes into about ``side``-voxel boxes: blocks x voxels x the rest."""
    counts = [max(1, round(size / side)) for size in array.shape[:3]]
    sides = [-(-size // count) for size, count in zip(array.shape, counts, strict=False)]
    lacking = [n * m - size for n, m, size in zip(counts, sides, array.shape, strict=False)]
    rest = array.shape[3:]
    array = np.pad(array, [(n // 2, n - n // 2) for n in lacking] + [(0, 0)] * len(rest))
    array = array.reshape(counts[0], sides[0], counts[1], sides[1], counts[2], sides[2], -1)
    return array.transpose(0, 2, 4, 1, 3, 5, 6).reshape(np.prod(counts), np.prod(sides), *rest)


def _stacked(channels: list[Volume], spacing: float, fwhm: float) -> Volume:
    """Blur channels, with a rim of zeros so that nothing goes on beyond their field of view."""
    blurred = [coarsened(channel, spacing, fwhm) for channel in channels]
    rim = rigid_matrix(np.array([-1.0, -1, -1, 0, 0, 0]), np.zeros(3))
    data = np.stack([np.pad(channel.data, 1) for channel in blurred], axis=-1)
    return Volume(np.ascontiguousarray(data), blurred[0].affine @ rim)


def _head_fit(moving: Volume, channels: list[Volume], spacing: float, side: int) -> _Fit:
    """A fit over all tissue and the air around it."""
    image = coarsened(moving, spacing, spacing)
    region = ndimage.binary_dilation(foreground(image.data), iterations=2)
    fwhm = float(np.hypot(spacing, moving.grid.spacing.mean()))
    return _Fit(image, region, _stacked(channels, spacing / 2, fwhm), side)


def _anatomy_channels(t1w: Volume, brain: Volume) -> list[Volume]:
    """The brain's shape, its brightness and the square of that, and the rest of the head."""
    inside = brain.data > 0.5
    scaled = np.clip(t1w.data / np.float32(np.percentile(t1w.data[inside][::7], 90)), 0, 1.5)
    within = scaled * inside
    maps = (inside, within, within**2, scaled - within)
    return [coarsened(Volume(data, t1w.affine), 2.0, 1.0) for data in maps]


def _starts(fit: _Fit, brain: Volume) -> list[np.ndarray]:
    """The headers' own alignment, then centre on centre, nodded and raised by turns."""
    middle = brain.grid.to_world(np.array(ndimage.center_of_mass(brain.data)))
    return [np.eye(4)] + [
        rigid_matrix(np.array([*(middle - fit.centre + (0, 0, rise)), nod, 0, 0]), fit.centre)
        for rise, nod in product((0, -25, 25), (0, -0.4, 0.4))
    ]


def _best_distinct(found: list[tuple[float, np.ndarray]], fit: _Fit) -> list[np.ndarray]:
    probes = fit.centre + 60 * np.eye(3)
    ranked = (matrix for _, matrix in sorted(found, key=lambda result: result[0]))
    return distinct(ranked, lambda change: np.abs(apply_affine(change, probes)).max() > 4)[:4]


def register_to_anatomy(epi: Volume, t1w: Volume, brain: Volume) -> Alignment:
    """Align a functional image with a T1w image, whatever their headers say of each other.

    Parameters
    ----------
    epi
        A whole head or a slab, in any contrast.
    t1w, brain
        The anatomical image, with or without skull, and its brain mask on the same grid.
    """
    channels = _anatomy_channels(t1w, brain)
    search = _head_fit(epi, channels, spacing=9.0, side=8)
    found = thread_map(lambda start: search.minimise(start, 0.5), _starts(search, channels[0]))
    middle = _head_fit(epi, channels, spacing=5.0, side=6)
    candidates = [np.eye(4), *_best_distinct(found, search)]
    found = thread_map(lambda start: middle.minimise(start, 0.2), candidates)
    matrix = _best_distinct(found, middle)[0]

    image = coarsened(epi, 3.0, 1.0)
    detail = _stacked(channels, 2.0, float(image.grid.spacing.mean()))
    places = apply_affine(matrix, image.grid.centres())
    near_brain = sample_linear(Volume(detail.data[..., 0], detail.affine), places) > 0.02
    near_brain = near_brain.reshape(image.data.shape)
    if near_brain.sum() < 100:
        return Alignment(matrix, 0.0)
    fine = _Fit(image, near_brain, detail, side=7)
    matrix = fine.minimise(matrix, 0.02)[1]
    return Alignment(matrix, fine.sharpness(matrix))


def register_nearby(moving: Volume, fixed: Volume) -> np.ndarray | None:
    """Align two images of one session, between which the head moved a little at most.

    Returns the matrix from ``moving`` to ``fixed``, or ``None`` if they cannot be matched.
    """
    if not ((moving.data > 0).any() and (fixed.data > 0).any()):
        return None
    scaled = fixed.data / np.float32(fixed.data[foreground(fixed.data)].mean())
    channels = [Volume(scaled, fixed.affine)]
    matrix = _head_fit(moving, channels, spacing=7.0, side=8).minimise(np.eye(4), 0.2)[1]
    fine = _head_fit(moving, channels, spacing=3.0, side=8)
    matrix = fine.minimise(matrix, 0.02)[1]
    is_near = step_length(rigid_parameters(matrix, fine.centre)) < _NEARBY_MM
    return matrix if is_near and fine.sharpness(matrix) > _LEAST_NEARBY_QUALITY else None
