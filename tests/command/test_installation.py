"""The package as users get it. These tests install from the package index that pip is set to."""

import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.studies import PLACES, assert_peaks, primary_score

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_outside_the_checkout_runs(real_data, tmp_path, source):
    def run(*words):
        subprocess.run(words, check=True, cwd=tmp_path)

    run(sys.executable, "-m", "venv", "environment")
    programs = tmp_path / "environment/bin"
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", "dist", ROOT)
        (package,) = tmp_path.glob("dist/*.whl")
    run(programs / "pip", "install", "--quiet", "--no-compile", package)
    run(
        programs / "boldsift",
        real_data / "studyforrest",
        "out",
        "participant",
        "--contrast",
        PLACES,
    )
    assert_peaks(tmp_path / "out")
    run(programs / "boldsift-demo", "demo")
    assert primary_score(tmp_path / "demo/results", "auc") > 0.9
