"""Cross-validated decoding in a sphere around every voxel."""

from collections.abc import Iterator, Sequence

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
        self.omitted = np.setdiff1d(np.arange(len(codes)), self.train)
        members = np.zeros((len(codes), codes.max() + 1))
        members[self.train, codes[self.train]] = 1
        self.known = members.any(axis=0)
        self.plain_mean = members.sum(axis=1, keepdims=True) / len(self.train)
        class_means = members / np.maximum(members.sum(axis=0), 1)
        self.code = class_means - self.plain_mean * self.known
        # Scores start from the middle of the classes' means, not from the largest class's side.
        self.middle = class_means.sum(axis=1, keepdims=True) / self.known.sum()


def _primal_scores(spheres: np.ndarray, folds: list[_Fold], penalty: float) -> Iterator[np.ndarray]:
    """Solve among the voxels. A fold's moments are everyone's less the omitted rows'."""
    moments = spheres @ spheres.mT + penalty * np.eye(spheres.shape[1])
    for fold in folds:
        mean = spheres @ fold.plain_mean * len(fold.train) ** 0.5
        removed = np.concatenate([spheres[:, :, fold.omitted], mean], axis=2)
        weights = np.linalg.solve(moments - removed @ removed.mT, spheres @ fold.code)
        yield (spheres[:, :, fold.test] - spheres @ fold.middle).mT @ weights


def _dual_scores(spheres: np.ndarray, folds: list[_Fold], penalty: float) -> Iterator[np.ndarray]:
    """Solve among the samples, once. A fold then cancels the weights of the rows it omits."""
    kernel = spheres.mT @ spheres
    inverse = np.linalg.inv(kernel + penalty * np.eye(kernel.shape[1]))
    # This makes every solution sum to zero, as an unpenalised intercept requires.
    sums = inverse.sum(axis=2, keepdims=True)
    inverse -= sums * (sums / sums.sum(axis=1, keepdims=True)).mT
    for fold in folds:
        weights, omitted = inverse @ fold.code, inverse[:, fold.omitted]
        weights -= omitted.mT @ np.linalg.solve(
            omitted[..., fold.omitted], weights[:, fold.omitted]
        )
        yield (kernel[:, fold.test] - fold.middle.T @ kernel) @ weights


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
    codes = np.unique(target, return_inverse=True)[1]
    tested = np.bincount(np.concatenate([codes[test] for _, test in splits]))
    hits = searchlight_hits(values, codes, splits, mask, affine, radius, penalty)
    return np.mean(hits[:, np.flatnonzero(tested)] / tested[tested > 0], axis=1)


def searchlight_hits(
    values: np.ndarray,
    codes: np.ndarray,
    splits: Sequence[Split],
    mask: np.ndarray,
    affine: np.ndarray,
    radius: float,
    penalty: float | None = None,
) -> np.ndarray:
    """Count each sphere's right answers, voxels x classes, for classes numbered from 0."""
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

    folds = [_Fold(codes, split) for split in splits]
    fold_scores = _primal_scores if 2 * width < n_samples else _dual_scores

    def count_hits(batch: np.ndarray) -> np.ndarray:
        rows = row_at[tuple(np.moveaxis(batch[:, None] + offsets, 2, 0))]
        spheres = by_voxel[rows].reshape(len(batch), width, n_samples).astype(float)
        hits = np.zeros((len(batch), codes.max() + 1))
        for fold, scores in zip(folds, fold_scores(spheres, folds, penalty), strict=True):
            predicted = np.where(fold.known, scores, -np.inf).argmax(axis=2)
            hits += (predicted == codes[fold.test]) @ np.eye(hits.shape[1])[codes[fold.test]]
        return hits

    n_batches = min(-(-n_voxels * width * n_samples // _VALUES_AT_ONCE), n_voxels)
    return np.concatenate(thread_map(count_hits, np.array_split(centres, n_batches)))
