"""All of ABIDE through both levels of the command."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import own_program, real_data, run_command, show
from benchmarks.studies import primary_score, write_abide

QUESTION = ["group", "--classes", "autism", "control"]


def add_shuffled(path: Path) -> None:
    """Give ``participants.tsv`` a column of the diagnoses in a random order."""
    people = pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)
    shuffled = np.random.default_rng(0).permutation(people["diagnosis"].to_numpy())
    people.assign(shuffled=shuffled).to_csv(path, sep="\t", index=False)


def main(folder: Path) -> None:
    """Time each level, and give the primary score of each way of validating."""
    bids, out = write_abide(real_data() / "abide", folder / "bids"), folder / "out"
    add_shuffled(bids / "participants.tsv")
    for job in ("Participant level, 1,102 people", "The same again"):
        seconds, peak = run_command([own_program(), bids, out, "participant"])
        show(job, f"{seconds:.0f} s, {peak:.2f} GB")
    for options in (
        "--target diagnosis --site site --cv 10x1",
        "--target diagnosis --site site --cv site --permutations 0",
        "--target diagnosis --cv 10x1 --permutations 0",
        "--target shuffled --site site --cv 10x1",
    ):
        seconds, peak = run_command([own_program(), bids, out, *QUESTION, *options.split()])
        columns = "value", "ci_low", "ci_high", "p_value"
        auc, low, high, p = (primary_score(out, "auc", column) for column in columns)
        score = f"AUC {auc:.3f} ({low:.3f} to {high:.3f}), p = {p:.2g}"
        show(f"Group level, `{options}`", f"{seconds:.0f} s, {peak:.2f} GB; {score}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
