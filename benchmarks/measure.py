"""What every benchmark shares: its data, a clock, and one way to print a result."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path


def real_data() -> Path:
    """The folder of public data."""
    return Path(os.environ["BOLDSIFT_TEST_DATA"]).resolve()


def peer_program(name: str) -> str:
    """A program of the peers' own environment, such as ``python`` or ``niimath``."""
    return str(Path(os.environ.get("BOLDSIFT_PEERS", ".venv-peers")).absolute() / "bin" / name)


def own_program(name: str = "boldsift") -> str:
    """A program of the environment that runs the benchmark."""
    return str(Path(sys.executable).with_name(name))


def best_seconds(job: Callable[[], object], repeats: int = 3) -> float:
    """The shortest of several runs, which leaves out compilation and cold caches."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def run_command(command: Sequence[object]) -> tuple[float, float]:
    """Run a command; return its seconds and the peak GB of all its processes together."""
    import psutil

    start = time.perf_counter()
    process = psutil.Popen([str(word) for word in command], stdout=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        try:
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_full_info().pss for member in family))
            process.wait(0.25)
        except psutil.Error:
            continue
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return time.perf_counter() - start, peak / 1e9


def run_script(name: str, study: Path, out: Path) -> tuple[float, float]:
    """Run one of ``benchmarks.scripts``; return the seconds of its whole job, and its peak GB."""
    if name == "raw":
        script = Path(__file__).with_name("scripts") / "raw.py"
        return run_command([peer_program("python"), script, study, out])
    seconds, peak = run_command([sys.executable, "-m", "benchmarks.scripts", name, study, out])
    return seconds + float((out / "spared").read_text()), peak


def show(job: str, result: str) -> None:
    """Print one row of a Markdown table."""
    print(f"| {job} | {result} |", flush=True)


def compare(job: str, seconds: float, peer: str, peer_seconds: float) -> None:
    """Print our time beside a peer's."""
    show(job, f"{seconds:.3g} s; {peer} {peer_seconds:.3g} s; {peer_seconds / seconds:.1f}x")


def race(job: str, ours: Callable[[], object], peer: str, peer_seconds: float) -> None:
    """Print our first call, which compiles what is new, and the best later one beside a peer."""
    first = best_seconds(ours, 1)
    later = best_seconds(ours, 1 if first > 3 else 5)
    ratio = f"{peer} {peer_seconds:.3g} s; {peer_seconds / later:.1f}x"
    show(job, f"{first:.3g}, then {later:.3g} s; {ratio}")
