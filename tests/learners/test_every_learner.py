"""What holds for every learner in the catalog."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import recall_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from boldsift.catalog.learners import LEARNERS
from boldsift.errors import UsageError
from boldsift.learners import CompressionNetwork, OneClassSVM
from boldsift.learners.build import build_learner

KINDS = [
    (name, classify)
    for name, entry in LEARNERS.items()
    for classify, path in ((True, entry.classifier), (False, entry.regressor))
    if path
]
SHORT = {"lateral-tuning": {"n_generations": 2, "population_size": 4}}
BUILT = [build_learner(name, classify, SHORT.get(name, {}), 0) for name, classify in KINDS]
OURS = [learner for learner in BUILT if type(learner).__module__.startswith("boldsift")]


@parametrize_with_checks([*OURS, CompressionNetwork(), OneClassSVM()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("name", "classify"), KINDS)
def test_every_learner_learns_and_accepts_its_grid(name, classify):
    random = np.random.default_rng(0)
    signal = np.arange(200) % 2 if classify else random.uniform(size=200)
    X = 4 * signal[:, None] + 0.3 * random.normal(size=(200, 3))
    learner = build_learner(name, classify, {}, 0)
    assert learner.fit(X[:100], signal[:100]).score(X[100:], signal[100:]) > 0.85
    for key, values in LEARNERS[name].grid.items():
        for value in values:
            clone(learner).set_params(**{key: value}).fit(X, signal)


@pytest.mark.parametrize("name", ["svm", "svm-rbf", "logistic", "naive-bayes"])
def test_a_rare_class_is_not_ignored(name):
    y = (np.arange(1000) % 10 == 0).astype(int)
    X = np.random.default_rng(0).normal(size=(1000, 1)) + y[:, None]
    predicted = build_learner(name, True, {}, 0).fit(X[:500], y[:500]).predict(X[500:])
    assert recall_score(y[500:], predicted, average=None).min() > 0.5


def test_arguments_reach_the_battery_and_its_filter():
    battery = build_learner("compression", True, {"pure": True, "compression": 0.3}, 7)
    assert (battery.pure, battery.estimator.compression, battery.random_state) == (True, 0.3, 7)


def test_wrong_requests_name_the_remedy():
    with pytest.raises(UsageError, match="cannot predict classes. Use one of: ridge, svm"):
        build_learner("anfis", True, {}, 0)
    with pytest.raises(UsageError, match="no argument labels.*n_labels"):
        build_learner("anfis", False, {"labels": 3}, 0)
