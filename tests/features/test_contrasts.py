import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from boldsift.dataset.names import safe_label
from boldsift.errors import UsageError
from boldsift.features.contrasts import against_baseline, against_others, parse_contrast, quoted

seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)
names = st.text(min_size=1, max_size=8)
weights = st.floats(1e-6, 1e6) | st.floats(-1e6, -1e-6)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("house + scene - 2*face", {"house": 1, "scene": 1, "face": -2}),
        ("(a + b)/2 - c*.5", {"a": 0.5, "b": 0.5, "c": -0.5}),
        ("-(a - -b) * (1 + 2)", {"a": -3, "b": -3}),
        ("a - b - c + b", {"a": 1, "c": -1}),
        ("1e-1*e", {"e": 0.1}),
        ("`0` - `go/left` + `2-back`", {"0": 1, "go/left": -1, "2-back": 1}),
        ("`face happy` - a_b + ab", {"face happy": 1, "a_b": -1, "ab": 1}),
        ("tváře:rt - `it``s`", {"tváře:rt": 1, "it`s": -1}),
    ],
)
def test_weights(expression, expected):
    assert parse_contrast("c", expression).rows == (expected,)


@pytest.mark.parametrize(
    "expression",
    ["", "0", "2-back", "go/left", "face happy", "a*b", "a/0", "a - a", "(a", "a)", "a +", "a;"]
    + ["`a", "a**2", "1e999*a", "__import__('os').getcwd()", "(" * 5000 + "a", "-" * 5000 + "a"],
    ids=lambda expression: expression[:12],
)
def test_what_is_not_linear_in_conditions_is_refused(expression):
    with pytest.raises(UsageError, match="backquotes"):
        parse_contrast("c", expression)


@seeded
@given(st.dictionaries(names, weights, min_size=1, max_size=5))
def test_any_names_and_weights_survive_being_written_out(row):
    text = " + ".join(f"{weight!r} * {quoted(name)}" for name, weight in row.items())
    assert parse_contrast("c", text).rows == (row,)


def _combine(parts):
    (left, a), (right, b), factor = parts
    return f"({left}) - {factor}*({right})/4", a - factor * b / 4


@seeded
@given(
    st.recursive(
        st.sampled_from([("a", 3.0), ("b", -7.0), ("`c d`", 11.0)]),
        lambda inner: st.tuples(inner, inner, st.integers(1, 9)).map(_combine),
        max_leaves=8,
    )
)
def test_weights_give_the_value_of_the_arithmetic(case):
    text, value = case
    (row,) = parse_contrast("c", f"{text} + nothing").rows
    levels = {"a": 3.0, "b": -7.0, "c d": 11.0, "nothing": 0}
    assert sum(weight * levels[name] for name, weight in row.items()) == pytest.approx(value)


@seeded
@given(st.text("ab01.e+-*/()`; ", max_size=12) | st.text(max_size=12))
def test_any_text_is_read_or_refused(text):
    try:
        contrast = parse_contrast("c", text)
    except UsageError:
        return
    matrix = contrast.matrix(sorted(contrast.conditions))
    assert np.isfinite(matrix).all() and matrix.any()


@seeded
@given(st.lists(names, min_size=2, max_size=6, unique=True))
def test_default_contrasts_keep_conditions_apart(conditions):
    contrasts = against_baseline(conditions)
    assert [contrast.rows for contrast in contrasts] == [({name: 1},) for name in conditions]
    assert len({safe_label(contrast.name) for contrast in contrasts}) == len(conditions)
    for contrast in against_others(conditions):
        assert sum(contrast.rows[0].values()) == pytest.approx(0)


def test_an_f_contrast_loses_its_redundant_rows():
    matrix = parse_contrast("any", "a - b; b - c; a - c").matrix(["a", "b", "c", "d"])
    assert matrix.tolist() == [[1, -1, 0, 0], [0, 1, -1, 0]]
