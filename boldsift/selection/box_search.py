"""The ternary search for a box of voxels (Boehm, Hardoon and Manevitz 2011, section 4.2)."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from boldsift.progress import track
from boldsift.selection.base import Selector, mask_of
from boldsift.selection.splits import Seed
from boldsift.selection.wrapper import SubsetScorer

# A part's width as a share of the box's. Wider parts are tried when no narrower one is better.
PART_WIDTHS = (0.5, 0.75, 0.9)


def overlapping_parts(places: np.ndarray, width: float) -> Iterator[np.ndarray]:
    """Masks of the low, middle and high part of some points, along each axis that can be cut."""
    for along in places.T:
        planes, plane_of = np.unique(along, return_inverse=True)
        kept = min(round(width * len(planes)), len(planes) - 1)
        if kept > 0:
            spare = len(planes) - kept
            for start in sorted({0, spare // 2, spare}):
                yield (plane_of >= start) & (plane_of < start + kept)


class BoxSearchSelector(Selector):
    """Shrink a box around the voxels for as long as a learner does better inside it.

    Each step cuts the box into three overlapping parts along each axis, and moves to the fittest
    part if it beats the box. Fitness is the inner score plus ``margin_weight`` times the margin.

    Parameters
    ----------
    estimator : estimator, optional
        Any classifier, regressor or one-class filter. The default is ridge.
    coordinates : array-like, shape (n_columns, n_axes), optional
        Each column's place. Without it the columns lie on a line, in their order.
    min_features : int
        The fewest columns in a box.
    margin_weight : float
    n_splits : int
        Inner folds. Groups stay whole.
    random_state : int, RandomState or None

    Attributes
    ----------
    box_ : ndarray, shape (2, n_axes)
        The lowest and highest coordinates that are kept.
    fitness_history_, size_history_ : ndarray
        The fitness and size of each box on the way, from all the columns to the last box.
    """

    def __init__(
        self,
        estimator: Any = None,
        coordinates: ArrayLike | None = None,
        min_features: int = 1,
        margin_weight: float = 1.0,
        n_splits: int = 5,
        random_state: Seed = 0,
    ) -> None:
        self.estimator = estimator
        self.coordinates = coordinates
        self.min_features = min_features
        self.margin_weight = margin_weight
        self.n_splits = n_splits
        self.random_state = random_state

    def _select(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
        check_scalar(self.min_features, "min_features", Integral, min_val=1)
        box = np.arange(X.shape[1])
        places = box if self.coordinates is None else np.asarray(self.coordinates)
        if len(places) != len(box):
            raise ValueError(f"There are {len(places)} coordinates for {len(box)} columns.")
        places = places.reshape(len(box), -1)
        scorer = SubsetScorer(self.estimator, X, y, groups, self.n_splits, self.random_state)
        path = list(track(self._descend(scorer, places), "Box search"))
        self.fitness_history_ = np.array([fitness for fitness, _ in path])
        self.size_history_ = np.array([len(columns) for _, columns in path])
        box = path[-1][1]
        self.box_ = np.array([places[box].min(axis=0), places[box].max(axis=0)])
        return mask_of(box, X.shape[1])

    def _descend(
        self, scorer: SubsetScorer, places: np.ndarray
    ) -> Iterator[tuple[float, np.ndarray]]:
        def judged(columns: np.ndarray) -> tuple[float, np.ndarray]:
            score, margin = scorer(columns)
            return score + self.margin_weight * margin, columns

        fitness, box = judged(np.arange(len(places)))
        while True:
            yield fitness, box
            for width in PART_WIDTHS:
                parts = (box[inside] for inside in overlapping_parts(places[box], width))
                trials = [judged(part) for part in parts if len(part) >= self.min_features]
                if better := [trial for trial in trials if trial[0] > fitness]:
                    fitness, box = max(better, key=lambda trial: trial[0])
                    break
            else:
                return
