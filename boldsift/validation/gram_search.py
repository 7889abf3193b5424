"""Scores for every size, candidate and permutation of a split, without an estimator.

Ridge, SVMs, logistic regression and k-NN need only the rows' products with each other.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

_BATCH_VALUES = 2**21


class Ranker:
    """Pearson's and ANOVA's ranking of one table's columns, for many permutations."""

    def __init__(self, table: np.ndarray) -> None:
        self.table = table

    @cached_property
    def _squares(self) -> np.ndarray:
        return np.square(self.table)

    def rankings(self, fit: np.ndarray, coded: np.ndarray, sizes: list[int]) -> np.ndarray:
        """Order columns by the variance that the target explains, as far as the sizes need."""
        contrasts = coded
        if coded.shape[2] > 1:
            members = coded > 0
            contrasts = members / np.sqrt(np.maximum(members.sum(axis=1, keepdims=True), 1))
        weights = np.zeros((len(coded), coded.shape[2], len(self.table)), np.float32)
        weights[..., fit] = (contrasts - contrasts.mean(axis=1, keepdims=True)).transpose(0, 2, 1)
        inside = np.isin(np.arange(len(self.table)), fit).astype(np.float32)
        squares = inside @ self._squares
        total = squares - np.square(inside @ self.table) / len(fit)
        factor = np.divide(-1, total, out=np.zeros_like(total), where=total > 1e-5 * squares)
        rankings = np.empty((len(coded), sizes[-1]), np.intp)
        step = max(_BATCH_VALUES // (len(total) * coded.shape[2]), 32)
        for start in range(0, len(coded), step):
            batch = weights[start : start + step]
            sums = batch.reshape(-1, len(self.table)) @ self.table
            sums = sums.reshape(len(batch), -1, len(total))
            keys = np.einsum("lkc,lkc->lc", sums, sums)
            keys *= factor
            best = keys.argpartition(sizes[-1] - 1, axis=1)[:, : sizes[-1]]
            for size, larger in zip(sizes[-2::-1], sizes[:0:-1], strict=True):
                order = np.take_along_axis(keys, best[:, :larger], 1).argpartition(size - 1, axis=1)
                best[:, :larger] = np.take_along_axis(best[:, :larger], order, 1)
            rankings[start : start + step] = best
        return rankings


class GramScorer(Ranker, ABC):
    """Scores for held-out rows of one prepared table.

    Every method takes the rows to fit on, the rows to score, and the fit rows' coded targets as
    permutations x rows x scores. Results are permutations x grid points x rows x scores.
    """

    @abstractmethod
    def _from_grams(self, grams: np.ndarray, coded: np.ndarray) -> np.ndarray:
        """Score with a Gram matrix for each permutation, or one for all; fit rows come first."""

    @cached_property
    def _gram(self) -> np.ndarray:
        return self.table @ self.table.T

    @cached_property
    def _columns(self) -> np.ndarray:
        return np.ascontiguousarray(self.table.T)

    def every_column(self, fit: np.ndarray, held: np.ndarray, coded: np.ndarray) -> np.ndarray:
        """Score with the whole table."""
        rows = np.append(fit, held)
        return self._from_grams(self._gram[np.ix_(rows, rows)][None], coded)

    def _gathered(self, columns: np.ndarray, count: int) -> np.ndarray:
        """Give permutations x chosen columns x rows. Transposing pays only for many of them."""
        if count > 8:
            return self._columns.take(columns, axis=0)
        return np.stack([self.table.take(np.sort(own), axis=1) for own in columns]).swapaxes(1, 2)

    def best_columns(
        self, fit: np.ndarray, held: np.ndarray, coded: np.ndarray, sizes: list[int]
    ) -> np.ndarray:
        """Score with each permutation's best columns. Ascending ``sizes`` make a second axis."""
        # Small studies repeat their permutations.
        coded, copies = np.unique(coded, axis=0, return_inverse=True)
        rankings = self.rankings(fit, coded, sizes)
        rows, n_rows = np.append(fit, held), len(self.table)
        step, scores = max(_BATCH_VALUES // 4 // (n_rows * max(sizes[-1], n_rows)), 1), []
        for start in range(0, len(coded), step):
            batch, by_size = slice(start, start + step), []
            grams = np.zeros((len(coded[batch]), n_rows, n_rows), np.float32)
            for smaller, size in zip([0, *sizes], sizes, strict=False):
                added = self._gathered(rankings[batch, smaller:size], len(coded))
                grams += added.swapaxes(1, 2) @ added
                own = grams.take(rows, axis=1).take(rows, axis=2)
                by_size.append(self._from_grams(own, coded[batch]))
            scores.append(np.stack(by_size, axis=1))
        return np.concatenate(scores)[copies.ravel()]
