"""Atlases: bundled spheres, TemplateFlow parcellations, and any label image."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from boldsift.dataset.label_images import read_label_image, table_beside
from boldsift.dataset.names import parse_name, safe_label
from boldsift.dataset.templateflow_files import fetch
from boldsift.dataset.templates import bundled_file, is_mni152
from boldsift.dataset.volumes import Grid, Volume
from boldsift.errors import UsageError

PointMap = Callable[[np.ndarray], np.ndarray]

ATLAS_NAMES = (
    "Seitzman300, Power264, Dosenbach160, Schaefer100 to Schaefer1000 (17 networks; "
    "Schaefer100x7 for 7), HarvardOxford, HarvardOxfordLateral, HarvardOxfordSubcortical"
)
_SPHERE_RADIUS = 5.0
_PARCELLATION_SPACE = "MNI152NLin6Asym"
_HARVARD_OXFORD = {"": "HOCPA", "cortical": "HOCPA", "lateral": "HOCPAL", "subcortical": "HOSPA"}


@dataclass(frozen=True, eq=False)
class Atlas:
    """A fixed list of regions: spheres if it has ``radii``, else the parts of ``labels``."""

    name: str
    regions: tuple[str, ...]
    coordinates: np.ndarray
    """Each region's centre in mm; NaN for one that the table lists and the image lacks."""
    networks: tuple[str, ...] | None
    space: str | None
    """``None`` for an image whose name does not tell; it is taken to be in the data's space."""
    radii: np.ndarray | None = None
    labels: Volume | None = None
    """0 for background, and ``k + 1`` for ``regions[k]``."""

    @property
    def digest(self) -> str:
        """A checksum of the regions' names and places."""
        checksum = hashlib.sha256("\t".join(self.regions).encode())
        checksum.update(np.round(self.coordinates, 2) + 0.0)
        if self.labels is not None:
            checksum.update(self.labels.data.tobytes())
        return checksum.hexdigest()[:16]

    def fits(self, space: str) -> bool:
        """Tell whether the atlas can be laid on data in ``space`` by world coordinates."""
        if self.space is None:
            return True
        return self.space == space or (is_mni152(self.space) and is_mni152(space))

    def note(self, space: str) -> str:
        """Say how the atlas reaches ``space``; empty if it is defined there."""
        if self.space == space:
            return ""
        if self.space is None:
            return f"The file name of atlas {self.name} gives no space, so it was not checked."
        if self.fits(space):
            return (
                f"Atlas {self.name} is defined in {self.space} and was resampled to {space} by "
                "world coordinates."
            )
        return f"Atlas {self.name} was carried from {self.space} to {space} by the normalisation."

    def members(
        self, grid: Grid, space: str, to_template: PointMap | None = None
    ) -> sparse.csr_array:
        """Tell which voxels belong to each region.

        Parameters
        ----------
        grid
            The data's grid.
        space
            The data's space.
        to_template
            For data in a person's own space: takes n x 3 points there to the bundled template.

        Returns
        -------
        scipy.sparse.csr_array
            Ones, regions by the grid's voxels in C order.
        """
        carry = to_template is not None and (self.space is None or is_mni152(self.space))
        if not (carry or self.fits(space)):
            raise UsageError(
                f"Atlas {self.name} is in {self.space}, but the data is in {space}. Give --atlas a "
                f"label image in {space}, or use data in {self.space}."
            )
        points = grid.centres()
        if carry and to_template is not None:
            points = to_template(points)
        if self.labels is None:
            rows, columns = self._in_spheres(points, float(np.linalg.norm(grid.spacing)) / 2)
        else:
            found = labels_at(self.labels, points)
            columns = np.flatnonzero(found)
            rows = found[columns] - 1
        ones = np.ones(len(rows), np.float32)
        return sparse.csr_array((ones, (rows, columns)), shape=(len(self.regions), len(points)))

    def _in_spheres(self, points: np.ndarray, half_voxel: float) -> tuple[np.ndarray, np.ndarray]:
        assert self.radii is not None
        order = np.argsort(points[:, 0], kind="stable")
        x, y, z = np.ascontiguousarray(points[order].T)
        columns = []
        for centre, radius in zip(self.coordinates, self.radii, strict=True):
            reach = max(radius, half_voxel) + 1e-3
            first, last = np.searchsorted(x, [centre[0] - reach, centre[0] + reach])
            near = (abs(y[first:last] - centre[1]) < reach) & (
                abs(z[first:last] - centre[2]) < reach
            )
            voxels = order[first:last][near]
            distance = np.linalg.norm(points[voxels] - centre, axis=1)
            # On a coarse grid a sphere may hold no voxel's centre: it then takes the nearest.
            limit = max(radius, distance.min(initial=reach)) + 1e-4
            columns.append(voxels[distance <= limit])
        rows = np.repeat(np.arange(len(columns)), [len(voxels) for voxels in columns])
        return rows, np.concatenate(columns)


