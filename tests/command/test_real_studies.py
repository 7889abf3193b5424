"""Public data through the command, judged by published facts and by other tools."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn.glm.first_level import first_level_from_bids
from nilearn.interfaces.fmriprep import load_confounds

from benchmarks.studies import PLACES, assert_peaks, primary_score, write_abide
from tests.browser import open_offline
from tests.small_files import only


@pytest.fixture(scope="module")
def studyforrest(boldsift, real_data, tmp_path_factory):
    out = tmp_path_factory.mktemp("studyforrest")
    boldsift(real_data / "studyforrest", out, "participant", "--contrast", PLACES)
    return out


def test_the_place_and_face_areas_are_found_from_raw_data(studyforrest):
    assert_peaks(studyforrest)


def test_the_expected_files_are_written(studyforrest):
    space, run = "space-MNI152NLin2009aSym", "func/sub-02_task-oneback_run-1"
    expected = [
        "anat/sub-02_desc-brain_mask.nii.gz",
        f"anat/sub-02_{space}_desc-preproc_T1w.nii.gz",
        *(f"anat/sub-02_label-{tissue}_probseg.nii.gz" for tissue in ("GM", "WM", "CSF")),
        "anat/sub-02_from-T1w_to-MNI152NLin2009aSym_mode-image_xfm.h5",
        "anat/sub-02_from-MNI152NLin2009aSym_to-T1w_mode-image_xfm.h5",
        f"{run}_{space}_desc-preproc_bold.nii.gz",
        f"{run}_{space}_desc-brain_mask.nii.gz",
        *(f"{run}_desc-confounds_timeseries.{kind}" for kind in ("tsv", "json")),
        *(
            f"{run}_{space}_contrast-places_stat-{stat}_statmap.nii.gz"
            for stat in ("effect", "variance", "t", "z")
        ),
        *(f"{run}_{space}_stat-{stat}_boldmap.nii.gz" for stat in ("reho", "alff", "falff")),
        *(
            f"{run}_{space}_atlas-Seitzman300_stat-{ending}.tsv"
            for ending in ("mean_timeseries", "pearsoncorrelation_relmat", "graph_metrics")
        ),
        "log/settings.toml",
    ]
    assert [name for name in expected if not (studyforrest / "sub-02" / name).exists()] == []


def test_nilearn_reads_the_outputs(studyforrest, real_data):
    bold = only(studyforrest, "*preproc_bold.nii.gz")
    strategy = ("motion", "wm_csf", "global_signal", "high_pass", "compcor", "scrub")
    confounds, _ = load_confounds(str(bold), strategy, compcor="anat_separated", n_compcor=5)
    assert len(confounds) == 156
    assert confounds.filter(like="comp_cor").shape[1] == 10
    models, images, events, _ = first_level_from_bids(
        real_data / "studyforrest",
        "oneback",
        "MNI152NLin2009aSym",
        derivatives_folder=str(studyforrest),
        slice_time_ref=None,
    )
    assert (images, models[0].t_r) == ([[str(bold)]], 2)
    assert models[0].slice_time_ref == pytest.approx(0.486, abs=0.01)
    assert "house" in set(events[0][0]["trial_type"])


def test_the_bids_validator_passes_the_outputs(studyforrest):
    validator = Path(sys.executable).with_name("bids-validator-deno")
    done = subprocess.run([validator, studyforrest, "--json"], capture_output=True, text=True)
    issues = json.loads(done.stdout)["issues"]["issues"]
    assert [issue for issue in issues if issue["severity"] == "error"] == []


def test_the_participants_report_opens_offline(studyforrest):
    page = open_offline(studyforrest / "sub-02.html")
    assert len(page["pictures"]) >= 10
    assert all(width > 200 for width in page["pictures"])
    assert {"Anatomy", "Registration", "Motion and signal", "Connectivity"} <= set(page["titles"])


@pytest.mark.slow
def test_the_areas_are_found_without_the_t1w(boldsift, real_data, tmp_path):
    bids = shutil.copytree(
        real_data / "studyforrest", tmp_path / "bids", ignore=shutil.ignore_patterns("anat")
    )
    boldsift(bids, tmp_path / "out", "participant", "--contrast", PLACES, "--features", "glm")
    assert_peaks(tmp_path / "out")


def test_a_siemens_run_with_no_t1w_reaches_the_template(boldsift, real_data, tmp_path):
    boldsift(real_data / "opennft", tmp_path, "participant")
    assert json.loads(only(tmp_path, "*quality.json").read_text())["Metrics"]["coverage"] > 0.7
    assert nib.load(only(tmp_path, "*preproc_bold.nii.gz")).shape[3] == 80


def test_abide_is_classified_and_shuffled_labels_are_not(boldsift, real_data, tmp_path):
    bids, out = write_abide(real_data / "abide", tmp_path / "bids"), tmp_path / "out"
    boldsift(bids, out, "participant")
    question = ["group", "--target", "diagnosis", "--classes", "autism", "control"]
    quick = ["--cv", "10x1", "--permutations", "0"]
    boldsift(bids, out, *question, *quick, "--site", "site")
    assert primary_score(out, "auc") >= 0.74
    assert pd.read_csv(out / "group/main/participants.tsv", sep="\t")["included"].sum() == 1102

    people = pd.read_csv(bids / "participants.tsv", sep="\t")
    people["diagnosis"] = np.random.default_rng(0).permutation(people["diagnosis"])
    people.to_csv(bids / "participants.tsv", sep="\t", index=False, na_rep="n/a")
    boldsift(bids, out, *question, "--cv", "3x1", "--permutations", "0")
    assert primary_score(out, "auc") == pytest.approx(0.5, abs=0.06)


@pytest.mark.slow
def test_abide_with_nothing_but_the_target(boldsift, real_data, tmp_path):
    bids, out = write_abide(real_data / "abide", tmp_path / "bids"), tmp_path / "out"
    boldsift(bids, out, "participant")
    boldsift(bids, out, "group", "--target", "diagnosis", "--classes", "autism", "control")
    assert primary_score(out, "auc") >= 0.70
