"""Reading a model formula. It is only ever parsed: nothing in it is evaluated."""

import re
from dataclasses import dataclass

from boldsift.errors import UsageError

Term = tuple[str, ...]

_AS_LEVELS = re.compile(r"C\(\s*(?:`([^`]+)`|([\w.]+))\s*\)")
_EXAMPLE = "Write column names joined by + * or :, as in 'diagnosis*sex + `mean age`'."


@dataclass(frozen=True)
class Formula:
    """A model's terms besides the intercept, each as the columns that it multiplies."""

    terms: tuple[Term, ...]
    as_levels: frozenset[str] = frozenset()
    """Columns written as ``C(name)``, whose numbers name levels."""

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column that the model uses, once."""
        return tuple(dict.fromkeys(column for term in self.terms for column in term))


def parse_formula(text: str) -> Formula:
    """Expand a Wilkinson formula. What stands before a ``~`` is ignored."""
    from formulaic import Formula as Parsed
    from formulaic.errors import FormulaicError

    try:
        parsed = Parsed(text)
    except (FormulaicError, SyntaxError) as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise UsageError(f"--formula {text!r} cannot be read: {reason}. {_EXAMPLE}") from error
    side = getattr(parsed, "rhs", parsed)
    if not all(hasattr(term, "factors") for term in side):
        raise UsageError(f"--formula {text!r} has several parts. {_EXAMPLE}")
    if "1" not in map(str, side):
        raise UsageError(
            f"--formula {text!r} removes the intercept, which every group model needs. "
            "Delete the 0 or -1."
        )
    terms, as_levels = [], set()
    for term in (term for term in side if str(term) != "1"):
        columns = []
        for factor in term.factors:
            if factor.eval_method.value == "lookup":
                columns.append(factor.expr)
            elif levels := _AS_LEVELS.fullmatch(factor.expr):
                columns.append(levels[1] or levels[2])
                as_levels.add(columns[-1])
            else:
                raise UsageError(
                    f"--formula {text!r} holds {factor.expr!r}, which is not a column's name. "
                    f"Formulas are not run as code: add it to participants.tsv. {_EXAMPLE}"
                )
        terms.append(tuple(columns))
    return Formula(tuple(terms), frozenset(as_levels))
