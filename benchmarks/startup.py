"""What a user waits for before any work: help, and planning a large study."""

import json
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import nibabel as nib
import numpy as np
from bids import BIDSLayout

from benchmarks.measure import best_seconds, compare, own_program, show
from boldsift.dataset.plan import plan_study
from boldsift.settings import Settings

N_PEOPLE = 1000


def write_study(folder: Path) -> None:
    """Give each person a T1w image and two task runs with sidecars and events."""
    images = {
        "T1w": nib.Nifti1Image(np.zeros((8, 8, 8), np.int16), np.eye(4)).to_bytes(),
        "bold": nib.Nifti1Image(np.zeros((2, 2, 2, 240), np.int16), np.eye(4)).to_bytes(),
    }
    events = "".join(f"{10 * trial}\t2\t{'ab'[trial % 2]}\n" for trial in range(40))
    (folder / "dataset_description.json").write_text('{"Name": "Large", "BIDSVersion": "1.10.0"}')
    for person in (f"sub-{number:04}" for number in range(N_PEOPLE)):
        for kind in ("anat", "func"):
            (folder / person / kind).mkdir(parents=True)
        (folder / person / "anat" / f"{person}_T1w.nii").write_bytes(images["T1w"])
        for run in (folder / person / "func" / f"{person}_task-a_run-{run}" for run in (1, 2)):
            Path(f"{run}_bold.nii").write_bytes(images["bold"])
            Path(f"{run}_bold.json").write_text(json.dumps({"RepetitionTime": 2}))
            Path(f"{run}_events.tsv").write_text(f"onset\tduration\ttrial_type\n{events}")


def main(folder: Path) -> None:
    """Time the help, the dry run, and the index beside pybids's."""

    def command(*words: object) -> partial:
        return partial(subprocess.run, [own_program(), *words], capture_output=True, check=True)

    for flag in ("--help", "--version"):
        show(f"`{flag}`", f"{best_seconds(command(flag)):.2f} s")
    (bids := folder / "bids").mkdir()
    write_study(bids)
    dry_run = command(bids, folder / "out", "participant", "--dry-run", "--contrast", "c=a-b")
    show(f"`--dry-run`, {N_PEOPLE:,} people with two runs", f"{best_seconds(dry_run, 1):.1f} s")
    ours = best_seconds(lambda: plan_study(bids, Settings()), 1)
    theirs = best_seconds(lambda: BIDSLayout(bids), 1)
    compare("Planning it, with headers and events read", ours, "pybids's index alone", theirs)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
