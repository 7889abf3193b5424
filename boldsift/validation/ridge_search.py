"""Ridge scores for every size, penalty and permutation of a split, without an estimator."""

from functools import cached_property

import numpy as np

from boldsift.learners.ridge import centre_gram, penalty_unit, ridge_path

_BATCH_VALUES = 2**21


def _from_gram(
    gram: np.ndarray, new: np.ndarray, targets: np.ndarray, penalties: np.ndarray, n_fit: int
) -> np.ndarray:
    count, size, n_scores = targets.shape
    columns = targets.transpose(1, 0, 2).reshape(size, -1)
    scores = ridge_path(gram, new, columns, penalties * penalty_unit(gram, n_fit))
    return scores.reshape(len(penalties), len(new), count, n_scores).transpose(2, 0, 1, 3)


def _from_grams(grams: np.ndarray, targets: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """Score with a Gram matrix for each permutation. A few solves cost less than eigenvectors."""
    n_fit = targets.shape[1]
    centred = centre_gram(grams, n_fit)
    system, new = centred[:, :n_fit], centred[:, n_fit:]
    diagonal = np.einsum("...ii->...i", system)
    unpenalised, unit = diagonal.copy(), penalty_unit(system, n_fit)[:, None]
    scores = []
    for penalty in penalties:
        diagonal[:] = unpenalised + penalty * unit
        scores.append(new @ np.linalg.solve(system, targets))
    return np.stack(scores, axis=1)


class RidgeScorer:
    """Scores for held-out rows of one prepared table.

    Every method takes the rows to fit on, the rows to score, and the fit rows' coded targets as
    permutations x rows x scores. Results are permutations x penalties x rows x scores.
    """

    def __init__(self, table: np.ndarray, penalties: np.ndarray) -> None:
        self.table, self.penalties = table, penalties

    @cached_property
    def _gram(self) -> np.ndarray:
        return self.table @ self.table.T

    @cached_property
    def _squares(self) -> np.ndarray:
        return np.square(self.table)

    @cached_property
    def _columns(self) -> np.ndarray:
        return np.ascontiguousarray(self.table.T)

    def every_column(self, fit: np.ndarray, held: np.ndarray, coded: np.ndarray) -> np.ndarray:
        """Score with the whole table."""
        means = coded.mean(axis=1, keepdims=True)
        if self.table.shape[1] < len(fit):
            centred = self.table - self.table[fit].mean(axis=0, dtype=float)
            known, new = centred[fit], centred[held]
            gram, targets = known.T @ known, known.T @ (coded - means)
        else:
            centred = centre_gram(self._gram[np.ix_(np.append(fit, held), fit)], len(fit))
            gram, new, targets = centred[: len(fit)], centred[len(fit) :], coded - means
        return _from_gram(gram, new, targets, self.penalties, len(fit)) + means[:, None]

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
        rankings, means = self.rankings(fit, coded, sizes), coded.mean(axis=1, keepdims=True)
        rows, n_rows = np.append(fit, held), len(self.table)
        scores = np.empty((len(coded), len(sizes), len(self.penalties), len(held), coded.shape[2]))
        step = max(_BATCH_VALUES // 4 // (n_rows * max(sizes[-1], n_rows)), 1)
        for start in range(0, len(coded), step):
            batch = slice(start, start + step)
            grams = np.zeros((len(coded[batch]), n_rows, n_rows), np.float32)
            for index, (smaller, size) in enumerate(zip([0, *sizes], sizes, strict=False)):
                added = self._gathered(rankings[batch, smaller:size], len(coded))
                grams += added.swapaxes(1, 2) @ added
                own = grams.take(rows, axis=1).take(fit, axis=2)
                scores[batch, index] = _from_grams(own, coded[batch] - means[batch], self.penalties)
        return (scores + means[:, None, None])[copies.ravel()]
