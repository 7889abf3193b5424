"""Every feature by the command, in each interface, small and large, beside a user's script.

Arguments name the jobs to time, and may add ``small`` or ``large``.
"""

import os
import shlex
import shutil
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import tomli_w

from benchmarks.inputs import INPUTS, Input
from benchmarks.interfaces import interfaces
from benchmarks.measure import run_command, run_script, show
from benchmarks.scripts.group import SIZES
from benchmarks.studies import PLACES


@dataclass(frozen=True)
class Job:
    """The commands that give a feature, and the script that does the same."""

    input: str
    script: str
    commands: tuple[str, ...]
    config: dict = field(default_factory=dict)


def _participant(input: str, script: str, options: str) -> Job:
    return Job(input, script, (f"participant {options}",))


_PREDICT = "group --target group --cv 10x1 --permutations 0"
JOBS = {
    "raw": _participant("raw", "raw", f"--features glm connectivity graph --contrast '{PLACES}'"),
    "connectivity": _participant("rest", "rest:connectivity", "--features connectivity"),
    "reho": _participant("rest", "rest:reho", "--features reho"),
    "alff": _participant("rest", "rest:alff", "--features alff falff"),
    "seed": _participant("rest", "rest:seed", "--features seed"),
    "laam": _participant("rest", "rest:laam", "--features laam"),
    "graph": _participant("parcels", "networks:graph", "--features graph"),
    "modules": _participant("parcels", "networks:modules", "--features modules"),
    "glm": _participant("task", "task:glm", "--features glm --contrast d=face-house"),
    "decode": _participant("task", "task:decode_and_permute", "--decode"),
    "decode-only": _participant("task", "task:decode", "--decode --permutations 0"),
    "searchlight": _participant(
        "task", "task:searchlight", "--decode --permutations 0 --searchlight 6"
    ),
    "ica": Job(
        "task",
        "task:ica",
        ("participant --features ica", "group"),
        {"ica": {"n_components": 20, "n_restarts": 4}},
    ),
    "max-t": Job("maps", "group:maximum_t", ("group --formula group",)),
    "tfce": Job(
        "maps", "group:tfce", ("group --formula group",), {"statistics": {"correction": "tfce"}}
    ),
    "voxels": Job(
        "maps",
        "group:voxels",
        (f"{_PREDICT} --selector anova --estimator svm",),
        {"prediction": {"sizes": SIZES}},
    ),
    "connectomes": Job(
        "parcels", "group:connectomes", ("participant --features connectivity", _PREDICT)
    ),
}


def time_job(program: list[str], job: Job, source: Input, study: Path) -> float:
    """Run a job's commands into a new folder, and give their seconds."""
    with tempfile.TemporaryDirectory(dir=study.parent) as folder:
        out, config = Path(folder, "out"), Path(folder, "config.toml")
        config.write_text(tomli_w.dumps(job.config))
        if source.is_processed:
            shutil.copytree(study, out, copy_function=os.link)
        words = (shlex.split(f"{command} {source.options}") for command in job.commands)
        return sum(
            run_command([*program, study, out, *options, "--config-file", config])[0]
            for options in words
        )


def main(scratch: Path, chosen: list[str]) -> None:
    """Print a row for each job and size: the script, then a first and a later run of each."""
    sizes = [size for size in ("small", "large") if size in chosen] or ["small", "large"]
    for name in [name for name in chosen if name not in sizes] or JOBS:
        for size in sizes:
            job = JOBS[name]
            source, study = INPUTS[job.input][size], scratch / f"{job.input}-{size}"
            if not study.exists():
                source.write(study)
            script = run_script(job.script, study, Path(tempfile.mkdtemp(dir=scratch)))[0]
            cells = [f"script {script:.1f} s"]
            for interface, program in interfaces(scratch).items():
                first, later = (time_job(program, job, source, study) for _ in range(2))
                cells.append(f"{interface} {first:.1f}, then {later:.1f} s, {script / later:.1f}x")
            show(f"{name}, {size}", "; ".join(cells))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), sys.argv[1:])
