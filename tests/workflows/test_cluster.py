"""--use-plugin, as far as it goes without a scheduler. tests/shipping runs a real Slurm."""

import os
import subprocess
import sys
import time

import psutil
import pytest

from boldsift.errors import UsageError
from boldsift.simulation import simulate_parcel_study, simulate_raw_study
from workflows.plugin_file import read_plugin_file

# Stand-ins for Grid Engine: qsub runs the job at once, and qstat lists it as ended.
GRID_ENGINE = {
    "qsub": """echo "$*" >> "$0.calls"; for script; do :; done; sh "$script" >&2
        echo "Your job $(wc -l < "$0.calls") (name) has been submitted" """,
    "qstat": """echo '<job_info>'; for id in $(seq $(cat "${0%stat}sub.calls" | wc -l)); do
        echo "<job_list state='zombie'><JB_job_number>$id</JB_job_number></job_list>"; done
        echo '</job_info>'""",
    "qdel": "",
}


@pytest.fixture(scope="module")
def study(boldsift, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    simulate_parcel_study(folder / "bids", 1)
    boldsift(folder / "bids", folder / "local", "participant")
    return folder


def words_for(study, folder, text):
    (folder / "plugin.yml").write_text(text)
    return [study / "bids", folder / "out", "participant", "--use-plugin", folder / "plugin.yml"]


def tables(output_dir):
    found = {path.name: path.read_text() for path in output_dir.glob("sub-*/func/*.tsv")}
    assert found
    return found


@pytest.fixture
def grid_engine(tmp_path):
    """An environment with the stand-ins, and no LOGNAME."""
    for name, script in GRID_ENGINE.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    return {name: value for name, value in environment.items() if name != "LOGNAME"}


@pytest.mark.parametrize("text", ["plugin: Linear\nplugin_args:", "plugin: MultiProc"])
def test_local_plugins_give_the_same_results(boldsift, study, tmp_path, text):
    boldsift(*words_for(study, tmp_path, text), "--mem-mb", "100")
    assert tables(tmp_path / "out") == tables(study / "local")


def test_sge_jobs_ask_for_memory_beside_the_users_options(boldsift, study, tmp_path, grid_engine):
    text = "plugin: SGE\nplugin_args: {qsub_args: -q short, poll_sleep_duration: 0.1}"
    boldsift(*words_for(study, tmp_path, text), env=grid_engine)
    assert tables(tmp_path / "out") == tables(study / "local")
    calls = (tmp_path / "qsub.calls").read_text().splitlines()
    assert [call.partition(" -o ")[0] for call in calls] == ["-q short -l mem_free=1792M"] * 2


def test_sge_memory_is_shared_among_slots(boldsift, tmp_path, grid_engine):
    simulate_raw_study(tmp_path / "bids", 1, n_volumes=10)
    (tmp_path / "qsub").write_text('#!/bin/sh\necho "no such queue: $*" >&2; exit 1')
    arguments = "parallel_environment: mp, memory_resource: h_rss, max_tries: 0"
    words = words_for(tmp_path, tmp_path, f"plugin: SGE\nplugin_args: {{{arguments}}}")
    done = boldsift(*words, "--anat-only", "--omp-nthreads", "4", env=grid_engine, expect=1)
    assert "no such queue: -pe mp 4 -l h_rss=640M" in done.stderr


def test_a_missing_scheduler_is_named(boldsift, study, tmp_path):
    words = words_for(study, tmp_path, "plugin: SLURM")
    assert "needs sbatch" in boldsift(*words, env={"PATH": str(tmp_path)}, expect=64).stderr


def test_a_work_folder_that_nipype_cannot_quote_is_refused(boldsift, study, tmp_path, grid_engine):
    words = [*words_for(study, tmp_path, "plugin: SGE"), "-w", tmp_path / "my work"]
    assert "--work-dir" in boldsift(*words, env=grid_engine, expect=64).stderr


def test_multiproc_notices_a_killed_worker(study, tmp_path):
    words = words_for(study, tmp_path, "plugin: MultiProc")
    command = [sys.executable, "-m", "bidsapp", *words]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not list(tmp_path.glob("out/.work/sub-*")):
            time.sleep(0.01)
        process.children()[0].kill()
        try:
            message = process.communicate(timeout=120)[1]
        except subprocess.TimeoutExpired:
            for member in (*process.children(), process):
                member.kill()
            raise
    assert process.returncode == 1
    assert "The same command resumes" in message
    assert "Traceback" not in message


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("plugin: [SLURM", "not valid YAML"),
        ("", "must name a plugin"),
        ("plugin_args: {}", "plugin in .*required"),
        ("plugin: Slurm", "'SLURM', 'SGE', 'MultiProc' or 'Linear'"),
        ("plugin: SLURMGraph", "returns before its jobs have run"),
        ("plugin: SLURM\nsbatch_args: --time=5", "sbatch_args in .*not permitted"),
        ("plugin: SLURM\nplugin_args: --time=5", "plugin_args in .*dictionary"),
        ("plugin: MultiProc\nplugin_args: {n_procs: 0}", "plugin_args.n_procs in"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, text, message):
    (tmp_path / "plugin.yml").write_text(text)
    with pytest.raises(UsageError, match=message):
        read_plugin_file(tmp_path / "plugin.yml")
