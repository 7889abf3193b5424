import logging

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import balanced_accuracy_score, r2_score
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import ExtraTreeClassifier

from boldsift import progress
from boldsift.learners import CompressionNetwork, OneClassSVM
from boldsift.selection import BoxSearchSelector, GeneticSelector
from boldsift.selection.genetic import cross, mutate
from boldsift.selection.splits import inner_splits
from boldsift.selection.wrapper import SubsetScorer

SHORT = {"population_size": 10, "n_generations": 8}


def planted(n_columns, columns, shift=2.0):
    X, y = np.random.default_rng(0).normal(size=(60, n_columns)), np.arange(60) % 2
    X[:, columns] += shift * y[:, None]
    return X, y


@pytest.mark.parametrize("seed", range(5))
def test_inner_splits_keep_groups_whole_and_share_out_the_classes(seed):
    groups = np.repeat(np.arange(20), np.random.default_rng(seed).integers(1, 5, 20))
    y = (groups < 5).astype(int)
    splits = inner_splits(y, groups.astype(str), 5, seed)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(y)))
    for train, test in splits:
        assert not set(groups[train]) & set(groups[test])
        assert set(y[test]) == {0, 1}


def test_inner_splits_adapt_to_few_groups():
    y = np.arange(12) % 2
    assert len(inner_splits(y, np.arange(12) // 4, 5, 0)) == 3
    assert len(inner_splits(y, np.zeros(12), 5, 0)) == 5


@pytest.mark.parametrize("n_columns", [5, 200])
def test_the_default_learner_is_ridge(n_columns):
    X = planted(n_columns, [])[0]
    y = X[:, 0] + np.random.default_rng(1).normal(size=60) + 7
    scorer = SubsetScorer(None, 3 * X + 1, y, None, 4, 0)
    ridge = Ridge(alpha=n_columns, fit_intercept=False)
    expected = cross_val_predict(ridge, (X - X.mean(0)) / X.std(0), y - y.mean(), cv=scorer.splits)
    assert scorer(np.arange(n_columns)).score == pytest.approx(r2_score(y, expected + y.mean()))


def test_the_score_is_held_out_balanced_accuracy():
    X, y = planted(10, [0], shift=1)[0], np.where(np.arange(60) % 4 == 1, "patient", "control")
    scorer = SubsetScorer(LogisticRegression(), X, y, None, 4, 0)
    expected = cross_val_predict(LogisticRegression(), X[:, :3], y, cv=scorer.splits)
    assert scorer(np.arange(3)).score == pytest.approx(balanced_accuracy_score(y, expected))


@pytest.mark.parametrize(
    "selector",
    [
        GeneticSelector(KNeighborsClassifier(1), n_generations=0, population_size=2, density=1),
        BoxSearchSelector(KNeighborsClassifier(1), min_features=30),
    ],
)
def test_wrappers_cannot_learn_a_persons_label_from_their_other_samples(selector):
    people = np.repeat(np.arange(80), 4)
    random = np.random.default_rng(0)
    X = random.normal(size=(80, 30))[people] + 0.01 * random.normal(size=(320, 30))
    selector.set_params(margin_weight=0)
    assert selector.fit(X, people % 2).fitness_history_[0] > 0.9
    assert selector.fit(X, people % 2, groups=people).fitness_history_[0] < 0.7


def test_classes_that_no_split_can_learn_are_refused():
    X, y = planted(10, [])
    with pytest.raises(ValueError, match="two runs or people"):
        GeneticSelector().fit(X, y, groups=y)


def test_mutation_keeps_a_sparse_mask_sparse():
    random = np.random.default_rng(0)
    mask = np.arange(70_000) % 10 == 0
    assert (mutate(mask, 0.01, random) != mask).sum() == pytest.approx(700, rel=0.15)
    for _ in range(100):
        mask = mutate(mask, 0.01, random)
    assert mask.mean() == pytest.approx(0.1, abs=0.01)
    assert all(mutate(np.arange(3) == 0, 1, random).any() for _ in range(100))


def test_crossover_takes_one_stretch_from_the_second_parent():
    child = cross(np.zeros(100, bool), np.ones(100, bool), np.random.default_rng(0))
    assert np.abs(np.diff(child.astype(int), prepend=0, append=0)).sum() == 2


def test_the_search_is_seeded_and_never_loses_its_best_mask():
    X, y = planted(80, [3, 40])
    first, again, other = (
        GeneticSelector(ExtraTreeClassifier(), **SHORT, random_state=seed).fit(X, y)
        for seed in (1, 1, 2)
    )
    assert first.support_.tolist() == again.support_.tolist() != other.support_.tolist()
    assert np.all(np.diff(first.fitness_history_) >= 0)


@pytest.mark.parametrize("estimator", [CompressionNetwork(), OneClassSVM(), LogisticRegression()])
def test_the_search_takes_one_class_filters_and_classifiers(estimator):
    selector = GeneticSelector(estimator, population_size=8, n_generations=5, density=0.3)
    assert selector.fit(*planted(30, [7], shift=8), groups=np.arange(60) // 6).support_[7]


def test_the_box_closes_on_a_blob():
    places = np.argwhere(np.ones((12, 10, 8)))
    places = places[np.random.default_rng(0).permutation(len(places))]
    blob = np.all((places >= [7, 2, 3]) & (places <= [9, 4, 5]), axis=1)
    selector = BoxSearchSelector(coordinates=places).fit(*planted(len(places), blob, shift=0.8))
    inside = np.all((places >= selector.box_[0]) & (places <= selector.box_[1]), axis=1)
    assert selector.support_.tolist() == inside.tolist()
    assert (inside & blob).sum() >= 18
    assert inside.mean() < 0.15


def test_coordinates_must_match_the_columns():
    with pytest.raises(ValueError, match="3 coordinates for 10 columns"):
        BoxSearchSelector(coordinates=np.eye(3)).fit(*planted(10, []))


def test_searches_show_progress(caplog, monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", -1)
    with caplog.at_level(logging.INFO):
        GeneticSelector(**SHORT).fit(*planted(20, [1]))
        BoxSearchSelector().fit(*planted(20, [1]))
    assert "Genetic search: 7 of 8" in caplog.text
    assert "Box search: 1" in caplog.text
