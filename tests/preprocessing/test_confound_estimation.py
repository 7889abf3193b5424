import nibabel as nib
import numpy as np
import pytest

from boldsift.preprocessing import confounds
from boldsift.preprocessing.confounds import compute_confounds

TIMES = 2.0 * np.arange(100)
STILL = np.zeros((100, 6))


def noise(n_voxels, seed=0):
    return np.random.default_rng(seed).normal(500, 5, (100, n_voxels)).astype(np.float32)


@pytest.fixture
def nipype_confounds(monkeypatch):
    monkeypatch.setenv("NIPYPE_NO_ET", "1")
    from nipype.algorithms import confounds

    return confounds


def test_dvars_follows_nichols_across_chunks(monkeypatch):
    monkeypatch.setattr(confounds, "_CHUNK_VALUES", 7000)
    brain = noise(1000)
    table = compute_confounds(brain, {}, STILL, TIMES, 0).table
    expected = 1000 / np.median(brain) * np.sqrt((np.diff(brain, axis=0) ** 2).mean(axis=1))
    np.testing.assert_allclose(table.dvars, [np.nan, *expected], rtol=1e-3)
    np.testing.assert_allclose(table.global_signal, brain.mean(axis=1), rtol=1e-5)
    assert table.std_dvars.mean() == pytest.approx(1, abs=0.03)


def test_components_equal_nipypes(nipype_confounds):
    tissue = noise(60)
    result = compute_confounds(noise(50, 1), {"WM": tissue}, STILL, TIMES, 0)
    mask = nib.Nifti1Image(np.ones((3, 4, 5), np.uint8), np.eye(4))
    # Nipype counts the constant among its cosines, so it needs a shorter cutoff for the same ones.
    expected, cosines, _ = nipype_confounds.compute_noise_components(
        tissue.T.reshape(3, 4, 5, -1).astype(float), [mask], 0.5, "cosine", 0, 100, 2.0
    )
    found = result.table.filter(like="w_comp_cor").to_numpy()
    np.testing.assert_allclose(np.abs(found.T @ expected), np.eye(expected.shape[1]), atol=1e-3)
    np.testing.assert_allclose(result.table.filter(like="cosine"), cosines, atol=1e-6)
    assert result.metadata["w_comp_cor_00"]["Mask"] == "WM"
    assert not [name for name in result.table if name.startswith(("c_comp", "csf"))]


def test_non_steady_volumes_are_flagged_and_kept_out_of_components():
    source = np.sin(TIMES / 3)
    tissue = noise(80) + 20 * source[:, None].astype(np.float32)
    tissue[:2] *= 2
    table = compute_confounds(noise(50), {"CSF": tissue}, STILL, TIMES, 2).table
    np.testing.assert_array_equal(table.filter(like="non_steady"), np.eye(100, 2))
    assert (table.c_comp_cor_00[:2] == 0).all()
    assert abs(np.corrcoef(table.c_comp_cor_00[2:], source[2:])[0, 1]) > 0.98


def test_a_jerk_is_a_motion_outlier():
    motion = STILL.copy()
    motion[40:] = 0.3, 0, 0, 0, 0.01, 0
    table = compute_confounds(noise(500), {}, motion, TIMES, 0).table
    assert table.framewise_displacement[40] == pytest.approx(0.8)
    assert table.trans_x_derivative1_power2[40] == pytest.approx(0.09)
    np.testing.assert_array_equal(table.filter(like="motion_outlier"), np.eye(100)[:, [40]])
