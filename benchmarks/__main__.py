"""Run every benchmark, or those named, each in a new process that has compiled nothing."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

_NOT_BENCHMARKS = ("measure", "studies", "inputs", "interfaces", "grid_search")


def main() -> int:
    """Print a Markdown table for each benchmark."""
    every = sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py"))
    failures = 0
    for name in sys.argv[1:] or [name for name in every if name not in _NOT_BENCHMARKS]:
        print(f"\n## {name}\n\n| job | result |\n|---|---|", flush=True)
        with tempfile.TemporaryDirectory() as kernels:
            command = [sys.executable, "-m", f"benchmarks.{name}"]
            done = subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": kernels})
        failures += done.returncode != 0
    return failures


if __name__ == "__main__":
    sys.exit(main())
