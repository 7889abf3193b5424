"""The ``modules`` feature."""

import numpy as np
import pandas as pd

from boldsift.dataset.images import save_image
from boldsift.dataset.templates import background
from boldsift.dataset.volumes import Volume
from boldsift.features.connectivity import standardise
from boldsift.networks.centres import Clustering, add_centres
from boldsift.reports.brain import label_slices
from boldsift.reports.resting import stability_figure
from boldsift.reports.sections import Figure, Section
from boldsift.stages.rest_features.inputs import RestingRun
from boldsift.stages.rest_features.parcels import Parcels
from boldsift.stages.rest_features.voxels import Placement


def write_modules(rest: RestingRun) -> Section:
    """Cluster each atlas's standardised series, and write the modules and their stability."""
    options = rest.settings.modules
    uses = (*rest.parcel_uses, "modules")
    section = Section(
        "Modules",
        methods="Modules were found by modified global k-means of the regions' standardised "
        f"series, with a tolerance of {options.tolerance:g}.",
    )
    for parcels in rest.parcels:
        if parcels.present.sum() < 2:
            section.notices.append(f"Atlas {parcels.name} has too few regions for modules.")
            continue
        points = standardise(parcels.series[:, parcels.present])[0].T
        found = add_centres(points, options.tolerance, options.max_modules)
        labels = np.full(len(parcels.regions), np.nan)
        labels[parcels.present] = found.labels + 1
        _write_tables(rest, parcels, labels, found, uses)
        caption = (
            f"Atlas {parcels.name}: the size of each of {len(found.centres)} modules as more are "
            "added. A level line is a stable module."
        )
        section.content.append(stability_figure(f"stability-{parcels.name}", caption, found.sizes))
        if parcels.placement is not None:
            section.content.append(
                _write_image(rest, parcels.name, parcels.placement, labels, uses)
            )
    return section


def _write_tables(
    rest: RestingRun,
    parcels: Parcels,
    labels: np.ndarray,
    found: Clustering,
    uses: tuple[str, ...],
) -> None:
    metadata = rest.metadata(parcels.metadata(), {"Modules": len(found.centres)})
    # People's modules have no common numbering, so the group compares who shares a module.
    rest.writer.matrix(
        "modules",
        1 - np.sign(np.abs(labels[:, None] - labels)),
        parcels.regions,
        entities={"atlas": parcels.name, "stat": "samemodule"},
        uses=uses,
        metadata=metadata,
    )
    steps = np.arange(1, len(found.centres) + 1)
    sizes = {f"module_{k}": size for k, size in zip(steps, found.sizes.T, strict=True)}
    tables = {
        "modules": pd.DataFrame({"Node": parcels.regions, "module": labels}),
        "stability": pd.DataFrame({"k": steps, "sum_of_squares": found.inertias, **sizes}),
    }
    for stat, table in tables.items():
        rest.writer.table(
            "modules",
            table,
            "metrics",
            entities={"atlas": parcels.name, "stat": stat},
            uses=uses,
            metadata=metadata,
            analysed=False,
        )


def _write_image(
    rest: RestingRun, name: str, placement: Placement, labels: np.ndarray, uses: tuple[str, ...]
) -> Figure:
    voxels = rest.voxels
    values = np.zeros(voxels.denoised.shape[1], np.int32)
    for columns, label in zip(placement.columns, labels, strict=True):
        if not np.isnan(label):
            values[columns] = label
    image = Volume(np.zeros(voxels.grid.shape, np.int32), voxels.grid.affine)
    image.data[voxels.mask] = values
    save_image(rest.writer.path({"atlas": name, "stat": "modules"}, "dseg.nii.gz", uses), image)
    caption = f"Atlas {name}: each module in its own colour."
    return label_slices(f"modules-{name}", caption, image, background(rest.space))
