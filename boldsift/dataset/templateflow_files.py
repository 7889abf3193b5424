"""Files from TemplateFlow. The client is imported only when a file is not in its cache."""

import os
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_cache_dir

from boldsift.dataset.names import parse_name
from boldsift.errors import MissingInputError, UsageError


def fetch(space: str, ending: str, **entities: tuple[str | None, ...]) -> Path:
    """Find a template's file, and download it if it is not cached.

    Parameters
    ----------
    space
        The template's name.
    ending
        The suffix with its extension.
    **entities
        The values that each entity may have, the best first; ``None`` stands for its absence.
        Any resolution will do, and the finest that is cached is preferred.
    """
    home = Path(os.environ.get("TEMPLATEFLOW_HOME", user_cache_dir("templateflow"))).absolute()

    def listed() -> list[Path]:
        ranked = []
        for path in (home / f"tpl-{space}").glob(f"tpl-*_{ending}"):
            found = parse_name(path.name)[0]
            if set(found) <= {"tpl", "res", *entities} and all(
                found.get(key) in values for key, values in entities.items()
            ):
                preference = [values.index(found.get(key)) for key, values in entities.items()]
                ranked.append((not _has_content(path), found.get("res", ""), preference, path))
        return [path for *_, path in sorted(ranked)]

    paths = listed()
    if paths and _has_content(paths[0]):
        return paths[0]
    return _download(home, space, ending, listed)


def _has_content(path: Path) -> bool:
    # The cache lists what it has not downloaded as empty files, or as dangling DataLad links.
    return path.is_file() and path.stat().st_size > 0


def _download(home: Path, space: str, ending: str, listed: Callable[[], list[Path]]) -> Path:
    try:
        from templateflow import TemplateFlowClient

        client = TemplateFlowClient(home)
        if not listed():
            client.cache.update(local=True, overwrite=False, silent=True)
    except OSError as error:
        raise MissingInputError(
            f"The TemplateFlow cache {home} lacks tpl-{space}_*_{ending} and cannot be written "
            f"({error.strerror}). Set TEMPLATEFLOW_HOME to a filled or writable folder."
        ) from error
    if not listed():
        raise UsageError(
            f"TemplateFlow has no tpl-{space}_*_{ending} that boldsift can use. Check the name; "
            "templates that are split into cohorts are not supported."
        )
    path = listed()[0]
    found, suffix, extension = parse_name(path.name)
    query = {
        "resolution": int(found["res"]) if "res" in found else None,
        "atlas": found.get("atlas"),
        "desc": found.get("desc"),
        "suffix": suffix,
        "extension": extension,
    }
    try:
        if not _has_content(path):
            client.get(space, raise_empty=True, **query)
    except (OSError, RuntimeError) as error:
        arguments = ", ".join(f"{key}={value!r}" for key, value in query.items())
        raise MissingInputError(
            f"{path} is not in the TemplateFlow cache and could not be downloaded. On a machine "
            f'with a network, run: python -c "from templateflow import api; api.get({space!r}, '
            f'{arguments})" and then set TEMPLATEFLOW_HOME to that cache, or to a copy of it.'
        ) from error
    return path
