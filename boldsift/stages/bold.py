"""From a raw run to the output space in one interpolation, with its confounds."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from boldsift.dataset.files import write_rows
from boldsift.dataset.images import load_image
from boldsift.dataset.names import run_entities
from boldsift.dataset.preprocessed import RunWriter
from boldsift.dataset.records import Anatomy, PreparedRun, RawRun
from boldsift.dataset.timing import read_echo_times
from boldsift.dataset.volumes import Volume
from boldsift.errors import LeftOutError
from boldsift.preprocessing.confounds import compute_confounds, tissue_points
from boldsift.preprocessing.echoes import echo_weights, fit_t2star
from boldsift.preprocessing.gaps import mended_volumes
from boldsift.preprocessing.motion import motion_parameters
from boldsift.preprocessing.placement import Placement, place_by_t1w, place_by_template
from boldsift.preprocessing.resampling import Resampler
from boldsift.preprocessing.slice_timing import reference_time, shift_slices
from boldsift.progress import track
from boldsift.reports.coregistration import registration_section
from boldsift.reports.sections import Outcome, Section
from boldsift.settings import PreprocessingOptions, Settings
from boldsift.stages.context import Context
from boldsift.stages.motion import Motion

_LEAST_SIGNAL = 0.15
_FEWEST_TISSUE_VOXELS = 5
_BOLDREF_MARGIN_MM = 9
_KEPT_METADATA = ("TaskName", "AcquisitionDuration", "FrameAcquisitionDuration", "DelayTime")


def preprocess_bold(
    context: Context, run: RawRun, motion: Motion, anatomy: Anatomy | None
) -> Outcome:
    """Register a run, resample it, and write it with its mask and confounds."""
    settings = context.settings
    space = settings.output_space
    reference = load_image(motion.reference)
    placement = _register(run, reference, anatomy, settings)
    section = Section("Resampling and confounds")
    entities = run_entities(run.entities)
    writer = RunWriter(context.output_dir, entities, space)

    boldref, mask, regions, purities = _choose_places(run, placement, reference, motion, section)
    resampler = Resampler(np.vstack(list(regions.values())), reference.grid, motion.distortion())
    weights = np.ones((1, len(resampler.points)), np.float32)
    if len(run.echoes) > 1:
        weights = _weigh_echoes(run, motion, resampler, mask, writer, section)
    echoes, start_time = _read_echoes(run, motion.n_non_steady, settings.preprocessing, section)
    timing = run.timing if start_time is None else replace(run.timing, start_time=start_time)
    rows = resampler.series(echoes, weights, motion.poses)
    series, tissues = _store(
        context.scratch / "series.npy",
        track(rows, f"Resampling {run.label}", timing.n_volumes),
        timing.n_volumes,
        {name: len(points) for name, points in regions.items()},
    )

    values = np.load(series, mmap_mode="r")
    parameters = motion_parameters(motion.poses, reference.grid)
    confounds = compute_confounds(
        values, tissues, parameters, timing.times, motion.n_non_steady, purities
    )
    section.methods += (
        f" Volumes were resampled to {space} space at {settings.resolution:g} mm in one cubic "
        "B-spline interpolation, and confounds were computed as fMRIPrep defines them."
    )
    section.methods = section.methods.strip()
    metadata = _acquisition(run) | {
        "SliceTimingCorrected": start_time is not None or _came_corrected(run),
        "DistortionCorrected": motion.shifts is not None,
    }
    writer.image("boldref", boldref, {"SkullStripped": False})
    if placement.to_t1w is not None:
        writer.coregistration(placement.to_t1w)
    prepared = PreparedRun(
        entities | {"space": space},
        writer.bold(values, mask, timing, metadata),
        writer.image("mask", mask, {"Type": "Brain"}, desc="brain"),
        timing,
        writer.confounds(confounds),
        run.events,
        made_with={
            "output_space": space,
            "resolution": settings.resolution,
            "dummy_scans": settings.dummy_scans,
            "preprocessing": settings.preprocessing.model_dump(mode="json"),
        },
        series=series,
    )
    sections = [registration_section(placement, reference, boldref, mask, space), section]
    return Outcome(prepared, sections, {"registration_quality": placement.quality})


def _register(
    run: RawRun, reference: Volume, anatomy: Anatomy | None, settings: Settings
) -> Placement:
    if anatomy is None:
        return place_by_template(reference, settings.output_space, settings.resolution)
    placement = place_by_t1w(reference, anatomy, settings.output_space, settings.resolution)
    if placement.quality < (least := settings.preprocessing.min_registration_quality):
        raise LeftOutError(
            f"The registration of {run.echoes[0].path} to the T1w image failed: its quality is "
            f"{placement.quality:.2f}, under {least:g}. Check that both show the same head, with "
            "the right orientation in their headers."
        )
    return placement


def _acquisition(run: RawRun) -> dict[str, Any]:
    """What the raw sidecar says that is still true after resampling."""
    raw = run.echoes[0].metadata
    kept = {"TaskName": run.entities.get("task")} | {k: raw[k] for k in _KEPT_METADATA if k in raw}
    if run.timing.repetition_time is None and run.slice_times:
        # With VolumeTiming, BIDS needs either the slices' times or the duration that they imply.
        moments = np.unique(run.slice_times)
        duration = moments[-1] * len(moments) / max(len(moments) - 1, 1)
        if duration and not kept.keys() & {"AcquisitionDuration", "FrameAcquisitionDuration"}:
            kept["FrameAcquisitionDuration"] = duration
    return kept


def _choose_places(
    run: RawRun, placement: Placement, reference: Volume, motion: Motion, section: Section
) -> tuple[Volume, Volume, dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Give the reference and the mask on the output grid, and the places to read from the run.

    The places are those of the mask, under ``brain``, and then those of each pure tissue. The
    tissues' weights come last.
    """
    distortion = motion.distortion()

    def survey(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        seen = Resampler(points, reference.grid, distortion).in_view(motion.poses)
        return Resampler(points, reference.grid, None).sample(reference.data, np.eye(4)), seen

    brain = placement.output_brain
    reach = 2 * round(_BOLDREF_MARGIN_MM / brain.grid.spacing[0]) + 1
    around = ndimage.maximum_filter(brain.data, reach)
    points = placement.from_output(brain.grid.to_world(np.argwhere(around)))
    signal, seen = survey(points)
    inside = brain.data[around] & seen
    least = _LEAST_SIGNAL * np.percentile(signal[inside], 60) if inside.any() else 0
    inside &= signal > least
    if not inside.any():
        raise LeftOutError(
            f"No part of the brain stays in view throughout {run.echoes[0].path}. "
            "Check the run for gross motion."
        )
    boldref, mask = np.zeros(around.shape, np.float32), np.zeros_like(around)
    boldref[around], mask[around] = signal * seen, inside

    regions, purities = {"brain": points[inside]}, {}
    voxel = float(reference.grid.spacing.mean())
    for name, (places, purity) in tissue_points(placement.tissues, placement.brain, voxel).items():
        points = placement.from_anatomy(places)
        signal, seen = survey(points)
        if np.count_nonzero(usable := seen & (signal > least)) >= _FEWEST_TISSUE_VOXELS:
            regions[name], purities[name] = points[usable], purity[usable]
        else:
            section.notices.append(f"The run shows too little pure {name} to give its confounds.")
    return Volume(boldref, brain.affine), Volume(mask, brain.affine), regions, purities


def _weigh_echoes(
    run: RawRun,
    motion: Motion,
    resampler: Resampler,
    mask: Volume,
    writer: RunWriter,
    section: Section,
) -> np.ndarray:
    """Fit T2* at each place, write its map, and give the echoes' weights."""
    echo_times = read_echo_times(run.echoes)
    means = [resampler.sample(load_image(path).data, np.eye(4)) for path in motion.echo_means]
    t2star = fit_t2star(np.array(means), echo_times)
    t2star_map = np.zeros(mask.data.shape, np.float32)
    t2star_map[mask.data] = in_brain = t2star[: np.count_nonzero(mask.data)]
    writer.image(
        "T2starmap", Volume(t2star_map, mask.affine), {"Units": "s", "SkullStripped": True}
    )
    section.content.append(
        f"{len(echo_times)} echoes were combined. Median T2*: {1000 * np.median(in_brain):.0f} ms."
    )
    section.methods += " Echoes were combined with weights from a voxelwise fit of T2*."
    return echo_weights(t2star, echo_times)


def _came_corrected(run: RawRun) -> bool:
    return run.echoes[0].metadata.get("SliceTimingCorrected") is True


def _read_echoes(
    run: RawRun, n_non_steady: int, options: PreprocessingOptions, section: Section
) -> tuple[list[Iterator[np.ndarray]], float | None]:
    """Stream each echo; if slice timing is corrected, also give the moment that it is moved to."""
    echoes = [mended_volumes(echo.path) for echo in run.echoes]
    repetition_time = run.timing.repetition_time
    if _came_corrected(run):
        section.content.append("Slice timing was already corrected, as the sidecar says.")
        return echoes, None
    if run.slice_times is None or not options.slice_timing:
        reason = "it is turned off" if run.slice_times else "the sidecar has no SliceTiming"
        section.content.append(f"Slice timing was not corrected: {reason}.")
        return echoes, None
    if repetition_time is None:
        section.notices.append("Slice timing was not corrected: the volumes are unevenly spaced.")
        return echoes, None
    start_time = reference_time(run.slice_times, options.slice_time_reference)
    delays = (start_time - np.array(run.slice_times)) / repetition_time
    section.content.append(f"Slices were moved in time to {start_time:.3g} s into each volume.")
    section.methods += " Slice timing was corrected by windowed-sinc interpolation."
    return [shift_slices(echo, delays, run.slice_axis, n_non_steady) for echo in echoes], start_time


def _store(
    path: Path, rows: Iterable[np.ndarray], n_volumes: int, sizes: dict[str, int]
) -> tuple[Path, dict[str, np.ndarray]]:
    """Send the brain's part of each row to disk, and keep the tissues' parts in memory."""
    n_brain, *n_tissues = sizes.values()
    rest = np.empty((n_volumes, sum(n_tissues)), np.float32)

    def brain_rows() -> Iterator[np.ndarray]:
        for index, row in enumerate(rows):
            rest[index] = row[n_brain:]
            yield row[:n_brain]

    write_rows(path, brain_rows(), (n_volumes, n_brain))
    parts = np.split(rest, np.cumsum(n_tissues[:-1], dtype=int), axis=1)
    return path, dict(zip(list(sizes)[1:], parts, strict=False))
