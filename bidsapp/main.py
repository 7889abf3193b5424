"""The ``boldsift`` command."""

import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bidsapp.parser import build_parser
from boldsift.errors import BoldsiftError
from boldsift.parallel import THREAD_VARIABLES

INTERRUPTED = 130
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def _run(bids_dir: Path, output_dir: Path, level: str, **flags: Any) -> int:
    # NumPy and the rest load here, after the help and the thread limit.
    from bidsapp.console import start_logging
    from bidsapp.folders import check_folders
    from boldsift.config import load_settings

    config_file = flags.pop("config_file", None)
    settings = load_settings(flags, config_file)
    start_logging(settings.verbose)
    check_folders(bids_dir, output_dir, settings)
    if level == "participant":
        from bidsapp.participant import run_participant_level

        return run_participant_level(bids_dir, output_dir, settings)
    from bidsapp.group import run_group_level

    return run_group_level(bids_dir, output_dir, settings)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one level, and return the exit code."""
    arguments = vars(build_parser().parse_args(argv))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Each step raises this to its own allowance.
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    # Imports leave half a million objects for the collector to walk, often and again at exit.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A pool's worker would take that exception for a failed task, and live on.
    os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
    try:
        return _run(**arguments)
    except BoldsiftError as error:
        if arguments.get("verbose"):
            sys.excepthook(type(error), error, error.__traceback__)
        print(f"boldsift: error: {error}", file=sys.stderr)
        return error.exit_code or 1
    except KeyboardInterrupt:
        print("boldsift: stopped. The same command resumes from here.", file=sys.stderr)
        return INTERRUPTED
