"""Finding a run's seeds, given as coordinates or as masks."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from boldsift.dataset.atlases import Atlas
from boldsift.dataset.images import read_header
from boldsift.dataset.names import parse_name, safe_label
from boldsift.dataset.series import load_mask
from boldsift.dataset.volumes import Volume
from boldsift.errors import UsageError
from boldsift.setting_types import Coordinate
from boldsift.stages.rest_features import UnsupportedError
from boldsift.stages.rest_features.inputs import RestingRun

HESCHL_SEEDS = {"leftHeschl": (-42.0, -26.0, 10.0), "rightHeschl": (46.0, -20.0, 8.0)}


@dataclass(frozen=True, eq=False)
class Seed:
    """A seed's usable voxels in one run."""

    name: str
    columns: np.ndarray
    coverage: float
    definition: dict[str, Any]
    """What must be the same for all the people of a group."""

    @property
    def label(self) -> str:
        """The value of the ``seed`` entity."""
        return safe_label(self.name)

    def metadata(self) -> dict[str, Any]:
        """Describe the seed for a sidecar."""
        return {"Seed": self.name, "SeedVoxels": len(self.columns), "SeedCoverage": self.coverage}


def find_seeds(rest: RestingRun, notices: list[str]) -> list[Seed]:
    """Place the user's seeds, or else those in Heschl's gyri, and note what is poorly covered."""
    given, radius = rest.settings.seed, rest.settings.connectivity.seed_radius
    seeds = []
    for name, place in (given or HESCHL_SEEDS).items():
        region, definition = _region(name, place, radius, None if given else "MNI152")
        if not rest.voxels.reaches(region):
            raise UsageError(
                f"Seed {name} is in {region.space}, but {rest.run.label} is in {rest.space}. "
                "Give --seed a place in that space."
            )
        placement = rest.voxels.place(region)
        seed = Seed(name, placement.columns[0], placement.coverage[0], definition)
        if given and not seed.coverage:
            raise UsageError(
                f"Seed {name} ({place}) holds no voxel of the brain mask of {rest.run.label}. "
                f"Check that it is in millimetres in {rest.space}."
            )
        if seed.coverage < rest.settings.connectivity.min_coverage:
            notices.append(f"Only {seed.coverage:.0%} of seed {name} is covered.")
        if seed.coverage:
            seeds.append(seed)
    if not seeds:
        raise UnsupportedError("it covers neither default seed. Name others with --seed")
    return seeds


def _region(
    name: str, place: Coordinate | Path, radius: float, space: str | None
) -> tuple[Atlas, dict[str, Any]]:
    """Express a seed as an atlas of one region."""
    if not isinstance(place, Path):
        sphere = Atlas(name, (name,), np.array([place]), None, space, radii=np.array([radius]))
        return sphere, {"SeedCentre": place, "SeedRadius": radius}
    grid = read_header(place).grid
    mask = Volume(load_mask(place, grid).astype(np.int16), grid.affine).canonical()
    centre = mask.affine[None, :3, 3]
    region = Atlas(name, (name,), centre, None, parse_name(place.name)[0].get("space"), labels=mask)
    return region, {"SeedDigest": region.digest}
