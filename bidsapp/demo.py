"""The ``boldsift-demo`` command: simulate a raw study, and run both levels on it."""

import argparse
import shlex
import shutil
import sys
from collections.abc import Sequence

from bidsapp.main import main as boldsift
from bidsapp.parser import Parser, full_path
from boldsift.errors import BoldsiftError, UsageError

_MARK = "boldsift.simulation"


def _group_size(text: str) -> int:
    if not (text.isdecimal() and 4 <= int(text) <= 500):
        raise argparse.ArgumentTypeError("give a whole number from 4 to 500")
    return int(text)


def _parser() -> Parser:
    parser = Parser(
        prog="boldsift-demo",
        description="Simulate a small raw study of patients and controls, and analyse it.",
    )
    add = parser.add_argument
    add("folder", metavar="DIR", type=full_path, help="Where the study and its results go.")
    add("--effect", type=float, default=1.0, help="Size of the planted effect; 0 plants none.")
    add("--people", type=_group_size, default=12, metavar="N", help="In each group.")
    add("--random-seed", type=int, default=0, metavar="N", help="Seed of the simulation.")
    add("--simulate-only", action="store_true", help="Write the study, and stop.")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the demo, and return the exit code."""
    arguments = _parser().parse_args(argv)
    from boldsift.simulation import simulate_raw_study

    study, results = arguments.folder / "simulated-study", arguments.folder / "results"
    description = study / "dataset_description.json"
    print("This data is simulated: nobody was scanned, and the group difference is planted.")
    print(f"Simulating {2 * arguments.people} people in {study}", flush=True)
    try:
        if description.exists():
            if _MARK not in description.read_text("utf-8"):
                raise UsageError(f"{study} holds a dataset that is not simulated. Choose another.")
            shutil.rmtree(study)
        simulate_raw_study(study, arguments.people, arguments.effect, abs(arguments.random_seed))
    except BoldsiftError as error:
        print(f"boldsift-demo: error: {error}", file=sys.stderr)
        return error.exit_code
    if arguments.simulate_only:
        return 0
    for words in (
        ["participant", "--resolution", "5"],
        ["group", "--target", "group", "--classes", "patient", "control"],
    ):
        command = [str(study), str(results), *words]
        print(f"$ boldsift {shlex.join(command)}", flush=True)
        if exit_code := boldsift(command):
            return exit_code
    return 0
