"""Every name that ``--features`` accepts."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class FeatureEntry:
    """How a feature is computed and what input it needs."""

    stage: Literal["rest", "glm", "ica"]
    default: bool = False
    from_parcels: bool = False


FEATURES = {
    "connectivity": FeatureEntry("rest", default=True, from_parcels=True),
    "graph": FeatureEntry("rest", default=True, from_parcels=True),
    "reho": FeatureEntry("rest", default=True),
    "alff": FeatureEntry("rest", default=True),
    "falff": FeatureEntry("rest", default=True),
    "seed": FeatureEntry("rest"),
    "laam": FeatureEntry("rest"),
    "modules": FeatureEntry("rest", from_parcels=True),
    "glm": FeatureEntry("glm", default=True),
    "ica": FeatureEntry("ica"),
}
