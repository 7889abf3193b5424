"""The ``reho`` feature."""

from boldsift.features.homogeneity import concordance
from boldsift.reports.sections import Section
from boldsift.stages.rest_features.inputs import RestingRun


def write_reho(rest: RestingRun) -> Section:
    """Write Kendall's W of the unsmoothed voxels, standardised and then smoothed."""
    voxels, fwhm = rest.voxels, rest.settings.smoothing
    raw = concordance(voxels.denoised, voxels.mask)
    values = voxels.smooth((raw - raw.mean()) / (raw.std() or 1), fwhm)
    metadata = {"MeanW": raw.mean(), "StandardDeviationW": raw.std()}
    figure = rest.write_map("reho", values, {"stat": "reho"}, "ReHo, as a z-score", (), metadata)
    return Section(
        "Regional homogeneity",
        [figure],
        methods="ReHo was Kendall's W over 27 unsmoothed voxels, standardised within the brain "
        f"and smoothed ({fwhm:g} mm FWHM).",
    )
