"""The ``seed`` feature."""

import numpy as np

from boldsift.features.connectivity import fisher_z, seed_connectivity
from boldsift.features.regions import summarise_region
from boldsift.reports.sections import Section
from boldsift.stages.rest_features.connectivity import MEASURE_NAMES, shrinkage_uses
from boldsift.stages.rest_features.inputs import RestingRun
from boldsift.stages.rest_features.seeds import find_seeds


def write_seed_maps(rest: RestingRun) -> Section:
    """Write each measure from each seed's unsmoothed series to the smoothed voxels."""
    options = rest.settings.connectivity
    section = Section("Seed connectivity")
    seeds = find_seeds(rest, section.notices)
    series = np.column_stack(
        [summarise_region(rest.voxels.denoised[:, seed.columns], options.summary) for seed in seeds]
    )
    measures = [m for m in dict.fromkeys(["correlation", *options.measures]) if m != "tangent"]
    if "tangent" in options.measures:
        section.notices.append("The tangent measure exists only between regions, not from seeds.")
    for measure in measures:
        result = seed_connectivity(
            series, rest.smoothed, measure, rest.denoiser.degrees_of_freedom, options.shrinkage
        )
        maps, (stat, label) = result.values, MEASURE_NAMES[measure]
        if measure == "correlation":
            maps, stat, label = fisher_z(maps), "fisherz", "Fisher z of the correlation"
        uses = ("connectivity.summary", "connectivity.seed_radius", *shrinkage_uses(measure))
        for seed, values in zip(seeds, maps, strict=True):
            comparable = dict(seed.definition)
            if shrinkage_uses(measure):
                comparable["HeldConstant"] = {s.name: s.definition for s in seeds if s is not seed}
            section.content.append(
                rest.write_map(
                    "seed",
                    values,
                    {"seed": seed.label, "stat": stat},
                    f"Seed {seed.name}: {label}",
                    uses,
                    {**seed.metadata(), "Shrinkage": result.shrinkage, "Comparable": comparable},
                )
            )
    section.methods = (
        f"The {options.summary} series of each seed ({', '.join(seed.name for seed in seeds)}) was "
        f"related to every voxel, smoothed by {rest.settings.smoothing:g} mm FWHM, by "
        f"{', '.join(MEASURE_NAMES[measure][1] for measure in measures)}."
    )
    return section
