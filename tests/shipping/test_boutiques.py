import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from bidsapp.parser import build_parser, options
from boldsift.config import load_settings


@pytest.fixture
def bosh(boldsift, tmp_path):
    """Run Boutiques's own tool in a folder that holds the descriptor."""
    (tmp_path / "descriptor.json").write_text(boldsift("--bids-exec-spec").stdout)

    def run(*words):
        command = [Path(sys.executable).with_name("bosh"), *words]
        environment = os.environ | {"HOME": str(tmp_path)}
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    return run


def simulate(bosh, **values):
    invocation = {"bids_dir": "/data", "output_dir": "/out", "analysis_level": "group", **values}
    return bosh("exec", "simulate", "descriptor.json", "-i", json.dumps(invocation))


def test_the_descriptor_is_valid_and_has_every_option(bosh, tmp_path):
    assert bosh("validate", "descriptor.json").stdout.strip() == "OK"
    inputs = json.loads((tmp_path / "descriptor.json").read_text())["inputs"]
    flags = {entry.get("command-line-flag") for entry in inputs}
    assert flags >= {option.spelling for option in options()}


def test_an_invocation_becomes_the_same_settings(bosh):
    values = {
        "classes": ["patient", "control"],
        "contrast": ["places=house + scene - 2*face"],
        "permutations": 0,
        "resolution": 2.5,
        "denoise": "36p",
        "dry_run": True,
    }
    program, *words = shlex.split(simulate(bosh, **values).stdout.strip().splitlines()[-1])
    flags = vars(build_parser().parse_args(words))
    assert (program, flags.pop("level")) == ("boldsift", "group")
    assert (flags.pop("bids_dir"), flags.pop("output_dir")) == (Path("/data"), Path("/out"))
    assert set(flags) == set(values)
    assert load_settings(flags) == load_settings(values)


@pytest.mark.parametrize(
    "values", [{"nprocs": 0}, {"nprocs": 1.5}, {"searchlight": 0}, {"features": ["absent"]}]
)
def test_values_that_the_settings_refuse_are_refused(bosh, values):
    done = simulate(bosh, **values)
    assert done.returncode
    assert next(iter(values)) in done.stdout + done.stderr
