"""What the array script refuses before it submits anything."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "containers/slurm_array.sh"


@pytest.mark.parametrize(
    ("words", "variables", "exit_code", "message"),
    [
        (["bids"], {}, 64, "usage:"),
        (["absent", "out"], {}, 66, "is not a folder"),
        (["bids/sub-01", "out"], {}, 18, "no participant"),
        (["bids", "out"], {"PARTICIPANTS": ""}, 18, "no participant"),
        (["bids", "bids/out"], {}, 64, "inside the input"),
        (["bids", "out", "--participant-label", "01"], {}, 64, "PARTICIPANTS"),
        (["bids", "out"], {"BOLDSIFT_IMAGE": "absent.sif"}, 66, "absent.sif"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(tmp_path, words, variables, exit_code, message):
    (tmp_path / "bids/sub-01").mkdir(parents=True)
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(
        [SCRIPT, *words], cwd=tmp_path, env=path | variables, capture_output=True, text=True
    )
    assert done.returncode == exit_code
    assert message in done.stderr
    assert sorted(item.name for item in tmp_path.rglob("*")) == ["bids", "sub-01"]
