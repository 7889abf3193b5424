import shutil
import subprocess
import sys

import numpy as np
import pytest
from nilearn import datasets

from boldsift.dataset.atlases import load_atlas
from boldsift.dataset.places import name_places
from boldsift.dataset.templates import (
    background,
    load_template,
    template_grid,
    template_mask,
    ventricles,
)
from boldsift.errors import MissingInputError, UsageError
from boldsift.settings import DEFAULT_SPACE

OTHER_SPACE = "MNI152NLin2009cAsym"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """A cache as the real client lays it out: tables, and an empty file for each image."""
    home = tmp_path / "templateflow"
    monkeypatch.setenv("TEMPLATEFLOW_HOME", str(home))
    from templateflow import TemplateFlowClient

    TemplateFlowClient(home).cache.ensure()
    for folder in home.glob("tpl-*"):
        if folder.name not in (f"tpl-{OTHER_SPACE}", "tpl-MNI152NLin6Asym"):
            shutil.rmtree(folder)
    return home


def test_the_bundled_template_and_grid_are_nilearns():
    theirs = datasets.load_mni152_template(1)
    np.testing.assert_allclose(load_template(DEFAULT_SPACE).t1w.data, theirs.get_fdata(), atol=1e-6)
    mask, grid = datasets.load_mni152_brain_mask(3), template_grid(DEFAULT_SPACE, 3)
    assert grid.shape == mask.shape
    np.testing.assert_allclose(grid.affine, mask.affine)
    assert (template_mask(DEFAULT_SPACE, grid) == mask.get_fdata()).mean() > 0.995


def test_the_defaults_import_neither_nilearn_nor_templateflow():
    code = (
        "import sys; from boldsift.dataset import atlases, templates; "
        f"templates.load_template('{DEFAULT_SPACE}'); atlases.load_atlas('Seitzman300'); "
        "sys.exit('nilearn' in sys.modules or 'templateflow' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_ventricles_are_dark_central_and_on_both_sides():
    grid = template_grid(DEFAULT_SPACE, 3)
    inside = ventricles(OTHER_SPACE, grid)
    points = grid.to_world(np.argwhere(inside))
    assert 8 < len(points) * 27 / 1000 < 30
    assert np.abs(points[:, 0]).max() < 40 and abs(points[:, 0].mean()) < 2
    assert load_template(DEFAULT_SPACE).t1w.resampled(grid).data[inside].mean() < 0.4
    with pytest.raises(UsageError, match="only in MNI152"):
        ventricles("T1w", grid)


def test_a_background_never_needs_a_download():
    assert background("MNI152NLin6Asym") is load_template(DEFAULT_SPACE).t1w
    assert background("OASIS30ANTs") is None


def test_a_cached_template_is_the_file_that_the_client_gives(cache, real_data):
    import nibabel as nib
    from templateflow import TemplateFlowClient

    for path in (real_data / "templates" / OTHER_SPACE).glob("tpl-*res-02*"):
        shutil.copyfile(path, cache / f"tpl-{OTHER_SPACE}" / path.name)
    path = TemplateFlowClient(cache).get(OTHER_SPACE, resolution=2, desc=None, suffix="T1w")
    template, theirs = load_template(OTHER_SPACE), nib.load(path).get_fdata()
    inside = template.mask.data
    np.testing.assert_allclose(template.t1w.data[inside], theirs[inside] / theirs.max(), atol=1e-5)
    assert not template.t1w.data[~inside].any()
    np.testing.assert_allclose(template_grid(OTHER_SPACE, 2).affine, nib.load(path).affine)
    grey = nib.load(real_data / "templates" / OTHER_SPACE / "2mm_tpm_gm.nii.gz").get_fdata()
    assert np.corrcoef(template.tissues["GM"].data[inside], grey[inside])[0, 1] > 0.8


def test_a_missing_file_is_named_with_the_way_to_fetch_it(cache):
    with pytest.raises(MissingInputError) as caught:
        load_template(OTHER_SPACE)
    assert f"tpl-{OTHER_SPACE}_res-01_desc-brain_T1w.nii.gz" in str(caught.value)
    assert f"api.get('{OTHER_SPACE}', resolution=1," in str(caught.value)
    with pytest.raises(MissingInputError, match="desc-400Parcels7Networks_dseg.nii.gz"):
        load_atlas("Schaefer400x7")


def test_an_unknown_template_is_refused(cache):
    with pytest.raises(UsageError, match="tpl-Atlantis"):
        load_template("Atlantis")


def test_named_parcellations_come_from_the_cache(cache, real_data):
    source, prefix = real_data / "templates", cache / "tpl-MNI152NLin6Asym/tpl-MNI152NLin6Asym"
    for pattern, name in {
        "Schaefer2018/*desc-100Parcels*.nii.gz": "Schaefer2018_desc-100Parcels17Networks",
        "HarvardOxford/*cort-maxprob-thr25-2mm*": "HOCPA_desc-th25",
        "HarvardOxford/*sub-maxprob-thr25-2mm*": "HOSPA_desc-th25",
    }.items():
        shutil.copyfile(next(source.glob(pattern)), f"{prefix}_res-02_atlas-{name}_dseg.nii.gz")
    schaefer = load_atlas("Schaefer100")
    assert len(schaefer.regions) == 100 and schaefer.networks[0] == "VisCent"
    is_left = np.array(["_LH_" in region for region in schaefer.regions])
    np.testing.assert_array_equal(schaefer.coordinates[:, 0] < 0, is_left)
    assert "resampled" in schaefer.note(DEFAULT_SPACE)
    assert name_places([(0, 58, -10)], ["HarvardOxford"], DEFAULT_SPACE) == ["Frontal Pole"]
    thalamus = name_places([(-12, -20, 8)], ["HarvardOxfordSubcortical"], DEFAULT_SPACE)
    assert thalamus == ["Left Thalamus"]
