"""Spatial ICA of a group, with the stability of each component."""

from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from boldsift.features.infomax import infomax
from boldsift.features.reduction import Reduction, group_subspace, leading_axes, reduce_series
from boldsift.parallel import thread_map

_LEAST_DRAWS = 10_000
_DRAWS_PER_WEIGHT = 20
_LEAST_COVERAGE = 0.5


def match_components(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pair two sets of maps one to one, for the largest sum of absolute correlations.

    Returns
    -------
    partners : array of shape (len(first),)
        The row of ``second`` for each row of ``first``; -1 where none is left.
    correlations : array of shape (len(first),)
        Signed; NaN where there is no partner.
    """
    correlations = np.corrcoef(first, second)[: len(first), len(first) :]
    rows, columns = linear_sum_assignment(np.abs(correlations), maximize=True)
    partners, paired = np.full(len(first), -1), np.full(len(first), np.nan)
    partners[rows], paired[rows] = columns, correlations[rows, columns]
    return partners, paired


def time_courses(run: Reduction, components: np.ndarray) -> np.ndarray:
    """Regress each volume on the maps and a constant, over the voxels that the run covers.

    A component that lies mostly outside those voxels gets NaN.
    """
    maps = components * run.covered
    seen = (maps**2).sum(axis=1) >= _LEAST_COVERAGE * (components**2).sum(axis=1)
    maps -= maps.sum(axis=1, keepdims=True) / np.float32(max(run.covered.sum(), 1))
    maps[:, ~run.covered] = 0
    weights = (run.maps @ maps.T) @ np.linalg.pinv((maps @ maps.T).astype(float), rcond=1e-6)
    return np.where(seen, run.courses @ weights, np.nan)


def own_maps(run: Reduction, courses: np.ndarray) -> np.ndarray:
    """Regress each voxel of a run on its components' time courses and a constant."""
    centred = np.nan_to_num(courses - courses.mean(axis=0))
    weights = np.linalg.pinv(centred, rcond=1e-6) @ run.courses
    return weights.astype(np.float32) @ run.maps


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), np.finfo(float).tiny)


def _stability(components: np.ndarray, restarts: list[np.ndarray]) -> np.ndarray:
    """Compute ICASSO's index: a cluster's mean similarity, less that with everything else.

    All rows are unit vectors in white coordinates, so their products are correlations of maps.
    Each restart gives one member to each cluster.
    """
    members, clusters = [], []
    for restart in restarts:
        rows, columns = linear_sum_assignment(np.abs(components @ restart.T), maximize=True)
        members.append(restart[columns])
        clusters.append(rows)
    estimates, labels = np.vstack(members), np.concatenate(clusters)
    stability = np.zeros(len(components))
    for cluster in np.unique(labels):
        inside = labels == cluster
        similarity = np.abs(estimates[inside] @ estimates.T)
        pairs = len(restarts) * (len(restarts) - 1)
        within = 2 * np.triu(similarity[:, inside], 1).sum() / pairs
        stability[cluster] = within - (0 if inside.all() else similarity[:, ~inside].mean())
    return stability


