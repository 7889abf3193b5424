"""Run one script, and leave the seconds that it spared in ``OUT_DIR/spared``."""

import pkgutil
import sys
import warnings
from pathlib import Path

from benchmarks.scripts import spared_seconds

name, source, out = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
warnings.simplefilter("ignore")
out.mkdir(parents=True, exist_ok=True)
pkgutil.resolve_name(f"benchmarks.scripts.{name}")(source, out)
(out / "spared").write_text(str(sum(spared_seconds)))
