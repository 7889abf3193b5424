"""What denoising will do to a run, known from its timing and confounds alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from boldsift.dataset.confounds import Confounds, steady_volumes
from boldsift.dataset.records import Timing
from boldsift.errors import UsageError
from boldsift.preprocessing.denoising import Denoiser, make_denoiser
from boldsift.preprocessing.regressors import (
    can_censor,
    censored_volumes,
    component_tissue,
    missing_regressors,
    nuisance_regressors,
)
from boldsift.settings import Settings


@dataclass(frozen=True, eq=False)
class DenoisingPlan:
    """The volumes, regressors and filter that a run really gets."""

    timing: Timing
    steady: np.ndarray
    kept: np.ndarray
    regressors: pd.DataFrame
    missing: list[str]
    """The confounds that the strategy needs and the run lacks."""
    trend_order: int
    band: tuple[float, float]
    """In Hz; 0 where that side is open."""
    notices: list[str]

    def denoiser(self, filtered: bool = True) -> Denoiser:
        """Build the operator, with or without the band-pass."""
        regressors = None if self.regressors.empty else self.regressors.to_numpy()
        high_pass, low_pass = self.band if filtered else (0, 0)
        return make_denoiser(
            self.timing.times, regressors, self.kept, high_pass, low_pass, self.trend_order
        )

    @property
    def retained_minutes(self) -> float:
        """The time that the kept volumes stand for."""
        steps = np.diff(self.timing.times)
        return float(self.kept.sum() * np.median(steps) / 60) if len(steps) else 0.0

    def metadata(self) -> dict[str, Any]:
        """Describe the plan for a sidecar."""
        return {
            "Regressors": list(self.regressors),
            "MissingRegressors": self.missing,
            "BandPass": self.band,
            "KeptVolumes": self.kept.sum(),
            "CensoredVolumes": np.sum(self.steady & ~self.kept),
            "NonSteadyStateVolumes": np.sum(~self.steady),
        }

    def sentence(self) -> str:
        """Describe the plan for the methods paragraph."""
        parts = [f"a polynomial trend of order {self.trend_order}"]
        if not self.regressors.empty:
            parts.append(f"{self.regressors.shape[1]} confounds ({', '.join(self.regressors)})")
        parts += [
            f"frequencies {side} {limit:g} Hz"
            for side, limit in zip(("below", "above"), self.band, strict=True)
            if limit
        ]
        return (
            f"For the resting features, one projection on the {self.kept.sum()} kept volumes "
            f"removed: {'; '.join(parts)}."
        )


def plan_denoising(
    settings: Settings, timing: Timing, confounds: Confounds | None, name: str = "The run"
) -> DenoisingPlan:
    """Fit the denoising settings to a run; ``name`` is what messages call it or its confounds."""
    strategy, options = settings.denoise, settings.denoising
    notices = []
    missing = missing_regressors(confounds, strategy, options)
    if missing and (options.confounds is not None or settings.is_denoise_named):
        asked = f"--denoise {strategy}" if options.confounds is None else "[denoising] confounds"
        raise UsageError(
            f"{name} lacks the confounds {', '.join(missing)}, which {asked} needs. Add them, "
            "or choose another strategy, such as --denoise none."
        )
    regressors = nuisance_regressors(confounds, strategy, options)
    if missing and regressors.empty:
        notices.append("No confounds were removed: the run has no motion or CompCor columns.")
    elif missing:
        notices.append(f"These confounds are missing, and were not removed: {', '.join(missing)}.")
    if strategy == "compcor" and _mixes_tissues(regressors, confounds):
        notices.append("CompCor is from white matter and CSF together: the run has none of each.")
    kept = steady = steady_volumes(confounds, timing.n_volumes, settings.dummy_scans)
    band = (0.0, 0.0)
    if strategy != "none":
        band = _possible_band(options.high_pass, options.low_pass, timing, notices)
        if confounds is not None and can_censor(confounds):
            kept = steady & ~censored_volumes(confounds, options.censor_above)
        elif options.censor_above:
            notices.append("No volume was censored: the run has no framewise displacement.")
    return DenoisingPlan(
        timing, steady, kept, regressors, missing, options.trend_order, band, notices
    )


def _mixes_tissues(regressors: pd.DataFrame, confounds: Confounds | None) -> bool:
    return confounds is not None and any(
        component_tissue(confounds.metadata, name) == "combined"
        for name in regressors
        if name.startswith("a_comp_cor")
    )


def _possible_band(
    high_pass: float, low_pass: float, timing: Timing, notices: list[str]
) -> tuple[float, float]:
    if timing.repetition_time is None:
        notices.append("The band-pass was skipped: the volumes have no constant repetition time.")
        return 0.0, 0.0
    if low_pass >= (nyquist := 0.5 / timing.repetition_time):
        notices.append(
            f"The low-pass at {low_pass:g} Hz was dropped: Nyquist is at {nyquist:.3g} Hz."
        )
        return high_pass, 0.0
    return high_pass, low_pass
