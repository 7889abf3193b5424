import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.utils.class_weight import compute_sample_weight

from boldsift.learners import BalancedLogistic
from boldsift.learners.logistic_dual import solve_logistic


@pytest.mark.parametrize("cost", [0.001, 1, 100])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("n_columns", [1, 10, 100])
def test_scores_equal_scikit_learn_s(n_columns, n_classes, cost):
    random = np.random.default_rng(0)
    y = np.append(np.zeros(20, int), np.arange(40) % n_classes)
    X, new = random.normal(5, 3, (2, 60, n_columns)) + y[:, None]
    # Weights stand in for C, which scikit-learn is renaming.
    weights = cost * compute_sample_weight("balanced", y)
    peer = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X, y, sample_weight=weights)
    ours = BalancedLogistic(cost).fit(X, y)
    assert ours.decision_function(new) == pytest.approx(peer.decision_function(new), abs=1e-3)


def test_a_class_without_rows_scores_lowest_and_a_lone_class_decides_nothing():
    X = np.random.default_rng(0).normal(size=(20, 5))
    X -= X.mean(axis=0)
    members = np.array([np.arange(20) % 2, np.zeros(20)])[..., None] == np.arange(3)
    pair, lone = solve_logistic((X @ X.T)[None], members, np.ones(1))[:, 0]
    scores = pair[:, :-1] @ X @ X.T + pair[:, -1:]
    assert (scores.argmin(axis=0) == 2).all()
    assert not lone.any()
