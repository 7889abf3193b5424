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

QUESTION = "group --target group --cv 5x1 --permutations 0"


def main(scratch: Path, size: str = "small") -> None:
    """Print a row for each. The large cohort, which an argument names, takes over an hour."""
    source, program = INPUTS["maps"][size], plain_install(scratch)
    source.write(study := scratch / "maps")
    for flag, names in (("--selector", SELECTORS), ("--estimator", LEARNERS)):
        for name in names:
            job = Job("maps", "", (f"{QUESTION} {flag} {name}",))
            show(f"`{flag} {name}`, {size}", f"{time_job(program, job, source, study):.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), *sys.argv[1:])
