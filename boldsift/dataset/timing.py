"""Checking when a run's volumes, slices and echoes were taken."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from boldsift.dataset.images import Header
from boldsift.dataset.records import Scan, Timing
from boldsift.dataset.tables import is_number
from boldsift.errors import BadDataError, LeftOutError

FEWEST_VOLUMES = 5
LONGEST_REPETITION = 60.0


def _seconds(scan: Scan, key: str) -> np.ndarray:
    """Read a sidecar's number or list of numbers."""
    value: Any = scan.metadata[key]
    try:
        values = np.array(value, float, ndmin=1)
    except (TypeError, ValueError):
        values = np.array([])
    if values.ndim != 1 or not values.size or not np.isfinite(values).all():
        raise BadDataError(
            f"The sidecar of {scan.path} gives {key} as {value!r}. Write it as plain numbers, "
            "in seconds."
        )
    return values


def positive_number(scan: Scan, key: str) -> float | None:
    """Read a sidecar's value, if it is a number above zero. Some converters put it in quotes."""
    text = str(scan.metadata.get(key))
    return float(text) if is_number(text) and float(text) > 0 else None


def read_echo_times(echoes: Sequence[Scan]) -> np.ndarray:
    """Give the time of each echo of a multi-echo run."""
    times = np.array([positive_number(echo, "EchoTime") for echo in echoes], float)
    if not (times < 1).all() or len(set(times)) < len(times):
        raise BadDataError(
            f"The echoes of {echoes[0].path} need an EchoTime each, in seconds and all different. "
            "Correct their sidecars, or choose one echo with --bids-filter-file."
        )
    return times


def repetition_time(scan: Scan) -> float | None:
    """The sidecar's repetition time, if it gives one."""
    if scan.metadata.get("RepetitionTime") is None:
        return None
    value = float(_seconds(scan, "RepetitionTime")[0])
    if not 0 < value <= LONGEST_REPETITION:
        raise BadDataError(
            f"The sidecar of {scan.path} gives a RepetitionTime of {value:g}. Give it in seconds, "
            "not milliseconds."
        )
    return value


def read_timing(scan: Scan, header: Header) -> Timing:
    """Take a run's clock from its sidecar, and refuse a header that really disagrees."""
    if header.n_volumes < FEWEST_VOLUMES:
        raise LeftOutError(f"{scan.path.name} has too few volumes ({header.n_volumes}).")
    step = repetition_time(scan)
    if step is None:
        return Timing(header.n_volumes, None, _volume_onsets(scan, header), _start(scan, 0))
    stored = header.time_step
    if stored and not any(
        math.isclose(stored / unit, step, rel_tol=0.005) for unit in (1, 1e3, 1e6)
    ):
        raise BadDataError(
            f"{scan.path}: the header's repetition time (TR) is {stored:g}, but the sidecar's "
            f"RepetitionTime is {step:g} s. Find which is right, and correct the other."
        )
    return Timing(header.n_volumes, step, None, _start(scan, step))


def _start(scan: Scan, step: float) -> float:
    if scan.metadata.get("StartTime") is not None:
        return float(_seconds(scan, "StartTime")[0])
    # fMRIPrep corrects to the middle of the volume unless it says otherwise.
    return step / 2 if scan.metadata.get("SliceTimingCorrected") is True else 0.0


def _volume_onsets(scan: Scan, header: Header) -> tuple[float, ...]:
    if "VolumeTiming" not in scan.metadata:
        raise BadDataError(
            f"{scan.path} has no RepetitionTime or VolumeTiming in any sidecar. Add one, in "
            "seconds, to its JSON file."
        )
    onsets = _seconds(scan, "VolumeTiming")
    if len(onsets) != header.n_volumes or (np.diff(onsets) <= 0).any():
        raise BadDataError(
            f"The VolumeTiming of {scan.path} must give a rising time for each of its "
            f"{header.n_volumes} volumes, and has {len(onsets)} values. Correct the sidecar."
        )
    return tuple(onsets.tolist())


def read_slice_times(
    scan: Scan, header: Header, timing: Timing
) -> tuple[tuple[float, ...] | None, int]:
    """Return each stored slice's time, if the sidecar has them, and the axis of the slices."""
    direction = scan.metadata.get("SliceEncodingDirection", "k")
    if direction not in ("i", "j", "k", "i-", "j-", "k-"):
        raise BadDataError(
            f"The SliceEncodingDirection of {scan.path} is {direction!r}. Use i, j or k, with "
            "or without a minus after it."
        )
    axis = "ijk".index(direction[0])
    if not scan.metadata.get("SliceTiming") or scan.metadata.get("SliceTimingCorrected") is True:
        return None, axis
    times = _seconds(scan, "SliceTiming")
    if len(times) != header.grid.shape[axis]:
        raise BadDataError(
            f"The SliceTiming of {scan.path} has {len(times)} values for "
            f"{header.grid.shape[axis]} slices along {direction[0]}. Correct it, or the "
            "SliceEncodingDirection."
        )
    longest = float(np.diff(timing.times).min())
    if times.min() < 0 or times.max() > longest * 1.001:
        raise BadDataError(
            f"The SliceTiming of {scan.path} runs from {times.min():g} to {times.max():g}, outside "
            f"a volume's {longest:g} s. Give it in seconds, not milliseconds."
        )
    return tuple((times[::-1] if direction.endswith("-") else times).tolist()), axis
