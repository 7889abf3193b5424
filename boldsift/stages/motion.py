"""What can be learnt from a raw run without the anatomy: steady state, motion and distortion."""

from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np

from boldsift.dataset.images import DamagedImageError, load_image, read_header, save_image
from boldsift.dataset.records import FieldMap, RawRun, Scan
from boldsift.dataset.timing import FEWEST_VOLUMES
from boldsift.dataset.volumes import Grid, Volume
from boldsift.errors import LeftOutError
from boldsift.preprocessing.coregistration import foreground, register_nearby
from boldsift.preprocessing.distortion import Distortion, UnusableFieldMapError, read_readout
from boldsift.preprocessing.fieldmaps import mean_image, measure_field
from boldsift.preprocessing.gaps import mended_volumes
from boldsift.preprocessing.interpolation import resampled_cubic
from boldsift.preprocessing.motion import aligned_mean, estimate_poses, typical_volume
from boldsift.preprocessing.opposite_encoding import Encoded
from boldsift.preprocessing.steady_state import VOLUMES_EXAMINED, count_non_steady
from boldsift.reports.brain import statistic_slices
from boldsift.reports.sections import Outcome, Section
from boldsift.stages.context import Context

_REFERENCE_VOLUMES = 16
_FIELD_SOURCES = {
    "phasediff": "a phase-difference map",
    "phases": "two phase maps",
    "fieldmap": "a direct field map",
    "epi": "EPI images with opposite phase encoding",
}


@dataclass(frozen=True)
class Motion:
    """Where the head was. Its place in the first steady volume is the reference position."""

    poses: np.ndarray
    """For each volume, the 4 x 4 matrix that takes a place in the reference position to it."""
    n_non_steady: int
    echo_means: tuple[Path, ...]
    """Each echo's mean image in the reference position, still distorted."""
    reference: Path
    """The undistorted image by which the run is registered."""
    shifts: Path | None = None
    shift_axis: int = 0

    def distortion(self) -> Distortion | None:
        """Read the run's distortion, if it was measured."""
        return Distortion(load_image(self.shifts), self.shift_axis) if self.shifts else None


def estimate_motion(context: Context, run: RawRun) -> Outcome:
    """Estimate a run's motion and distortion, and make its reference image."""
    options = context.settings.preprocessing
    section = Section("Reference image")
    grid = read_header(run.echoes[0].path).grid
    poses, n_non_steady, mean = _follow_head(run, grid, context.settings.dummy_scans)
    how = "detected" if context.settings.dummy_scans is None else "set by --dummy-scans"
    section.content.append(f"Non-steady-state volumes: {n_non_steady} ({how}).")
    section.methods = "Head motion was estimated by rigid least-squares alignment."

    means = [mean]
    for echo in run.echoes[1:]:
        early = islice(mended_volumes(echo.path), n_non_steady, n_non_steady + _REFERENCE_VOLUMES)
        means.append(aligned_mean(list(early), poses[n_non_steady:], grid))
    reference = mean
    if run.sbref is not None and options.sbref:
        reference = _single_band(run.sbref, run.echoes[0], mean, section)
    distortion = None
    if run.fieldmap is not None and options.fieldmaps:
        distortion = _distortion(run.fieldmap, run.echoes[0], reference, section)
    else:
        reason = "the run has no field map" if options.fieldmaps else "it is turned off"
        section.content.append(f"Distortion was not corrected: {reason}.")

    def keep(name: str, image: Volume) -> Path:
        return save_image(context.scratch / f"{name}.nii", image)

    motion = Motion(
        poses,
        n_non_steady,
        tuple(keep(f"echo{number}", image) for number, image in enumerate(means, 1)),
        keep("reference", distortion.undone(reference) if distortion else reference),
        keep("shifts", distortion.shifts) if distortion else None,
        distortion.axis if distortion else 0,
    )
    return Outcome(motion, [section], {"non_steady_volumes": n_non_steady})