class GroupICA(TransformerMixin, BaseEstimator):
    """Group spatial ICA: PCA of each run, PCA of the group, then Infomax with ICASSO.

    ``X`` is a sequence of runs, each a volumes x voxels array or a
    :class:`~boldsift.features.reduction.Reduction`; or one such array. Runs are read one at a
    time, so a sequence that loads them on demand keeps memory flat.

    Parameters
    ----------
    n_components : int, default=35
        Fewer are found if the data's rank is lower.
    n_restarts : int, default=20
        Fits to bootstrap samples of the voxels, each from a random start.
    participant_components : int, optional
        Principal components kept of each array; by default 1.5 times ``n_components``.
    random_state : int, RandomState or None, default=0

    Attributes
    ----------
    components_ : array of shape (n_components, n_voxels)
        Centred maps with a peak of +1, in order of the variance that they explain. Time courses
        are therefore in the data's units, at that peak.
    stability_ : array of shape (n_components,)
        ICASSO's index, at most 1. From 0.9, a component is usually called stable.
    """

    def __init__(
        self,
        n_components: int = 35,
        n_restarts: int = 20,
        participant_components: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.n_restarts = n_restarts
        self.participant_components = participant_components
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> "GroupICA":
        """Find the group's components. ``y`` is never read."""
        check_scalar(self.n_components, "n_components", Integral, min_val=1)
        check_scalar(self.n_restarts, "n_restarts", Integral, min_val=2)
        if self.participant_components is not None:
            check_scalar(self.participant_components, "participant_components", Integral, min_val=1)
        # Spare dimensions let each restart choose its own PCA, which unsettles surplus components.
        subspace = group_subspace(self._runs_to_fit(X), 2 * self.n_components + 10)
        if not len(subspace):
            raise ValueError("The data does not vary across volumes and voxels.")
        sizes = np.sqrt(np.mean(subspace**2, axis=1, dtype=float))
        count = min(self.n_components, len(subspace))
        seeds = check_random_state(self.random_state).randint(2**31 - 1, size=self.n_restarts)
        restarts = thread_map(lambda seed: self._restart(subspace, count, seed), list(seeds))
        restarts = [_unit(restart * sizes) for restart in restarts]

        # The restart that agrees best with the others starts the fit to all voxels.
        estimates = np.vstack(restarts)
        central = max(restarts, key=lambda rows: np.sum((rows @ estimates.T) ** 4))
        left, _, right = np.linalg.svd(central[:, :count])
        white = subspace[:count] / sizes[:count, None].astype(np.float32)
        unmixing = _unit(infomax(white, left @ right, tol=2e-4)[0])
        order = np.argsort(-np.linalg.norm(np.linalg.inv(unmixing).T * sizes[:count], axis=1))
        unmixing = unmixing[order]

        maps = unmixing.astype(np.float32) @ white
        self.components_ = maps / maps[np.arange(count), np.abs(maps).argmax(axis=1), None]
        padded = np.pad(unmixing, ((0, 0), (0, len(subspace) - count)))
        self.stability_ = _stability(padded, restarts)
        return self

    def transform(self, X: Any) -> Any:
        """Give the volumes x components time courses: a list, or one array for one array.

        Each volume is projected alone, so a run that is not centred adds a constant to each course.
        """
        check_is_fitted(self)
        courses = [time_courses(run, self.components_) for run in self._runs_to_project(X)]
        return courses if _is_group(X) else courses[0]

    def back_reconstruct(self, X: Any) -> Any:
        """Give each run's own components x voxels maps, by dual regression."""
        check_is_fitted(self)
        maps = [
            own_maps(run, time_courses(run, self.components_)) for run in self._runs_to_project(X)
        ]
        return maps if _is_group(X) else maps[0]

    def _checked(self, X: Any, fitting: bool) -> Iterator[np.ndarray | Reduction]:
        for index, run in enumerate(X if _is_group(X) else [X]):
            reset = fitting and index == 0
            least = 2 if fitting else 1
            if isinstance(run, Reduction):
                validate_data(self, run.maps, reset=reset, skip_check_array=True)
                yield run
            else:
                yield validate_data(
                    self,
                    run,
                    reset=reset,
                    dtype=[np.float64, np.float32],
                    ensure_min_samples=least,
                    ensure_min_features=least,
                )

    def _runs_to_fit(self, X: Any) -> Iterator[Reduction]:
        size = self.participant_components or (3 * self.n_components + 1) // 2
        for run in self._checked(X, fitting=True):
            yield run if isinstance(run, Reduction) else reduce_series(run, size)

    def _runs_to_project(self, X: Any) -> Iterator[Reduction]:
        for run in self._checked(X, fitting=False):
            if isinstance(run, Reduction):
                yield run
            else:
                yield Reduction(np.eye(len(run)), run, np.ones(run.shape[1], bool))

    @staticmethod
    def _restart(subspace: np.ndarray, count: int, seed: int) -> np.ndarray:
        """Run PCA and Infomax on a bootstrap sample; give the filters on ``subspace``'s rows."""
        generator = np.random.default_rng(seed)
        n_voxels = subspace.shape[1]
        draws = min(n_voxels, max(_LEAST_DRAWS, _DRAWS_PER_WEIGHT * count**2))
        voxels, repeats = np.unique(generator.integers(n_voxels, size=draws), return_counts=True)
        weights = (repeats / draws).astype(np.float32)
        sample = np.take(subspace, voxels, axis=1)
        sample -= (sample @ weights)[:, None]
        variances, axes = leading_axes((sample * weights) @ sample.T, count)
        whitening = (axes / np.sqrt(variances)).T
        # A tiny sample may lose rank. The filters that it cannot give match nothing.
        filters = np.zeros((count, len(subspace)))
        if rank := len(whitening):
            start = np.linalg.qr(generator.standard_normal((rank, rank)))[0]
            unmixing, _ = infomax(whitening.astype(np.float32) @ sample, start, weights)
            filters[:rank] = unmixing @ whitening
        return filters


def _is_group(X: Any) -> bool:
    if isinstance(X, Sequence) and len(X):
        first = X[0]
        return isinstance(first, Reduction) or np.ndim(first) == 2
    return getattr(X, "ndim", 2) == 3
