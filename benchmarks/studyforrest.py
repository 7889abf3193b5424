"""One participant from raw scans to the report, beside the script that a Python user writes."""

import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.interfaces import interfaces
from benchmarks.measure import compare, real_data, run_command, run_script, show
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
    """Time a first and a later run in each interface, reruns, further runs, and the script."""
    study = real_data() / "studyforrest"
    programs, times = interfaces(folder, [study]), {}

    def timed(job: str, output: str, *more: str, bids: Path = study, by: str = "pip") -> None:
        times[job], peak = run_command([*programs[by], bids, folder / output, *OPTIONS, *more])
        # A Docker container's processes are no children of the command, so they go unseen.
        show(job, f"{times[job]:.1f} s" + f", {peak:.2f} GB" * (by != "Docker"))

    for name in programs:
        timed(f"{name}, first", f"first-{name}", by=name)
        timed(f"{name}, later", name, by=name)
        show("z at the four areas", ", ".join(f"{z:.1f}" for z in peak_heights(folder / name)))
    whole_runs = dict(times)
    timed("Rerun with nothing changed", "pip")
    timed("Rerun with another contrast", "pip", "--contrast", "bodies=body - scramble")
    timed("Four runs", "four", bids=with_more_runs(study, folder / "bids", 4))
    further = (times["Four runs"] - times["pip, later"]) / 3
    show("Each further run", f"{further:.1f} s, {further / times['pip, later']:.0%} of the first")
    if "--no-peer" not in sys.argv:
        seconds, peak = run_script("raw", study, folder / "script")
        show("The ANTsPy, nilearn and networkx script", f"{seconds:.0f} s, {peak:.2f} GB")
        for job, own in whole_runs.items():
            compare(job, own, "the script", seconds)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
