"""The nested search as a scikit-learn user would write it, for tests and benchmarks to match."""

import numpy as np
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from boldsift.validation.folds import Fold, inner_folds
from boldsift.validation.problem import Problem


def _correlation(pipeline: Pipeline, X: np.ndarray, y: np.ndarray) -> float:
    return np.corrcoef(pipeline.decision_function(X), y)[0, 1]


def grid_search_scores(problem: Problem, fold: Fold, learner: object, grid: dict) -> np.ndarray:
    """Score a fold's test rows by ``GridSearchCV`` over the problem's sizes and inner folds."""
    samples, settings, values = problem.samples, problem.settings, problem.families[0].load()
    table = StandardScaler().fit(values[fold.train]).transform(values)
    splits = inner_folds(
        samples, fold.train, fold.partition, settings.prediction.inner_folds, settings.random_seed
    )
    selector = SelectKBest(f_classif if samples.classes else f_regression)
    sizes = [min(size, values.shape[1]) for size in problem.primary[0].sizes]
    search = GridSearchCV(
        Pipeline([("keep", selector), ("learn", learner)]),
        {"keep__k": sizes} | {f"learn__{name}": points for name, points in grid.items()},
        scoring=_correlation if samples.classes else "neg_mean_squared_error",
        cv=splits,
    )
    y = samples.labels(samples.target[fold.train])
    if samples.classes:
        return search.fit(table[fold.train], y).decision_function(table[fold.test])
    search.fit(table[fold.train], (y - y.mean()) / y.std())
    return search.predict(table[fold.test]) * y.std() + y.mean()
