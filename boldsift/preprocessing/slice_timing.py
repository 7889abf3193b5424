"""Slice-time correction, on volumes as they are stored and as they stream by."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

_RADIUS = 4


def reference_time(slice_times: Iterable[float], fraction: float) -> float:
    """The moment that lies ``fraction`` of the way from a volume's first slice to its last."""
    times = sorted(slice_times)
    return round(times[0] + fraction * (times[-1] - times[0]), 6)


def shift_slices(
    volumes: Iterable[np.ndarray], delays: np.ndarray, axis: int, n_non_steady: int = 0
) -> Iterator[np.ndarray]:
    """Read each slice along ``axis`` later by its own delay, in repetition times.

    The kernel is a Lanczos-windowed sinc. Non-steady-state volumes pass unchanged and take no
    part, since their brightness would ring into the others.
    """
    stream = iter(volumes)
    yield from islice(stream, n_non_steady)
    distances = np.arange(-_RADIUS, _RADIUS + 1)[:, None] - delays
    weights = np.sinc(distances) * np.sinc(distances / _RADIUS) * (np.abs(distances) < _RADIUS)
    weights = (weights / weights.sum(axis=0)).astype(np.float32)

    # A ring of transposed volumes, so that each is contiguous as NIfTI stores it.
    for count, volume in enumerate(_with_ends_repeated(stream)):
        if count == 0:
            ring = np.empty((len(weights), *volume.T.shape), np.float32)
        ring[count % len(ring)] = volume.T
        if count >= len(ring) - 1:
            turned = np.roll(weights, count + 1, axis=0)
            yield np.einsum(f"tkji,t{'ijk'[axis]}->kji", ring, turned).T


def _with_ends_repeated(volumes: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    volume = next(volumes)
    yield from [volume] * (_RADIUS + 1)
    for volume in volumes:
        yield volume
    yield from [volume] * _RADIUS
