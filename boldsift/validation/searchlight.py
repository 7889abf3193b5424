"""Cross-validated decoding in a sphere around every voxel."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from boldsift.parallel import thread_map

Split = tuple[np.ndarray, np.ndarray]
_VALUES_AT_ONCE = 2**18


def sphere_offsets(affine: np.ndarray, radius: float) -> np.ndarray:
    """List the index steps, n x 3, that lead at most ``radius`` mm from a voxel."""
    reach = (radius * np.linalg.norm(np.linalg.inv(affine[:3, :3]), axis=1) + 1e-3).astype(int)
    steps = np.indices(2 * reach + 1).reshape(3, -1).T - reach
    return steps[np.linalg.norm(steps @ affine[:3, :3].T, axis=1) <= radius + 1e-4]


class _Fold:
    """A split, with its classes coded so that each weighs the same."""

    def __init__(self, codes: np.ndarray, split: Split) -> None:
        self.train, self.test = split
        members = np.zeros((len(codes), codes.max() + 1))
        members[self.train, codes[self.train]] = 1
        self.known = members.any(axis=0)
        self.plain_mean = members.sum(axis=1, keepdims=True) / len(self.train)
        class_means = members / np.maximum(members.sum(axis=0), 1)
        self.code = class_means - self.plain_mean * self.known
        # Scores start from the middle of the classes' means, not from the largest class's side.
        self.middle = class_means.sum(axis=1, keepdims=True) / self.known.sum()

    def primal_scores(self, spheres: np.ndarray, moments: np.ndarray, penalty: float) -> np.ndarray:
        """Solve among the voxels. The fold's moments are everyone's less the omitted rows'."""
        mean = spheres @ self.plain_mean * len(self.train) ** 0.5
        removed = np.concatenate([np.delete(spheres, self.train, axis=2), mean], axis=2)
        scatter = moments - removed @ removed.mT
        np.einsum("bii->bi", scatter)[:] += penalty
        weights = np.linalg.solve(scatter, spheres @ self.code)
        return (spheres[:, :, self.test] - spheres @ self.middle).mT @ weights

    def dual_scores(self, spheres: np.ndarray, moments: np.ndarray, penalty: float) -> np.ndarray:
        """Solve among the samples, which is the smaller system in a large sphere."""
        kernel = (moments - moments @ self.plain_mean)[:, :, self.train]
        system = kernel[:, self.train] - self.plain_mean.T @ kernel
        np.einsum("bii->bi", system)[:] += penalty
        weights = np.linalg.solve(system, self.code[self.train])
        return (kernel[:, self.test] - self.middle.T @ kernel) @ weights


def searchlight(
    values: np.ndarray,
    target: ArrayLike,
    splits: Sequence[Split],
    mask: np.ndarray,
    affine: np.ndarray,
    radius: float,
    penalty: float | None = None,
) -> np.ndarray:
    """Compute a ridge classifier's held-out balanced accuracy around each voxel.

    With classes of equal size, the classifier is scikit-learn's ``RidgeClassifier(penalty)``.

    Parameters
    ----------
    values : array of shape (n_samples, n_voxels) or (n_samples, n_frames, n_voxels)
        Voxels are in the order of ``array[mask]``.
    target : array-like of shape (n_samples,)
        Classes.
    splits : sequence of (train, test) row indices
    mask : 3D boolean array
    affine : array of shape (4, 4)
    radius : float
        In mm.
    penalty : float, optional
        By default the number of values in a whole sphere, which suits values of unit variance.

    Returns
    -------
    array of shape (n_voxels,)
    """
    frames = np.reshape(values, (len(values), -1, values.shape[-1]))
    n_samples, n_frames, n_voxels = frames.shape
    offsets = sphere_offsets(affine, radius)
    penalty = len(offsets) * n_frames if penalty is None else penalty
    offsets = offsets[(np.abs(offsets) < mask.shape).all(axis=1)]
    width = len(offsets) * n_frames

    # Places outside the mask point at a row of zeros, which a ridge ignores: so every sphere has
    # the same size, and a batch of them is one call to LAPACK.
    by_voxel = np.zeros((n_voxels + 1, n_frames, n_samples), np.float32)
    by_voxel[:-1] = (frames - frames[0]).T
    margin = np.abs(offsets).max(axis=0)
    centres = np.argwhere(mask) + margin
    row_at = np.full(mask.shape + 2 * margin, n_voxels)
    row_at[tuple(centres.T)] = np.arange(n_voxels)

    codes = np.unique(target, return_inverse=True)[1]
    folds = [_Fold(codes, split) for split in splits]
    tested = np.bincount(np.concatenate([codes[test] for _, test in splits]))
    is_primal = width < n_samples
    fold_scores = _Fold.primal_scores if is_primal else _Fold.dual_scores

    def accuracy(batch: np.ndarray) -> np.ndarray:
        rows = row_at[tuple(np.moveaxis(batch[:, None] + offsets, 2, 0))]
        spheres = by_voxel[rows].reshape(len(batch), width, n_samples).astype(float)
        moments = spheres @ spheres.mT if is_primal else spheres.mT @ spheres
        recall = np.zeros(len(batch))
        for fold in folds:
            scores = np.where(fold.known, fold_scores(fold, spheres, moments, penalty), -np.inf)
            truth = codes[fold.test]
            recall += (scores.argmax(axis=2) == truth) @ (1 / tested[truth])
        return recall / np.count_nonzero(tested)

    n_batches = min(-(-n_voxels * width * n_samples // _VALUES_AT_ONCE), n_voxels)
    return np.concatenate(thread_map(accuracy, np.array_split(centres, n_batches)))
