"""The Boutiques descriptor, made from the same settings as the command line."""

from pathlib import Path
from typing import Any, get_args

from bidsapp.parser import CONFIG_HELP, DESCRIPTION, FOLDERS, GROUP_TITLES, LEVELS, Option, options
from boldsift import __version__
from boldsift.errors import BoldsiftError
from boldsift.settings import Settings

_BOUNDS = {"ge": "minimum", "gt": "minimum", "le": "maximum", "lt": "maximum"}
# A platform copies a File in before the run, and these do not exist yet.
_MADE_BY_THE_RUN = ("output_dir", "work_dir")


def _input(name: str, kind: str, description: str) -> dict[str, Any]:
    return {
        "id": name,
        "name": name.replace("_", " "),
        "description": description,
        "type": "String" if name in _MADE_BY_THE_RUN else kind,
        "value-key": f"[{name.upper()}]",
    }


def _plain_types(annotation: Any) -> set[Any]:
    inner = get_args(annotation)
    return set().union(*map(_plain_types, inner)) if inner else {annotation}


def _bounds(name: str) -> dict[str, Any]:
    bounds: dict[str, Any] = {}
    for constraint in Settings.model_fields[name].metadata:
        for relation, end in _BOUNDS.items():
            if (value := getattr(constraint, relation, None)) is not None:
                bounds |= {end: value, f"exclusive-{end}": relation.endswith("t")}
    return bounds


def _option_input(option: Option) -> dict[str, Any]:
    """Describe a flag. It has no default value, which would override a config file or recipe."""
    types = set() if option.is_list else _plain_types(option.annotation)
    kinds = {bool: "Flag", int: "Number", float: "Number", Path: "File"}
    kind = next((kind for plain, kind in kinds.items() if plain in types), "String")
    entry = _input(option.name, kind, option.help)
    entry |= {"optional": True, "command-line-flag": option.spelling}
    if option.is_list:
        entry["list"] = True
    if option.choices:
        entry["value-choices"] = list(option.choices)
    if kind == "Number":
        entry |= {"integer": int in types, **_bounds(option.name)}
    return entry


def descriptor() -> dict[str, Any]:
    """Describe the command in version 0.5 of the Boutiques schema."""
    inputs = [
        *(_input(name, "File", text) for name, text in FOLDERS.items()),
        _input("analysis_level", "String", "The level of analysis.")
        | {"value-choices": list(LEVELS)},
        _input("config_file", "File", CONFIG_HELP)
        | {"optional": True, "command-line-flag": "--config-file"},
        *map(_option_input, options()),
    ]
    errors: list[type[BoldsiftError]] = [BoldsiftError, *BoldsiftError.__subclasses__()]
    return {
        "name": "boldsift",
        "description": DESCRIPTION,
        "tool-version": __version__,
        "schema-version": "0.5",
        "command-line": " ".join(["boldsift", *(entry["value-key"] for entry in inputs)]),
        "inputs": inputs,
        "groups": [
            {
                "id": f"{group}_options",
                "name": title,
                "members": [option.name for option in options() if option.flag.group == group],
            }
            for group, title in GROUP_TITLES.items()
        ],
        "output-files": [{"id": "results", "name": "results", "path-template": "[OUTPUT_DIR]"}],
        "error-codes": [
            {"code": error.exit_code, "description": error.__doc__}
            for error in errors
            if error.exit_code
        ],
        "tags": {"domain": ["neuroimaging", "fmri"], "bids": True},
    }
