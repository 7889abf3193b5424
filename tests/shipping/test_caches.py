"""Numba and Matplotlib on an install that cannot be written, for a user with no home."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import boldsift
from boldsift.caches import CPU_TARGETS, cpu_target

SCRIPT = """
from boldsift.networks.binary_paths import path_sums
import matplotlib.figure, numpy
path_sums(numpy.zeros((3, 3), numpy.int8))
print(len(path_sums.stats.cache_hits), path_sums.stats.cache_path)
"""


@pytest.fixture
def run_shut_in(tmp_path):
    """Run a kernel from a copy of the library. Files in the folders' places stop even root."""
    package = tmp_path / "site/boldsift"
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(boldsift.__file__).parent, package, ignore=ignored)
    for place in (package / "__pycache__", package / "networks/__pycache__", tmp_path / "home"):
        place.touch()
    (tmp_path / "tmp").mkdir()
    environment = {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path / "tmp")}

    def run(**variables):
        done = subprocess.run(
            [sys.executable, "-c", SCRIPT],
            cwd=package.parent,
            env=environment | variables,
            capture_output=True,
            text=True,
        )
        assert done.stderr == ""
        hits, folder = done.stdout.split()
        return int(hits), Path(folder)

    return run


def test_kernels_are_compiled_once(run_shut_in, tmp_path):
    assert [run_shut_in()[0] for _ in range(2)] == [0, 1]
    assert list(tmp_path.glob("tmp/boldsift-*/fonts/fontlist*"))


def test_the_users_own_folder_is_kept(run_shut_in, tmp_path):
    assert run_shut_in(NUMBA_CACHE_DIR=str(tmp_path / "own"))[1].parent == tmp_path / "own"


def test_a_folder_that_others_can_write_is_not_used(run_shut_in, tmp_path):
    (shared := tmp_path / f"tmp/boldsift-{os.getuid()}").mkdir()
    shared.chmod(0o777)
    run_shut_in()
    assert list(tmp_path.glob("tmp/**/*")) == [shared]


@pytest.mark.parametrize(
    ("line", "target"),
    [
        (f"flags\t: sse2 {' '.join(CPU_TARGETS['x86-64-v3'])}", "x86-64-v3"),
        ("flags\t: sse2 sse4_2 avx f16c xsave", "generic"),
        ("Features\t: fp asimd", "generic"),
    ],
)
def test_a_cpu_gets_only_code_that_it_can_run(tmp_path, line, target):
    (tmp_path / "cpuinfo").write_text(f"processor\t: 0\n{line}\n")
    assert cpu_target(tmp_path / "cpuinfo") == target
