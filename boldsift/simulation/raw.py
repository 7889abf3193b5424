"""A raw BIDS study, as a scanner would give it."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

from boldsift.dataset.files import write_json
from boldsift.dataset.images import save_volumes
from boldsift.dataset.names import derivative_path, sidecar_path
from boldsift.dataset.records import RawRun, Scan, Timing
from boldsift.dataset.volumes import Grid, Volume
from boldsift.preprocessing.rigid import apply_affine, rigid_matrix
from boldsift.simulation.activity import LINKED_NETWORKS, Activity, draw_activity, make_brain
from boldsift.simulation.heads import Head, centred_grid, draw_head, interpolate, phantom
from boldsift.simulation.signals import head_motion
from boldsift.simulation.study import PLACES, Effects, Study, describe_dataset, draw_people
from boldsift.simulation.tasks import Task

_T1W_GRID = centred_grid((190, 230, 220), 2.5, np.array([0.0, 0.0, -10.0]))
_EPI_FIELD_OF_VIEW = (175, 210, 175)
_CENTRE = np.zeros(3)
_BRIGHTNESS = 1000
_TISSUE = 0.3


@dataclass(frozen=True)
class RawStudy(Study):
    """A simulated raw dataset, with the truth that preprocessing should recover."""

    t1ws: dict[str, Scan] = field(default_factory=dict)
    """By participant label, as are ``heads``."""
    heads: dict[str, Head] = field(default_factory=dict)
    motion: dict[str, np.ndarray] = field(default_factory=dict)
    """By run label: the head's three shifts (mm) and turns (radians) since the first volume."""


def simulate_raw_study(
    folder: Path | str,
    n_per_group: int | tuple[int, int] = 10,
    effect: float | Effects = 1.0,
    seed: int = 0,
    *,
    task: Task | None = None,
    n_runs: int = 1,
    n_volumes: int = 120,
    repetition_time: float = 3.0,
    resolution: float = 5.0,
    motion: float = 1.0,
    n_sites: int = 1,
) -> RawStudy:
    """Write a coarse raw BIDS study of patients and controls.

    Each person has a T1w scan and BOLD runs of a head with its own shape and position. The runs
    have head motion, interleaved slices, drift, uneven brightness and noise.

    Parameters
    ----------
    folder
        Where the dataset goes.
    n_per_group
        The size of each group, or the numbers of patients and of controls.
    effect
        The size of every planted difference, or of each. With 0, the groups do not differ.
    seed
        The seed of every random choice.
    task
        The task of the runs. By default people rest.
    n_runs, n_volumes, repetition_time, resolution
        The runs of each person, and their length, seconds a volume and voxel size in mm.
    motion
        A factor on head motion. At 1, heads move by about half a millimetre.
    n_sites
        The number of sites, which differ in noise and in the strength of networks.

    Returns
    -------
    RawStudy
        The people, their runs, and the truth.
    """
    folder = Path(folder)
    people, table = draw_people(n_per_group, n_sites, seed)
    describe_dataset(folder, table, "raw")
    grid = centred_grid(_EPI_FIELD_OF_VIEW, resolution, _CENTRE)
    points, t1w_points = (g.centres().astype(np.float32) for g in (grid, _T1W_GRID))
    timing = Timing(n_volumes, repetition_time)
    slice_order = np.r_[0 : grid.shape[2] : 2, 1 : grid.shape[2] : 2]
    slice_times = np.round(np.argsort(slice_order) * repetition_time / grid.shape[2], 4)
    task_name = task.name if task else "rest"
    metadata = {
        "TaskName": task_name,
        "RepetitionTime": repetition_time,
        "EchoTime": 0.03,
        "SliceTiming": slice_times.tolist(),
    }
    runs, t1ws, heads, motions = [], {}, {}, {}
    for person in people:
        random = person.random(0)
        heads[person.label] = head = draw_head(random)
        in_template = head.to_template(t1w_points)
        t1w_path = derivative_path(folder, {"sub": person.label}, "T1w.nii.gz", "anat")
        t1w = _scan(phantom().t1w, in_template, t1w_points, random)
        t1ws[person.label] = _save_t1w(t1w_path, t1w, random)
        epi = _scan(phantom().epi, in_template, t1w_points, random)
        epi = Volume(gaussian_filter(epi.data, 0.45 * resolution / epi.grid.spacing), epi.affine)
        for number in range(1, n_runs + 1):
            random = person.random(number)
            entities = person.entities(task_name, number, n_runs)
            to_t1w = rigid_matrix(random.uniform(-1, 1, 6) * [2, 2, 2, 0.03, 0.02, 0.02], _CENTRE)
            tissue = np.flatnonzero(interpolate(epi, points, to_t1w) > _TISSUE)
            places = head.to_template(apply_affine(to_t1w, points[tissue]))
            grey = interpolate(phantom().grey, places)
            brain = make_brain(places, grey, person, Effects.of(effect), task)
            activity = draw_activity(brain, n_volumes * repetition_time, random)
            movement = head_motion(random, n_volumes, motion)
            poses = [to_t1w @ np.linalg.inv(rigid_matrix(step, _CENTRE)) for step in movement]
            volumes = np.stack([interpolate(epi, points, pose) for pose in poses])
            _add_activity(volumes, tissue, activity, timing, slice_times, random)
            path = derivative_path(folder, entities, "bold.nii.gz")
            _save_bold(path, volumes, grid, repetition_time, random)
            write_json(sidecar_path(path), metadata)
            events = activity.save_events(folder, entities)
            scans = (Scan(path, metadata),)
            runs.append(RawRun(entities, scans, timing, tuple(slice_times.tolist()), events=events))
            motions[runs[-1].label] = movement
    planted = PLACES | (task.places if task else {})
    return RawStudy(folder, table, tuple(runs), LINKED_NETWORKS, planted, t1ws, heads, motions)


