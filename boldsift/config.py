"""Settings from flags, a config file and a recipe, and back to a file."""

import difflib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import ValidationError

from boldsift.dataset.files import read_text
from boldsift.errors import UsageError
from boldsift.settings import RECIPE_FOLDER, RECIPES, Settings

EXECUTION_SETTINGS = frozenset(
    {"nprocs", "omp_nthreads", "mem_mb", "work_dir", "use_plugin"}
    | {"write_graph", "dry_run", "verbose", "skip_bids_validation", "participant_label"}
)
"""The settings that cannot change a participant's results."""


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        content = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}. Correct that line.") from error
    return {key.replace("-", "_"): value for key, value in content.items()}


def _merged(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(lower)
    for key, value in upper.items():
        both_tables = isinstance(value, dict) and isinstance(merged.get(key), dict)
        is_replaced = not both_tables or key in ("contrast", "seed")
        merged[key] = value if is_replaced else _merged(merged[key], value)
    return merged


def _complaint(error: Any, flags: Mapping[str, Any], config_file: Path | None) -> str:
    top, name = error["loc"][0], ".".join(str(part) for part in error["loc"][:2])
    place = f"--{top.replace('_', '-')}" if top in flags else f"{name} in {config_file}"
    if error["type"] != "extra_forbidden":
        return f"{place}: {error['msg'].removeprefix('Value error, ')} (got {error['input']!r})."
    table: Any = Settings if len(error["loc"]) == 1 else Settings.model_fields[top].annotation
    near = difflib.get_close_matches(str(error["loc"][-1]), table.model_fields, 1)
    return f"{place} is not an option." + (f" Did you mean {near[0]}?" if near else "")


def load_settings(flags: Mapping[str, Any], config_file: Path | None = None) -> Settings:
    """Combine settings: flags beat the config file, which beats the recipe."""
    values = _merged(_read_toml(config_file) if config_file else {}, flags)
    if values.get("recipe") in RECIPES:
        values = _merged(_read_toml(RECIPE_FOLDER / f"{values['recipe']}.toml"), values)
    try:
        return Settings(**values)
    except ValidationError as error:
        complaints = (_complaint(item, flags, config_file) for item in error.errors())
        raise UsageError("\n".join(dict.fromkeys(complaints))) from error


def settings_toml(settings: Settings, omit: frozenset[str] = EXECUTION_SETTINGS) -> str:
    """Write settings as ``--config-file`` reads them."""
    # Read back, the default strategy would count as named.
    exclude = set(omit) if settings.is_denoise_named else {*omit, "denoise"}
    return tomli_w.dumps(settings.model_dump(mode="json", exclude=exclude, exclude_none=True))
