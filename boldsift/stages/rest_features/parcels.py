"""The regions' series of a run, averaged from its voxels or read from a table."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from boldsift.dataset.atlases import Atlas, load_atlas
from boldsift.dataset.tables import read_numbers
from boldsift.features.connectivity import connectivity_matrix, varies
from boldsift.features.regions import summarise_region
from boldsift.settings import DEFAULT_ATLAS
from boldsift.stages.rest_features.voxels import Placement, Voxels


@dataclass(frozen=True, eq=False)
class Parcels:
    """One atlas's series. Every region keeps its column, which is NaN if it has no signal."""

    name: str
    regions: tuple[str, ...]
    series: np.ndarray
    coverage: np.ndarray
    degrees_of_freedom: int
    atlas: Atlas | None = None
    placement: Placement | None = None
    note: str = ""
    """How the atlas reached the run's space."""

    @cached_property
    def present(self) -> np.ndarray:
        """For each region, whether it has a signal."""
        return varies(self.series)

    @cached_property
    def correlation(self) -> np.ndarray:
        """Pearson's r between the regions."""
        return connectivity_matrix(self.series).values

    @cached_property
    def mean_connectivity(self) -> float:
        """The mean r of all pairs of regions that have a signal."""
        count = self.present.sum()
        return float((np.nansum(self.correlation) - count) / (count**2 - count or np.nan))

    def metadata(self, chosen: np.ndarray | slice = slice(None)) -> dict[str, Any]:
        """Describe the atlas for a sidecar, with the centres of the ``chosen`` regions."""
        described: dict[str, Any] = {"DegreesOfFreedom": self.degrees_of_freedom}
        if self.atlas is not None:
            described["Coordinates"] = self.atlas.coordinates[chosen].round(2)
            described["Comparable"] = {"AtlasDigest": self.atlas.digest}
        if self.note:
            described["AtlasNote"] = self.note
        return described


def average_parcels(voxels: Voxels, atlas: Atlas, summary: str, min_coverage: float) -> Parcels:
    """Summarise the denoised, unsmoothed voxels of each region that is covered well enough."""
    placement = voxels.place(atlas)
    series = np.full((len(voxels.denoised), len(atlas.regions)), np.nan)
    for region in np.flatnonzero(placement.coverage >= min_coverage):
        members = voxels.denoised.take(placement.columns[region], axis=1)
        series[:, region] = summarise_region(members, summary)
    return Parcels(
        atlas.name,
        atlas.regions,
        series,
        placement.coverage,
        voxels.denoiser.degrees_of_freedom,
        atlas,
        placement,
        atlas.note(voxels.space),
    )


def read_parcels(name: str, path: Path) -> Parcels:
    """Read denoised series. A row that is n/a throughout is a censored volume."""
    table = read_numbers(path)
    regions, series = tuple(table.columns), table.to_numpy()
    changing = np.fmax.reduce(series, initial=-np.inf) > np.fmin.reduce(series, initial=np.inf)
    series = series[~np.isnan(series[:, changing]).all(axis=1)]
    present = varies(series) if len(series) else changing
    known = name == DEFAULT_ATLAS and load_atlas(name).regions == regions
    return Parcels(
        name,
        regions,
        np.where(present, series, np.nan),
        present.astype(float),
        max(len(series) - 1, 0),
        load_atlas(name) if known else None,
    )
