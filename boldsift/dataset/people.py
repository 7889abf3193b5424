"""Reading ``participants.tsv`` and exclusion lists as people really save and type them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from boldsift.dataset.files import read_text
from boldsift.dataset.tables import MISSING_NUMBERS, is_number, numbers, read_table
from boldsift.errors import BadDataError, UsageError

MOST_CODES = 5
"""A target of whole numbers with no more distinct values than this holds classes."""
_LOOKS_LIKE_NUMBER = re.compile(
    r"[-+−<>~$€£(]?\s*[\d.,' ]*\d\s*(e[-+]?\d+|[%+)]|[a-z]{1,6})?", re.I
)
_CONTROL = re.compile(
    r"(healthy)?.?(controls?)?|hc|nc|cn|td|tdc|ctrl?|ctl|con|normal|no|false|none"
)


def identifier_matcher(on_disk: Iterable[str]) -> Callable[[str], str]:
    """Make a function that spells an ID as its folder does, even if a spreadsheet cut its zeros."""
    known = set(on_disk)
    by_gist: dict[str, list[str]] = {}
    for label in known:
        by_gist.setdefault(label.casefold().lstrip("0"), []).append(label)

    def match(text: str) -> str:
        label = re.sub(r"^sub[-_]", "", text, flags=re.I)
        alike = by_gist.get(label.casefold().lstrip("0"), [])
        return f"sub-{alike[0] if label not in known and len(alike) == 1 else label}"

    return match


def read_exclusions(path: Path, everyone: Sequence[str]) -> set[str]:
    """Read the ID that starts each line, and any other ``sub-`` word outside a comment."""
    match = identifier_matcher(name.removeprefix("sub-") for name in everyone)
    excluded = set()
    for number, line in enumerate(read_text(path).splitlines(), 1):
        words = re.findall(r"""[^\s,;"']+""", line.partition("#")[0])
        if not words or words[0].lower() == "participant_id":
            continue
        if len(words) > 1 and all(f"sub-{word}" in everyone for word in words):
            raise BadDataError(
                f"{path}, line {number}, may name several participants. Write one ID a line, and "
                "a # before any reason."
            )
        for word in words[:1] + [word for word in words[1:] if word.startswith("sub-")]:
            if match(word) not in everyone:
                raise BadDataError(
                    f"{path}, line {number}: {word!r} is not a participant of this dataset. "
                    "Correct it, or start the line with #."
                )
            excluded.add(match(word))
    return excluded


def _gist(level: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", level).casefold().split()).rstrip(".")


def _code(level: str) -> str:
    return f"{float(level):.12g}" if is_number(level) else level


@dataclass(frozen=True)
class PeopleTable:
    """The table's text, a row a person, indexed by line."""

    path: Path
    rows: pd.DataFrame

    @classmethod
    def read(cls, path: Path, on_disk: Iterable[str]) -> "PeopleTable":
        """Read the table. A person may be listed twice only with the same values."""
        rows = read_table(path, ("participant_id",))
        if (nameless := rows.index[rows["participant_id"].isna()]).size:
            raise BadDataError(
                f"{path}, line {nameless[0]}, has no participant_id. Add or delete it."
            )
        rows["participant_id"] = rows["participant_id"].map(identifier_matcher(on_disk))
        rows = rows[~rows.map(_gist, na_action="ignore").duplicated()]
        if len(twice := rows["participant_id"][rows["participant_id"].duplicated()]):
            raise BadDataError(
                f"{path}, line {twice.index[0]}: {twice.iloc[0]} is listed twice, with different "
                "values. Keep one row for each participant."
            )
        return cls(path, rows)

    def find(self, name: str) -> str | None:
        """Spell a column's name as the table does."""
        alike = [column for column in self.rows if _gist(column) == _gist(name)]
        return name if name in alike else next(iter(alike), None)

    def _cells(self, name: str) -> pd.Series:
        if (column := self.find(name)) is None:
            raise UsageError(
                f"{self.path} has no column {name!r}. Its columns are: {', '.join(self.rows)}."
            )
        return self.rows[column].set_axis(self.rows["participant_id"])

    def levels(self, name: str) -> pd.Series:
        """Read a column as names. Among numeric codes, ``NA`` is a missing value."""
        names = self._names(name)
        given = names.mask(names.isin(MISSING_NUMBERS))
        return given if given.notna().any() and all(map(is_number, given.dropna())) else names

    def _names(self, name: str) -> pd.Series:
        """Cells that differ only in typing take the commonest form."""
        cells = self._cells(name)
        spelling: dict[str, str] = {}
        for level, _ in Counter(sorted(cells.dropna(), reverse=True)).most_common():
            spelling.setdefault(_gist(level), level)
        return cells.map(lambda level: spelling[_gist(level)], na_action="ignore").astype(object)

    def values(self, name: str) -> pd.Series:
        """Read a column as numbers if most cells look like numbers, else as names."""
        cells = self._cells(name)
        given = [cell for cell in cells.dropna() if cell not in MISSING_NUMBERS]
        n_alike = sum(bool(_LOOKS_LIKE_NUMBER.fullmatch(cell)) for cell in given)
        # Such as 3T and 7T.
        is_coded = all(cell[-1].isalpha() for cell in given) and len(set(given)) <= MOST_CODES
        if is_coded or 2 * n_alike <= len(given):
            return self.levels(name)
        return pd.Series(numbers(self.rows, str(cells.name), self.path), cells.index)

    def target(
        self, name: str, classes: Sequence[str], may_be_absent: bool = False
    ) -> tuple[pd.Series, tuple[str, ...]]:
        """Read the outcome and its classes, the positive one first; none if it is continuous.

        People of a level that ``classes`` does not name keep that level.
        """
        values = self._names(name) if classes else self.values(name)
        if values.dtype != object:
            distinct = values.dropna().unique()
            if len(distinct) > (MOST_CODES if (distinct == np.round(distinct)).all() else 2):
                return values, ()
            values = values.map(str, na_action="ignore")
        values = values.map(_code, na_action="ignore").astype(object)
        levels = sorted(values.dropna().unique())
        if not classes:
            if all(map(is_number, levels)):
                return values, tuple(sorted(levels, key=float, reverse=True))
            return values, tuple(sorted(levels, key=lambda x: bool(_CONTROL.fullmatch(_gist(x)))))
        possible = [part for pool in classes for part in pool.split("+")] * may_be_absent
        pooled = self._pools(name, possible + levels, classes)
        if len(classes) == 1 or classes[1] == f"not {classes[0]}":
            classes = (classes[0], f"not {classes[0]}")
            if all(map(is_number, classes[0].split("+"))):
                # Among numbers, a missing or mistyped one must not count as one of the rest.
                values = values.where(self.values(name).notna())
            pooled = dict.fromkeys(levels, classes[1]) | pooled
        return values.map(lambda level: pooled.get(level, level)).astype(object), tuple(classes)

    def _pools(self, name: str, levels: list[str], classes: Sequence[str]) -> dict[str, str]:
        by_gist, pooled = {_gist(level): level for level in levels}, {}
        for pool in classes:
            for part in [pool] if _gist(pool) in by_gist else pool.split("+"):
                level = by_gist.get(_gist(_code(part.strip())))
                if level is None or level in pooled:
                    raise UsageError(
                        f"--classes: {part!r} is {'named twice' if level else 'not a level'} in "
                        f"column {name!r} of {self.path}. Its levels: {', '.join(levels[:20])}."
                    )
                pooled[level] = pool
        return pooled
