import numpy as np
import pytest
from sklearn.svm import SVC, SVR

from boldsift.learners.svm import BalancedSVC
from boldsift.learners.svm_dual import decide, solve_classes, solve_outcomes

N_FIT = 37


@pytest.fixture(params=[3, 30, 400])
def table(request):
    return np.random.default_rng(request.param).normal(size=(80, request.param))


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_classes_score_as_in_scikit_learn(table, n_classes, kernel):
    known, new = np.split(table, [N_FIT])
    labels = np.random.default_rng(0).integers(n_classes, size=N_FIT)
    options = {"C": 10, "kernel": kernel, "coef0": 1.0}
    ours = BalancedSVC(**options).fit(known, labels)
    peer = SVC(class_weight="balanced", **options).fit(known, labels)
    errors = np.abs(ours.decision_function(new) - peer.decision_function(new))
    # A vote between two classes may tip where its margin is within the tolerance.
    assert np.mean(errors < 0.01) >= (1 if n_classes == 2 else 0.95)
    if hasattr(ours, "coef_"):
        assert ours.coef_ == pytest.approx(peer.coef_, abs=0.01)


@pytest.mark.parametrize("n_first", range(5, 12))
def test_a_small_cost_keeps_the_threshold_between_the_classes(n_first):
    y = np.arange(20) >= n_first
    X = 6 * y[:, None] + np.random.default_rng(0).normal(size=(20, 2))
    ours = BalancedSVC(C=0.001).fit(X, y)
    assert ours.score(X, y) == 1
    peer = SVC(C=0.001, kernel="linear", class_weight="balanced").fit(X, y)
    assert ours.coef_ == pytest.approx(peer.coef_)


def test_a_batch_of_problems_and_costs_equals_single_fits(table):
    costs, random = np.array([1, 0.001, 0.03]), np.random.default_rng(0)
    tables = [scale * table for scale in (1, 2, 3)]
    known, new = np.split(np.array([own @ own[:N_FIT].T for own in tables]), [N_FIT], axis=1)
    outcomes = random.normal(size=(3, N_FIT)) + table[:N_FIT, 0]
    members = (outcomes > 0)[..., None] == [False, True]
    predicted = decide(solve_outcomes(known, outcomes, costs), new)
    scores = decide(solve_classes(known, members, costs), new)
    for problem, index in np.ndindex(3, 3):
        X, held = np.split(tables[problem], [N_FIT])
        regressor = SVR(kernel="linear", C=costs[index]).fit(X, outcomes[problem])
        assert predicted[problem, index, :, 0] == pytest.approx(regressor.predict(held), abs=0.02)
        single = BalancedSVC(costs[index]).fit(X, outcomes[problem] > 0).decision_function(held)
        assert scores[problem, index, :, 0] == pytest.approx(single, abs=0.02)


def test_a_lone_class_decides_nothing(table):
    members = np.zeros((1, len(table), 1), int) == [0, 1]
    assert not solve_classes((table @ table.T)[None], members, np.ones(1)).any()
