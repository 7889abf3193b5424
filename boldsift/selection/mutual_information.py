"""Mutual information voxel scoring (MIVS) of Hourani et al."""

from numbers import Real

import numpy as np
from scipy import special
from sklearn.utils import check_scalar

from boldsift.selection.base import RankingSelector
from boldsift.selection.targets import class_codes

_CHANCE_SHARE = 0.05


def unit_range(X: np.ndarray, training: np.ndarray | None = None) -> np.ndarray:
    """Scale each column so that its training values, by default its own, span 0 to 1."""
    training = X if training is None else training
    span = np.ptp(training, axis=0)
    return (X - training.min(axis=0)) / np.where(span > 0, span, 1)


def summed_information(active: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Add up, in nats, what each binary column tells of each class against the rest."""
    n = len(active)
    members = (codes == np.unique(codes)[:, None]).astype(np.float32)
    both = (members @ active.astype(np.float32)).astype(np.intp)
    in_class, on = members.sum(axis=1, keepdims=True).astype(np.intp), both.sum(axis=0)
    # Counts are whole numbers, so a table of -p log p replaces every logarithm.
    entropy = special.entr(np.arange(n + 1) / n)
    joint = entropy[both] + entropy[on - both] + entropy[in_class - both]
    joint += entropy[n - on - in_class + both]
    margins = entropy[on] + entropy[n - on] + entropy[in_class] + entropy[n - in_class]
    return np.maximum((margins - joint).sum(axis=0), 0)


class MutualInformationSelector(RankingSelector):
    """Keep the columns whose being active tells most about the classes.

    Each column is scaled to [0, 1] and counts as active above ``beta``. Its score is the sum, over
    the classes, of its mutual information with that class against the rest. A continuous outcome
    is split at its median.

    Parameters
    ----------
    alpha : float, optional
        Keep the scores above this, in nats, or the best column if there is none. The default is
        the score that about one noise column in twenty passes.
    beta : float
        The threshold of activity, from 0 to 1.
    n_features : int, optional
        Keep this many columns, whatever ``alpha`` is.

    Attributes
    ----------
    alpha_ : float
        The threshold in force.
    """

    def __init__(
        self, alpha: float | None = None, beta: float = 0.56, n_features: int | None = None
    ) -> None:
        self.alpha = alpha
        self.beta = beta
        self.n_features = n_features

    def _score(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
        check_scalar(self.beta, "beta", Real, min_val=0, max_val=1)
        codes = class_codes(y)
        if self.alpha is None:
            # For noise, 2 n times the score is near chi-squared, times k / (k - 1) for k classes.
            degrees = codes.max()
            self.alpha_ = special.chdtri(degrees, _CHANCE_SHARE) * (1 + 1 / degrees) / (2 * len(X))
        else:
            self.alpha_ = check_scalar(self.alpha, "alpha", Real, min_val=0)
        return summed_information(unit_range(X) > self.beta, codes)

    def _size(self) -> int:
        if self.n_features is not None:
            return super()._size()
        return max(int(np.count_nonzero(self.scores_ > self.alpha_)), 1)
