"""Digests of values and of the content of the files that they name."""

import dataclasses
import hashlib
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

Stamp = tuple[int, int, int]

_LARGE_BYTES = 10_000_000


def stamp(path: Path) -> Stamp | None:
    """Note a file's size and times. The change time moves even if a copy keeps the other."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _file_digest(path: Path, as_of: Stamp) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


# Several steps name the same scan. A small file could change within one tick of its times.
_recent_digest = lru_cache(64)(_file_digest)


class Digester:
    """Digests nested values. It reads a file again only if its stamp is not ``known``."""

    def __init__(self, known: dict[str, tuple[Stamp, str]] | None = None) -> None:
        self.known = known or {}

    def __call__(self, value: Any) -> str:
        """Digest ``value``. A path counts by its content alone."""
        return hashlib.sha256("\0".join(self._words(value)).encode()).hexdigest()[:24]

    def path(self, path: Path) -> str:
        """Digest a file, or every file of a folder."""
        if (now := stamp(path)) is None:
            return "absent"
        if (entry := self.known.get(str(path))) and entry[0] == now:
            return entry[1]
        if path.is_dir():
            return self({child.name: child for child in path.iterdir()})
        digest = (_recent_digest if now[0] > _LARGE_BYTES else _file_digest)(path, now)
        self.known[str(path)] = now, digest
        return digest

    def _words(self, value: Any) -> Iterator[str]:
        if isinstance(value, Path):
            yield self.path(value)
        elif isinstance(value, pd.DataFrame):
            yield value.to_csv()
        elif isinstance(value, np.ndarray):
            yield repr(value.tolist())
        elif isinstance(value, BaseModel) or dataclasses.is_dataclass(value):
            yield from self._words(vars(value))
        elif isinstance(value, Mapping):
            yield from self._words(sorted(value.items(), key=lambda item: item[0]))
        elif isinstance(value, list | tuple):
            yield f"{len(value)} items"
            for item in value:
                yield from self._words(item)
        else:
            yield repr(value)
