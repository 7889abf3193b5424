"""The control for every other selector: as many columns, drawn at random."""

import numpy as np
from sklearn.utils import check_random_state

from boldsift.selection.base import RankingSelector
from boldsift.selection.splits import Seed


class RandomSelector(RankingSelector):
    """Keep columns drawn at random, whatever the data are.

    Parameters
    ----------
    n_features : int, optional
        Columns to keep. The default is a tenth, from 10 to 500, and at most half.
    random_state : int, RandomState or None
    """

    def __init__(self, n_features: int | None = None, random_state: Seed = 0) -> None:
        self.n_features = n_features
        self.random_state = random_state

    def _score(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
        return check_random_state(self.random_state).random_sample(X.shape[1])
