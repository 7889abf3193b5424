"""The ``connectivity`` feature."""

import numpy as np
import pandas as pd

from boldsift.dataset.records import PreparedRun
from boldsift.features.connectivity import connectivity_matrix
from boldsift.reports.connections import connectome_figure, matrix_figure
from boldsift.reports.sections import Figure, Section
from boldsift.stages.rest_features.inputs import RestingRun
from boldsift.stages.rest_features.parcels import Parcels

MEASURE_NAMES = {
    "correlation": ("pearsoncorrelation", "Pearson correlation"),
    "regression": ("regression", "bivariate regression"),
    "multivariate": ("multivariateregression", "multivariate regression"),
    "semipartial": ("semipartialcorrelation", "semipartial correlation"),
    "partial": ("partialcorrelation", "partial correlation"),
    "tangent": ("tangent", "logarithm of the correlation matrix"),
}
"""Each measure's ``stat`` entity, and its name in a sentence."""


def shrinkage_uses(measure: str) -> tuple[str, ...]:
    """Name the shrinkage setting, if it shapes this measure."""
    return () if measure in ("correlation", "regression") else ("connectivity.shrinkage",)


def write_connectivity(rest: RestingRun) -> Section:
    """Write each atlas's series, coverage and matrices."""
    measures = dict.fromkeys(["correlation", *rest.settings.connectivity.measures])
    section = Section("Connectivity")
    for parcels in rest.parcels:
        _write_regions(rest, parcels)
        section.content.append(
            f"Atlas {parcels.name}: {parcels.present.sum()} of {len(parcels.regions)} regions "
            f"have a signal, with a mean correlation of {parcels.mean_connectivity:.3f}. "
            f"{parcels.note}".strip()
        )
        section.content += [_write_matrix(rest, parcels, measure) for measure in measures]
        if parcels.atlas is not None:
            caption = f"The strongest correlations of atlas {parcels.name}."
            section.content.append(
                connectome_figure(
                    f"connectome-{parcels.name}",
                    caption,
                    parcels.correlation,
                    parcels.atlas.coordinates,
                    "Pearson correlation",
                )
            )
        if absent := np.array(parcels.regions)[~parcels.present].tolist():
            listed = ", ".join(absent[:10]) + (", ..." if len(absent) > 10 else "")
            section.notices.append(
                f"{len(absent)} regions of atlas {parcels.name} are n/a, being outside the mask "
                f"or constant: {listed}"
            )
    section.methods = (
        f"Connectivity between the regions of {' and '.join(p.name for p in rest.parcels)} was "
        f"measured by {', '.join(MEASURE_NAMES[measure][1] for measure in measures)}."
    )
    return section


def _write_regions(rest: RestingRun, parcels: Parcels) -> None:
    coverage = pd.DataFrame({"Node": parcels.regions, "coverage": parcels.coverage})
    # Not "bold", as XCP-D names it: nilearn would take its sidecar for that of the run.
    tables = [("coverage", "metrics", coverage)]
    if isinstance(rest.run, PreparedRun):
        series = np.full((len(rest.plan.kept), len(parcels.regions)), np.nan)
        series[rest.plan.kept] = parcels.series
        frame = pd.DataFrame(series, columns=list(parcels.regions))
        tables.append((rest.settings.connectivity.summary, "timeseries", frame))
    for stat, suffix, table in tables:
        rest.writer.table(
            "connectivity",
            table,
            suffix,
            entities={"atlas": parcels.name, "stat": stat},
            uses=rest.parcel_uses,
            metadata=rest.metadata(parcels.metadata()),
            analysed=False,
        )


def _write_matrix(rest: RestingRun, parcels: Parcels, measure: str) -> Figure:
    stat, label = MEASURE_NAMES[measure]
    result = connectivity_matrix(
        parcels.series, measure, parcels.degrees_of_freedom, rest.settings.connectivity.shrinkage
    )
    symmetric = measure in ("correlation", "partial", "tangent")
    facts = {"Symmetric": symmetric, "Shrinkage": result.shrinkage}
    rest.writer.matrix(
        "connectivity",
        result.values,
        parcels.regions,
        entities={"atlas": parcels.name, "stat": stat},
        uses=rest.parcel_uses + shrinkage_uses(measure),
        metadata=rest.metadata(parcels.metadata(), facts),
    )
    caption = f"Atlas {parcels.name}: {label}"
    caption += "" if symmetric else ", from each row's region to each column's"
    caption += f", with a shrinkage of {result.shrinkage:.2f}." if result.shrinkage else "."
    return matrix_figure(f"{stat}-{parcels.name}", caption, result.values, label)
