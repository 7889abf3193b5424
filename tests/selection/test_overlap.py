from itertools import combinations

import numpy as np
import pytest

from boldsift.selection import OverlapSelector

# Three classes of three samples. Their ranges, column by column:
#   0: [0, 4] [3, 8] [7, 10]     1: [0, 9] [2, 4] [10, 12]     2: [0, 2] [2, 4] [1, 5]
X = np.array(
    [[0, 1, 4, 3, 5, 8, 7, 9, 10], [0, 5, 9, 2, 3, 4, 10, 11, 12], [0, 1, 2, 2, 3, 4, 1, 3, 5]]
).T
Y = np.repeat(["a", "b", "c"], 3)
WORKED = {
    ("length", "pairwise"): [[1 / 8, 0, 1 / 7], [1, 0, 0], [0, 1 / 5, 1]],
    ("count", "pairwise"): [[2 / 6, 0, 2 / 6], [1, 0, 0], [2 / 6, 3 / 6, 1]],
    ("length", "one-vs-all"): [[1 / 10, 1, 1 / 10], [7 / 12, 1, 0], [1 / 5, 1, 3 / 5]],
    ("count", "one-vs-all"): [[2 / 9, 1, 2 / 9], [5 / 9, 1, 0], [4 / 9, 1, 7 / 9]],
}


@pytest.mark.parametrize(("measure", "comparison"), WORKED)
def test_worked_overlaps_and_criteria(measure, comparison):
    worked = np.array(WORKED[measure, comparison])
    criteria = {1: -worked.max(axis=1), 2: -worked.sum(axis=1), 3: (worked <= 0.25).sum(axis=1)}
    for algorithm, criterion in criteria.items():
        selector = OverlapSelector(1, measure, comparison, algorithm, alpha=0.25).fit(X, Y)
        assert selector.overlaps_ == pytest.approx(worked.T)
        assert selector.scores_ == pytest.approx(criterion)
        assert criterion[selector.get_support()] == criterion.max()


@pytest.mark.parametrize(
    ("settings", "kept"),
    [
        ({"algorithm": 2, "tolerance": 0}, [0]),
        ({"algorithm": 2, "tolerance": 1 / 3}, [0, 1]),
        ({"algorithm": 1, "tolerance": 2 / 3}, [0, 1, 2]),
        ({"algorithm": 3, "alpha": 0, "tolerance": 0}, [1]),
        ({"algorithm": 3, "alpha": 0, "tolerance": 1}, [0, 1]),
    ],
)
def test_tolerance_widens_the_selection(settings, kept):
    assert OverlapSelector(**settings).fit(X, Y).get_support(indices=True).tolist() == kept


def test_worked_group():
    # Column 2 joins column 0: (4, 2) and (3, 2) lie in the boxes of both a and b, and only
    # (8, 4) in those of b and c. Column 1 parts b from c, and leaves (3, 2) between a and b.
    for columns, worked in (([0, 2], [2 / 6, 0, 1 / 6]), ([0, 1], [1 / 6, 0, 0])):
        selector = OverlapSelector(2, group_size=2).fit(X[:, columns], Y)
        assert selector.group_overlaps_[:, 0] == pytest.approx(worked)
    assert OverlapSelector(2, group_size=2).fit(X, Y).groups_ == [[0, 1]]


def overlap_by_the_book(first, second, measure):
    (low, high), (other_low, other_high) = ((s.min(axis=0), s.max(axis=0)) for s in (first, second))
    if (all(low <= other_low) and all(other_high <= high)) or (
        all(other_low <= low) and all(high <= other_high)
    ):
        return 1
    start, end = np.maximum(low, other_low), np.minimum(high, other_high)
    if measure == "count":
        return np.mean([all(start <= row) and all(row <= end) for row in [*first, *second]])
    whole = np.maximum(high, other_high) - np.minimum(low, other_low)
    return np.prod(np.maximum(end - start, 0) / whole)


@pytest.mark.parametrize("algorithm", [1, 2, 3])
@pytest.mark.parametrize(("measure", "comparison"), WORKED)
def test_groups_follow_the_formulas_and_grow_greedily(measure, comparison, algorithm):
    random = np.random.default_rng(algorithm)
    y = np.repeat([0, 1, 2], [4, 7, 10])
    table = random.integers(9, size=(21, 12)) + random.integers(4, size=(3, 12))[y]
    sides = [(y == a, y == b) for a, b in combinations(range(3), 2)]
    if comparison == "one-vs-all":
        sides = [(y == a, y != a) for a in range(3)]

    def overlaps(group):
        part = table[:, group]
        return np.array([overlap_by_the_book(part[a], part[b], measure) for a, b in sides])

    def cost(group):
        values = overlaps(group)
        return {1: values.max(), 2: values.sum(), 3: -(values <= 0.5).sum()}[algorithm]

    settings = {"measure": measure, "comparison": comparison, "algorithm": algorithm}
    every = OverlapSelector(12, group_size=3, **settings).fit(table, y)
    assert sorted(every.ranking_) == list(range(12))
    assert every.overlaps_ == pytest.approx(np.transpose([overlaps([j]) for j in range(12)]))
    assert every.group_overlaps_ == pytest.approx(
        np.transpose([overlaps(g) for g in every.groups_])
    )
    (group,) = OverlapSelector(3, group_size=3, **settings).fit(table, y).groups_
    for size in range(3):
        best = min(cost([*group[:size], j]) for j in range(12) if j not in group[:size])
        assert cost(group[: size + 1]) == pytest.approx(best)
    best_groups = OverlapSelector(12, group_size=3, tolerance=0, **settings).fit(table, y)
    lowest = min(map(cost, every.groups_))
    expected = [j for group in every.groups_ if cost(group) < lowest + 1e-9 for j in group]
    assert best_groups.get_support(indices=True).tolist() == sorted(expected)


def test_nested_ranges_tie_and_the_better_separation_wins():
    table = np.array([[0, 4, 6, 10, 4, 5, 5, 6], [0, 0, 0, 10, 8, 9, 9, 9]]).T
    for order in ([0, 1], [1, 0]):
        selector = OverlapSelector(1).fit(table[:, order], np.repeat([0, 1], 4))
        assert selector.overlaps_.tolist() == [[1, 1]]
        assert order[selector.ranking_[0]] == 1


@pytest.mark.parametrize(
    "wrong", [{"measure": "area"}, {"comparison": "all"}, {"algorithm": 4}, {"group_size": 0}]
)
def test_unknown_variants_are_refused(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        OverlapSelector(**wrong).fit(X, Y)
