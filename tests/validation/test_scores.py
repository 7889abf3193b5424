"""Metrics against scikit-learn, and intervals against their coverage and known formulas."""

import numpy as np
import pytest
from scipy.stats import binomtest, norm
from sklearn import metrics

from boldsift.validation.comparison import stability
from boldsift.validation.evaluation import HeldOut, score_rows
from boldsift.validation.scores import point_scores

RANDOM = np.random.default_rng(0)


def held_out(target, scores, n_classes, groups=None, inflation=1.0):
    groups = np.arange(len(target)) if groups is None else groups
    scores, partition = scores.reshape(1, len(target), -1), np.zeros((1, len(target)), int)
    return HeldOut(n_classes, groups, partition, scores, target[None], scores, inflation)


def test_auc_is_the_size_weighted_mean_over_folds():
    target, folds = np.arange(60) % 2, np.repeat([0, 1], [20, 40])
    scores = np.round(RANDOM.normal(size=60) - target + 0.4 * folds, 1)
    found = point_scores(target[None], scores[None, :, None], folds, 2)
    areas = [metrics.roc_auc_score(target[folds == k] == 0, scores[folds == k]) for k in (0, 1)]
    assert found["auc"][0] == pytest.approx(np.average(areas, weights=[20, 40]))
    assert found["sensitivity"][0] == metrics.recall_score(target == 0, scores > 0)
    assert found["specificity"][0] == metrics.recall_score(target == 1, scores <= 0)


def test_several_classes_and_outcomes():
    random = np.random.default_rng(1)
    target, scores = random.integers(3, size=90), random.dirichlet([1, 1, 1], 90)
    model = held_out(target, scores, 3)
    assert model.values == pytest.approx(
        {
            "auc": metrics.roc_auc_score(target, scores, multi_class="ovr"),
            "balanced_accuracy": metrics.balanced_accuracy_score(target, scores.argmax(axis=1)),
            "accuracy": metrics.accuracy_score(target, scores.argmax(axis=1)),
        }
    )
    both = target != 1
    expected = metrics.roc_auc_score(target[both] == 0, (scores[:, 0] - scores[:, 2])[both])
    assert model.pair(0, 2).values["auc"] == pytest.approx(expected)
    outcome, guess = random.normal(size=(2, 90))
    assert held_out(outcome, guess, 0).values == pytest.approx(
        {
            "r2": metrics.r2_score(outcome, guess),
            "rmse": metrics.root_mean_squared_error(outcome, guess),
        }
    )


def test_a_fixed_model_s_accuracy_gets_wilson_s_interval():
    target = np.arange(400) % 2
    scores = np.where(np.arange(400) < 320, 1, -1) * (0.5 - target)
    expected = binomtest(320, 400).proportion_ci(method="wilson")
    bounds = held_out(target, scores, 2).intervals(0.95)["accuracy"]
    np.testing.assert_allclose(bounds, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("metric", "truth"), [("auc", norm.cdf(2**-0.5)), ("r2", 0.5), ("rmse", 1.0)]
)
def test_intervals_cover_a_fixed_model_s_true_score(metric, truth):
    random, covered = np.random.default_rng(0), []
    for _ in range(300):
        target, noise = np.arange(60) % 2, random.normal(size=(2, 60))
        model = held_out(noise.sum(axis=0), noise[0], 0)
        if metric == "auc":
            model = held_out(target, noise[0] - target, 2)
        low, high = model.intervals(0.95)[metric]
        covered.append(low <= truth <= high)
    assert 0.91 <= np.mean(covered) <= 0.99


def test_copies_of_a_person_do_not_narrow_an_interval_and_a_perfect_score_has_one():
    target = np.arange(40) % 2
    scores = np.random.default_rng(0).normal(size=40) - target
    once = held_out(target, scores, 2).intervals(0.95)["auc"]
    copies = held_out(np.tile(target, 5), np.tile(scores, 5), 2, np.tile(np.arange(40), 5))
    np.testing.assert_allclose(copies.intervals(0.95)["auc"], once, atol=0.03)
    assert held_out(target, 0.5 - target, 2).intervals(0.95)["auc"][0] < 0.95


def test_one_of_several_models_pays_for_the_others():
    random, models = np.random.default_rng(0), {}
    targets = np.array([random.permutation(40) % 2 for _ in range(500)])
    for name, effect in zip("abcdef", [0.9, 0, 0, 0, 0, 0], strict=True):
        model = held_out(targets[0], random.normal(size=40) - effect * targets[0], 2)
        fixed = np.repeat(model.scores, 500, axis=0)
        models[name] = HeldOut(2, model.groups, model.partitions, model.scores, targets, fixed)
    alone, among = score_rows({"a": models["a"]})[0], score_rows(models)[0]
    assert among[2] == alone[2] and among[3] < alone[3] and among[5] > 2 * alone[5]


def test_stability_is_one_for_equal_selections_and_zero_for_random_ones():
    assert stability(np.repeat([1.0, 0.0], [10, 90]), 5, 100) == 1
    drawn = np.random.default_rng(0).random((10, 5000)) < 0.1
    assert stability(drawn.mean(axis=0), 10, 5000) == pytest.approx(0, abs=0.02)
