"""Kills at random moments, and many jobs at once, against an undisturbed run."""

import os
import random
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.measure import own_program, run_command, show
from boldsift.simulation import Task, simulate_raw_study
from tests.small_files import unpacked

N_KILLS = 20
N_JOBS = 8
PARTICIPANT = ["participant", "--resolution", "6"]
GROUP = ["group", "--target", "group", "--cv", "4x1", "--permutations", "99"]


def results(folder: Path) -> dict[Path, bytes]:
    """Every file under a final name."""
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    shown = [path for path in files if not any(part.startswith(".") for part in path.parts)]
    return {path: unpacked(folder / path) for path in shown}


def different(found: dict[Path, bytes], clean: dict[Path, bytes]) -> list[str]:
    """Name the files that an undisturbed run does not have, byte for byte."""
    return [path.name for path, content in found.items() if clean.get(path) != content]


def start(command: list[object]) -> subprocess.Popen:
    """Start a command in a process group of its own, as a scheduler does."""
    quiet = subprocess.DEVNULL
    return subprocess.Popen(list(map(str, command)), stdout=quiet, stderr=quiet, process_group=0)


def kill_repeatedly(command: list[object], n_kills: int, longest: float, clean: dict) -> str:
    """Kill a command again and again while it resumes, then let it finish."""
    moments, landed, damaged = random.Random(0), 0, 0
    out = Path(str(command[2]))
    while landed < n_kills:
        process = start(command)
        try:
            process.wait(moments.uniform(1, longest))
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            landed += 1
        else:
            shutil.rmtree(out / ".work")
        damaged += len(different(results(out), clean))
    run_command(command)
    return f"{damaged} damaged files seen, different at the end: {different(results(out), clean)}"


def main(folder: Path) -> None:
    """Compare every output, reports included, byte for byte."""
    simulate_raw_study(folder / "bids", N_JOBS // 2, task=Task())
    command = [own_program(), folder / "bids", out := folder / "out"]
    run_command([*command, *PARTICIPANT])
    people = results(out)
    run_command([*command, *GROUP])
    clean = results(out)

    shutil.rmtree(out)
    for level, n_kills in ((PARTICIPANT, N_KILLS), (GROUP, N_KILLS // 4)):
        outcome = kill_repeatedly([*command, *level], n_kills, 6, clean)
        show(f"{n_kills} kills of the {level[0]} level", outcome)
    show("Files after resuming", f"{len(results(out))} of {len(clean)}")

    shutil.rmtree(out)
    began = time.perf_counter()
    labels = [f"{number:02}" for number in range(1, N_JOBS + 1)]
    jobs = [
        start([*command, *PARTICIPANT, "--nprocs", 1, "--participant-label", x]) for x in labels
    ]
    n_failed = sum(job.wait() != 0 for job in jobs)
    show(
        f"{N_JOBS} jobs at once on one output and work folder",
        f"{n_failed} failed; {len(results(out))} of {len(people)} files, "
        f"{len(different(results(out), people))} differ; {time.perf_counter() - began:.0f} s",
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
