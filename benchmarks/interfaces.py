"""The ways to call the command: a plain install, and each image if it is built."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.measure import own_program
from tests.shipping.engines import images, podman


def plain_install(scratch: Path) -> list[str]:
    """The command as pip leaves it: its first run compiles the kernels that it needs."""
    return ["env", f"NUMBA_CACHE_DIR={tempfile.mkdtemp(dir=scratch)}", own_program()]


def interfaces(scratch: Path, inputs: Sequence[Path] = ()) -> dict[str, list[str]]:
    """Give each one's first words. Images can write ``scratch`` and read ``inputs``."""
    found = {"pip": plain_install(scratch)}
    mounts = [f"{scratch}:{scratch}", *(f"{folder}:{folder}:ro" for folder in inputs)]
    if (images() / "docker.id").exists():
        volumes = (f"--volume={mount}" for mount in mounts)
        found["Docker"] = podman("--read-only", f"--user={os.getuid()}", *volumes)
    if (sif := images() / "boldsift.sif").exists():
        start = ["apptainer", "run", "--no-privs", "--cleanenv"]
        found["Singularity"] = [*start, "-B", ",".join(mounts), str(sif)]
    return found
