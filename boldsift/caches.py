"""Folders for Numba's kernels and Matplotlib's font list, wherever boldsift is installed.

Both libraries insist on a writable folder, even to read from. This module runs before either is
imported, and leaves alone whatever already works.
"""

import atexit
import os
import shutil
import stat
import sys
import tempfile
from pathlib import Path

PREBUILT = Path(sys.prefix, "share", "boldsift", "caches")
"""What an image's build compiled: a folder for each CPU target, and ``matplotlib``."""

CPU_TARGETS = {
    "x86-64-v3": {"avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "abm", "movbe", "xsave"},
    "generic": set(),
}
"""LLVM's names for families of CPUs, the fastest first, with the flags that Linux must list."""

# Docker's --read-only leaves only the last of these writable.
_TEMPORARY_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm")


def cpu_target(cpuinfo: Path = Path("/proc/cpuinfo")) -> str:
    """Name the fastest target whose code this CPU can run."""
    flags: set[str] = set()
    if cpuinfo.exists():
        with cpuinfo.open() as lines:
            flags.update(next((line.split() for line in lines if line.startswith("flags")), ()))
    return next(name for name, needed in CPU_TARGETS.items() if needed <= flags)


def target_variables(target: str, folder: Path) -> dict[str, str]:
    """The environment in which Numba keeps code for ``target``, and not for this very CPU."""
    return {"NUMBA_CPU_NAME": target, "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(folder)}


def _is_writable(folder: str | Path | None) -> bool:
    """Tell whether a folder can be written, or else made."""
    if not folder or str(folder).startswith("~"):
        return False
    path = Path(folder).absolute()
    nearest = next(place for place in (path, *path.parents) if os.path.lexists(place))
    return os.access(nearest, os.W_OK | os.X_OK)


def _has_user_folder(variable: str, default: str) -> bool:
    # Unlike pathlib, os.path does not raise for a user who has no home.
    return _is_writable(os.environ.get(variable) or os.path.expanduser(default))  # noqa: PTH111


def _folder_for_this_process(parent: str) -> Path:
    folder, owner = tempfile.mkdtemp(prefix="boldsift-", dir=parent), os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:  # Not in a forked worker.
            shutil.rmtree(folder, ignore_errors=True)

    return Path(folder)


def _folder_for_this_user(parent: str) -> Path:
    folder = Path(parent, f"boldsift-{os.getuid()}")
    if not os.path.lexists(folder):
        folder.mkdir(0o700, exist_ok=True)
    status = folder.lstat()
    # Numba runs what it finds there, so nobody else may have been able to write it.
    if status.st_uid == os.getuid() and status.st_mode & ~stat.S_ISGID == stat.S_IFDIR | 0o700:
        return folder
    return _folder_for_this_process(parent)


def _mirror(source: Path, folder: Path) -> Path:
    """Link to every file. Numba replaces a file whole, so it can add to a read-only cache."""
    for parent, _, names in os.walk(source):
        (place := folder / Path(parent).relative_to(source)).mkdir(parents=True)
        for name in names:
            (place / name).symlink_to(Path(parent, name))
    return folder


def prepare_caches() -> None:
    """Use the prebuilt caches if there are any, and find a folder if the usual ones are shut."""
    for_kernels, for_fonts = (
        not _is_writable(os.environ.get(name)) for name in ("NUMBA_CACHE_DIR", "MPLCONFIGDIR")
    )
    is_prebuilt = PREBUILT.is_dir()
    if not is_prebuilt:
        has_cache = _has_user_folder("XDG_CACHE_HOME", "~/.cache")
        for_kernels &= not (has_cache or _is_writable(Path(__file__).with_name("__pycache__")))
        for_fonts &= not (has_cache and _has_user_folder("XDG_CONFIG_HOME", "~/.config"))
    candidates = (os.environ.get("TMPDIR", ""), *_TEMPORARY_FOLDERS)
    parent = next((c for c in candidates if _is_writable(c) and Path(c).is_dir()), None)
    if parent is None or not (for_kernels or for_fonts):
        return
    if is_prebuilt:
        folder, target = _folder_for_this_process(parent), cpu_target()
        if for_kernels:
            os.environ.update(target_variables(target, _mirror(PREBUILT / target, folder / target)))
        if for_fonts:
            os.environ["MPLCONFIGDIR"] = str(_mirror(PREBUILT / "matplotlib", folder / "fonts"))
        return
    folder = _folder_for_this_user(parent)
    if for_kernels:
        os.environ["NUMBA_CACHE_DIR"] = str(folder / "kernels")
    if for_fonts:
        os.environ["MPLCONFIGDIR"] = str(folder / "fonts")
