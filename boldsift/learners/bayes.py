"""Naive Bayes that gives every class the same weight."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.naive_bayes import GaussianNB


class BalancedNaiveBayes(GaussianNB):
    """Gaussian naive Bayes whose priors are equal unless given, since it has no class weights."""

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit each class's means and variances."""
        super().fit(X, y, sample_weight)
        if self.priors is None:
            present = self.class_count_ > 0
            self.class_prior_ = present / np.count_nonzero(present)
        return self
