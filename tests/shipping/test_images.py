"""Both images, as `make test-containers` builds them."""

import json
import os
import subprocess

import pytest

from boldsift import __version__
from boldsift.caches import cpu_target, target_variables
from tests.shipping.engines import ENGINES, docker_image, images, podman
from tests.shipping.small_study import LEVELS, assert_same_results

pytestmark = pytest.mark.containers


def output_of(command, **keywords):
    done = subprocess.run(command, capture_output=True, text=True, cwd="/", **keywords)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module", params=ENGINES)
def image_run(request, study, open_folder):
    """The results and the log of both levels in one image."""
    (output_dir := open_folder / request.param).mkdir()
    variables = {"NUMBA_DEBUG_CACHE": "1", "PYTHONUNBUFFERED": "1"}
    # If the host chooses OpenBLAS's routines, the image must round in the same way.
    variables |= {name: value for name, value in os.environ.items() if name.startswith("OPENBLAS_")}
    command = ENGINES[request.param](study, output_dir, variables)
    return output_dir, "".join(output_of([*command, "/data", "/out", *words]) for words in LEVELS)


@pytest.fixture(scope="module")
def same_target_results(boldsift, study, open_folder):
    """Both levels in the plain install, compiled for the CPU target that the images choose."""
    environment = os.environ | target_variables(cpu_target(), open_folder / "kernels")
    for words in LEVELS:
        boldsift(study, open_folder / "same-target", *words, env=environment)
    return open_folder / "same-target"


def test_every_result_is_that_of_the_plain_install(image_run, same_target_results):
    assert_same_results(image_run[0], same_target_results)


def test_results_are_close_to_those_of_code_for_this_very_cpu(image_run, local_results):
    # Rounding can reorder near ties, and so change lists of clusters and chosen voxels.
    unranked = r"^sub-|stat-(t|effect|pfwe)_|/scores\.tsv"
    assert_same_results(image_run[0], local_results, 1e-2, unranked)


def test_no_kernel_or_font_list_is_made_again(image_run):
    log = image_run[1]
    assert "[cache] data loaded" in log
    assert "[cache] data saved" not in log
    assert "matplotlib" not in log.lower()


def test_every_cpu_target_has_the_same_kernels_and_every_module_its_bytecode():
    script = """
import importlib.util, json, pathlib, sys
from boldsift.caches import PREBUILT
kernels = [sorted(p.name for p in folder.rglob("*.nbc")) for folder in PREBUILT.iterdir()]
sources = pathlib.Path(sys.prefix, "lib").rglob("*.py")
bare = [str(p) for p in sources if not pathlib.Path(importlib.util.cache_from_source(p)).exists()]
print(json.dumps([list(filter(None, kernels)), bare]))
"""
    kernels, bare = json.loads(output_of([*podman("--entrypoint=python"), "-c", script]))
    assert len(kernels) == (2 if os.uname().machine == "x86_64" else 1)
    assert kernels[0] == kernels[-1]
    assert bare == []


def test_an_old_cpu_compiles_nothing_either(study, tmp_path):
    (cpuinfo := tmp_path / "cpuinfo").write_text("processor : 0\nflags : sse sse2 sse4_2\n")
    mounts = [f"--volume={study}:/data:ro", f"--volume={cpuinfo}:/proc/cpuinfo:ro"]
    command = podman(*mounts, "--env=NUMBA_DEBUG_CACHE=1", "--env=PYTHONUNBUFFERED=1")
    log = output_of([*command, "/data", "/tmp/out", *LEVELS[0], "--participant-label", "01"])
    assert "/generic/" in log
    assert "[cache] data saved" not in log


def test_baked_templates_need_no_network(study):
    command = [*podman(f"--volume={study}:/data:ro"), "/data", "/tmp/out", "participant"]
    baked = ["MNI152NLin2009aSym", *os.environ.get("TEMPLATES", "").replace(",", " ").split()]
    exit_codes = {
        space: subprocess.run([*command, "--dry-run", "--output-space", space]).returncode
        for space in (*baked, "OASIS30ANTs")
    }
    assert exit_codes == {"OASIS30ANTs": 66} | dict.fromkeys(baked, 0)


def test_the_docker_image_describes_itself_and_is_not_root():
    config = json.loads(output_of(["podman", "image", "inspect", docker_image()]))[0]["Config"]
    assert config["Entrypoint"] == ["boldsift"]
    assert config["Labels"]["org.opencontainers.image.version"] == __version__
    assert output_of([*podman("--entrypoint=id"), "-u"]) == "1000\n"


def test_the_sif_is_small_and_has_help_and_a_test():
    sif = images() / "boldsift.sif"
    assert sif.stat().st_size < 0.6e9
    assert "participant" in output_of(["apptainer", "run-help", sif])
    assert __version__ in output_of(["apptainer", "test", "--no-privs", sif])


def test_the_sif_ignores_the_hosts_packages(open_folder):
    (host := open_folder / "host-packages").mkdir()
    (host / "pydantic.py").write_text("raise SystemExit('a package of the host was imported')")
    command = ["apptainer", "run", "--no-privs", "--bind", host, images() / "boldsift.sif"]
    environment = os.environ | {"PYTHONPATH": str(host), "PYTHONHOME": str(host)}
    assert __version__ in output_of([*command, "--version"], env=environment)