def labels_at(labels: Volume, points: np.ndarray) -> np.ndarray:
    # The small offset keeps a point half way between two voxels on one side.
    index = np.floor(labels.grid.to_voxels(points) + 0.5001).astype(int)
    inside = ((index >= 0) & (index < labels.data.shape)).all(axis=1)
    found = np.zeros(len(points), int)
    found[inside] = labels.data[tuple(index[inside].T)]
    return found


def load_atlas(name_or_path: str | Path) -> Atlas:
    """Load an atlas by name, or from a label image with an optional ``.tsv`` table beside it."""
    if isinstance(name_or_path, Path) or name_or_path.endswith((".nii", ".nii.gz")):
        return _user_atlas(Path(name_or_path))
    key = re.sub(r"[^a-z0-9]", "", name_or_path.lower())
    for name in ("Seitzman300", "Power264", "Dosenbach160"):
        if key in (name.lower(), name.lower()[:-3]):
            return _sphere_atlas(name)
    if found := re.fullmatch(r"schaefer(?:2018)?((?:[1-9]|10)00)?(?:x(7|17))?", key):
        size, networks = found[1] or "400", found[2] or "17"
        name = f"Schaefer{size}" + ("x7" if networks == "7" else "")
        desc = f"{size}Parcels{networks}Networks"
        return _templateflow_atlas(name, "Schaefer2018", desc, desc)
    if key.startswith("harvardoxford") and (part := key[13:]) in _HARVARD_OXFORD:
        name = "HarvardOxford" + part.removeprefix("cortical").title()
        return _templateflow_atlas(name, _HARVARD_OXFORD[part], "th25", None)
    raise UsageError(
        f"There is no atlas named {name_or_path!r}. Give the path of a label image, or one of: "
        f"{ATLAS_NAMES}."
    )


@cache
def _sphere_atlas(name: str) -> Atlas:
    """Read bundled coordinates, in the order that nilearn gives them."""
    if name == "Seitzman300":
        table = pd.read_csv(bundled_file("seitzman_2018_ROIs_300inVol_MNI_allInfo.txt"), sep=" ")
        table = table.rename(columns={"netName": "network", "radius(mm)": "radius"})
        table = table.sort_values(["network", "y"]).assign(name=table["network"])
    elif name == "Dosenbach160":
        table = pd.read_csv(bundled_file("dosenbach_2010.csv"))
        table = table.sort_values(["network", "name", "y"]).assign(radius=_SPHERE_RADIUS)
    else:
        table = pd.read_csv(bundled_file("power_2011.csv")).rename(columns=str.lower)
        table = table.assign(name="Power", radius=_SPHERE_RADIUS)
    return Atlas(
        name,
        tuple(f"{text.strip()}_{row + 1}" for row, text in table["name"].items()),
        np.ascontiguousarray(table[["x", "y", "z"]], float),
        tuple(table["network"]) if "network" in table else None,
        "MNI152",
        radii=table["radius"].to_numpy(float),
    )


def _templateflow_atlas(name: str, atlas: str, image_desc: str, table_desc: str | None) -> Atlas:
    image = fetch(_PARCELLATION_SPACE, "dseg.nii.gz", atlas=(atlas,), desc=(image_desc,))
    table = fetch(_PARCELLATION_SPACE, "dseg.tsv", atlas=(atlas,), desc=(table_desc,))
    return _label_atlas(name, image, table, _PARCELLATION_SPACE)


def _user_atlas(path: Path) -> Atlas:
    entities = parse_name(path.name)[0]
    name = entities.get("atlas") or entities.get("seg") or re.sub(r"\.nii(\.gz)?$", "", path.name)
    if {"atlas", "seg"} & set(entities):
        name += entities.get("desc", "")
    label = re.sub(r"[^A-Za-z0-9]", "", name) or safe_label(name)
    space = entities.get("space") or entities.get("tpl")
    return _label_atlas(label, path, table_beside(path), space)


def _label_atlas(name: str, path: Path, table_path: Path | None, space: str | None) -> Atlas:
    image = read_label_image(path, table_path)
    return Atlas(name, image.regions, image.centres, image.networks, space, labels=image.labels)
