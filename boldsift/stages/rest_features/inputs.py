"""What every resting feature is given: a run's signals, each computed once and on demand."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from boldsift.dataset.atlases import load_atlas
from boldsift.dataset.confounds import run_confounds
from boldsift.dataset.derivatives import FeatureWriter
from boldsift.dataset.records import Anatomy, ParcelRun, PreparedRun
from boldsift.dataset.series import load_mask, load_series
from boldsift.dataset.templates import background
from boldsift.dataset.volumes import Volume
from boldsift.errors import UsageError
from boldsift.features.amplitude import alff
from boldsift.preprocessing.denoising import Denoiser
from boldsift.reports.brain import statistic_slices
from boldsift.reports.sections import Figure
from boldsift.settings import DEFAULT_ATLAS
from boldsift.stages.context import Context
from boldsift.stages.rest_features import UnsupportedError
from boldsift.stages.rest_features.parcels import Parcels, average_parcels, read_parcels
from boldsift.stages.rest_features.plan import DenoisingPlan, plan_denoising
from boldsift.stages.rest_features.voxels import Voxels

_DENOISING = ("denoise", "denoising", "dummy_scans")


class RestingRun:
    """A run with its settings and writer. What it cannot give raises ``UnsupportedError``."""

    def __init__(
        self, context: Context, run: PreparedRun | ParcelRun, anatomy: Anatomy | None = None
    ) -> None:
        self.settings, self.run, self.anatomy = context.settings, run, anatomy
        self.space = run.entities.get("space", "the scanner's space")
        self.writer = FeatureWriter.for_runs(context.output_dir, [run], context.settings)

    @property
    def bold(self) -> PreparedRun:
        """The run, if it has voxels."""
        if isinstance(self.run, ParcelRun):
            raise UnsupportedError("parcel time series have no voxels. Start from BOLD images")
        return self.run

    @cached_property
    def plan(self) -> DenoisingPlan:
        """The volumes, regressors and filter."""
        run = self.bold
        return plan_denoising(
            self.settings, run.timing, run_confounds(run), str(run.confounds or run.bold)
        )

    @cached_property
    def denoiser(self) -> Denoiser:
        """The plan's operator."""
        return self.plan.denoiser()

    @cached_property
    def voxels(self) -> Voxels:
        """The denoised, unsmoothed voxels of the whole brain."""
        to_template = None
        if self.anatomy is not None and self.space == "T1w":
            from boldsift.preprocessing.transforms import t1w_points_in_template

            to_template = partial(t1w_points_in_template, self.anatomy)
        return Voxels(load_series(self.bold), self.denoiser, self.space, to_template)

    @cached_property
    def smoothed(self) -> np.ndarray:
        """The denoised voxels, smoothed."""
        return self.voxels.smoothed_series(self.settings.smoothing)

    @cached_property
    def amplitudes(self) -> tuple[np.ndarray, np.ndarray]:
        """Raw ALFF and fALFF of the usable voxels, from one spectrum."""
        options, voxels = self.settings.activity, self.voxels
        unfiltered = self.plan.denoiser(filtered=False)
        try:
            whole, fraction = alff(
                voxels.raw.values, self.repetition_time, unfiltered, options.band, options.ceiling
            )
        except ValueError as error:
            raise UnsupportedError(f"{error}. Widen [activity] band") from error
        return whole[voxels.usable], fraction[voxels.usable]

    @property
    def repetition_time(self) -> float:
        """The time between volumes, which a spectrum needs."""
        if self.bold.timing.repetition_time is None:
            raise UnsupportedError(
                "a spectrum needs a constant RepetitionTime, and the run has VolumeTiming. "
                "Choose other --features"
            )
        return self.bold.timing.repetition_time

    @cached_property
    def parcels(self) -> list[Parcels]:
        """The regions' series of each atlas."""
        if isinstance(self.run, ParcelRun):
            return [read_parcels(name, path) for name, path in self.run.tables.items()]
        atlases = [load_atlas(name) for name in self.settings.atlas]
        if self.settings.atlas == (DEFAULT_ATLAS,) and not self.voxels.reaches(atlases[0]):
            raise UnsupportedError(
                f"the default atlas is in MNI152, not in {self.space}. Give --atlas a label image "
                "in that space"
            )
        if len(names := [atlas.name for atlas in atlases]) > len(set(names)):
            raise UsageError(f"Two atlases share a name: {', '.join(names)}. Rename one of them.")
        options = self.settings.connectivity
        return [
            average_parcels(self.voxels, atlas, options.summary, options.min_coverage)
            for atlas in atlases
        ]

    @property
    def parcel_uses(self) -> tuple[str, ...]:
        """The settings that shape the regions' series."""
        if isinstance(self.run, ParcelRun):
            return ()
        return (*_DENOISING, "connectivity.summary", "connectivity.min_coverage")

    def metadata(self, *parts: dict[str, Any]) -> dict[str, Any]:
        """Join the parts of a sidecar with what denoising did, merging their ``Comparable``."""
        if isinstance(self.run, PreparedRun):
            denoising = {
                **self.plan.metadata(),
                "DegreesOfFreedom": self.denoiser.degrees_of_freedom,
                "Comparable": {"ConfoundsRemoved": not self.plan.regressors.empty},
            }
            parts = (denoising, *parts)
        comparable = {k: v for part in parts for k, v in part.get("Comparable", {}).items()}
        return {k: v for part in parts for k, v in part.items()} | {"Comparable": comparable}

    def write_map(
        self,
        feature: str,
        values: np.ndarray,
        entities: dict[str, str],
        label: str,
        uses: tuple[str, ...] = (),
        metadata: dict[str, Any] | None = None,
    ) -> Figure:
        """Write a map of the usable voxels, cut to ``--mask``, and draw it."""
        voxels, shown = self.voxels, self._shown
        values = values[shown[voxels.mask]]
        self.writer.map(
            feature,
            values,
            shown,
            voxels.grid,
            entities=entities,
            uses=(*_DENOISING, "smoothing", "mask", *uses),
            metadata=self.metadata({"Description": label}, metadata or {}),
        )
        data = np.zeros(shown.shape, np.float32)
        # A figure takes 0 for not covered, but it is a LAAM seed's true value.
        data[shown] = np.where(values == 0, np.finfo(np.float32).tiny, values)
        name = "-".join(entities.values())
        image = Volume(data, voxels.grid.affine)
        return statistic_slices(name, f"{label}.", image, label, background=background(self.space))

    @cached_property
    def _shown(self) -> np.ndarray:
        if self.settings.mask is None:
            return self.voxels.mask
        inside = self.voxels.mask & load_mask(self.settings.mask, self.voxels.grid)
        if not inside.any():
            raise UsageError(
                f"No voxel of {self.run.label} lies in {self.settings.mask}. Give --mask an image "
                f"in {self.space}."
            )
        return inside
