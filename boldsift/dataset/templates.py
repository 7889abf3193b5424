"""Standard spaces: the template that nilearn ships, and any other through TemplateFlow."""

from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from importlib.metadata import distribution
from pathlib import Path

import numpy as np

from boldsift.dataset.images import load_image, read_header
from boldsift.dataset.templateflow_files import fetch
from boldsift.dataset.volumes import Grid, Volume
from boldsift.errors import UsageError
from boldsift.settings import DEFAULT_SPACE

_IN_THE_LATERAL_VENTRICLES = np.array([[-6.0, 4.0, 16.0], [6.0, 4.0, 16.0]])


def bundled_file(name: str) -> Path:
    """Locate a data file of nilearn's wheel, without the cost of importing nilearn."""
    return Path(str(distribution("nilearn").locate_file(f"nilearn/datasets/data/{name}")))


def _bundled_image(kind: str) -> Path:
    return bundled_file(f"mni_icbm152_{kind}_tal_nlin_sym_09a_converted.nii.gz")


def _unit_range(path: Path) -> Volume:
    image = load_image(path).canonical()
    np.divide(image.data, image.data.max(), out=image.data)
    return image


@dataclass(frozen=True, eq=False)
class Template:
    """A standard brain. Its images share one RAS grid, and must not be changed."""

    name: str
    t1w: Volume
    """The brain alone, from 0 to 1."""
    mask: Volume

    @cached_property
    def tissues(self) -> dict[str, Volume]:
        """Probability maps under ``GM``, ``WM`` and ``CSF``."""
        if is_mni152(self.name):
            grey, white = (
                _unit_range(_bundled_image(kind)).resampled(self.mask.grid).data
                for kind in ("gm", "wm")
            )
        else:
            # Few templates publish tissue maps, so read them from the template's own contrast.
            levels = np.percentile(self.t1w.data[self.mask.data], [2, 40, 88])
            grey, white = (
                np.interp(self.t1w.data, levels, shares).astype(np.float32)
                for shares in ([0, 1, 0], [0, 0, 1])
            )
        grey *= self.mask.data
        white *= self.mask.data
        fluid = self.mask.data - grey
        fluid -= white
        maps = {"GM": grey, "WM": white, "CSF": np.maximum(fluid, 0, out=fluid)}
        return {name: Volume(shares, self.mask.affine) for name, shares in maps.items()}


def is_mni152(space: str) -> bool:
    """Tell whether MNI152 coordinates hold in ``space``, to within a few millimetres."""
    return space.startswith("MNI152")


def template_files(space: str) -> tuple[Path, Path]:
    """Find a template's T1w image and brain mask, downloading them if need be."""
    if space == DEFAULT_SPACE:
        return _bundled_image("t1"), _bundled_image("t1")
    return (
        fetch(space, "T1w.nii.gz", desc=("brain", None)),
        fetch(space, "mask.nii.gz", desc=("brain",)),
    )


def load_template(space: str) -> Template:
    """Load the bundled template, or one from TemplateFlow."""
    return _read_template(space, *template_files(space))


@cache
def _read_template(space: str, t1w_path: Path, mask_path: Path) -> Template:
    t1w = _unit_range(t1w_path)
    if mask_path == t1w_path:
        return Template(space, t1w, Volume(t1w.data > 0, t1w.affine))
    mask = _unit_range(mask_path).resampled(t1w.grid).data > 0.5
    return Template(space, Volume(t1w.data * mask, t1w.affine), Volume(mask, t1w.affine))


def template_grid(space: str, resolution: float) -> Grid:
    """Cover a template's field of view with RAS voxels of ``resolution`` mm."""
    grid = read_header(template_files(space)[0]).grid
    corners = grid.to_world(np.array(list(np.ndindex(2, 2, 2))) * (np.array(grid.shape) - 1))
    affine = np.diag([resolution] * 3 + [1.0])
    affine[:3, 3] = corners.min(axis=0)
    steps = np.ceil(np.ptp(corners, axis=0) / resolution - 1e-6)
    return Grid(tuple(int(step) + 1 for step in steps), affine)


def template_mask(space: str, grid: Grid) -> np.ndarray:
    """Give a template's brain mask on ``grid``."""
    return _mask_on(load_template(space).mask, grid)


def _mask_on(mask: Volume, grid: Grid) -> np.ndarray:
    """Resample once for all the runs on equal grids, and give each its own copy."""
    return _resampled(mask, tuple(grid.shape), tuple(grid.affine.flat)).copy()


@lru_cache(4)
def _resampled(mask: Volume, shape: tuple[int, ...], affine: tuple[float, ...]) -> np.ndarray:
    return mask.resampled(Grid(shape, np.reshape(affine, (4, 4)))).data > 0.5


def ventricles(space: str, grid: Grid) -> np.ndarray:
    """Give the lateral ventricles of the bundled tissue maps on a grid in any MNI152 space."""
    if not is_mni152(space):
        raise UsageError(
            f"The ventricles are known only in MNI152 spaces, not in {space}. Give a mask instead."
        )
    return _mask_on(_lateral_ventricles(), grid)


@cache
def _lateral_ventricles() -> Volume:
    from scipy import ndimage

    fluid = load_template(DEFAULT_SPACE).tissues["CSF"]
    # Eroding cuts the thin channels that lead to the third ventricle and the cisterns.
    parts, _ = ndimage.label(ndimage.minimum_filter(fluid.data > 0.7, 3))
    seeds = np.rint((_IN_THE_LATERAL_VENTRICLES - fluid.affine[:3, 3]) / fluid.grid.spacing)
    inside = ndimage.maximum_filter(np.isin(parts, parts[tuple(seeds.astype(int).T)]), 3)
    return Volume(inside, fluid.affine)


def background(space: str) -> Volume | None:
    """Give a brain to draw maps of ``space`` on, if there is one without a download."""
    return load_template(DEFAULT_SPACE).t1w if is_mni152(space) else None
