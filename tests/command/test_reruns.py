"""Reruns, kills, full disks and crowds never lose or mix results."""

import os
import resource
import shutil
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

from boldsift.dataset.images import load_image, save_image
from boldsift.dataset.volumes import Volume
from boldsift.simulation import Task, simulate_preprocessed_study
from tests.small_files import only, put, results_in, voxels

OPTIONS = ["participant", "--resolution", "10", "--features", "glm", "reho", "connectivity"]


@pytest.fixture(scope="module")
def study(boldsift, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reruns")
    simulate_preprocessed_study(folder / "bids", (2, 1), task=Task(), resolution=10)
    boldsift(folder / "bids", folder / "clean", *OPTIONS)
    return folder / "bids", results_in(folder / "clean")


def start(*words):
    command = [sys.executable, "-m", "bidsapp", *map(str, words)]
    return psutil.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True)


def wait_for(folder, pattern, process):
    while not any(folder.glob(pattern)):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)


def steps_run(done):
    return [line.split(": ")[-2] for line in done.stderr.splitlines() if line.endswith(": started")]


def test_only_what_a_change_touches_runs_again(boldsift, study, tmp_path):
    bids, out = shutil.copytree(study[0], tmp_path / "bids"), tmp_path / "out"
    command = [bids, out, *OPTIONS, "--participant-label", "01", "-v"]
    boldsift(*command, "--contrast", "c=face")
    effect = only(out, "*contrast-c_stat-effect*.gz")
    first = voxels(effect)
    assert not list((out / ".work").rglob("*.npy"))
    for path in bids.rglob("*.nii.gz"):
        path.touch()
    assert steps_run(boldsift(*command, "--contrast", "c=face", "--nprocs", "1")) == []
    changed = boldsift(*command, "--contrast", "c=-face")
    assert steps_run(changed) == ["fit glm", "report participant"]
    assert voxels(effect) == pytest.approx(-first, abs=1e-4)
    boldsift(*command, "--contrast", "c=face")
    assert voxels(effect) == pytest.approx(first, abs=1e-4)

    events = only(bids / "sub-01", "*events.tsv")
    original, times = events.read_text(), events.stat()
    put(events, original.replace("face", "temp").replace("house", "face").replace("temp", "house"))
    os.utime(events, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert "ingest run" not in steps_run(boldsift(*command, "--contrast", "c=face"))
    assert voxels(effect) != pytest.approx(first, abs=0.1)
    put(events, original)
    boldsift(*command, "--contrast", "c=face")
    assert voxels(effect) == pytest.approx(first, abs=1e-4)


def test_many_jobs_at_once_equal_one(study, tmp_path):
    bids, clean = study
    labels = ["01", "02", "03", "01"]
    jobs = [start(bids, tmp_path, *OPTIONS, "--participant-label", label) for label in labels]
    for job in jobs:
        assert job.wait() == 0, job.stderr.read()
    assert results_in(tmp_path) == clean


def test_a_killed_command_leaves_whole_files_and_resumes(boldsift, study, tmp_path):
    bids, clean = study
    process = start(bids, tmp_path, *OPTIONS)
    wait_for(tmp_path, "sub-*/func/sub-*.nii.gz", process)
    workers = process.children()
    process.kill()
    assert psutil.wait_procs(workers, 30, None)[1] == [] or all(
        worker.status() == psutil.STATUS_ZOMBIE for worker in workers if worker.is_running()
    )
    assert results_in(tmp_path).items() < clean.items()
    put(tmp_path / "sub-01/func/.partial-0.nii.gz", "cut short")
    boldsift(bids, tmp_path, *OPTIONS)
    assert results_in(tmp_path) == clean
    assert not list(tmp_path.rglob(".partial-*"))


def test_a_full_disk_is_named_and_loses_nothing(boldsift, study, tmp_path):
    def allow_small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    bids, clean = study
    done = boldsift(bids, tmp_path, *OPTIONS, expect=73, preexec_fn=allow_small_files)
    assert "Free some space" in done.stderr
    assert results_in(tmp_path).items() < clean.items()
    boldsift(bids, tmp_path, *OPTIONS)
    assert results_in(tmp_path) == clean


def test_a_killed_worker_ends_the_command_and_its_step_is_named(study, tmp_path):
    process = start(study[0], tmp_path, *OPTIONS, "--nprocs", "1")
    wait_for(tmp_path, ".work/sub-01/*/lock", process)
    process.children()[0].kill()
    assert process.wait(60) == 1
    assert "step 'sub-01" in process.stderr.read().splitlines()[-1]


def test_one_cpu_means_one_working_thread(study, tmp_path):
    process, seconds = start(study[0], tmp_path, *OPTIONS, "--nprocs", "1"), {}
    while process.poll() is None:
        try:
            for worker in process.children():
                seconds |= {thread.id: thread.user_time for thread in worker.threads()}
        except (psutil.Error, OSError):
            break
        time.sleep(0.02)
    assert process.wait() == 0
    assert sum(spent > 0.02 for spent in seconds.values()) == 1
    assert results_in(tmp_path) == study[1]


def test_one_failure_stops_nobody_else_and_comes_last(boldsift, study, tmp_path):
    bids = shutil.copytree(study[0], tmp_path / "bids")
    damaged = only(bids / "sub-02", "*preproc_bold.nii.gz")
    damaged.write_bytes(damaged.read_bytes()[:50_000])
    lines = boldsift(bids, tmp_path / "out", *OPTIONS, expect=65).stderr.splitlines()
    assert "cut short" in lines[-2]
    assert "sub-02" in lines[-1]
    others = {path: data for path, data in study[1].items() if path.parts[0] != "sub-02"}
    assert results_in(tmp_path / "out") == others


def test_missing_confounds_are_named_by_default_and_refused_if_asked_for(boldsift, study, tmp_path):
    bids, out = shutil.copytree(study[0], tmp_path / "bids"), tmp_path / "out"
    only(bids / "sub-01", "*confounds_timeseries.tsv").unlink()
    command = [bids, out, *OPTIONS, "--participant-label", "01"]
    assert "lacks the confounds" in boldsift(*command, "--denoise", "compcor", expect=64).stderr
    assert "No confounds were removed" in boldsift(*command).stderr
    boldsift(*command, "--config-file", out / "sub-01/log/settings.toml")


def test_nothing_is_written_beside_the_output(boldsift, study, tmp_path):
    bids = shutil.copytree(study[0], tmp_path / "étude 1")
    before = {path: path.stat().st_mtime_ns for path in bids.rglob("*")}
    environment = {"HOME": "/proc/absent", "PATH": os.environ["PATH"]}
    environment |= {name: value for name, value in os.environ.items() if "BLAS" in name}
    out = bids / "derivatives/boldsift"
    done = boldsift(bids, out, *OPTIONS, "--write-graph", env=environment, stdin=subprocess.DEVNULL)
    assert "\x1b" not in done.stderr
    assert results_in(out) == study[1]
    assert "fit_glm" in only(out, "*.dot").read_text()
    after = {p: p.stat().st_mtime_ns for p in bids.rglob("*") if "derivatives" not in p.parts}
    assert after == before


def test_an_edited_atlas_table_renames_the_regions(boldsift, study, tmp_path):
    mask = load_image(only(study[0] / "sub-01", "*brain_mask.nii.gz"))
    halves = mask.data * (1 + (np.arange(len(mask.data)) > len(mask.data) / 2))[:, None, None]
    atlas = save_image(tmp_path / "atlas-Sides_res-10_dseg.nii.gz", Volume(halves, mask.affine))
    options = ["--features", "connectivity", "--atlas", atlas, "--participant-label", "01"]
    for name in ("left", "west"):
        put(tmp_path / "atlas-Sides_dseg.tsv", f"index\tname\n1\t{name}\n2\tother\n")
        boldsift(study[0], tmp_path / "out", *OPTIONS[:3], *options)
        assert only(tmp_path / "out", "*relmat.tsv").read_text().startswith(f"Node\t{name}\tother")
