"""Compile every Numba kernel for each family of CPUs, and list the fonts, at build time.

Numba learns a kernel's types only when it is called. So a rehearsal calls them all on this CPU's
target, and the types that it met are then compiled for the other targets.
"""

import importlib
import os
import pickle
import pkgutil
import platform
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import boldsift
from boldsift.caches import CPU_TARGETS, PREBUILT, cpu_target, target_variables


def kernels() -> dict[str, Any]:
    """Find every kernel that is compiled on its own."""
    from numba.extending import is_jitted

    return {
        f"{value.__module__}:{value.__name__}": value
        for module in pkgutil.walk_packages(boldsift.__path__, "boldsift.")
        for value in vars(importlib.import_module(module.name)).values()
        if is_jitted(value) and value.targetoptions.get("inline") != "always"
    }


def record_types(path: Path) -> None:
    """Rehearse, and save the types of every kernel."""
    from rehearsal import rehearse

    rehearse(path.parent)
    types = {name: kernel.signatures for name, kernel in kernels().items()}
    if missed := [name for name, signatures in types.items() if not signatures]:
        sys.exit(f"containers/rehearsal.py must also call: {', '.join(missed)}")
    path.write_bytes(pickle.dumps(types))


def compile_types(path: Path) -> None:
    """Compile the saved types without running them, which this CPU may be unable to do."""
    types = pickle.loads(path.read_bytes())
    for name, kernel in kernels().items():
        for signature in types[name]:
            kernel.compile(signature)


def main() -> None:
    """Give each target a process, since Numba reads its target once."""
    own = cpu_target()
    others = set(CPU_TARGETS) - {own} if platform.machine() == "x86_64" else set()
    with tempfile.TemporaryDirectory() as scratch:
        for target in (own, *others):
            environment = os.environ | target_variables(target, PREBUILT / target)
            environment["MPLCONFIGDIR"] = str(PREBUILT / "matplotlib")
            command = [sys.executable, __file__, f"{scratch}/types.pickle"]
            subprocess.run(command, env=environment, check=True)


if __name__ == "__main__":
    if len(sys.argv) == 1:
        main()
    elif (saved := Path(sys.argv[1])).exists():
        compile_types(saved)
    else:
        record_types(saved)
