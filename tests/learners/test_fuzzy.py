import re
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest

from benchmarks.fuzzy import REGRESSORS, gas_furnace
from boldsift.learners import ANFIS, DENFIS, HyFIS, LateralTuning, SubtractiveClustering, WangMendel
from boldsift.learners.fuzzy.denfis import evolving_clusters

ALL = [ANFIS, DENFIS, HyFIS, LateralTuning, SubtractiveClustering, WangMendel]
X, NEW = np.random.default_rng(0).uniform(-2, 2, size=(2, 300, 2))


def surface(points):
    return points[:, 0] ** 2 + np.sin(points[:, 1])


@pytest.mark.parametrize("make", ALL)
def test_a_curved_surface_is_learned_and_far_inputs_get_an_answer(make):
    model = make().fit(X, surface(X))
    assert model.score(NEW, surface(NEW)) > 0.8
    assert np.isfinite(model.predict([[1e6, -1e6]])).all()
    assert len(model.rules()) == model.n_rules_


@pytest.mark.parametrize("make", ALL)
def test_a_column_that_never_varied_is_ignored(make):
    model = make().fit(np.column_stack([X, np.ones(300)]), surface(X))
    same, moved = (model.predict(np.column_stack([NEW, np.full(300, value)])) for value in (1, 50))
    assert moved == pytest.approx(same)


def test_worked_wang_mendel_rules():
    # 4 and 5 are both medium; 5 fits the label better, so its rule stays.
    model = WangMendel(3, "triangle").fit(pd.DataFrame({"dose": [0, 4, 5, 10]}), [0, 10, 20, 10])
    assert model.rules(output_name="effect") == [
        "IF dose is low (0 ± 5) THEN effect = 0",
        "IF dose is medium (5 ± 5) THEN effect = 20",
        "IF dose is high (10 ± 5) THEN effect = 10",
    ]
    assert model.predict(pd.DataFrame({"dose": [1, 7.5]})) == pytest.approx([4, 15])


@pytest.mark.parametrize("make", [ANFIS, HyFIS, LateralTuning, SubtractiveClustering])
def test_the_printed_rules_are_the_model(make):
    model = make().fit(5 * X + 3, 10 * surface(X) - 4)
    point, firings, outputs = np.array([1.0, 6.0]), [], []
    for rule in model.rules(["a", "b"]):
        premise, consequent = rule.split(" THEN y = ")
        centres, widths = np.array(re.findall(r"([-\d.e]+) ± ([\d.]+)", premise), dtype=float).T
        formula, _, weight = consequent.rstrip(")").partition("(weight ")
        numbers = np.array(re.findall(r"-?[\d.]+(?:e-\d+)?", formula.replace(" ", "")), dtype=float)
        firings.append(
            float(weight or 1) * np.exp(-0.5 * np.sum(((point - centres) / widths) ** 2))
        )
        outputs.append(numbers @ np.r_[1, point][: len(numbers)])
    assert model.predict([point]) == pytest.approx(np.average(outputs, weights=firings), abs=0.05)


def test_gradients_equal_finite_differences():
    inputs, y = (X + 2) / 4, surface(X) / 5
    base = ANFIS(3).fit(X, surface(X)).rule_base_
    base.weights = np.ones(len(base.premises))
    places = [
        lambda rules: rules.terms.centres[1],
        lambda rules: rules.terms.widths[1],
        lambda rules: rules.consequents[1],
        lambda rules: rules.weights[1:],
    ]
    for place, gradient in zip(places, base.gradients(inputs, y), strict=True):
        errors = []
        for step in (1e-6, -1e-6):
            moved = deepcopy(base)
            place(moved)[0] += step
            errors.append(np.mean((moved.predict(inputs) - y) ** 2) / 2)
        assert np.ravel(gradient[1])[0] == pytest.approx((errors[0] - errors[1]) / 2e-6, rel=1e-4)


@pytest.mark.parametrize(
    ("tuned", "untuned"),
    [
        (ANFIS(), ANFIS(n_epochs=0)),
        (HyFIS(), WangMendel(5)),
        (LateralTuning(), WangMendel(5)),
        (LateralTuning(tuning="local"), WangMendel(5)),
    ],
)
def test_tuning_lowers_the_held_out_error(tuned, untuned):
    errors = [1 - model.fit(X, surface(X)).score(NEW, surface(NEW)) for model in (tuned, untuned)]
    assert errors[0] < 0.8 * errors[1]


def test_lateral_tuning_drops_rules_only_when_asked():
    y = np.random.default_rng(1).normal(size=300)
    counts = [LateralTuning(rule_selection=select).fit(X, y).n_rules_ for select in (True, False)]
    assert counts[0] < counts[1] == WangMendel(5).fit(X, y).n_rules_


def test_worked_evolving_clusters():
    # 0.2 stretches the first cluster to [0, 0.2], 0.15 is inside it, and 0.9 is too far.
    centres = evolving_clusters(np.array([[0], [0.2], [0.15], [0.9], [0.8]]), 0.15)
    assert centres.ravel() == pytest.approx([0.1, 0.85])


def test_subtractive_clustering_finds_one_rule_a_blob():
    blobs = np.repeat([[0, 0], [5, 9], [10, 2]], 100, axis=0) + 0.2 * X
    model = SubtractiveClustering().fit(blobs[:, :1], blobs[:, 1])
    centres = model.low_[0] + model.range_[0] * model.rule_base_.terms.centres[:, 0]
    assert np.sort(centres) == pytest.approx([0, 5, 10], abs=0.1)


def test_a_wide_table_and_a_single_label_are_refused():
    with pytest.raises(ValueError, match="Put a selector before it"):
        ANFIS().fit(np.eye(60), np.arange(60.0))
    with pytest.raises(ValueError, match="n_labels"):
        WangMendel(1).fit(X, surface(X))


@pytest.mark.parametrize("method", REGRESSORS)
def test_the_gas_furnace_error_is_within_a_tenth_of_frbs(real_data, method):
    errors = gas_furnace(real_data, method)
    assert max(errors["tuned"], errors["default"]) <= 1.1 * errors["frbs"]
