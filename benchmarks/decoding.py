"""Decoding of Haxby's eight categories, and of simulated people with and without an effect."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.haxby import ventral_temporal_blocks
from benchmarks.measure import own_program, real_data, run_command, show
from boldsift.settings import Settings
from boldsift.simulation import Task, simulate_preprocessed_study
from boldsift.validation import Family, Samples, evaluate, fit_fold, plan_problem

N_SHUFFLES, N_STUDIES = 20, 5
CONDITIONS = ("face", "house", "tool", "word")


def accuracy(scores: pd.DataFrame | Path, model: str = "primary") -> pd.Series:
    table = pd.read_csv(scores, sep="\t") if isinstance(scores, Path) else scores
    return table.set_index(["model", "metric"]).loc[model, "accuracy"]


def worded(row: pd.Series) -> str:
    p_value = "" if np.isnan(row["p_value"]) else f", p = {row['p_value']:.3f}"
    return f"{row['value']:.3f} ({row['ci_low']:.2f} to {row['ci_high']:.2f}){p_value}"


def haxby_slice(folder: Path) -> None:
    command = [own_program(), real_data() / "haxby/slice", folder, "participant", "--decode"]
    seconds, memory = run_command(command)
    scores = folder / "sub-1/decoding/scores.tsv"
    show("Haxby slice, `--decode`: accuracy, runs held out", worded(accuracy(scores)))
    show("The same: motion-only control", worded(accuracy(scores, "motion")))
    show("The same: whole command, 1,000 permutations", f"{seconds:.1f} s, {memory:.2f} GB")


def shuffled_slice(folder: Path) -> None:
    """Shuffle the events files, so that every step of the command sees the wrong labels."""
    source, random, scores = real_data() / "haxby/slice", np.random.default_rng(0), []
    for index in range(N_SHUFFLES):
        bids, output = folder / f"in{index}", folder / f"out{index}"
        shutil.copytree(source, bids, copy_function=shutil.copyfile)
        for path in sorted(bids.rglob("*_events.tsv")):
            events = pd.read_csv(path, sep="\t")
            events["trial_type"] = random.permutation(events["trial_type"].to_numpy())
            events.to_csv(path, sep="\t", index=False)
        run_command([own_program(), bids, output, "participant", "--decode", "--permutations", 0])
        scores.append(accuracy(output / "sub-1/decoding/scores.tsv")["value"])
    job = f"Haxby slice, {N_SHUFFLES} shuffles of the labels within runs (chance 0.125)"
    show(job, f"mean {np.mean(scores):.3f}, from {min(scores):.3f} to {max(scores):.3f}")


def ventral_temporal() -> None:
    blocks = ventral_temporal_blocks()
    classes, target = np.unique(blocks.y, return_inverse=True)
    samples = Samples(target, tuple(classes), blocks.runs, blocks.runs)
    families = [Family("block means", blocks.X.astype(np.float32), standardise=False)]
    problem = plan_problem(Settings(), samples, families, "choose", "run")
    results = [fit_fold(problem, index) for index in range(len(problem.folds))]
    scores = evaluate(problem, results).scores
    show("Haxby ventral temporal block means, default learner", worded(accuracy(scores)))


def hourani(folder: Path, effect: float) -> None:
    task = Task(conditions=CONDITIONS, response=1.5 * effect, pattern=effect)
    scores = []
    for seed in range(1 if effect else N_STUDIES):
        bids, out = folder / f"in{seed}", folder / f"out{seed}"
        simulate_preprocessed_study(bids, 3, effect, seed, task=task)
        for level in ("participant", "group"):
            run_command([own_program(), bids, out, level, "--recipe", "hourani"])
        scores.append(accuracy(out / "group/main/scores.tsv")["value"])
    job = f"`hourani`, 6 unseen simulated people, effect {effect:g} (chance 0.25)"
    show(job, f"mean {np.mean(scores):.3f} of {np.round(scores, 2).tolist()}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        haxby_slice(Path(folder, "slice"))
        shuffled_slice(Path(folder, "shuffled"))
        ventral_temporal()
        for effect in (1, 0):
            hourani(Path(folder, f"hourani{effect}"), effect)


if __name__ == "__main__":
    main()
