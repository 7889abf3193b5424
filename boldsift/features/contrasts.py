"""Reading contrasts such as ``house + scene - 2*face``. The text is parsed, never run."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from boldsift.errors import UsageError

_BARE_NAME = r"[^\W\d][\w.:]*"
_TOKEN = re.compile(
    rf"(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)|(?P<name>{_BARE_NAME})"
    r"|`(?P<quoted>(?:[^`]|``)+)`|(?P<symbol>\S)"
)
_DEEPEST = 50

Weights = dict[str, float]


def quoted(condition: str) -> str:
    """Write a condition's name as a contrast must have it."""
    if re.fullmatch(_BARE_NAME, condition):
        return condition
    return "`" + condition.replace("`", "``") + "`"


@dataclass(frozen=True)
class Contrast:
    """Weights on conditions: one row for a t contrast, several for an F contrast."""

    name: str
    expression: str
    rows: tuple[Weights, ...]

    @property
    def conditions(self) -> set[str]:
        """The columns of a design that it needs."""
        return {condition for row in self.rows for condition in row}

    def matrix(self, columns: Sequence[str]) -> np.ndarray:
        """Give the weights on ``columns``, without the rows that follow from earlier ones."""
        independent: list[list[float]] = []
        for row in self.rows:
            weights = [row.get(column, 0.0) for column in columns]
            if np.linalg.matrix_rank(np.array([*independent, weights])) > len(independent):
                independent.append(weights)
        return np.array(independent)


class _Parser:
    """Recursive descent. Each rule gives a plain number or weights on conditions."""

    def __init__(self, expression: str) -> None:
        self.tokens = [
            (str(match.lastgroup), match[str(match.lastgroup)])
            for match in _TOKEN.finditer(expression)
        ][::-1]

    def take(self, symbols: str) -> str:
        if self.tokens and self.tokens[-1][0] == "symbol" and self.tokens[-1][1] in symbols:
            return self.tokens.pop()[1]
        return ""

    def rows(self) -> tuple[Weights, ...]:
        rows = [self.row()]
        while self.take(";"):
            rows.append(self.row())
        if self.tokens:
            raise ValueError(f"{self.tokens[-1][1]!r} is out of place")
        return tuple(rows)

    def row(self) -> Weights:
        weights = self.sum(0)
        if not isinstance(weights, dict):
            raise ValueError("it names no condition")
        if not all(map(math.isfinite, weights.values())):
            raise ValueError("a weight is too large")
        if not any(weights.values()):
            raise ValueError("all its weights are 0")
        return {condition: weight for condition, weight in weights.items() if weight}

    def sum(self, depth: int) -> float | Weights:
        total = self.product(depth)
        while symbol := self.take("+-"):
            term = _scaled(self.product(depth), -1 if symbol == "-" else 1)
            if isinstance(total, dict) and isinstance(term, dict):
                total = {key: total.get(key, 0) + term.get(key, 0) for key in total | term}
            elif isinstance(total, dict) or isinstance(term, dict):
                raise ValueError("a number is added to a condition")
            else:
                total += term
        return total

    def product(self, depth: int) -> float | Weights:
        total = self.factor(depth)
        while symbol := self.take("*/"):
            factor = self.factor(depth)
            if not isinstance(factor, dict):
                if symbol == "/" and factor == 0:
                    raise ValueError("it divides by 0")
                total = _scaled(total, factor if symbol == "*" else 1 / factor)
            elif symbol == "/" or isinstance(total, dict):
                raise ValueError("conditions can only be multiplied or divided by numbers")
            else:
                total = _scaled(factor, total)
        return total

    def factor(self, depth: int) -> float | Weights:
        if depth > _DEEPEST:
            raise ValueError("it is nested too deeply")
        if symbol := self.take("+-"):
            return _scaled(self.factor(depth + 1), -1 if symbol == "-" else 1)
        if self.take("("):
            inside = self.sum(depth + 1)
            if not self.take(")"):
                raise ValueError("a bracket is not closed")
            return inside
        if not self.tokens:
            raise ValueError("it ends too early")
        kind, text = self.tokens.pop()
        if kind == "symbol":
            raise ValueError(f"{text!r} is out of place")
        return float(text) if kind == "number" else {text.replace("``", "`"): 1.0}


def _scaled(value: float | Weights, factor: float) -> float | Weights:
    if isinstance(value, dict):
        return {condition: weight * factor for condition, weight in value.items()}
    return value * factor


def parse_contrast(name: str, expression: str) -> Contrast:
    """Read a weighted sum of conditions; rows joined by ``;`` make an F contrast.

    Names that are not plain words go between backquotes, in which a backquote is doubled.

    Raises
    ------
    UsageError
        If the text is not linear in the conditions.
    """
    try:
        return Contrast(name, expression, _Parser(expression).rows())
    except ValueError as error:
        raise UsageError(
            f"Cannot read the contrast {name!r} ({expression}): {error}. Write it like "
            "'house + scene - 2*face', with odd names in backquotes: '`2-back` - `0`'."
        ) from error


def against_baseline(conditions: Sequence[str]) -> list[Contrast]:
    """Contrast each condition with the time that no event covers."""
    return [parse_contrast(condition, quoted(condition)) for condition in conditions]


def against_others(conditions: Sequence[str]) -> list[Contrast]:
    """Contrast each condition with the mean of the others. Two conditions need one contrast."""
    if len(conditions) == 2:
        first, second = conditions
        return [parse_contrast(f"{first}Vs{second}", f"{quoted(first)} - {quoted(second)}")]
    contrasts = []
    for condition in conditions:
        if others := [quoted(other) for other in conditions if other != condition]:
            expression = f"{quoted(condition)} - ({' + '.join(others)})/{len(others)}"
            contrasts.append(parse_contrast(f"{condition}VsOthers", expression))
    return contrasts