def _scan(
    image: Volume, in_template: np.ndarray, points: np.ndarray, random: np.random.Generator
) -> Volume:
    """Show one head on the T1w's grid, brighter towards one side as a coil makes it."""
    shading = np.exp(points @ random.normal(0, 0.0008, 3).astype(np.float32))
    values = interpolate(image, in_template) * shading
    return Volume(values.reshape(_T1W_GRID.shape), _T1W_GRID.affine)


def _save_t1w(path: Path, t1w: Volume, random: np.random.Generator) -> Scan:
    noisy = np.abs(t1w.data + 0.02 * random.standard_normal(t1w.data.shape, np.float32))
    return Scan(save_volumes(path, [np.rint(_BRIGHTNESS * noisy)], t1w.grid, dtype=np.int16))


def _add_activity(
    volumes: np.ndarray,
    tissue: np.ndarray,
    activity: Activity,
    timing: Timing,
    slice_times: np.ndarray,
    random: np.random.Generator,
) -> None:
    """Modulate the tissue of volumes x voxels, each slice at the moment that it is taken."""
    for index, delay in enumerate(slice_times):
        in_slice = np.flatnonzero(tissue % len(slice_times) == index)
        change = activity.sample(timing.times + delay, in_slice, random)
        volumes[:, tissue[in_slice]] *= 1 + change / 100


def _save_bold(
    path: Path, volumes: np.ndarray, grid: Grid, repetition_time: float, random: np.random.Generator
) -> None:
    drift = np.polyval([*random.normal(0, 0.006, 2), 1], np.linspace(-1, 1, len(volumes)))
    # Uniform noise is enough for the background, and is drawn several times faster.
    scanned = (
        (volume * float(_BRIGHTNESS * gain) + 6 * random.random(volume.shape, np.float32))
        for volume, gain in zip(volumes.reshape(-1, *grid.shape), drift, strict=True)
    )
    save_volumes(path, scanned, grid, len(volumes), repetition_time, np.int16)
