"""Time and memory at the usual size of a study, and at ten times it."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import own_program, real_data, run_command, show
from boldsift.dataset.derivatives import FeatureWriter
from boldsift.dataset.images import load_image, save_volumes
from boldsift.dataset.stored import RunRecord
from boldsift.dataset.tables import write_table
from boldsift.dataset.templates import template_grid, template_mask
from boldsift.settings import DEFAULT_SPACE, Settings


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


def write_cohort(bids: Path, out: Path, n_people: int) -> int:
    """Store a 3 mm map for each person, as the participant level does; return its voxels."""
    grid = template_grid(DEFAULT_SPACE, 3)
    mask, random = template_mask(DEFAULT_SPACE, grid), np.random.default_rng(0)
    labels = [f"{number:04}" for number in range(n_people)]
    for number, label in enumerate(labels):
        (bids / f"sub-{label}").mkdir(parents=True)
        record = RunRecord({"sub": label, "task": "rest", "space": DEFAULT_SPACE}, label)
        record.write(out)
        values = random.standard_normal(mask.sum(), "f4")
        values[:500] += 0.2 * (number % 2)
        writer = FeatureWriter(out, record.entities, {record.label: label}, {}, Settings())
        writer.map("reho", values, mask, grid, entities={"stat": "reho"})
    people = {"participant_id": labels, "group": np.resize(["control", "patient"], n_people)}
    write_table(bids / "participants.tsv", pd.DataFrame(people))
    return int(mask.sum())


def main() -> None:
    """Run the participant level with its defaults, and the group level with ten folds."""
    for n_volumes in (240, 2400):
        with tempfile.TemporaryDirectory() as scratch:
            write_long_run(bids := Path(scratch, "bids"), n_volumes)
            seconds, peak = run_command([own_program(), bids, Path(scratch, "out"), "participant"])
        show(f"A raw run of {n_volumes:,} volumes", f"{seconds:.0f} s, {peak:.2f} GB")
    for n_people in (150, 1500):
        with tempfile.TemporaryDirectory() as scratch:
            bids, out = Path(scratch, "bids"), Path(scratch, "out")
            n_voxels = write_cohort(bids, out, n_people)
            question = ["group", "--target", "group", "--cv", "10x1"]
            seconds, peak = run_command([own_program(), bids, out, *question])
        job = f"{n_people:,} maps of {n_voxels:,} voxels, 10 folds, 1,000 permutations"
        show(job, f"{seconds:.0f} s, {peak:.2f} GB")


if __name__ == "__main__":
    main()
