"""Raw studies as people really have them."""

import json
import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from boldsift.simulation import Task, simulate_raw_study
from tests.small_files import only, put, results_in, voxels

OPTIONS = ["participant", "--resolution", "6", "--features", "glm", "reho", "connectivity"]
SAGITTAL = [[2, -1], [0, -1], [1, 1]]


def copy_person(bids, label, session=None):
    """Copy the first person's files under another name, and return their new folder."""
    folder = bids / f"sub-{label}" / (f"ses-{session}" if session else "")
    prefix = f"sub-{label}" + (f"_ses-{session}" if session else "")
    for path in (bids / "sub-01").rglob("*.*"):
        (folder / path.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / path.parent.name / path.name.replace("sub-01", prefix))
    return folder


def rewrite(folder, pattern, change):
    path = only(folder, pattern)
    image = nib.load(path)
    image = change(nib.Nifti1Image(image.get_fdata(dtype="f4"), image.affine))
    image.header.set_xyzt_units("mm", "msec")
    image.header["pixdim"][4] = 3000
    path.unlink()
    nib.save(image, path.with_suffix(""))


def scaled(image):
    image.set_data_dtype(np.int16)
    return image


def with_fourth_axis_and_nan(image):
    data = image.get_fdata()
    data[0, 0, :2] = np.nan
    return nib.Nifti2Image(data[..., None], image.affine)


def with_dummy_scans(image):
    data = image.get_fdata()
    data[..., :3] *= [1.6, 1.35, 1.2]
    return nib.Nifti1Image(data, image.affine)


@pytest.fixture(scope="module")
def study(boldsift, tmp_path_factory):
    """One person's scans, saved in one awkward way after another."""
    folder = tmp_path_factory.mktemp("raw")
    truth = simulate_raw_study(bids := folder / "bids", (1, 0), task=Task(response=3))
    turned = copy_person(bids, "turned")
    rewrite(turned, "*T1w.nii.gz", lambda image: image.as_reoriented([[0, -1], [1, 1], [2, 1]]))
    rewrite(turned, "*bold.nii.gz", lambda image: image.as_reoriented(SAGITTAL))
    sidecar = only(turned, "*bold.json")
    put(sidecar, json.loads(sidecar.read_text()) | {"SliceEncodingDirection": "j"})
    typed = copy_person(bids, "typed")
    rewrite(typed, "*T1w.nii.gz", with_fourth_axis_and_nan)
    rewrite(typed, "*bold.nii.gz", scaled)
    rewrite(copy_person(bids, "dummies"), "*bold.nii.gz", with_dummy_scans)
    shutil.rmtree(copy_person(bids, "noT1w") / "anat")
    visits = [
        copy_person(bids, "visits", session) for session in ("a", "b", "cut", "short", "brief")
    ]
    cut = only(visits[2], "*bold.nii.gz")
    cut.write_bytes(cut.read_bytes()[:300_000])
    rewrite(visits[3], "*bold.nii.gz", lambda image: image.slicer[..., :2])
    rewrite(visits[4], "*bold.nii.gz", lambda image: image.slicer[..., :60])
    for visit in visits[2:]:
        shutil.rmtree(visit / "anat")
    done = boldsift(bids, folder / "out", *OPTIONS)
    return folder / "out", truth, done


def likeness(out, label, pattern):
    first, second = (voxels(only(out / name, pattern)) for name in ("sub-01", label))
    both = (first != 0) & (second != 0)
    return np.corrcoef(first[both], second[both])[0, 1]


@pytest.mark.parametrize("label", ["sub-turned", "sub-typed"])
def test_how_a_scan_is_stored_changes_nothing(study, label):
    out = study[0]
    for pattern in ("*face_stat-z_statmap.nii.gz", "*reho_boldmap.nii.gz"):
        assert likeness(out, label, pattern) > 0.995
    bold = nib.load(only(out / label, "*preproc_bold.nii.gz"))
    assert (bold.header.get_zooms()[3], bold.header.get_xyzt_units()[1]) == (3, "sec")
    assert (
        bold.get_data_dtype()
        == nib.load(only(out / "sub-01", "*preproc_bold.nii.gz")).get_data_dtype()
    )


@pytest.mark.parametrize("label", ["sub-01", "sub-turned", "sub-noT1w", "sub-dummies"])
def test_a_left_effect_comes_back_on_the_left(study, label):
    out, truth, _ = study
    z = nib.load(only(out / label, "*face_stat-z_statmap.nii.gz"))
    left = np.array(truth.places["activation"])
    points = nib.affines.apply_affine(z.affine, np.argwhere(np.ones(z.shape)))
    planted, mirrored = (
        z.get_fdata().ravel()[np.linalg.norm(points - place, axis=1) <= 10].max()
        for place in (left, left * [-1, 1, 1])
    )
    assert planted > 5 > 4 > mirrored


def test_volumes_before_the_steady_state_are_flagged_and_kept(study):
    folder = study[0] / "sub-dummies"
    confounds = pd.read_csv(only(folder, "*confounds_timeseries.tsv"), sep="\t")
    assert list(np.flatnonzero(confounds.filter(like="non_steady").sum(axis=1))) == [0, 1, 2]
    assert nib.load(only(folder, "*preproc_bold.nii.gz")).shape[3] == len(confounds) == 120
    assert likeness(study[0], "sub-dummies", "*face_stat-z_statmap.nii.gz") > 0.9


def test_the_number_of_cpus_changes_no_byte(boldsift, study, tmp_path):
    for count in (1, 3):
        flags = "--participant-label", "01", "--nprocs", count
        boldsift(study[1].folder, tmp_path / str(count), *OPTIONS, *flags)
    assert results_in(tmp_path / "1") == results_in(tmp_path / "3")


def test_a_person_with_a_t1w_and_no_usable_run_has_failed(boldsift, study, tmp_path):
    bids = shutil.copytree(study[1].folder, tmp_path / "bids")
    rewrite(bids / "sub-01", "*bold.nii.gz", lambda image: image.slicer[..., :2])
    done = boldsift(bids, tmp_path / "out", *OPTIONS, "--participant-label", "01", expect=65)
    assert "sub-01: Nothing could be processed" in done.stderr


def test_without_a_t1w_the_report_says_so(study):
    assert "no T1w" in (study[0] / "sub-noT1w.html").read_text()


def test_bad_runs_are_left_out_with_reasons_and_the_rest_go_on(study):
    out, _, done = study
    folder = out / "sub-visits"
    assert [path.parts[-3] for path in sorted(folder.rglob("*reho*.gz"))] == ["ses-a", "ses-b"]
    assert only(folder / "ses-brief", "*face_stat-z_statmap.nii.gz")
    assert only(folder / "func", "*face_stat-z_statmap.nii.gz")
    page = (out / "sub-visits.html").read_text()
    for reason in ("cut short", "too few volumes", "degrees of freedom"):
        assert reason in page
        assert reason in done.stderr
