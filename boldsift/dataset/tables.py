"""Reading and writing TSV tables. Every table enters and leaves boldsift here."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from boldsift.dataset.files import read_text, write_text
from boldsift.errors import BadDataError

# "NA" and "None" can be the names of groups, so they are missing only among numbers.
MISSING = frozenset({"", "n/a", "N/A", "#N/A", "NaN", "nan"})
MISSING_NUMBERS = MISSING | {"NA", "na", "None", "NULL", "null"}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_FLOAT = "%.8g"
_FORMULA_STARTS = ("=", "+", "-", "@")
_GUARDED_STARTS = tuple(f"'{start}" for start in _FORMULA_STARTS)


def is_number(text: str) -> bool:
    """Tell whether ``text`` is a plain decimal number."""
    return bool(_NUMBER.fullmatch(text))


def _text(cell: str) -> str:
    cell = cell.strip()
    return cell[1:] if cell.startswith(_GUARDED_STARTS) else cell


def _lines(path: Path) -> dict[int, list[str]]:
    text = unicodedata.normalize("NFC", read_text(path))
    reader = csv.reader(io.StringIO(text), delimiter="\t", strict=True)
    try:
        return {line: row for line, row in enumerate(reader, 1) if any(map(str.strip, row))}
    except csv.Error as error:
        raise BadDataError(
            f"{path}, line {reader.line_num}: {error}. Separate the columns with tabs, and close "
            "or remove any quotation mark."
        ) from error


def _check_header(path: Path, lines: dict[int, list[str]], required: Sequence[str]) -> None:
    first, *others = lines.values()
    names = [cell.strip().lower() for cell in first]
    absent = [name for name in required if name.lower() not in names]
    if len(first) == 1 and (absent or not required):
        for mark, word in ((";", "semicolons"), (",", "commas"), ("|", "bars"), (" ", "spaces")):
            if mark in first[0] and all(len(row) == 1 and mark in row[0] for row in others[-1:]):
                raise BadDataError(
                    f"{path} is separated by {word}. Save it as tab-separated text (TSV)."
                )
    for line, row in list(lines.items())[1:10]:
        is_wider = not any(names[1:]) and any(map(str.strip, row[1:])) and not required
        if is_wider or (absent and absent[0] in [cell.strip().lower() for cell in row]):
            raise BadDataError(
                f"{path} has a title row or comment above its header on line {line}. "
                "Delete it: the first line must name the columns."
            )
    # Regions may be named by whole numbers, but nothing is named -0.37.
    if all(map(is_number, names)) and not all(float(name).is_integer() for name in names):
        raise BadDataError(f"{path} starts with values. Add a first line that names the columns.")
    if absent:
        raise BadDataError(
            f"{path} has no column {absent[0]!r}. Its columns are: {', '.join(first)}. "
            "Add or rename that column."
        )


def _cells(path: Path, required: Sequence[str]) -> tuple[list[str], dict[int, list[str]]]:
    """Split a file into its header and its rows by line number, all equally wide."""
    if not (lines := _lines(path)):
        raise BadDataError(f"{path} is empty. It needs at least a line that names the columns.")
    _check_header(path, lines, required)
    spelling = {name.lower(): name for name in required}
    header = [spelling.get(_text(cell).lower(), _text(cell)) for cell in lines.pop(min(lines))]
    while not header[-1]:
        header.pop()
    names = [name for name in header if name]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise BadDataError(f"{path} has two columns named {twice!r}. Rename or delete one.")
    for line, row in lines.items():
        if len(row) < len(header) or "".join(row[len(header) :]).strip():
            raise BadDataError(
                f"{path}, line {line}, has {len(row)} cells, but the header has {len(header)}. "
                "Separate cells with one tab each, and write n/a for a missing value."
            )
        del row[len(header) :]
    return header, lines


def read_table(path: Path, required: Sequence[str] = ()) -> pd.DataFrame:
    """Read cells as stripped text, NaN where missing. The index holds the line numbers."""
    header, lines = _cells(path, required)
    rows = [[np.nan if c in MISSING else c for c in map(_text, row)] for row in lines.values()]
    table = pd.DataFrame(rows, index=list(lines), columns=header, dtype=object)
    return table.loc[:, table.columns != ""]


def numbers(table: pd.DataFrame, column: str, path: Path) -> np.ndarray:
    """Read a column of :func:`read_table` as numbers, or refuse it with the line at fault."""
    values = np.full(len(table), np.nan)
    for row, (line, cell) in enumerate(table[column].items()):
        if isinstance(cell, str) and cell not in MISSING_NUMBERS:
            if not is_number(cell):
                raise BadDataError(
                    f"{path}, line {line}: {cell!r} in column {column!r} is not a number. Write a "
                    "plain number with a decimal point, such as 23.5, or n/a."
                )
            values[row] = float(cell)
    return values


def read_numbers(path: Path, row_names: bool = False) -> pd.DataFrame:
    """Read a table of numbers, NaN where missing. ``row_names`` makes column one the index."""
    header, lines = _cells(path, ())
    if not lines:
        raise BadDataError(f"{path} has a header and no rows. Copy or make it again.")
    start = int(row_names)
    rows = [["nan" if c in MISSING_NUMBERS else c for c in row[start:]] for row in lines.values()]
    try:
        values = np.array(rows, float).reshape(len(rows), len(header) - start)
    except ValueError:
        table = read_table(path)
        values = np.column_stack([numbers(table, name, path) for name in header[start:] if name])
        header = [*header[:start], *filter(None, header[start:])]
    values[np.isinf(values)] = np.nan
    index = [_text(row[0]) for row in lines.values()] if row_names else None
    frame = pd.DataFrame(values, index=index, columns=header[start:])
    return frame.drop(columns="") if "" in header[start:] else frame


def _cell(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return "n/a" if math.isnan(value) else _FLOAT % value
    if value is None or value is pd.NA:
        return "n/a"
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    text = " ".join(str(value).split()) or "n/a"
    # A leading apostrophe keeps a spreadsheet from running the text as a formula.
    text = f"'{text}" if text.startswith(_FORMULA_STARTS) and not is_number(text) else text
    return '"{}"'.format(text.replace('"', '""')) if '"' in text else text


def _row_texts(block: pd.DataFrame, is_float: bool) -> list[str]:
    if not is_float:
        return ["\t".join(map(_cell, row)) for row in block.to_numpy(object).tolist()]
    # A connectome has 100,000 cells, too many for a call each.
    template = "\t".join([_FLOAT] * block.shape[1])
    return [(template % tuple(row)).replace("nan", "n/a") for row in block.to_numpy(float).tolist()]


def write_table(path: Path, table: pd.DataFrame) -> Path:
    """Write a table without its index, with ``n/a`` for what is missing."""
    holds_floats = [dtype.kind == "f" for dtype in table.dtypes]
    blocks = [
        _row_texts(table.iloc[:, list(columns)], is_float)
        for is_float, columns in groupby(range(table.shape[1]), holds_floats.__getitem__)
    ]
    rows = [map(_cell, table.columns), *zip(*blocks, strict=True)]
    return write_text(path, "".join("\t".join(row) + "\n" for row in rows))
