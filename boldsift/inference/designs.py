"""From a cohort's columns and a formula to the hypotheses that the group level tests."""

from dataclasses import dataclass
from functools import reduce
from itertools import combinations

import numpy as np
import pandas as pd

from boldsift.dataset.cohort import Cohort
from boldsift.dataset.names import safe_label
from boldsift.errors import UsageError
from boldsift.inference.formulas import Formula, Term, parse_formula
from boldsift.inference.linear import Hypothesis

_INTERCEPT = "intercept"


@dataclass(frozen=True)
class Question:
    """A hypothesis, with the words that name it."""

    term: str
    """As a formula writes it."""
    label: str
    """The ``term`` entity of its files; empty for the one test that needs none."""
    meaning: str
    """What a positive t, or a large F, says."""
    adjusted_for: tuple[str, ...]
    hypothesis: Hypothesis

    @property
    def is_mean(self) -> bool:
        """Whether this is the one-sample test."""
        return self.term == _INTERCEPT


@dataclass(frozen=True)
class _Coding:
    """A column as regressors, and the sense of the first of them."""

    regressors: np.ndarray
    sense: str
    reading: str
    """What a positive coefficient says."""


def group_hypotheses(
    cohort: Cohort, formula: str | None = None, with_mean: bool = False
) -> list[Question]:
    """List the tests that a cohort's target, or a formula, asks for.

    Each term is tested with all the others in the model. Numbers are centred and levels sum to
    zero, so a main effect beside an interaction is the average over the other factor's levels.

    Parameters
    ----------
    cohort
        Its covariates and site join the model and are not tested.
    formula
        The terms to test. By default, the target.
    with_mean
        Also test the mean against zero, which is always done when there is no other term.

    Returns
    -------
    list of Question
    """
    model = Formula(((cohort.target,),) if cohort.target else ())
    if formula is not None:
        model = parse_formula(formula)
    adjusting = [(name,) for name in (*cohort.covariates, cohort.site) if name]
    asked = [term for term in model.terms if term not in adjusting or term == (cohort.target,)]
    asked = asked or list(model.terms)
    terms = _with_lower_orders([*model.terms, *adjusting])
    _check_values(cohort, Formula(terms).columns)
    codings = {
        name: _code(cohort, name, name in model.as_levels) for name in Formula(terms).columns
    }
    blocks = {(): np.ones((len(cohort.people), 1))} | {
        term: _regressors([codings[name] for name in term]) for term in terms
    }
    questions = []
    for term in asked:
        label = "X".join(map(safe_label, term)) if len(asked) > 1 else ""
        width = blocks[term].shape[1]
        is_pooled = width > 1 and term == (cohort.target,)
        if width <= 1 or is_pooled:
            meaning = _meaning([codings[name] for name in term])
            questions.append(_question(cohort, blocks, term, 1, label, meaning))
        if width > 1:
            label = (label or safe_label(term[0])) + "Any" if is_pooled else label
            meaning = f"a large F means some difference by {' x '.join(term)}"
            questions.append(_question(cohort, blocks, term, width, label, meaning))
    if with_mean or not asked:
        meaning = "a positive t means that the mean is above zero"
        questions.append(_question(cohort, blocks, (), 1, _INTERCEPT if asked else "", meaning))
    return questions


def _with_lower_orders(terms: list[Term]) -> tuple[Term, ...]:
    """Add the parts of each interaction, without which it depends on how levels are coded."""
    unique: dict[frozenset[str], Term] = {}
    parts = (part for term in terms for n in range(1, len(term)) for part in combinations(term, n))
    for term in (*terms, *parts):
        unique.setdefault(frozenset(term), term)
    return tuple(unique.values())


def _check_values(cohort: Cohort, columns: tuple[str, ...]) -> None:
    """Refuse the values that would be coded as some other level, or would drop a covariate."""
    for name, column in cohort.people.items():
        if name in (*columns, cohort.family) and column.isna().any():
            raise ValueError(f"{name} has missing values. Leave those people out of the cohort.")
        if name == cohort.target and cohort.classes and not column.isin(cohort.classes).all():
            raise ValueError(f"{name} has other values than the classes {cohort.classes}.")


def _code(cohort: Cohort, name: str, as_levels: bool) -> _Coding:
    if name not in cohort.people:
        raise UsageError(
            f"--formula names {name!r}, which is not a column of participants.tsv. Check the "
            "spelling, and put back quotes around a name with spaces or signs."
        )
    column = cohort.people[name]
    is_class = name == cohort.target and bool(cohort.classes)
    if pd.api.types.is_numeric_dtype(column) and not (as_levels or is_class or name == cohort.site):
        values = column.to_numpy(float)
        centred = (values - values.mean())[:, None] * (np.ptp(values) > 0)
        return _Coding(centred, name, f"a rise with {name}")
    levels = list(cohort.classes) if is_class else sorted(column.unique())
    levels = [level for level in levels if (column == level).any()]
    # Helmert coding: each coefficient is one level minus the mean of those after it.
    later = len(levels) - np.arange(len(levels) - 1)
    codes = np.eye(len(levels), len(later)) - np.tri(len(levels), len(later)) / later
    others = "the mean of " * (len(levels) > 2) + ", ".join(map(str, levels[1:]))
    return _Coding(
        codes[pd.Index(levels).get_indexer(column)],
        f"{levels[0]} minus {others}",
        f"that {levels[0]} is higher than {others}",
    )


def _regressors(codings: list[_Coding]) -> np.ndarray:
    """Multiply the columns' regressors. Centring them makes the intercept the cohort's mean."""
    products = reduce(
        lambda left, right: (left[:, :, None] * right[:, None]).reshape(len(left), -1),
        (coding.regressors for coding in codings),
    )
    return products - products.mean(axis=0)


def _meaning(codings: list[_Coding]) -> str:
    if len(codings) > 1:
        product = " x ".join(f"({coding.sense})" for coding in codings)
        return f"a positive t means that the interaction {product} is above zero"
    return f"a positive t means {codings[0].reading}"


def _question(
    cohort: Cohort, blocks: dict[Term, np.ndarray], term: Term, width: int, label: str, meaning: str
) -> Question:
    """Test the first ``width`` regressors of a term against everything else."""
    others = {other: block for other, block in blocks.items() if other != term}
    people = cohort.people
    hypothesis = Hypothesis(
        blocks[term][:, :width],
        np.hstack([*others.values(), blocks[term][:, width:]]),
        people[cohort.site].factorize()[0] if cohort.site and term != (cohort.site,) else None,
        people[cohort.family].factorize()[0] if cohort.family else None,
    )
    name = ":".join(term) or _INTERCEPT
    adjusted_for = tuple(":".join(other) for other in others if other)
    if hypothesis.dof < 1:
        raise UsageError(
            f"{len(people)} participant(s) are too few to test {name}: the model needs at least "
            f"{len(people) + 1 - hypothesis.dof}. Add participants, or use fewer covariates."
        )
    if not hypothesis.is_estimable:
        raise UsageError(
            f"The effect of {name} cannot be tested: it is the same for everyone, has an empty "
            f"cell, or follows from the rest of the model ({', '.join(adjusted_for) or 'none'}). "
            "Check those columns of participants.tsv, or leave one out of the model."
        )
    return Question(name, label, meaning, adjusted_for, hypothesis)