def _follow_head(
    run: RawRun, grid: Grid, dummy_scans: int | None
) -> tuple[np.ndarray, int, Volume]:
    """Read the first echo once, for its poses, its non-steady volumes and its mean image."""
    path = run.echoes[0].path
    stream = mended_volumes(path)
    volumes = list(islice(stream, VOLUMES_EXAMINED))
    n_non_steady = count_non_steady(volumes) if dummy_scans is None else dummy_scans
    if (n_steady := max(0, run.timing.n_volumes - n_non_steady)) < FEWEST_VOLUMES:
        raise LeftOutError(
            f"{path} has too few volumes: {n_steady} in steady state, where {FEWEST_VOLUMES} are "
            "needed. Was the scan aborted, or is --dummy-scans too large?"
        )
    volumes += islice(stream, max(0, n_non_steady + _REFERENCE_VOLUMES - len(volumes)))
    early = volumes[n_non_steady : n_non_steady + _REFERENCE_VOLUMES]
    base = typical_volume(early)
    if base.max() <= max(base.min(), 0):
        raise LeftOutError(f"{path} shows no head: its volumes are blank. Convert the run again.")
    poses = estimate_poses(chain(volumes, stream), Volume(base, grid.affine))
    poses = poses @ np.linalg.inv(poses[n_non_steady])
    return poses, n_non_steady, aligned_mean(early, poses[n_non_steady:], grid)


def _single_band(sbref: Scan, bold: Scan, mean: Volume, section: Section) -> Volume:
    """Bring the single-band image to the reference position, or fall back on the mean."""
    try:
        image = mean_image(sbref)
    except DamagedImageError as damage:
        section.notices.append(f"The single-band image was not used: {damage}")
        return mean
    directions = [
        _encoding_direction(scan, volume) for scan, volume in ((sbref, image), (bold, mean))
    ]
    if np.dot(*directions) < 0.95 * np.linalg.norm(directions, axis=1).prod():
        problem = "its phase encoding differs from the run's"
    elif (motion := register_nearby(mean, image)) is None:
        problem = "it could not be aligned with the run"
    else:
        section.content.append(f"The run is registered by way of {sbref.path.name}.")
        section.methods += " The single-band image served as the reference for registration."
        return resampled_cubic(image, mean.grid, motion)
    section.notices.append(f"{sbref.path.name} was not used: {problem}.")
    return mean


def _encoding_direction(scan: Scan, image: Volume) -> np.ndarray:
    """The direction of phase encoding in the scanner; zero if it is not stated."""
    direction = str(scan.metadata.get("PhaseEncodingDirection"))
    along = [(direction == axis) - (direction == f"{axis}-") for axis in "ijk"]
    return image.affine[:3, :3] @ along


def _distortion(
    fieldmap: FieldMap, bold: Scan, reference: Volume, section: Section
) -> Distortion | None:
    try:
        readout = read_readout(bold)
        field = measure_field(fieldmap, Encoded(reference, readout))
    except (UnusableFieldMapError, DamagedImageError) as problem:
        section.notices.append(
            f"Distortion was not corrected with {fieldmap.scans[0].path.name}: "
            f"{str(problem).rstrip('.')}."
        )
        return None
    distortion = field.distortion(reference, readout)
    source = _FIELD_SOURCES[fieldmap.kind]
    section.methods += f" Susceptibility distortion was estimated from {source}."
    corrected = distortion.undone(reference)
    hertz = distortion.shifts.data / readout.voxels_per_hertz * foreground(corrected.data)
    section.content.append(
        statistic_slices(
            "fieldmap",
            f"The B0 field from {source}, on the corrected reference image. 10 Hz moves signal "
            f"by {10 * np.linalg.norm(Encoded(reference, readout).mm_per_hertz):.2f} mm.",
            Volume(hertz, reference.affine),
            "Hz",
            threshold=10,
            background=Volume(corrected.data * foreground(corrected.data), corrected.affine),
        )
    )
    return distortion
