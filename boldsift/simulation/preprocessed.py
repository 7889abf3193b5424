"""A preprocessed study, laid out as fMRIPrep lays it out."""

from pathlib import Path

import numpy as np

from boldsift.dataset.files import write_json
from boldsift.dataset.images import save_image, save_volumes
from boldsift.dataset.names import derivative_path, sidecar_path
from boldsift.dataset.records import PreparedRun, Timing
from boldsift.dataset.templates import load_template, template_grid, template_mask
from boldsift.dataset.volumes import Volume
from boldsift.settings import DEFAULT_SPACE
from boldsift.simulation.activity import LINKED_NETWORKS, draw_activity, make_brain
from boldsift.simulation.confounds import write_confounds
from boldsift.simulation.signals import head_motion
from boldsift.simulation.study import PLACES, Effects, Study, describe_dataset, draw_people
from boldsift.simulation.tasks import Task


def simulate_preprocessed_study(
    folder: Path | str,
    n_per_group: int | tuple[int, int] = 10,
    effect: float | Effects = 1.0,
    seed: int = 0,
    *,
    task: Task | None = None,
    n_runs: int = 1,
    n_volumes: int = 150,
    repetition_time: float = 2.0,
    resolution: float = 8.0,
    n_sites: int = 1,
) -> Study:
    """Write preprocessed BOLD runs of patients and controls, in the bundled template's space.

    Each run has its mask and confounds, and carries drift and artefacts of those confounds.

    Parameters
    ----------
    folder, n_per_group, effect, seed, task, n_runs, n_volumes, repetition_time, resolution, n_sites
        As for :func:`simulate_raw_study`.

    Returns
    -------
    Study
        The people, their runs, and the truth.
    """
    folder = Path(folder)
    people, table = draw_people(n_per_group, n_sites, seed)
    describe_dataset(folder, table, "derivative")
    grid = template_grid(DEFAULT_SPACE, resolution)
    mask = template_mask(DEFAULT_SPACE, grid)
    points = grid.to_world(np.argwhere(mask))
    tissues = load_template(DEFAULT_SPACE).tissues
    grey, white = (tissues[name].resampled(grid).data[mask] for name in ("GM", "WM"))
    baseline = 1300 - 300 * grey - 550 * white
    timing = Timing(n_volumes, repetition_time)
    task_name = task.name if task else "rest"
    metadata = {
        "TaskName": task_name,
        "RepetitionTime": repetition_time,
        "SkullStripped": True,
        "SliceTimingCorrected": False,
    }

    def unmasked(values: np.ndarray) -> np.ndarray:
        volume = np.zeros(grid.shape, np.float32, order="F")
        volume[mask] = values
        return volume

    runs = []
    for person in people:
        # As after smoothing and normalisation, no voxel of the brain is without signal.
        brain = make_brain(points, np.maximum(grey, 0.25), person, Effects.of(effect), task)
        for number in range(1, n_runs + 1):
            random = person.random(number)
            activity = draw_activity(brain, n_volumes * repetition_time, random)
            motion = head_motion(random, n_volumes)
            series = activity.sample(timing.times, slice(None), random)
            nuisance = np.column_stack([motion[:, :3], np.linspace(-1, 1, n_volumes)])
            weights = 0.5 * random.standard_normal((4, len(points)), np.float32)
            series += nuisance.astype(np.float32) @ weights
            series += 100
            series *= baseline / 100
            entities = person.entities(task_name, number, n_runs)
            in_space = entities | {"space": DEFAULT_SPACE}
            bold = derivative_path(folder, in_space | {"desc": "preproc"}, "bold.nii.gz")
            save_volumes(bold, map(unmasked, series), grid, n_volumes, repetition_time)
            write_json(sidecar_path(bold), metadata)
            mask_path = derivative_path(folder, in_space | {"desc": "brain"}, "mask.nii.gz")
            save_image(mask_path, Volume(mask, grid.affine))
            confounds = derivative_path(folder, entities | {"desc": "confounds"}, "timeseries.tsv")
            physiology = activity.at(timing.times)[:, -1]
            write_confounds(confounds, motion, series, physiology, repetition_time, random)
            events = activity.save_events(folder, entities)
            runs.append(PreparedRun(in_space, bold, mask_path, timing, confounds, events))
    planted = PLACES | (task.places if task else {})
    return Study(folder, table, tuple(runs), LINKED_NETWORKS, planted)
