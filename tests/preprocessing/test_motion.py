import numpy as np
import pytest

from benchmarks import motion as benchmark
from boldsift.dataset.volumes import Volume
from boldsift.preprocessing.motion import estimate_poses, motion_parameters
from boldsift.preprocessing.steady_state import count_non_steady
from tests.preprocessing import bold_scans as scans


def errors(estimate, truth):
    """RMS of each parameter, in mm and degrees."""
    return np.sqrt((((estimate - truth) * benchmark.IN_DEGREES) ** 2).mean(axis=0))


def recovered(base, images):
    return motion_parameters(estimate_poses((image.data for image in images), base), base.grid)


@pytest.mark.parametrize("size", [3, 15])
def test_known_motion_comes_back(size):
    head = scans.epi()
    truth = np.random.default_rng(0).uniform(-size, size, (5, 6)) / benchmark.IN_DEGREES
    assert errors(recovered(head, [scans.moved(head, step) for step in truth]), truth).max() < 0.05


def test_brightness_is_not_motion():
    head = scans.epi()
    images = [Volume(gain * head.data + 20, head.affine) for gain in (0.5, 1.6)]
    assert errors(recovered(head, images), 0).max() < 0.001


def test_a_blank_volume_does_not_derail_the_rest():
    head, step = scans.epi(), [1, 0, 0, 0, 0, 0]
    blank = Volume(np.zeros_like(head.data), head.affine)
    estimate = recovered(head, [head, blank, scans.moved(head, step)])
    np.testing.assert_allclose(estimate, [np.zeros(6), np.zeros(6), step], atol=0.02)


def test_a_single_slice_gives_motion_in_its_plane():
    head, step = scans.epi(), [1, -2, 0, 0, 0, 0.02]
    base, after = (Volume(x.data[:, :, 20:21], x.affine) for x in (head, scans.moved(head, step)))
    assert errors(recovered(base, [after]), step).max() < 0.05


def test_threads_do_not_change_the_estimates(monkeypatch):
    head = scans.epi(6.0)
    images = [scans.moved(head, [shift, 0, 0, 0, 0.01, 0]) for shift in (0.5, -1, 2)] * 10
    estimates = []
    for threads in ("1", "3"):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        estimates.append(recovered(head, images))
    np.testing.assert_allclose(*estimates, atol=1e-5)


@pytest.mark.parametrize("name", benchmark.RUNS)
def test_known_motion_of_a_real_volume(real_data, tmp_path, name):
    truth = benchmark.known_motion(real_data / benchmark.RUNS[name], tmp_path / "known.nii", 8)
    assert errors(benchmark.ours(tmp_path / "known.nii"), truth).max() < 0.05


@pytest.mark.parametrize("name", benchmark.RUNS)
def test_real_motion_agrees_with_other_tools(real_data, name):
    estimate = benchmark.ours(real_data / benchmark.RUNS[name], oblique=False)
    reference = benchmark.published_motion(real_data, name, estimate)
    assert errors(estimate, reference).max() < 0.05
    assert np.diag(np.corrcoef(estimate.T, reference.T), 6)[3:].min() > 0.9


@pytest.mark.parametrize(
    ("start", "expected"),
    [([], 0), ([1.4, 1.12, 1.03], 3), ([1.004], 0), ([0.0], 1), ([1.0, 1.3], 0)],
)
def test_only_leading_outliers_are_non_steady(start, expected):
    levels = [*start, *np.random.default_rng(0).normal(1, 0.0005, 30)]
    assert count_non_steady([np.full((2, 2, 2), level) for level in levels]) == expected
