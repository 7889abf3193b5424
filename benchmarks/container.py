"""The studyforrest participant in each image, beside the plain install.

`make docker-image singularity-image` builds the images. An image keeps nothing between runs, so
its first run differs from later ones only by the disk's cache.
"""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.measure import own_program, real_data, run_command, show
from benchmarks.studies import peak_heights
from benchmarks.studyforrest import OPTIONS
from boldsift.caches import CPU_TARGETS, cpu_target, target_variables
from tests.shipping.engines import images, podman


def main(folder: Path) -> None:
    """Time a first and a later run of each, and of the plain install on the images' CPU targets."""
    study = real_data() / "studyforrest"

    def time_twice(job: str, command: Sequence[object]) -> None:
        outputs = [Path(tempfile.mkdtemp(dir=folder)) for _ in range(2)]
        cold, warm = (run_command([*command, study, output, *OPTIONS])[0] for output in outputs)
        peaks = ", ".join(f"{z:.2f}" for z in peak_heights(outputs[0]))
        show(job, f"{cold:.1f} s at first, then {warm:.1f} s; z at the four areas {peaks}")

    def plain(variables: dict[str, str]) -> list[str]:
        return ["env", *(f"{name}={value}" for name, value in variables.items()), own_program()]

    time_twice("Plain install", plain({"NUMBA_CACHE_DIR": str(folder / "native")}))
    for target in list(CPU_TARGETS)[list(CPU_TARGETS).index(cpu_target()) :]:
        time_twice(f"The same, compiled for {target}", plain(target_variables(target, folder)))
    sif = images() / "boldsift.sif"
    if not (sif.exists() and (images() / "docker.id").exists()):
        show("The images", "not built")
        return
    mounts = [f"{study}:{study}:ro", f"{folder}:{folder}"]
    volumes = (f"--volume={mount}" for mount in mounts)
    time_twice("Docker image", podman("--read-only", f"--user={os.getuid()}", *volumes))
    time_twice("Singularity image", ["apptainer", "run", "--no-privs", "-B", ",".join(mounts), sif])
    show("Size of the .sif", f"{sif.stat().st_size / 1e9:.2f} GB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
