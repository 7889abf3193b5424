"""The types that settings are declared with, and how each reads what a user typed."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationInfo,
    field_validator,
)

Coordinate = tuple[float, float, float]


class Options(BaseModel):
    """A frozen table of options that refuses unknown names."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _check_switch(cls, value: Any, info: ValidationInfo) -> Any:
        """Pydantic would read ``searchlight = true`` as a radius of 1 mm."""
        annotation = cls.model_fields[str(info.field_name)].annotation
        if isinstance(value, bool) and annotation not in (bool, bool | None):
            raise ValueError("it takes a value, not true or false")
        return value


@dataclass(frozen=True)
class Flag:
    """Marks a setting that is also a command-line option."""

    group: Literal["general", "participant", "group", "either"]
    help: str
    metavar: str | None = None
    aliases: tuple[str, ...] = ()
    choices: tuple[str, ...] = ()


def as_list(value: Any) -> Any:
    """Read one name or several, without repeats. A whole number is a name too."""
    items = value if isinstance(value, list | tuple) else [value]
    if any(isinstance(item, dict | list) for item in items):
        raise ValueError('give a list of names, as in ["a", "b"]')
    return list(dict.fromkeys(str(item) if isinstance(item, int) else item for item in items))


def without_prefix(prefix: str) -> AfterValidator:
    return AfterValidator(lambda labels: tuple(label.removeprefix(prefix) for label in labels))


def one_of(table: Any) -> AfterValidator:
    def check(name: str) -> str:
        if name not in table:
            raise ValueError(f"{name!r} is not one of: {', '.join(table)}")
        return name

    return AfterValidator(check)


def named_items(value: Any) -> Any:
    """Read ``NAME=VALUE`` items as a table."""
    if isinstance(value, dict):
        return value
    table: dict[str, str] = {}
    for item in as_list(value):
        name, separator, text = (part.strip() for part in str(item).partition("="))
        if not (name and separator and text):
            raise ValueError(f"{item!r} must have the form NAME=VALUE")
        if table.setdefault(name, text) != text:
            raise ValueError(f"the name {name!r} is given twice")
    return table


def _seed_place(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(r"[-+\d.,\s()]+", value):
        value = value.strip("() ").split(",")
    if isinstance(value, list) and len(value) != 3:
        raise ValueError("a seed needs three coordinates, as in NAME=-42,-26,10")
    return value


def _name_or_path(value: str | Path) -> str | Path:
    is_path = isinstance(value, Path) or "/" in value or value.endswith((".nii", ".nii.gz"))
    return Path(value).expanduser().absolute() if is_path else value


def fold_scheme(text: str) -> str:
    if folds := re.fullmatch(r"(\d+)(?:x(\d+))?", text):
        if int(folds[1]) >= 2 and int(folds[2] or 1) >= 1:
            return f"{int(folds[1])}x{int(folds[2] or 1)}"
    elif text in ("loo", "site", "run"):
        return text
    raise ValueError("use FOLDSxREPEATS with at least 2 folds (such as 10x5), loo, site or run")


def folder_name(text: str) -> str:
    if not re.fullmatch(r"\w[\w.+ -]*", text):
        raise ValueError("use letters, digits, '-', '_' and '.': it becomes a folder's name")
    return text


FilePath = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
Names = Annotated[tuple[str, ...], BeforeValidator(as_list)]
Atlas = Annotated[str | Path, AfterValidator(_name_or_path)]
SeedPlace = Annotated[Coordinate | FilePath, BeforeValidator(_seed_place)]
