"""The denoised voxels of a run, and the series of any set of them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from boldsift.dataset.atlases import Atlas
from boldsift.dataset.series import Series
from boldsift.errors import LeftOutError
from boldsift.features.connectivity import varies
from boldsift.preprocessing.denoising import Denoiser
from boldsift.preprocessing.smoothing import smooth


@dataclass(frozen=True, eq=False)
class Placement:
    """Where an atlas's regions fall among a run's voxels."""

    columns: list[np.ndarray]
    """For each region, its usable voxels, as columns of ``Voxels.denoised``."""
    coverage: np.ndarray
    """For each region, the share of its voxels that are usable."""


class Voxels:
    """A run's kept volumes, denoised. Constant voxels hold no signal, and leave the mask."""

    def __init__(
        self,
        raw: Series,
        denoiser: Denoiser,
        space: str,
        to_template: Callable[[np.ndarray], np.ndarray] | None,
    ) -> None:
        self.raw, self.denoiser, self.grid = raw, denoiser, raw.grid
        self.space, self.to_template = space, to_template
        values = denoiser.apply(raw.values)
        self.usable = varies(values)
        if not self.usable.any():
            raise LeftOutError("no voxel in the mask changes over time")
        self.denoised = values if self.usable.all() else np.compress(self.usable, values, axis=1)
        self.mask = raw.volume(self.usable).data

    @cached_property
    def _columns(self) -> np.ndarray:
        return np.where(self.mask.ravel(), np.cumsum(self.mask) - 1, -1)

    def smooth(self, values: np.ndarray, fwhm: float) -> np.ndarray:
        """Smooth maps of the usable voxels."""
        return smooth(values, self.mask, self.grid.spacing, fwhm)

    def smoothed_series(self, fwhm: float) -> np.ndarray:
        """Smooth the denoised volumes, through their far fewer coordinates in the basis."""
        if not fwhm:
            return self.denoised
        basis = self.denoiser.basis.astype(np.float32)
        return basis @ self.smooth(basis.T @ self.denoised, fwhm)

    def reaches(self, atlas: Atlas) -> bool:
        """Tell whether a template's atlas can be laid on this run."""
        return self.to_template is not None or atlas.fits(self.space)

    def place(self, atlas: Atlas) -> Placement:
        """Find each region's usable voxels."""
        members = atlas.members(self.grid, self.space, self.to_template)
        regions = np.split(self._columns[members.indices], members.indptr[1:-1])
        columns = [region[region >= 0] for region in regions]
        counts = np.array([len(found) for found in columns])
        return Placement(columns, counts / np.maximum(np.diff(members.indptr), 1))

    def columns_of(self, mask: np.ndarray) -> np.ndarray:
        """Find the usable voxels of a mask on the run's grid."""
        return np.flatnonzero(mask[self.mask])
