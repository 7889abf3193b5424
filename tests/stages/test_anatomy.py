import json
import shutil

import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage

from boldsift.dataset.images import load_image, save_image
from boldsift.dataset.records import Scan
from boldsift.dataset.templates import load_template
from boldsift.dataset.volumes import Volume
from boldsift.errors import LeftOutError
from boldsift.preprocessing.rigid import rigid_matrix
from boldsift.preprocessing.t1w_average import average_t1ws
from boldsift.preprocessing.transforms import t1w_points_in_template, template_points_in_t1w
from boldsift.settings import DEFAULT_SPACE, Settings
from boldsift.simulation.heads import centred_grid, draw_head, phantom
from boldsift.stages.anatomy import process_anatomy
from boldsift.stages.context import Context

GRID = centred_grid((190, 230, 220), 2.5, np.array([0.0, 0.0, -10.0]))
POINTS = GRID.to_world(np.argwhere(np.ones(GRID.shape)))
HEAD = draw_head(np.random.default_rng(3))


def carried(image, points=POINTS):
    """An image of the template as the simulated head shows it."""
    voxels = nib.affines.apply_affine(np.linalg.inv(image.affine), HEAD.to_template(points))
    return ndimage.map_coordinates(image.data, voxels.T, np.float32, order=1).reshape(GRID.shape)


def scan(path, seed=0, points=POINTS, noise=0.02):
    """Write the head, twice as bright on its right as on its left."""
    shading = 2 ** (POINTS[:, 0] / 140).reshape(GRID.shape)
    grain = noise * np.random.default_rng(seed).normal(size=GRID.shape)
    values = 700 * np.abs(carried(phantom().t1w, points) * shading + grain)
    return save_image(path, Volume(values, GRID.affine))


def process(folder, *paths, **settings):
    context = Context(Settings(**settings), folder / "out", folder / "scratch")
    return process_anatomy(context, "01", tuple(Scan(path) for path in paths))


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    folder = tmp_path_factory.mktemp("anatomy")
    return folder, process(folder, scan(folder / "T1w.nii.gz"))


@pytest.fixture(scope="module")
def brain():
    return carried(load_template(DEFAULT_SPACE).mask) > 0.5


def written(folder, name):
    return load_image(folder / f"out/sub-01/anat/sub-01_{name}.nii.gz")


def test_the_files_have_their_documented_names(done):
    folder, outcome = done
    names = {path.name for path in (folder / "out/sub-01/anat").iterdir() if path.suffix != ".json"}
    assert names == {
        "sub-01_desc-brain_mask.nii.gz",
        "sub-01_desc-preproc_T1w.nii.gz",
        f"sub-01_space-{DEFAULT_SPACE}_desc-preproc_T1w.nii.gz",
        *(f"sub-01_label-{tissue}_probseg.nii.gz" for tissue in ("GM", "WM", "CSF")),
        f"sub-01_from-T1w_to-{DEFAULT_SPACE}_mode-image_xfm.h5",
        f"sub-01_from-{DEFAULT_SPACE}_to-T1w_mode-image_xfm.h5",
    }
    assert outcome.metrics["template_correlation"] > 0.8
    assert not outcome.sections[0].notices


def test_both_transforms_recover_the_planted_shape(done, brain):
    anatomy, points = done[1].value, POINTS[brain.ravel()]
    truth = HEAD.to_template(points)
    assert np.linalg.norm(t1w_points_in_template(anatomy, points) - truth, axis=1).mean() < 1.2
    assert np.linalg.norm(template_points_in_t1w(anatomy, truth) - points, axis=1).mean() < 1.2


def test_mask_tissues_and_bias_match_the_planted_ones(done, brain):
    folder, template = done[0], load_template(DEFAULT_SPACE)
    mask = written(folder, "desc-brain_mask").data > 0
    assert (
        mask[brain].mean() > 0.97 and 2 * (mask & brain).sum() / (mask.sum() + brain.sum()) > 0.94
    )
    found = {name: written(folder, f"label-{name}_probseg").data for name in template.tissues}
    np.testing.assert_allclose(sum(found.values()), mask, atol=0.01)
    for name, shares in found.items():
        assert (shares[carried(template.tissues[name]) > 0.9] > 0.5).mean() > 0.9
    white = carried(template.tissues["WM"]) > 0.9
    corrected, x = written(folder, "desc-preproc_T1w").data[white], POINTS[white.ravel(), 0]
    assert corrected[x > 20].mean() / corrected[x < -20].mean() == pytest.approx(1, abs=0.02)
    assert corrected.mean() == pytest.approx(1000, rel=0.05)


