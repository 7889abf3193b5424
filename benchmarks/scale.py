"""Time and memory at the usual size of a study, and at ten times it."""

import os
import shutil
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.inputs import write_maps
from benchmarks.measure import own_program, real_data, run_command, show
from boldsift.dataset.images import load_image, save_volumes


def write_long_run(folder: Path, n_volumes: int) -> None:
    """Play studyforrest's run forwards and backwards, with new noise, to the wanted length."""
    shutil.copytree(real_data() / "studyforrest", folder, copy_function=shutil.copyfile)
    (path,) = folder.rglob("*_bold.nii.gz")
    path.parent.chmod(0o755)
    run, random = load_image(path), np.random.default_rng(0)
    order = np.pad(np.arange(run.data.shape[3]), (0, n_volumes), "reflect")[:n_volumes]
    noise = 0.005 * run.data.mean()
    volumes = (run.data[..., t] + noise * random.random(run.grid.shape, "f4") for t in order)
    path.unlink()
    save_volumes(path.with_suffix(""), volumes, run.grid, n_volumes, 2.0)


def main() -> None:
    """Run the participant level with its defaults, and the group level with ten folds."""
    for n_volumes in (240, 2400):
        with tempfile.TemporaryDirectory() as scratch:
            write_long_run(bids := Path(scratch, "bids"), n_volumes)
            seconds, peak = run_command([own_program(), bids, Path(scratch, "out"), "participant"])
        show(f"A raw run of {n_volumes:,} volumes", f"{seconds:.0f} s, {peak:.2f} GB")
    for n_people in (150, 1500):
        with tempfile.TemporaryDirectory() as scratch:
            n_voxels = write_maps(bids := Path(scratch, "bids"), n_people)
            out = shutil.copytree(bids, Path(scratch, "out"), copy_function=os.link)
            question = ["group", "--target", "group", "--cv", "10x1"]
            seconds, peak = run_command([own_program(), bids, out, *question])
        job = f"{n_people:,} maps of {n_voxels:,} voxels, 10 folds, 1,000 permutations"
        show(job, f"{seconds:.0f} s, {peak:.2f} GB")


if __name__ == "__main__":
    main()
