"""Text, JSON and array files. One appears under its final name whole, or not at all."""

import errno
import json
import math
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np

from boldsift.errors import BadDataError, MissingInputError, NotWritableError

PARTIAL_PREFIX = ".partial-"
_WRITE_FAULTS = {
    *(errno.ENOSPC, errno.EDQUOT, errno.EFBIG),
    *(errno.EROFS, errno.EACCES, errno.EPERM, errno.ENOTDIR, errno.EEXIST),
}
_written: ContextVar[list[Path] | None] = ContextVar("written", default=None)


@contextmanager
def record_writes() -> Iterator[list[Path]]:
    """Collect the path of every file that is written inside the block."""
    paths: list[Path] = []
    token = _written.set(paths)
    try:
        yield paths
    finally:
        _written.reset(token)


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Explain a full disk or a missing permission inside the block."""
    try:
        yield
    except OSError as error:
        if error.errno not in _WRITE_FAULTS:
            raise
        raise NotWritableError(
            f"Cannot write {path}: {error.strerror}. Free some space or choose another folder, "
            "then run the same command again."
        ) from error


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Give a hidden path with the same extension, and rename it to ``path`` on success."""
    partial = path.with_name(
        f"{PARTIAL_PREFIX}{uuid.uuid4().hex[:12]}{''.join(path.suffixes[-2:])}"
    )
    try:
        with writing_to(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield partial
            partial.replace(path)
    finally:
        if os.path.lexists(partial):
            partial.unlink()
    if (paths := _written.get()) is not None:
        paths.append(path)


def require_file(path: Path) -> Path:
    """Return ``path``, or say why it cannot be read."""
    if path.is_file():
        if not os.access(path, os.R_OK):
            raise MissingInputError(f"{path} cannot be read by this user. Check its permissions.")
        return path
    if path.is_symlink():
        raise MissingInputError(
            f"{path} is a link to content that is not here. Fetch it with: datalad get '{path}'"
        )
    raise MissingInputError(f"{path} does not exist. Check the path.")


def read_text(path: Path) -> str:
    """Read UTF-8 text, with or without a byte order mark."""
    try:
        return require_file(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise BadDataError(f"{path} is not UTF-8 text. Save it with the UTF-8 encoding.") from error


def write_text(path: Path, text: str) -> Path:
    """Write UTF-8 text."""
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8")
    return path


def read_json(path: Path) -> dict[str, Any]:
    """Read a file that holds one JSON object."""
    try:
        content = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise BadDataError(f"{path} is not valid JSON ({error}). Correct that line.") from error
    if not isinstance(content, dict):
        raise BadDataError(f"{path} must hold one JSON object, in curly braces.")
    return content


def plain(value: Any) -> Any:
    """Turn arrays, paths and option tables into what JSON holds; NaN becomes ``None``."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value


def write_json(path: Path, content: Mapping[str, Any]) -> Path:
    """Write one JSON object."""
    return write_text(path, json.dumps(plain(content), indent=2, ensure_ascii=False) + "\n")


def write_array(path: Path, array: np.ndarray) -> Path:
    """Write one array as ``.npy``, which later steps can map into memory."""
    return write_rows(path, [array], array.shape, array.dtype)


def write_rows(
    path: Path, rows: Iterable[np.ndarray], shape: tuple[int, ...], dtype: Any = np.float32
) -> Path:
    """Write a ``.npy`` file piece by piece. Unlike ``numpy.save``, it says why a write failed."""
    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
    with atomic_path(path) as partial, partial.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for row in rows:
            file.write(np.ascontiguousarray(row, dtype).data)
    return path


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> Path:
    """Write named arrays as ``.npz``, never as a pickle."""
    with atomic_path(path) as partial:
        np.savez(partial, allow_pickle=False, **arrays)
    return path
