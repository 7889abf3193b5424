import numpy as np
import pytest
from sklearn.feature_selection import f_classif, f_regression, r_regression

from boldsift.selection import AnovaSelector, PearsonSelector, RandomSelector, ReliefSelector
from boldsift.selection.base import best_first
from boldsift.selection.targets import class_codes, is_continuous

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(30, 8))
CLASSES = np.repeat([0, 1, 2], [5, 10, 15])
OUTCOME = RANDOM.normal(size=30)
SCALED = X / np.ptp(X, axis=0)


def test_scores_equal_scikit_learns():
    assert AnovaSelector().fit(X, CLASSES).scores_ == pytest.approx(f_classif(X, CLASSES)[0])
    assert AnovaSelector().fit(X, OUTCOME).scores_ == pytest.approx(f_regression(X, OUTCOME)[0])
    for y in (OUTCOME, CLASSES > 1):
        assert PearsonSelector().fit(X, y).scores_ == pytest.approx(abs(r_regression(X, y)))


def test_a_wide_table_scores_as_in_scikit_learn():
    wide = np.random.default_rng(1).normal(size=(2500, 30)).T
    expected = f_classif(wide, CLASSES)[0]
    assert AnovaSelector().fit(wide, CLASSES).scores_ == pytest.approx(expected, rel=1e-9)


def test_equal_scores_stay_in_their_order():
    scores = np.random.default_rng(1).normal(size=5000).round(3)
    scores[::7] = -np.inf
    assert best_first(scores).tolist() == np.argsort(-scores, kind="stable").tolist()


def test_a_large_offset_costs_single_precision_nothing():
    shifted = (X + 10_000).astype(np.float32)
    expected = f_classif(shifted.astype(float) - 10_000, CLASSES)[0]
    assert AnovaSelector().fit(shifted, CLASSES).scores_ == pytest.approx(expected)


@pytest.mark.parametrize(
    ("n_columns", "asked", "kept"),
    [(1, None, 1), (8, None, 4), (50, None, 10), (900, None, 90), (9000, None, 500), (8, 99, 8)],
)
def test_size_of_the_selection(n_columns, asked, kept):
    assert RandomSelector(asked).fit_transform(np.zeros((2, n_columns)), [0, 1]).shape[1] == kept


def test_a_size_below_one_and_a_single_class_are_refused():
    with pytest.raises(ValueError, match="n_features"):
        PearsonSelector(0).fit(X, CLASSES)
    with pytest.raises(ValueError, match="one class"):
        PearsonSelector().fit(X, np.ones(30))


def test_the_control_follows_its_seed_and_not_the_data():
    first = RandomSelector(3, random_state=1).fit(X, CLASSES).ranking_.tolist()
    assert first == RandomSelector(3, random_state=1).fit(-X[::-1], OUTCOME).ranking_.tolist()
    assert first != RandomSelector(3, random_state=2).fit(X, CLASSES).ranking_.tolist()


@pytest.mark.parametrize(
    ("y", "continuous"),
    [
        (np.array(["a", "b", "c"]), False),
        (np.array([0.5, 1.5, 0.5]), False),
        (np.array([0.0, 1.0, 2.0]), False),
        (np.arange(360) % 60, False),
        (np.arange(18, 65), True),
        (np.arange(360.0) % 60, True),
        (np.array([0.1, 0.2, 0.3]), True),
    ],
)
def test_classes_are_told_from_measurements(y, continuous):
    assert is_continuous(y) == continuous


def test_a_median_split_has_two_sides_even_at_a_ceiling():
    assert class_codes(np.array([0.1, 0.2, 1, 1, 1])).tolist() == [0, 0, 1, 1, 1]


def nearest_differences(sample, candidates, count):
    candidates = candidates[candidates != sample]
    squares = (SCALED[candidates] - SCALED[sample]) ** 2
    nearest = np.argsort(squares.sum(axis=1))[:count]
    return squares[nearest], candidates[nearest]


@pytest.mark.parametrize("count", [1, 7])
def test_relief_equals_its_update_rule(count):
    priors = np.bincount(CLASSES) / 30
    weights = np.zeros(8)
    for sample, own in enumerate(CLASSES):
        for other in range(3):
            squares, _ = nearest_differences(sample, np.flatnonzero(other == CLASSES), count)
            weights += squares.mean(0) * (-1 if other == own else priors[other] / (1 - priors[own]))
    assert ReliefSelector(n_neighbors=count).fit(X, CLASSES).scores_ == pytest.approx(weights / 30)


def test_relief_for_an_outcome_equals_its_update_rule():
    outcome_differs, column_differs, both_differ = 0, 0, 0
    for sample in range(30):
        squares, nearest = nearest_differences(sample, np.arange(30), 10)
        gaps = abs(OUTCOME[nearest] - OUTCOME[sample]) / np.ptp(OUTCOME)
        outcome_differs += gaps.mean()
        column_differs += squares.mean(axis=0)
        both_differ += gaps @ squares / 10
    expected = both_differ / outcome_differs - (column_differs - both_differ) / (
        30 - outcome_differs
    )
    assert ReliefSelector().fit(X, OUTCOME).scores_ == pytest.approx(expected)


def test_relief_finds_a_pair_that_matters_only_together():
    table = np.random.default_rng(1).normal(size=(300, 15))
    kept = ReliefSelector(2).fit(table, table[:, 3] * table[:, 9] > 0).get_support(indices=True)
    assert kept.tolist() == [3, 9]
