"""Bringing another tool's preprocessed run onto the grid of the features."""

from dataclasses import replace

import numpy as np

from boldsift.dataset.files import write_array
from boldsift.dataset.images import iter_volumes, read_header, save_image
from boldsift.dataset.names import OWN_SPACES
from boldsift.dataset.records import PreparedRun
from boldsift.dataset.series import load_mask, read_voxels
from boldsift.dataset.templates import template_grid
from boldsift.dataset.volumes import Grid, Volume
from boldsift.errors import LeftOutError
from boldsift.reports.sections import Outcome, Section
from boldsift.settings import DEFAULT_SPACE
from boldsift.stages.context import Context

_BRAIN_BRIGHTNESS = 0.25


def _brain(run: PreparedRun, section: Section) -> Volume:
    if run.mask != run.bold:
        grid = read_header(run.mask).grid
        return Volume(load_mask(run.mask, grid).astype(np.uint8), grid.affine)
    section.notices.append("The input has no brain mask, so its bright voxels stand for the brain.")
    level = sum(np.abs(volume) for volume in iter_volumes(run.bold))
    bright = level > _BRAIN_BRIGHTNESS * np.percentile(level, 98)
    return Volume(np.asarray(bright, np.uint8), read_header(run.bold).grid.affine)


def _holds(grid: Grid, brain: Volume) -> bool:
    places = grid.to_voxels(brain.grid.to_world(np.argwhere(brain.data)))
    return bool(((places > -1) & (places < grid.shape)).all(axis=1).mean() > 0.9)


def ingest_run(context: Context, run: PreparedRun, keep_grid: bool) -> Outcome:
    """Read a run once. In a template's space it moves to one grid, whatever its site's was."""
    section = Section("Input")
    brain = _brain(run, section)
    if not brain.data.any():
        raise LeftOutError(f"The brain mask of {run.label} is empty.")
    stored = read_header(run.bold).grid
    everywhere = Volume(np.ones(stored.shape, np.uint8), stored.affine)
    grid, made_with = everywhere.canonical().grid, {}
    space = run.entities.get("space", "")
    section.content.append(f"Preprocessed data in {space or 'its own'} space: {run.bold.name}.")
    if not keep_grid and space not in OWN_SPACES:
        resolution = context.settings.resolution
        if _holds(common := template_grid(DEFAULT_SPACE, resolution), brain):
            grid, made_with = common, {"resolution": resolution}
            section.methods = f"Preprocessed runs were read on a {resolution:g} mm grid in {space}."
    mask = (
        np.ascontiguousarray(brain.resampled(grid, 0).data & everywhere.resampled(grid, 0).data) > 0
    )
    values = read_voxels(run.bold, mask, grid)
    varies = np.ptp(values, axis=0) > 0
    if not varies.any():
        raise LeftOutError(f"{run.bold.name} is constant inside its mask.")
    if not varies.all():
        mask[mask], values = varies, np.compress(varies, values, axis=1)
    prepared = replace(
        run,
        mask=save_image(context.scratch / "mask.nii.gz", Volume(mask, grid.affine)),
        series=write_array(context.scratch / "series.npy", values),
        made_with=made_with,
    )
    return Outcome(prepared, [section])
