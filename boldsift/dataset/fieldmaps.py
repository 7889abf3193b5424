"""Matching a run to the scans that measure its B0 field."""

from pathlib import PurePosixPath
from typing import Any

from boldsift.dataset.filters import Filters
from boldsift.dataset.images import read_header
from boldsift.dataset.index import DatasetIndex, File
from boldsift.dataset.names import RUN_ENTITIES, Entities, parse_name, same_label
from boldsift.dataset.records import FieldMap, Scan
from boldsift.errors import BadDataError

_MEASURES = ("epi", "phasediff", "phase1", "phase2", "fieldmap")
_MAGNITUDES = ("magnitude1", "magnitude", "magnitude2")


def _listed(metadata: dict[str, Any], key: str) -> list[str]:
    value = metadata.get(key) or []
    return [str(item) for item in (value if isinstance(value, list) else [value])]


def _is_intended(scan: Scan, run: Entities) -> bool:
    for target in _listed(scan.metadata, "IntendedFor"):
        entities, suffix, _ = parse_name(PurePosixPath(target.replace("\\", "/")).name)
        if suffix == "bold" and all(
            same_label(key, entities.get(key), run.get(key)) for key in RUN_ENTITIES
        ):
            return True
    return False


def _matching(index: DatasetIndex, filters: Filters, run: Entities, bold: Scan) -> list[File]:
    measures = [
        file
        for file in index.files(run["sub"], "fmap")
        if file.is_image(*_MEASURES) and filters.allow("fmap", file.entities)
    ]
    for source in _listed(bold.metadata, "B0FieldSource"):
        echo_planar = [f for f in index.files(run["sub"], "func") if f.is_image("sbref", "bold")]
        named = [
            file
            for file in measures + echo_planar
            if source in _listed(index.scan(file).metadata, "B0FieldIdentifier")
        ]
        # Converters often give the field maps of every session one identifier.
        if named := [file for file in named if file.entities.get("ses") == run.get("ses")] or named:
            return named
    return [file for file in measures if _is_intended(index.scan(file), run)]


def _gradient_echo(index: DatasetIndex, file: File) -> FieldMap:
    siblings = {
        other.suffix: other
        for other in index.files(file.entities["sub"], "fmap")
        if other.entities == file.entities and other.is_image(*_MEASURES, *_MAGNITUDES)
    }
    magnitude = next((index.scan(siblings[name]) for name in _MAGNITUDES if name in siblings), None)
    if file.suffix == "phasediff":
        return FieldMap("phasediff", (index.scan(file),), magnitude)
    if file.suffix == "fieldmap":
        return FieldMap("fieldmap", (index.scan(file),), magnitude)
    if not {"phase1", "phase2"} <= set(siblings):
        raise BadDataError(f"{file.path} needs both phase1 and phase2. Add the missing image.")
    phases = index.scan(siblings["phase1"]), index.scan(siblings["phase2"])
    return FieldMap("phases", phases, magnitude)


def find_fieldmap(
    index: DatasetIndex, filters: Filters, run: Entities, bold: Scan
) -> FieldMap | None:
    """Match by ``B0FieldSource``, else by ``IntendedFor``. EPI pairs come first, then by name."""
    if not (files := _matching(index, filters, run, bold)):
        return None
    echo_planar = [
        index.scan(file)
        for file in files
        if file.is_image("epi", "sbref", "bold")
        and same_label("echo", file.entities.get("echo", "1"), "1")
    ]
    if echo_planar:
        fieldmap = FieldMap("epi", tuple(echo_planar))
    else:
        fieldmap = _gradient_echo(index, files[0])
    for scan in filter(None, (*fieldmap.scans, fieldmap.magnitude)):
        read_header(scan.path)
    return fieldmap
