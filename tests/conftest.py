import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data. CI must have it: there, a skip would hide the real-data tests."""
    folder = os.environ.get("BOLDSIFT_TEST_DATA")
    if folder and Path(folder).is_dir():
        return Path(folder).resolve()
    if os.environ.get("BOLDSIFT_REQUIRE_TEST_DATA"):
        pytest.fail(f"BOLDSIFT_TEST_DATA is not a folder: {folder}")
    pytest.skip("set BOLDSIFT_TEST_DATA to run the real-data tests")


@pytest.fixture(autouse=True, scope="session")
def one_blas_thread():
    """Hold BLAS as the command does, so that rounding does not depend on the machine's CPUs."""
    import scipy.linalg  # noqa: F401 (it brings a BLAS of its own)

    threadpool_limits({"blas": 1})


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    """Make every look-up of a host fail as it does on a machine with no network."""

    def refuse(*arguments, **keywords):
        raise socket.gaierror("tests have no network")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)


@pytest.fixture(scope="session")
def boldsift():
    """Run the command as a user does, and check its exit code."""

    def run(*words, expect=0, **keywords):
        command = [sys.executable, "-m", "bidsapp", *map(str, words)]
        done = subprocess.run(command, capture_output=True, text=True, **keywords)
        assert done.returncode == expect, done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run
