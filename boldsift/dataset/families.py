"""Sorting stored features into families that can be compared across people.

A family is one measure, such as ReHo at rest. Only files made with equal settings enter it.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from boldsift.dataset.cohort import FeatureSet
from boldsift.dataset.derivatives import setting
from boldsift.dataset.names import (
    OWN_SPACES,
    RUN_ENTITIES,
    Entities,
    natural_order,
    space_name,
    stem,
)
from boldsift.dataset.stored import Place, StoredFeature
from boldsift.errors import BadDataError, UsageError
from boldsift.settings import DEFAULT_SPACE, Settings

_NOT_OF_A_FAMILY = {*RUN_ENTITIES, "space", "desc"} - {"task"}

Facts = Callable[[StoredFeature], dict[str, Any]]


@dataclass(frozen=True)
class Family:
    """Each person's files of one family, which cover each of their runs once."""

    description: FeatureSet
    """All but the values."""
    files: dict[str, list[StoredFeature]]

    def weighted_paths(self, person: str) -> tuple[tuple[Path, int], ...]:
        """A person's files, each with the number of runs that it stands for."""
        return tuple((file.path, len(file.sources)) for file in self.files.get(person, ()))


def _made_with(file: StoredFeature) -> dict[str, Any]:
    return {"output_space": space_name(file.entities), **file.description["Settings"]}


def _people(files: Iterable[StoredFeature]) -> set[str]:
    return {f"sub-{file.entities['sub']}" for file in files}


def _differences(variants: Sequence[list[StoredFeature]], facts: Facts) -> str:
    known = [facts(files[0]) for files in variants]
    names = [
        name
        for name in {n: 0 for one in known for n in one}
        if any(one.get(name) != known[0].get(name) for one in known)
    ]
    return "; ".join(
        f"{', '.join(f'{name} = {one.get(name)}' for name in names)} for "
        f"{len(_people(files))} people, such as {min(_people(files))}"
        for one, files in zip(known, variants, strict=True)
    )


def _grouped(files: Iterable[StoredFeature], facts: Facts) -> list[list[StoredFeature]]:
    groups = defaultdict(list)
    for file in files:
        groups[json.dumps(facts(file), sort_keys=True)].append(file)
    return list(groups.values())


def _unlike(file: StoredFeature, settings: Settings) -> list[str]:
    """The names of the settings that ``file`` was made with and that differ now."""
    return [
        name
        for name, value in _made_with(file).items()
        if name.partition(".")[0] in Settings.model_fields and value != setting(settings, name)
    ]


def _one_variant(name: str, files: list[StoredFeature], settings: Settings) -> list[StoredFeature]:
    """Choose by the settings that the user gave, then by who is covered, then by the defaults."""
    given = settings.model_fields_set - (
        {"output_space"} if settings.output_space == DEFAULT_SPACE else set()
    )
    stored = _grouped(files, _made_with)
    variants = [
        variant
        for variant in stored
        if not given & {other.partition(".")[0] for other in _unlike(variant[0], settings)}
    ]
    if not variants:
        other = next(n for n in _unlike(files[0], settings) if n.partition(".")[0] in given)
        raise UsageError(
            f"The stored {name} features were made with other settings: {other} was "
            f"{_made_with(files[0])[other]}, and is now {setting(settings, other)}. Run the "
            "participant level with these settings, or leave that one out here."
        )
    everyone = _people(file for variant in variants for file in variant)
    ranks = [
        (
            _people(variant) != everyone,
            variant[0].entities.get("space", "") in OWN_SPACES,
            len(_unlike(variant[0], settings)),
        )
        for variant in variants
    ]
    if min(ranks)[0] or ranks.count(min(ranks)) > 1:
        raise BadDataError(
            f"The stored {name} features were made with different settings, which are never "
            f"mixed: {_differences(variants, _made_with)}. Run the participant level again with "
            "one set, or give the group level the settings to use."
        )
    return variants[ranks.index(min(ranks))]


def _covering(files: list[StoredFeature]) -> dict[str, list[StoredFeature]]:
    """Take combined files first, then single runs that none of those holds."""
    chosen = defaultdict(list)
    used: set[Place] = set()
    for file in sorted(files, key=lambda f: (-len(f.sources), natural_order(f.sidecar.name))):
        if used.isdisjoint(file.sources):
            used.update(file.sources)
            chosen[f"sub-{file.entities['sub']}"].append(file)
    return dict(chosen)


def _comparable(file: StoredFeature) -> dict[str, Any]:
    return file.description.get("Comparable", {})


def _obstacle(files: list[StoredFeature]) -> str | None:
    if len(variants := _grouped(files, _comparable)) > 1:
        return f"they are not comparable ({_differences(variants, _comparable)})"
    is_native = files[0].entities.get("space", "") in OWN_SPACES
    if is_native and files[0].description["Kind"] == "map":
        return "their maps are in each person's own space, not a template's"
    return None


def _named(family: Family, everyone: list[Family]) -> Family:
    """Name a family by its feature and by what tells it from others of that feature."""
    own = family.description.all_entities
    others = [f.description.all_entities for f in everyone]
    others = [other for other in others if other["feature"] == own["feature"]]
    entities: Entities = {
        # The group's own files use "stat" for t and p.
        "measure" if key == "stat" else key: value
        for key, value in own.items()
        if key == "feature" or any(other.get(key) != value for other in others)
    }
    return replace(family, description=replace(family.description, entities=entities))


def sort_into_families(
    files: Iterable[StoredFeature], settings: Settings, notices: list[str]
) -> list[Family]:
    """Make families. One that cannot be compared is skipped, or refused if it was asked for."""
    by_name = defaultdict(list)
    for file in files:
        entities = {k: v for k, v in file.entities.items() if k not in _NOT_OF_A_FAMILY}
        name = stem({"feature": file.description["Feature"], **entities})
        by_name[name, file.suffix].append(file)
    offered = {
        key for key, files in by_name.items() if any(f.description["Analysed"] for f in files)
    }
    families = []
    for name, suffix in sorted(offered):
        title = name.removeprefix("feature-")
        variant = _one_variant(title, by_name[name, suffix], settings)
        first = variant[0]
        feature = first.description["Feature"]
        if obstacle := _obstacle(variant):
            if feature in settings.features:
                raise BadDataError(f"The {title} features cannot be used: {obstacle}.")
            notices.append(f"The {title} features are skipped: {obstacle}.")
            continue
        entities = {
            k: v for k, v in first.entities.items() if k not in _NOT_OF_A_FAMILY - {"space"}
        }
        description = FeatureSet(
            {"feature": feature},
            first.description["Kind"],
            made_with=first.description["Settings"] | _comparable(first),
            metadata=first.description,
            all_entities={"feature": feature, **entities},
        )
        families.append(Family(description, _covering(variant)))
    return [_named(family, families) for family in families]
