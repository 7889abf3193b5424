import numpy as np
import pytest

from boldsift.preprocessing.slice_timing import reference_time, shift_slices

MULTIBAND = np.array([0, 1.0, 0.5, 1.5] * 2)


def wave(times):
    return 100 + np.sin(2 * np.pi * 0.08 * times)


def acquired(axis, n_volumes=40):
    times = np.moveaxis(np.broadcast_to(MULTIBAND, (3, 2, 8)), 2, axis)
    return [wave(2.0 * index + times).astype(np.float32) for index in range(n_volumes)]


@pytest.mark.parametrize("axis", range(3))
def test_every_slice_moves_to_the_reference_time(axis):
    start = reference_time(MULTIBAND, 0.5)
    shifted = np.array(list(shift_slices(acquired(axis), (start - MULTIBAND) / 2.0, axis)))
    assert start == 0.75
    assert len(shifted) == 40
    assert np.abs(shifted.T - wave(2.0 * np.arange(40) + start))[..., 4:-4].max() < 0.01


def test_non_steady_volumes_neither_change_nor_leak():
    volumes, delays = acquired(2), (0.75 - MULTIBAND) / 2.0
    bright = [3 * volume for volume in volumes[:2]]
    shifted = list(shift_slices(bright + volumes[2:], delays, 2, n_non_steady=2))
    np.testing.assert_array_equal(shifted[:2], bright)
    np.testing.assert_array_equal(shifted[2:], list(shift_slices(volumes[2:], delays, 2)))


def test_a_run_shorter_than_the_kernel_keeps_its_volumes():
    volumes = acquired(2, 3)
    np.testing.assert_allclose(list(shift_slices(volumes, np.zeros(8), 2)), volumes, rtol=1e-6)
