"""Reading a label image, and the table that names its regions."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from boldsift.dataset.images import load_image
from boldsift.dataset.names import sidecar_path
from boldsift.dataset.tables import numbers, read_table
from boldsift.dataset.volumes import Volume
from boldsift.errors import BadDataError

MAX_REGIONS = 5_000


@dataclass(frozen=True, eq=False)
class LabelImage:
    """Regions in the order of their labels."""

    labels: Volume
    """0 for background, and ``k + 1`` for ``regions[k]``."""
    regions: tuple[str, ...]
    centres: np.ndarray
    networks: tuple[str, ...] | None


def table_beside(image: Path) -> Path | None:
    """Find an image's table. One may serve every resolution and space, and so omit them."""
    name = sidecar_path(image).with_suffix(".tsv").name
    names = [name] + [
        re.sub(rf"(?<![^_])({omitted})-[^_]+_", "", name)
        for omitted in ("res", "res|space", "res|space|tpl")
    ]
    return next((path for path in map(image.with_name, names) if os.path.lexists(path)), None)


def read_label_image(path: Path, table_path: Path | None) -> LabelImage:
    """Read an atlas. A table fixes the list of regions; without one, the image does."""
    image = load_image(path).canonical()
    values = np.rint(image.data)
    if values.ndim != 3 or abs(image.data - values).max() > 0.01 or values.max() < 1:
        raise BadDataError(
            f"{path} is not a label image. Give one volume of whole numbers, with 0 for background."
        )
    voxels = np.argwhere(values > 0)
    present, part = np.unique(values[values > 0].astype(int), return_inverse=True)
    if table_path is None:
        indices, regions, networks = present, [f"region_{index}" for index in present], None
    else:
        indices, regions, networks = _read_labels(table_path)
    if len(indices) > MAX_REGIONS:
        raise BadDataError(
            f"{table_path or path} has {len(indices):,} labels, and the limit is {MAX_REGIONS:,}. "
            "Check that it describes an atlas."
        )
    if len(unnamed := np.setdiff1d(present, indices)):
        raise BadDataError(
            f"{table_path} has no row for label {unnamed[0]} of {path.name}. Make its index column "
            "match the image's values."
        )
    region = np.searchsorted(indices, present)[part]
    labels = np.zeros(values.shape, np.int16)
    labels[values > 0] = region + 1
    sums = np.column_stack([np.bincount(region, axis, len(indices)) for axis in voxels.T])
    sizes = np.bincount(region, minlength=len(indices))
    centres = image.grid.to_world(sums / np.where(sizes, sizes, np.nan)[:, None])
    return LabelImage(Volume(labels, image.affine), tuple(regions), centres, networks)


def _read_labels(path: Path) -> tuple[np.ndarray, list[str], tuple[str, ...] | None]:
    table = read_table(path, ("index",))
    table = table.rename(columns=lambda name: name if name.lower() in table else name.lower())
    column = next((column for column in ("name", "label") if column in table), None)
    if column is None:
        raise BadDataError(f"{path} has no column 'name'. Add one that names the regions.")
    table = table.assign(index=numbers(table, "index", path))
    table = table[table["index"] > 0].sort_values("index")
    if table["index"].duplicated().any():
        raise BadDataError(f"{path} lists an index twice. Keep one row for each label.")
    indices = table["index"].to_numpy(int)
    # Spaced as the tables that are written will have them.
    names = table[column].fillna("region").map(lambda name: " ".join(name.split())).astype(object)
    regions = [
        f"{name}_{index}" if repeated else name
        for name, index, repeated in zip(names, indices, names.duplicated(keep=False), strict=True)
    ]
    networks = table.get("network", names.str.extract(r"^\d+Networks_[LR]H_([^_]+)")[0])
    return indices, regions, tuple(networks.fillna("none")) if networks.notna().any() else None
