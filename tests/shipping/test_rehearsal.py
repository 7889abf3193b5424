import os
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "containers/compile_kernels.py"


def test_the_images_rehearsal_calls_every_kernel(tmp_path):
    """Otherwise a new kernel would stop the next image build, long after it was added."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    command = [sys.executable, SCRIPT, tmp_path / "types.pickle"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "types.pickle").exists()
