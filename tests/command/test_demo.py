import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest

from benchmarks.studies import primary_score
from boldsift.simulation.study import PLACES
from tests.browser import open_offline

DEMO = Path(sys.executable).with_name("boldsift-demo")


def test_the_demo_finds_its_planted_effect(tmp_path):
    done = subprocess.run([DEMO, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    group = tmp_path / "results/group/main"
    assert "simulated" in done.stdout
    assert str(group / "report.html") in done.stdout.splitlines()[-1]
    assert primary_score(tmp_path / "results", "auc") > 0.9
    assert primary_score(tmp_path / "results", "auc", "p_value") < 0.01
    t = nib.load(group / "maps/feature-alff_stat-t_statmap.nii.gz")
    peak = nib.affines.apply_affine(t.affine, np.unravel_index(t.get_fdata().argmax(), t.shape))
    assert np.linalg.norm(peak - PLACES["amplitude"]) < 20
    page = open_offline(group / "report.html")
    assert len(page["pictures"]) >= 10
    assert all(page["pictures"])


def test_too_few_people_are_refused_in_one_short_line(tmp_path):
    done = subprocess.run([DEMO, tmp_path, "--people", "2"], capture_output=True, text=True)
    assert done.returncode == 64
    assert "from 4 to 500" in done.stderr


@pytest.mark.slow
def test_the_demo_scores_chance_with_nothing_planted(tmp_path):
    subprocess.run([DEMO, tmp_path, "--effect", "0"], check=True)
    low, high = (primary_score(tmp_path / "results", "auc", end) for end in ("ci_low", "ci_high"))
    assert low < 0.5 < high
    assert primary_score(tmp_path / "results", "auc", "p_value") > 0.05
