"""BIDS file names: reading their entities, and making those of derivatives."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path

Entities = dict[str, str]

RUN_ENTITIES = ("sub", "ses", "task", "acq", "ce", "rec", "dir", "run")
OWN_SPACES = ("T1w", "anat", "individual", "T2w", "func", "boldref", "scanner", "orig", "")
"""Spaces in which people do not line up; the last is a name with no space."""
_ORDER = (
    *RUN_ENTITIES,
    *("from", "to", "mode", "space", "atlas", "seed", "contrast", "term", "label", "stat", "desc"),
)
_LONGEST_LABEL = 40


def parse_name(name: str) -> tuple[Entities, str, str]:
    """Split a BIDS file name into its entities, suffix and extension."""
    *pairs, last = name.split("_")
    suffix, dot, extension = last.partition(".")
    entities = dict(pair.split("-", 1) for pair in pairs if "-" in pair)
    return entities, suffix, dot + extension


def same_label(key: str, first: str | None, second: str | None) -> bool:
    """Compare an entity's labels; indices are numbers, so ``run-01`` is ``run-1``."""
    if key in ("run", "echo", "res") and first and second:
        return first.lstrip("0") == second.lstrip("0")
    return first == second


def natural_order(text: str) -> list[tuple[str, int]]:
    """A sort key that puts ``run-2`` before ``run-10``."""
    return [(word, int(digits or -1)) for word, digits in re.findall(r"(\D*)(\d*)", text)]


def stem(entities: Mapping[str, str]) -> str:
    """Join entities in BIDS order. Those that BIDS does not know come just before ``stat``."""

    def place(key: str) -> float:
        if key == "feature":
            return -1
        return _ORDER.index(key) if key in _ORDER else _ORDER.index("stat") - 0.5

    return "_".join(f"{key}-{entities[key]}" for key in sorted(entities, key=place))


def run_entities(entities: Mapping[str, str]) -> Entities:
    """Keep the entities that name a run, whatever its echo or space."""
    return {key: entities[key] for key in RUN_ENTITIES if key in entities}


def derivative_path(
    output_dir: Path, entities: Mapping[str, str], ending: str, folder: str = "func"
) -> Path:
    """Name a participant's file; ``ending`` is the suffix with its extension."""
    session = f"ses-{entities['ses']}" if "ses" in entities else ""
    return output_dir / f"sub-{entities['sub']}" / session / folder / f"{stem(entities)}_{ending}"


def sidecar_path(path: Path) -> Path:
    """Name the JSON file that describes ``path``."""
    return path.with_name(re.sub(r"\.[^._]+(\.gz)?$", "", path.name) + ".json")


def safe_label(text: str) -> str:
    """Turn any text into a BIDS label. A checksum keeps ``a_b`` apart from ``ab``."""
    letters = re.sub(r"[^A-Za-z0-9]", "", text)[:_LONGEST_LABEL]
    if letters and letters == text:
        return text
    return f"{letters}X{hashlib.sha256(text.encode()).hexdigest()[:6]}"


def space_name(entities: Mapping[str, str]) -> str:
    """Give the ``--output-space`` that chooses a file."""
    return entities.get("space", "native")
