import numpy as np
import pytest
from sklearn import svm
from sklearn.metrics import roc_auc_score

from boldsift.learners import CompressionNetwork, OneClassBattery, OneClassSVM, class_table
from boldsift.learners.battery import separating_threshold
from boldsift.learners.span import Span
from boldsift.selection.splits import inner_splits

FILTERS = [CompressionNetwork, OneClassSVM]


def classes_of(n_samples, n_classes, seed, n_columns=300):
    centres = 0.7 * np.random.default_rng(99).normal(size=(n_classes, n_columns))
    y = np.arange(n_samples) % n_classes
    return centres[y] + np.random.default_rng(seed).normal(size=(n_samples, n_columns)), y


@pytest.mark.parametrize("shape", [(10, 200), (50, 4)])
def test_the_span_keeps_every_distance_to_its_samples(shape):
    random = np.random.default_rng(0)
    X, new = random.normal(size=shape), random.normal(size=(1, shape[1]))
    span = Span.of(X)
    place, off_span = span.locate(new)
    distances = np.square(span.locate(X)[0] - place).sum(axis=1) + off_span
    assert distances == pytest.approx(np.square(X - new).sum(axis=1))


def test_the_network_is_sized_by_rank_and_counts_what_lies_off_the_span():
    X = np.pad(np.random.default_rng(0).normal(size=(20, 500)), [(0, 0), (0, 1)])
    network = CompressionNetwork().fit(X)
    assert {model.encoder.shape for model in network.models_} == {(15 + 1, 9)}
    lifted = X[:1].copy()
    lifted[0, -1] = 1000
    assert network.errors(lifted) == pytest.approx(1000, rel=1e-3)


def test_training_nears_the_least_error_that_the_bottleneck_allows():
    X = np.random.default_rng(0).normal(size=(200, 10)) * np.geomspace(1, 0.2, 10)
    least = np.square(np.linalg.svd(X - X.mean(axis=0))[1][6:]).sum()
    untrained, trained = (
        np.square(CompressionNetwork(n_epochs=count)._train(X).errors(X)).sum()
        for count in (0, 500)
    )
    assert least <= trained < 1.1 * least
    assert untrained > 1.2 * trained


def test_the_svm_equals_scikit_learns_on_all_the_columns():
    X, new = classes_of(30, 1, 0)[0], classes_of(10, 2, 1)[0]
    errors = []
    for train, _ in inner_splits(np.zeros(30), None, 5, 0):
        peer = svm.OneClassSVM(nu=0.5, gamma=0.5 / X[train].var(axis=0).sum()).fit(X[train])
        errors.append(1 - peer.score_samples(new) / peer.dual_coef_.sum())
    assert OneClassSVM().fit(X).errors(new) == pytest.approx(np.mean(errors, axis=0), abs=1e-6)


@pytest.mark.parametrize("make", FILTERS)
def test_the_pure_threshold_accepts_the_promised_share_of_new_samples(make):
    new, y = classes_of(600, 2, 100)
    accepted = np.mean(
        [make().fit(classes_of(40, 1, seed)[0]).predict(new) == 1 for seed in range(10)], axis=0
    )
    assert accepted[y == 0].mean() == pytest.approx(0.9, abs=0.05)
    assert accepted[y == 1].mean() < 0.01


@pytest.mark.parametrize("make", FILTERS)
def test_a_persons_other_scans_do_not_tighten_the_threshold(make):
    people = np.repeat(np.arange(40), 3)
    X = classes_of(40, 1, 0)[0][people] + 0.1 * np.random.default_rng(5).normal(size=(120, 300))
    new = classes_of(200, 1, 1)[0]
    whole, split = (make().fit(X, groups=groups).predict(new) == 1 for groups in (people, None))
    assert whole.mean() == pytest.approx(0.9, abs=0.1)
    assert split.mean() < whole.mean() - 0.1


@pytest.mark.parametrize("pure", [False, True])
@pytest.mark.parametrize("make", FILTERS)
def test_the_battery_names_classes_and_rejects_a_stranger(make, pure):
    battery = OneClassBattery(make(), pure=pure).fit(*classes_of(90, 3, 0))
    new, y = classes_of(200, 4, 1)
    assert battery.score(new[y < 3], y[y < 3]) > 0.95
    assert battery.accepts(new[y == 3]).mean() < 0.05
    table = class_table(battery.accepts(new[y < 3]), y[y < 3], battery.classes_)
    assert table.min(axis=None) > 0.85


def test_a_pure_filter_never_sees_the_other_class():
    X, y = classes_of(60, 2, 0)
    changed = X + (y == 1)[:, None]
    for pure in (True, False):
        first, second = (OneClassBattery(pure=pure).fit(table, y) for table in (X, changed))
        assert (first.thresholds_[0] == second.thresholds_[0]) == pure


@pytest.mark.parametrize("controls", ["control", "well"])
def test_a_model_of_controls_gives_deviation_scores(controls):
    names = np.array([controls, "patient"])
    (X, y), (new, truth) = classes_of(120, 2, 0), classes_of(400, 2, 1)
    model = OneClassBattery(reference=controls).fit(X, names[y])
    deviation = model.deviation(new)
    X[y == 1] = 0
    assert OneClassBattery(reference=controls).fit(X, names[y]).deviation(new) == pytest.approx(
        deviation
    )
    assert deviation[truth == 0].mean() == pytest.approx(0, abs=0.4)
    assert deviation[truth == 0].std() == pytest.approx(1, abs=0.3)
    assert roc_auc_score(names[truth], model.decision_function(new)) > 0.99
    assert model.score(new, names[truth]) > 0.9


def test_a_wrong_reference_is_refused():
    with pytest.raises(ValueError, match="exactly two classes"):
        OneClassBattery(reference=0).fit(*classes_of(30, 3, 0))


def test_worked_threshold_and_class_table():
    assert separating_threshold(np.array([1, 2, 3, 9]), np.array([5, 6, 7, 8, 10, 11])) == 4
    accepted = np.array([[1, 0], [1, 1], [1, 1], [0, 1], [0, 0], [0, 1]], dtype=bool)
    table = class_table(accepted, list("bbaaaa"), ["b", "a"])
    assert table.loc["b", "a"] == (1 + 3 / 4) / 2
    assert table.loc["a", "b"] == (3 / 4 + 1 / 2) / 2
