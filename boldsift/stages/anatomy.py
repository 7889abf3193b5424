"""The anatomical stage: from a person's T1w images to their mask, tissues and transforms."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from boldsift.dataset.files import write_json
from boldsift.dataset.images import save_image, save_volumes
from boldsift.dataset.names import derivative_path, sidecar_path
from boldsift.dataset.records import Anatomy, Scan
from boldsift.dataset.templates import Template, load_template, template_grid
from boldsift.dataset.volumes import Grid, Volume
from boldsift.errors import LeftOutError
from boldsift.preprocessing.fields import box_around, pull
from boldsift.preprocessing.normalisation import NormalisationError, Normalised, normalise
from boldsift.preprocessing.t1w_average import Head, average_t1ws
from boldsift.preprocessing.transforms import save_transform
from boldsift.reports.anatomy import anatomy_section
from boldsift.reports.sections import Outcome
from boldsift.settings import DEFAULT_SPACE
from boldsift.stages.context import Context

_WHITE_MATTER = 1000
_PLANES_AT_ONCE = 16


def process_anatomy(context: Context, participant: str, t1ws: tuple[Scan, ...]) -> Outcome:
    """Correct, normalise and segment a person's anatomy.

    The value is an :class:`~boldsift.dataset.records.Anatomy`. With ``--output-space T1w`` the
    template is the bundled one, through which atlases reach the person.

    Raises
    ------
    LeftOutError
        If no image is usable, or the normalisation failed.
    """
    space = context.settings.output_space
    template = load_template(DEFAULT_SPACE if space == "T1w" else space)
    head = average_t1ws([scan.path for scan in t1ws], template)
    try:
        result = normalise(head.image, template)
    except NormalisationError as error:
        raise LeftOutError(
            f"{head.sources[0]} could not be normalised to {template.name}: {error}. Check that "
            "it is a T1-weighted image of the whole brain, with the right orientation and voxel "
            "size in its header. Without it, the BOLD runs are registered to the template directly."
        ) from error

    def name(ending: str, **entities: str) -> Path:
        return derivative_path(context.output_dir, {"sub": participant, **entities}, ending, "anat")

    def transform_name(source: str, target: str) -> Path:
        return name("xfm.h5", **{"from": source, "to": target, "mode": "image"})

    _save_images(name, head, result, template)
    millilitres = np.prod(result.t1w.grid.spacing) / 1000
    metrics = {
        "template_correlation": result.correlation,
        "brain_volume_ml": float(result.mask.data.sum() * millilitres),
    }
    # Later steps read these small copies, which unlike .nii files outlast a successful command.
    anatomy = Anatomy(
        save_image(context.scratch / "t1w.nii.gz", _rounded(result.t1w)),
        save_image(context.scratch / "mask.nii.gz", result.mask),
        {
            tissue: save_image(context.scratch / f"{tissue}.nii.gz", _rounded(shares))
            for tissue, shares in result.tissues.items()
        },
        template.name,
        save_transform(transform_name("T1w", template.name), result.to_t1w),
        save_transform(transform_name(template.name, "T1w"), result.to_template),
        metrics,
    )
    return Outcome(anatomy, [anatomy_section(head, result, template)], metrics)


def _rounded(volume: Volume) -> Volume:
    """Drop digits that mean nothing, and that would make a file large and slow to pack."""
    steps = volume.data * 256
    return Volume(np.divide(np.rint(steps, out=steps), 256, out=steps), volume.affine)


def _save_images(
    name: Callable[..., Path], head: Head, result: Normalised, template: Template
) -> None:
    grid = head.image.grid

    def as_stored(values: np.ndarray) -> np.ndarray:
        return np.clip(np.rint(values * _WHITE_MATTER), 0, np.iinfo(np.int16).max)

    def corrected(slab: Grid) -> np.ndarray:
        return as_stored(pull(head.image, slab) * pull(result.correction, slab))

    def normalised(slab: Grid) -> np.ndarray:
        return as_stored(result.to_t1w.pull(result.t1w, slab))

    mask = Volume(result.mask.data.astype(np.float32), result.mask.affine)

    def in_brain(slab: Grid) -> np.ndarray:
        return pull(mask, slab) > 0.5

    sidecar = {"SkullStripped": False, "Description": "Corrected for bias; white matter is 1000."}
    path = _save_slabs(name("T1w.nii.gz", desc="preproc"), grid, corrected, np.int16)
    write_json(sidecar_path(path), {**sidecar, "Averaged": [path.name for path in head.sources]})
    path = name("T1w.nii.gz", space=template.name, desc="preproc")
    resolution = max(1.0, float(np.round(grid.spacing.min())))
    _save_slabs(path, template_grid(template.name, resolution), normalised, np.int16)
    write_json(sidecar_path(path), sidecar)
    path = _save_slabs(name("mask.nii.gz", desc="brain"), grid, in_brain, np.uint8, result.mask)
    write_json(sidecar_path(path), {"Type": "Brain"})
    for tissue, shares in result.tissues.items():

        def probability(slab: Grid, shares: Volume = shares) -> np.ndarray:
            return _rounded(Volume(pull(shares, slab), slab.affine)).data

        path = name("probseg.nii.gz", label=tissue)
        _save_slabs(path, grid, probability, np.float32, result.mask)


def _save_slabs(
    path: Path,
    grid: Grid,
    values: Callable[[Grid], np.ndarray],
    dtype: type,
    within: Volume | None = None,
) -> Path:
    """Write a large image a few planes at a time, computing only the box round ``within``."""
    low, high = np.zeros(3, int), np.array(grid.shape)
    if within is not None:
        points = within.grid.to_world(np.argwhere(within.data[::2, ::2, ::2]) * 2)
        low, high = box_around(grid, points, 4 * within.grid.spacing.max())

    def slabs() -> Iterator[np.ndarray]:
        for first in range(0, grid.shape[2], _PLANES_AT_ONCE):
            last = min(first + _PLANES_AT_ONCE, grid.shape[2])
            slab: np.ndarray = np.zeros((*grid.shape[:2], last - first), dtype, order="F")
            if first < high[2] and last > low[2]:
                # With its axes reversed, a slab is computed in the order in which it is stored.
                affine = grid.affine[:, [2, 1, 0, 3]]
                affine[:3, 3] = grid.to_world(np.array([low[0], low[1], first]))
                box = slab[low[0] : high[0], low[1] : high[1]].T
                box[:] = values(Grid(box.shape, affine))
            yield slab

    return save_volumes(path, slabs(), grid, dtype=dtype)
