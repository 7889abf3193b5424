"""One participant from raw scans to the report, beside the script that a Python user writes."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import compare, own_program, peer_program, real_data, run_command, show
from benchmarks.studies import PLACES, peak_heights

OPTIONS = ["participant", "--contrast", PLACES, "--features", "glm", "connectivity", "graph"]


def with_more_runs(source: Path, folder: Path, n_runs: int) -> Path:
    """Copy the study, repeating its one run."""
    shutil.copytree(source, folder, copy_function=shutil.copyfile)
    (functional := folder / "sub-02/func").chmod(0o755)
    for path in list(functional.iterdir()):
        for run in range(2, n_runs + 1):
            shutil.copyfile(path, path.with_name(path.name.replace("run-1", f"run-{run}")))
    return folder


def main(folder: Path) -> None:
    """Time a first run that compiles, later runs, reruns, further runs, and the script."""
    study = real_data() / "studyforrest"

    def timed(job: str, output: str, *more: str, bids: Path = study) -> float:
        seconds, peak = run_command([own_program(), bids, folder / output, *OPTIONS, *more])
        show(job, f"{seconds:.1f} s, {peak:.2f} GB")
        return seconds

    os.environ["NUMBA_CACHE_DIR"] = str(folder / "kernels")
    cold = timed("First command after installing, which compiles", "cold")
    warm = timed("Later commands", "warm")
    show("z at the four areas", ", ".join(f"{z:.1f}" for z in peak_heights(folder / "warm")))
    timed("Rerun with nothing changed", "warm")
    timed("Rerun with another contrast", "warm", "--contrast", "bodies=body - scramble")
    timed("With the default features", "all", "--features", "reho", "alff", "falff")
    four = timed("Four runs", "four", bids=with_more_runs(study, folder / "bids", 4))
    further = (four - warm) / 3
    show("Each further run", f"{further:.1f} s, {further / warm:.0%} of the first")
    if "--no-peer" not in sys.argv:
        script = Path(__file__).with_name("reference_script.py")
        seconds, peak = run_command([peer_program("python"), script, study, folder / "peer"])
        show("The ANTsPy, nilearn and networkx script", f"{seconds:.0f} s, {peak:.2f} GB")
        compare("First command", cold, "the script", seconds)
        compare("Later commands", warm, "the script", seconds)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
