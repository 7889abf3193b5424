"""What holds for every selector in the catalog."""

from pkgutil import resolve_name

import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from boldsift.catalog.selectors import SELECTORS

SHORT_SEARCHES = {"annealed": {"n_steps": 3}, "genetic": {"population_size": 6, "n_generations": 3}}
PLANTED = np.arange(70, 75)


def make(name):
    return resolve_name(SELECTORS[name].path)()


def quick(name):
    return make(name).set_params(**SHORT_SEARCHES.get(name, {}))


def planted_table(n_classes):
    random = np.random.default_rng(n_classes)
    X = random.normal(size=(120, 200))
    y = np.arange(120) % n_classes
    for column in PLANTED:
        X[:, column] += 1.5 * (y == column % n_classes)
    return X, y


@parametrize_with_checks([quick(name) for name in SELECTORS])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", sorted(set(SELECTORS) - {"random", "slic-pls"}))
def test_defaults_find_planted_columns(name, n_classes):
    selector = make(name)
    if "regions" in selector.get_params():
        # A region gives only its peak, so each planted column needs a region of its own.
        selector.set_params(regions=np.arange(200) % 10 + 1)
    kept = selector.fit(*planted_table(n_classes)).get_support()
    assert kept[PLANTED].sum() >= 4
    assert kept.sum() <= 100


@pytest.mark.parametrize(
    "name", ["pearson", "anova", "overlap", "relief", "cusp", "genetic", "box"]
)
def test_defaults_find_the_causes_of_an_outcome(name):
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 40))
    y = X[:, 11:14].sum(axis=1) + 0.3 * random.normal(size=300)
    kept = make(name).fit(X, y).get_support()
    assert kept[11:14].all()
    assert kept.sum() <= 10


@pytest.mark.parametrize("name", SELECTORS)
def test_noise_scores_chance_inside_a_pipeline(name):
    y = np.arange(40) % 2
    pipeline = make_pipeline(quick(name), RidgeClassifier())
    scores = [
        cross_val_score(
            pipeline, np.random.default_rng(seed).normal(size=(40, 150)), y, cv=StratifiedKFold(4)
        )
        for seed in range(6)
    ]
    # Three standard errors of 240 coin tosses.
    assert np.mean(scores) == pytest.approx(0.5, abs=0.1)


def test_the_same_noise_scores_well_if_selection_sees_the_test_rows():
    X, y = np.random.default_rng(0).normal(size=(40, 150)), np.arange(40) % 2
    leaked = make("pearson").fit_transform(X, y)
    assert cross_val_score(RidgeClassifier(), leaked, y, cv=StratifiedKFold(4)).mean() > 0.7


@pytest.mark.parametrize("name", ["pearson", "anova", "overlap", "relief", "cusp"])
def test_rankings_ignore_position_and_units_and_put_constants_last(name):
    X, y = planted_table(3)
    X = X[:, 60:90]
    X[:, 0] = 0.1
    order = np.random.default_rng(0).permutation(30)
    ranking = make(name).fit(X, y).ranking_
    moved = make(name).fit((X * 2.0 ** np.arange(-15, 15))[:, order], np.array(list("abc"))[y])
    assert order[moved.ranking_].tolist() == ranking.tolist()
    assert ranking[-1] == 0