def test_the_normalised_image_lies_on_the_template(done):
    image = written(done[0], f"space-{DEFAULT_SPACE}_desc-preproc_T1w")
    expected = load_template(DEFAULT_SPACE).t1w.resampled(image.grid).data
    assert np.corrcoef(image.data[expected > 0], expected[expected > 0])[0, 1] > 0.8


def test_storage_threads_and_the_t1w_space_change_nothing(done, brain, tmp_path, monkeypatch):
    folder, outcome = done
    stored = nib.load(folder / "T1w.nii.gz").as_reoriented([[2, -1], [0, -1], [1, 1]])
    nib.Nifti2Image(stored.get_fdata()[..., None], stored.affine).to_filename(tmp_path / "T1w.nii")
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    other = process(tmp_path, tmp_path / "T1w.nii", output_space="T1w").value
    assert other.template == DEFAULT_SPACE
    points = POINTS[brain.ravel()]
    gaps = t1w_points_in_template(other, points) - t1w_points_in_template(outcome.value, points)
    assert np.abs(gaps).max() < 1e-3
    mask = written(tmp_path, "desc-brain_mask")
    np.testing.assert_allclose(mask.affine, stored.affine)
    np.testing.assert_array_equal(mask.canonical().data, written(folder, "desc-brain_mask").data)


def test_several_images_are_aligned_and_averaged_and_bad_ones_named(tmp_path, brain):
    move = rigid_matrix(np.array([6, -4, 3, 0.15, 0, -0.1]), np.zeros(3))
    first = scan(tmp_path / "first.nii", noise=0.15)
    second = scan(tmp_path / "second.nii", 1, nib.affines.apply_affine(move, POINTS), noise=0.15)
    static = np.random.default_rng(0).random(GRID.shape)
    empty = save_image(tmp_path / "static.nii", Volume(static, GRID.affine))
    cut = tmp_path / "cut.nii.gz"
    cut.write_bytes(scan(cut).read_bytes()[:50_000])
    head = average_t1ws([empty, first, cut, second], load_template(DEFAULT_SPACE))
    assert head.sources == [first, second]
    assert "static.nii" in head.notices[0] and "cut.nii.gz" in head.notices[1]
    clean = load_image(scan(tmp_path / "clean.nii", noise=0)).data
    one, both = ((image.data - clean)[brain].std() for image in (load_image(first), head.image))
    assert both < 0.75 * one


def test_a_failed_normalisation_names_the_file_and_writes_nothing(tmp_path):
    noise = Volume(np.random.default_rng(0).random(GRID.shape), GRID.affine)
    with pytest.raises(LeftOutError, match=r"noise\.nii could not be normalised"):
        process(tmp_path, save_image(tmp_path / "noise.nii", noise))
    assert not (tmp_path / "out").exists()


def test_a_stripped_real_head_goes_to_a_templateflow_space(real_data, tmp_path, monkeypatch):
    space = "MNI152NLin2009cAsym"
    shutil.copytree(
        real_data / "templates" / space, tmp_path / f"tpl-{space}", copy_function=shutil.copyfile
    )
    (tmp_path / f"tpl-{space}").chmod(0o755)
    monkeypatch.setenv("TEMPLATEFLOW_HOME", str(tmp_path))
    path = real_data / "heads/other/colin27_ch2bet.nii.gz"
    outcome = process(tmp_path, path, output_space=space)
    assert outcome.value.template == space and outcome.metrics["template_correlation"] > 0.8
    mask, given = written(tmp_path, "desc-brain_mask").data > 0, load_image(path).data > 0
    assert mask[given].mean() > 0.97 and given[mask].mean() > 0.94
    sidecar = tmp_path / "out/sub-01/anat/sub-01_desc-preproc_T1w.json"
    assert json.loads(sidecar.read_text())["Averaged"] == [path.name]
