"""The ``alff`` and ``falff`` features."""

import numpy as np

from boldsift.reports.sections import Section
from boldsift.stages.rest_features import UnsupportedError
from boldsift.stages.rest_features.inputs import RestingRun


def write_alff(rest: RestingRun) -> Section:
    """Write the low-frequency amplitude, smoothed and divided by its mean in the brain."""
    low, high = rest.settings.activity.band
    high = min(high, _nyquist(rest))
    values = rest.voxels.smooth(rest.amplitudes[0], rest.settings.smoothing)
    figure = rest.write_map(
        "alff",
        values / values.mean(dtype=float),
        {"stat": "alff"},
        "ALFF over its mean in the brain",
        ("activity.band",),
        {"BandPass": (0, 0), "Comparable": {"Band": (low, high)}},
    )
    return Section(
        "Amplitude of low-frequency fluctuations",
        [figure],
        methods=f"ALFF was the mean amplitude from {low:g} to {high:g} Hz of the regressed, "
        "unfiltered series, divided by its mean in the brain.",
    )


def write_falff(rest: RestingRun) -> Section:
    """Write the low frequencies' share of the amplitude, smoothed."""
    low, high = rest.settings.activity.band
    ceiling = min(rest.settings.activity.ceiling, _nyquist(rest))
    if ceiling <= high:
        raise UnsupportedError(
            f"it has no frequency above {high:g} Hz to compare with. Lower [activity] band"
        )
    figure = rest.write_map(
        "falff",
        rest.voxels.smooth(np.nan_to_num(rest.amplitudes[1]), rest.settings.smoothing),
        {"stat": "falff"},
        "fALFF",
        ("activity.band", "activity.ceiling"),
        {"BandPass": (0, 0), "Comparable": {"FrequencyCeiling": ceiling}},
    )
    return Section(
        "Fractional amplitude of low-frequency fluctuations",
        [figure],
        methods=f"fALFF was the amplitude from {low:g} to {high:g} Hz over that up to "
        f"{ceiling:g} Hz.",
    )


def _nyquist(rest: RestingRun) -> float:
    """Rounded, so that repetition times of 2 and 2.00001 s share a ceiling."""
    return round(0.5 / rest.repetition_time, 4)
