"""Which files a user chose, by session, task or a filter file in fMRIPrep's format."""

from typing import Any

from boldsift.dataset.files import read_json
from boldsift.dataset.names import RUN_ENTITIES, Entities, same_label
from boldsift.errors import UsageError
from boldsift.settings import Settings

_QUERIES = ("bold", "sbref", "fmap", "t1w", "t2w", "flair", "roi", "pet")
_SHORT_NAMES = {
    "subject": "sub",
    "session": "ses",
    "acquisition": "acq",
    "ceagent": "ce",
    "reconstruction": "rec",
    "direction": "dir",
    "resolution": "res",
    "segmentation": "seg",
}
_ENTITIES = {*_SHORT_NAMES.values(), "task", "run", "echo", "part", "space", "desc", "atlas"}
_IMPLIED = ("datatype", "suffix", "extension")


def _allows(key: str, wanted: Any, label: str | None) -> bool:
    if isinstance(wanted, list | tuple):
        return any(_allows(key, choice, label) for choice in wanted)
    if wanted is None or "Query.NONE" in str(wanted):
        return label is None
    if wanted == "*" or "Query.ANY" in str(wanted) or "Query.REQUIRED" in str(wanted):
        return label is not None
    return "Query.OPTIONAL" in str(wanted) or same_label(key, str(wanted), label)


class Filters:
    """Rules for each kind of file: ``bold``, ``sbref``, ``fmap`` and ``t1w``."""

    def __init__(self, settings: Settings) -> None:
        self._rules: dict[str, list[tuple[str, Any]]] = {query: [] for query in _QUERIES}
        for key, labels in (("ses", settings.session_label), ("task", settings.task_id)):
            if labels:
                self._rules["bold"].append((key, labels))
        path = settings.bids_filter_file
        for query, rules in read_json(path).items() if path else ():
            if query.lower() not in _QUERIES or not isinstance(rules, dict):
                raise UsageError(
                    f"{path}: {query!r} must be one of {', '.join(_QUERIES)}, with an object of "
                    'entities, as in {"bold": {"session": "1"}}.'
                )
            for name, wanted in rules.items():
                if name in _ENTITIES or name in _SHORT_NAMES:
                    self._rules[query.lower()].append((_SHORT_NAMES.get(name) or name, wanted))
                elif name not in _IMPLIED:
                    raise UsageError(f"{path}: {name!r} is not a BIDS entity. Check its spelling.")

    def allow(self, query: str, entities: Entities) -> bool:
        """Tell whether a file of this kind is chosen."""
        return all(_allows(key, wanted, entities.get(key)) for key, wanted in self._rules[query])

    def allow_run(self, entities: Entities) -> bool:
        """Tell whether a run is chosen, whatever its echoes or spaces."""
        rules = [(key, wanted) for key, wanted in self._rules["bold"] if key in RUN_ENTITIES]
        return all(_allows(key, wanted, entities.get(key)) for key, wanted in rules)
