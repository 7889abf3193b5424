"""One family in one outer fold: score every candidate on a split, and fit the chosen one."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any

import numpy as np

from boldsift.catalog.learners import LEARNERS
from boldsift.errors import UsageError
from boldsift.learners.ridge import DualRidge
from boldsift.learners.span import Span
from boldsift.progress import track
from boldsift.selection.univariate import PearsonSelector
from boldsift.validation.adjustment import residuals_on
from boldsift.validation.candidates import OWN_SIZE, Candidates
from boldsift.validation.gram_learners import gram_scorer
from boldsift.validation.gram_search import Ranker
from boldsift.validation.model import Reduction, Trained, Weights


@contextmanager
def refusing(option: str, name: str | None) -> Iterator[None]:
    """Word an estimator's complaint about its parameters or its data."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise UsageError(
            f"--{option} {name} cannot be fitted here: {str(error).rstrip('.')}. "
            f"Check [parameters.{name}], or choose another {option}."
        ) from error


class Search:
    """Fits on a prepared table, whose training rows come first.

    ``labels`` and ``coded`` hold the training rows' targets for each permutation, the observed
    one first: as scikit-learn takes them, and as the scores of a perfect model. ``design``
    holds their sites and covariates, which the table is free of.
    """

    def __init__(
        self,
        candidates: Candidates,
        table: np.ndarray,
        labels: np.ndarray,
        coded: np.ndarray,
        groups: np.ndarray,
        offers: dict[str, Any],
        design: np.ndarray,
    ) -> None:
        self.candidates, self.table, self.labels, self.coded = candidates, table, labels, coded
        self.groups, self.offers, self.design = groups, offers, design
        self.train = np.arange(len(groups))
        self.selector_seconds = 0.0
        """The time of the selector's fit to the observed targets of all training rows."""
        self._selections: dict[int, list[Reduction]] = {}
        self._outer: Search | None = None
        self._scorer, self._ranker = gram_scorer(candidates, table), Ranker(table)
        n_columns = table.shape[1]
        self._sizes = [size for size in candidates.sizes if size < n_columns and n_columns > 1]
        self._n_whole = len(candidates.sizes) - len(self._sizes)

    def readjusted(self, fit: np.ndarray) -> "Search":
        """Remove sites and covariates again, as an inner split's ``fit`` rows alone give them.

        Residuals of one regression mirror each other, which would bias inner scores downwards.
        """
        if self.design.shape[1] == 1 or self.candidates.learns_controls_only:
            return self
        inner = copy(self)
        inner.table = residuals_on(self.design, self.table[: len(self.train)], fit)
        inner._scorer = gram_scorer(self.candidates, inner.table)
        inner._ranker, inner._outer = Ranker(inner.table), self
        return inner

    def _reduction(self, selector: Any, table: np.ndarray, labels: np.ndarray) -> Reduction:
        if hasattr(selector, "components_"):
            reduction = Reduction(components=selector.components_, offset=selector.offset_)
            kept = np.arange(len(selector.components_))
        else:
            kept = selector.get_support(indices=True)
            reduction = Reduction(kept) if len(kept) else Reduction()
        most = LEARNERS[self.candidates.learner].max_inputs
        if not most or 0 < len(kept) <= most or self.candidates.sizes != (OWN_SIZE,):
            return reduction
        best = PearsonSelector(most).fit(reduction.apply(table), labels).get_support(indices=True)
        return Reduction(kept[best] if len(kept) else best, reduction.components, reduction.offset)

    def _select(self, fit: np.ndarray, index: int) -> list[Reduction]:
        """Fit the selector, once if it ranks; give a reduction for each size that drops columns."""
        labels = self.labels[index, fit]
        if not self._sizes or np.ptp(labels) == 0:
            return [Reduction()] * len(self._sizes)
        table = self.table[fit]
        reductions: list[Reduction] = []
        for size in reversed(self._sizes):
            selector = self.candidates.new_selector(size, self.offers)
            with refusing("selector", self.candidates.selector):
                selector.fit(table, labels, groups=self.groups[fit])
            if size != OWN_SIZE and hasattr(selector, "ranking_"):
                return [Reduction(np.sort(selector.ranking_[:each])) for each in self._sizes]
            reductions.insert(0, self._reduction(selector, table, labels))
        return reductions

    def selection(self, index: int = 0) -> list[Reduction]:
        """The reductions that all training rows give for one permutation, by size."""
        if self._outer:
            return self._outer.selection(index)
        if index not in self._selections:
            start = time.process_time()
            self._selections[index] = self._select(self.train, index)
            if index == 0:
                self.selector_seconds = time.process_time() - start
        return self._selections[index]

    def _trained(self, point: dict, table: np.ndarray, fit: np.ndarray, index: int) -> Trained:
        labels, n_scores = self.labels[index, fit], self.coded.shape[2]
        return Trained(self.candidates, point, table, labels, self.groups[fit], n_scores)

    def _inputs(self, table: np.ndarray, n_fit: int) -> np.ndarray:
        """A linear learner finds the same model in the span of its rows, in far less time."""
        is_wide = self.candidates.is_linear and table.shape[1] > n_fit
        return Span.of(table[:n_fit]).locate(table)[0] if is_wide else table

    def _grid_scores(self, inputs: np.ndarray, fit: np.ndarray, index: int) -> np.ndarray:
        if scorer := gram_scorer(self.candidates, inputs):
            known, new = np.split(np.arange(len(inputs)), [len(fit)])
            return scorer.every_column(known, new, self.coded[[index]][:, fit])[0]
        known, new = np.split(inputs, [len(fit)])
        grid = self.candidates.grid
        with refusing("estimator", self.candidates.learner):
            return np.array([self._trained(point, known, fit, index).scores(new) for point in grid])

    def _selections_on(self, fit: np.ndarray, which: np.ndarray) -> Iterator[list[Reduction]]:
        if self.candidates.is_univariate:
            for ranking in self._ranker.rankings(fit, self.coded[which][:, fit], self._sizes):
                yield [Reduction(np.sort(ranking[:size])) for size in self._sizes]
            return
        for index in which:
            is_known = self.candidates.selects_once or (index == 0 and fit is self.train)
            yield self.selection(index) if is_known else self._select(fit, index)

    def _selected_scores(self, fit: np.ndarray, held: np.ndarray, which: np.ndarray) -> np.ndarray:
        if self._scorer and self.candidates.is_univariate:
            return self._scorer.best_columns(fit, held, self.coded[which][:, fit], self._sizes)
        rows, scores = np.append(fit, held), []
        permutations = track(which, f"Fitting {self.candidates.selector} to permutations")
        for index, reductions in zip(permutations, self._selections_on(fit, which), strict=True):
            inputs = [reduction.apply(self.table)[rows] for reduction in reductions]
            if not self._scorer:
                inputs = [self._inputs(own, len(fit)) for own in inputs]
            scores.append([self._grid_scores(own, fit, index) for own in inputs])
        return np.array(scores)

    def _whole_scores(self, fit: np.ndarray, held: np.ndarray, which: np.ndarray) -> np.ndarray:
        if self._scorer:
            return self._scorer.every_column(fit, held, self.coded[which][:, fit])
        inputs = self._inputs(self.table[np.append(fit, held)], len(fit))
        permutations = track(which, f"Fitting {self.candidates.learner} to permutations")
        return np.array([self._grid_scores(inputs, fit, index) for index in permutations])

    def scores(self, fit: np.ndarray, held: np.ndarray, which: np.ndarray) -> np.ndarray:
        """Score held rows: permutations ``which`` x candidates, by size first x rows x scores."""
        parts = [self._selected_scores(fit, held, which)] if self._sizes else []
        if self._n_whole:
            parts += [self._whole_scores(fit, held, which)[:, None]] * self._n_whole
        scores = np.concatenate(parts, axis=1, dtype=np.float32)
        return scores.reshape(len(which), self.candidates.count, len(held), -1)

    def refit(self, candidate: int) -> tuple[Reduction, Weights | Trained]:
        """Fit one candidate to the observed targets of all training rows."""
        size, point = divmod(candidate, len(self.candidates.grid))
        reduction = self.selection()[size] if size < len(self._sizes) else Reduction()
        table = reduction.apply(self.table[: len(self.train)])
        parameters = self.candidates.grid[point]
        if self.candidates.is_ridge:
            ridge = DualRidge(**parameters).fit(table, self.coded[0])
            return reduction, Weights(ridge.coef_, ridge.intercept_)
        # An SVM votes between pairs of classes, which no single set of weights can express.
        is_voting = self.coded.shape[2] > 1 and self.candidates.learner == "svm"
        if is_voting or not self.candidates.is_linear or np.ptp(self.labels[0]) == 0:
            return reduction, self._trained(parameters, table, self.train, 0)
        return reduction, self._weights(parameters, table)

    def _weights(self, parameters: dict, table: np.ndarray) -> Weights:
        """Fit a linear learner. Our classifiers work from the rows' products already."""
        if self.candidates.classify or table.shape[1] <= len(table):
            estimator = self._trained(parameters, table, self.train, 0).estimator
            return Weights(estimator.coef_, estimator.intercept_)
        span = Span.of(table)
        estimator = self._trained(parameters, span.locate(table)[0], self.train, 0).estimator
        weights = estimator.coef_ @ span.axes
        return Weights(weights, estimator.intercept_ - weights @ span.centre)
