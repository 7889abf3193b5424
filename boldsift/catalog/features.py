"""Every name that ``--features`` accepts."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class FeatureEntry:
    """How a feature is computed and what input it needs."""

    stage: Literal["rest", "glm", "ica"]
    path: str = ""
    """For a resting feature: the function that takes a ``RestingRun`` and gives a ``Section``."""
    default: bool = False
    from_parcels: bool = False


def _resting(name: str, default: bool = False, from_parcels: bool = False) -> FeatureEntry:
    return FeatureEntry("rest", f"boldsift.stages.rest_features.{name}", default, from_parcels)


FEATURES = {
    "connectivity": _resting("connectivity:write_connectivity", default=True, from_parcels=True),
    "graph": _resting("graph:write_graph", default=True, from_parcels=True),
    "reho": _resting("reho:write_reho", default=True),
    "alff": _resting("alff:write_alff", default=True),
    "falff": _resting("alff:write_falff", default=True),
    "seed": _resting("seed:write_seed_maps"),
    "laam": _resting("laam:write_laam"),
    "modules": _resting("modules:write_modules", from_parcels=True),
    "glm": FeatureEntry("glm", default=True),
    "ica": FeatureEntry("ica"),
}
