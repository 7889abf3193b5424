"""Every selector and learner by the command, in five folds with no permutations.

Most have no peer that installs. The ones that do are in ``selection`` and ``prediction``.
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.commands import Job, time_job
from benchmarks.inputs import INPUTS
from benchmarks.interfaces import plain_install
from benchmarks.measure import show
from boldsift.catalog.learners import LEARNERS
from boldsift.catalog.selectors import SELECTORS

QUESTION = "group --cv 5x1 --permutations 0"


def main(scratch: Path, size: str = "small") -> None:
    """Print a row for each. The large cohort, which an argument names, takes far longer."""
    source, program = INPUTS["maps"][size], plain_install(scratch)
    source.write(study := scratch / "maps")
    choices = [f"--target group --selector {name}" for name in SELECTORS] + [
        f"--target {'group' if entry.classifier else 'score'} --estimator {name}"
        for name, entry in LEARNERS.items()
    ]
    for options in choices:
        job = Job("maps", "", (f"{QUESTION} {options}",))
        show(f"`{options}`", f"{time_job(program, job, source, study):.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), *sys.argv[1:])
