"""The array script and the SLURM plugin on a real Slurm, as `make test-cluster` runs them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from boldsift.simulation import simulate_parcel_study
from tests.shipping.engines import images
from tests.shipping.loopback_slurm import (
    ask,
    jobs,
    running_slurm,
    wait_for_an_empty_queue,
    wait_until,
)
from tests.shipping.small_study import GROUP, LEVELS, PARTICIPANT, assert_same_results

pytestmark = pytest.mark.cluster
SCRIPT = Path(__file__).parents[2] / "containers/slurm_array.sh"


@pytest.fixture(scope="module", autouse=True)
def slurm(open_folder):
    with running_slurm(open_folder / "slurm"):
        yield


@pytest.fixture
def new_jobs():
    """List the jobs that this test has submitted."""
    earlier = len(jobs())
    return lambda: jobs()[earlier:]


@pytest.fixture
def parcels(tmp_path):
    simulate_parcel_study(tmp_path / "bids", 2)
    return tmp_path / "bids"


def run_array(bids_dir, output_dir, *words, **variables):
    """Submit a study, wait for it, and return the folder of its logs."""
    variables |= dict.fromkeys(("PARTICIPANT_JOB", "GROUP_JOB"), "--cpus-per-task=1 --mem=3G")
    variables["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    subprocess.run([SCRIPT, bids_dir, output_dir, *words], env=os.environ | variables, check=True)
    wait_for_an_empty_queue()
    (logs,) = output_dir.glob("logs/slurm-*")
    return logs


def plugin_options(folder, sbatch_args=""):
    arguments = f"poll_sleep_duration: 1, job_finished_timeout: 2, sbatch_args: '{sbatch_args}'"
    (folder / "plugin.yml").write_text(f"plugin: SLURM\nplugin_args: {{{arguments}}}")
    return ["--use-plugin", folder / "plugin.yml"]


def test_an_array_gives_the_local_results(study, local_results, tmp_path, new_jobs):
    logs = run_array(study, tmp_path / "out", *PARTICIPANT, "--", *GROUP)
    assert [job["JobState"] for job in new_jobs()] == ["COMPLETED"] * 7
    assert (logs / "missing.txt").read_text() == ""
    assert_same_results(tmp_path / "out", local_results)


def test_the_group_job_follows_a_failure_and_names_it(parcels, tmp_path):
    for table in parcels.glob("sub-03/**/*timeseries.tsv"):
        table.unlink()
        table.symlink_to("not-downloaded")
    output_dir = tmp_path / "with a space"
    logs = run_array(parcels, output_dir, ARRAY_SIZE="3")
    assert (logs / "missing.txt").read_text() == "03\n"
    assert "out of time: sub-03\n" in (logs / "group.log").read_text()
    people = pd.read_csv(output_dir / "group/main/participants.tsv", sep="\t", index_col=0)
    assert list(people.index[people["reason"].notna()]) == ["sub-03"]


def test_an_array_runs_the_sif(parcels, tmp_path):
    if not ((sif := images() / "boldsift.sif").exists() and shutil.which("apptainer")):
        pytest.skip("make singularity-image builds the image")
    variables = {"BOLDSIFT_IMAGE": str(sif), "APPTAINER_NO_PRIVS": "1"}
    logs = run_array(parcels, tmp_path / "out", PARTICIPANTS="sub-01 02", **variables)
    assert sorted(path.stem for path in logs.glob("*.done")) == ["sub-01", "sub-02"]
    assert (tmp_path / "out/group/main/report.html").exists()


def test_the_plugin_gives_the_local_results(boldsift, study, local_results, tmp_path, new_jobs):
    environment = {name: value for name, value in os.environ.items() if name != "LOGNAME"}
    for words in LEVELS:
        boldsift(study, tmp_path / "out", *words, *plugin_options(tmp_path), env=environment)
    assert_same_results(tmp_path / "out", local_results)
    names = {job["JobName"].partition(".")[0] for job in new_jobs()}
    assert {f"fold_{number}_fit_fold" for number in (1, 2, 3)} <= names


def test_each_job_asks_for_what_its_step_needs(boldsift, study, tmp_path, new_jobs):
    words = ["participant", "--participant-label", "01", "--anat-only", "--omp-nthreads", "2"]
    boldsift(study, tmp_path / "out", *words, *plugin_options(tmp_path))
    requests = [(job["NumCPUs"], job["MinMemoryNode"]) for job in new_jobs()]
    assert requests == [("2", "2.50G"), ("1", "1792M")]


def test_a_refused_job_is_explained(boldsift, parcels, tmp_path):
    options = plugin_options(tmp_path, "--partition=absent")
    done = boldsift(parcels, tmp_path / "out", "participant", *options, expect=1)
    assert "invalid partition" in done.stderr


@pytest.mark.parametrize("stopped", ["job", "command"])
def test_stopping_leaves_no_job_and_the_command_resumes(boldsift, parcels, tmp_path, stopped):
    words = [parcels, tmp_path / "out", "participant", "--participant-label", "01"]
    command = [sys.executable, "-m", "bidsapp", *words, *plugin_options(tmp_path, "--hold")]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wait_until(lambda: ask("squeue", "--noheader"), "the job")
        if stopped == "job":
            ask("scancel", "--partition=main")
        else:
            process.terminate()
        message = process.communicate()[1]
    assert process.returncode == {"job": 1, "command": 130}[stopped]
    assert "The same command resumes" in message
    assert ask("squeue", "--noheader") == ""
    boldsift(*words, *plugin_options(tmp_path))
    assert (tmp_path / "out/sub-01.html").exists()
