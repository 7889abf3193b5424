"""Running the graph on one of Nipype's own plugins, as ``--use-plugin`` asks."""

import logging
import math
import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nipype.pipeline.engine import Node, Workflow

from boldsift.dataset.files import writing_to
from boldsift.errors import BoldsiftError, UsageError
from workflows.nipype_plugins import PLUGINS
from workflows.plugin_file import PluginArguments, PluginChoice, read_plugin_file
from workflows.resources import Resources
from workflows.steps import Workspace

_COST_OF_A_THREAD = 3


def _threads(node: Node, most: int) -> int:
    """Give more threads to longer steps. A short one would wait for them longer than it runs."""
    cost = max(step.cost for step in node.inputs.job.steps)
    return min(most, math.ceil(cost / _COST_OF_A_THREAD))


def _memory_mb(node: Node) -> int:
    """Ask for more than the estimate, since a scheduler kills a job that outgrows its request."""
    return math.ceil(1024 * (1.5 * node.mem_gb + 1))


def _slurm_request(node: Node, given: PluginArguments, logs: Path) -> dict[str, str]:
    words = ["--nodes=1", "--ntasks=1", f"--cpus-per-task={node.n_procs}"]
    if not re.search(r"--mem(-per-cpu)?[= ]", given.sbatch_args):
        words.append(f"--mem={_memory_mb(node)}M")
    if not re.search(r"(^|\s)(-o|--output)", given.sbatch_args):
        words += [f"--{stream}={logs}/{node.name}-%j.log" for stream in ("output", "error")]
    return {"sbatch_args": " ".join(words)}


def _sge_request(node: Node, given: PluginArguments, logs: Path) -> dict[str, str]:
    words = [f"-pe '{given.parallel_environment}' {node.n_procs}"] if node.n_procs > 1 else []
    if f"{given.memory_resource}=" not in given.qsub_args:
        # Grid Engine counts memory for each slot.
        words.append(f"-l {given.memory_resource}={math.ceil(_memory_mb(node) / node.n_procs)}M")
    if not re.search(r"(^|\s)-o\s", given.qsub_args):
        words.append(f"-o {logs} -e {logs}")
    return {"qsub_args": " ".join(words)}


_REQUESTS = {"SLURM": _slurm_request, "SGE": _sge_request}


def _check_scheduler(name: str, work_dir: Path) -> None:
    if missing := [command for command in PLUGINS[name].commands if not shutil.which(command)]:
        raise UsageError(
            f"The {name} plugin needs {', '.join(missing)}, which cannot be found. Run boldsift "
            "where jobs are submitted, and outside a container."
        )
    if re.search(r"[^\w/.,:+=@-]", str(work_dir)):
        raise UsageError(
            f"Nipype cannot submit jobs from {work_dir}, whose name has a space or a special "
            "character. Choose another with --work-dir."
        )


def _prepare(
    choice: PluginChoice, nodes: list[Node], workspace: Workspace, resources: Resources, logs: Path
) -> dict[str, Any]:
    """Give every node its CPUs and memory, and return the plugin's arguments."""
    given = choice.plugin_args
    arguments = given.model_dump(exclude_none=True)
    if choice.plugin in _REQUESTS:
        _check_scheduler(choice.plugin, workspace.work_dir)
        # Nipype names jobs after this variable, which cron and containers do not set.
        os.environ.setdefault("LOGNAME", "boldsift")
        for node in nodes:
            # The jobs run elsewhere, so this machine's CPUs do not cap what the user gave.
            node.n_procs = _threads(node, workspace.settings.omp_nthreads or resources.threads)
            node.plugin_args = _REQUESTS[choice.plugin](node, given, logs)
        return arguments
    most = min(resources.threads, given.n_procs or resources.cpus)
    for node in nodes:
        node.n_procs = most if choice.plugin == "Linear" else _threads(node, most)
    limits = {"n_procs": resources.cpus, "memory_gb": resources.memory_gb}
    return {**limits, "raise_insufficient": False, **arguments}


def run_with_plugin(
    workflow: Workflow,
    nodes: list[Node],
    plugin_file: Path,
    resources: Resources,
    on_status: Callable[[Node | None, str], None],
) -> Any:
    """Run ``workflow`` on the plugin that a YAML file names, and return the executed graph."""
    choice, workspace = read_plugin_file(plugin_file), nodes[0].inputs.job.workspace
    logs, lost = workspace.work_dir / "jobs", []
    arguments = _prepare(choice, nodes, workspace, resources, logs)
    with writing_to(logs):
        logs.mkdir(exist_ok=True)
    interval = 5 if choice.plugin in _REQUESTS else 0.05
    workflow.config["execution"] |= {
        "poll_sleep_duration": choice.plugin_args.poll_sleep_duration or interval,
        "job_finished_timeout": choice.plugin_args.job_finished_timeout,
        "crashdump_dir": str(logs),
        "crashfile_format": "txt",
    }

    def note_status(node: Node, status: str) -> None:
        if status == "exception":
            lost.append(node.inputs.job.steps[0].title)
        on_status(node, status)

    # Its tracebacks are in the crash files.
    logging.getLogger("nipype.workflow").setLevel(logging.CRITICAL)
    plugin = PLUGINS[choice.plugin](plugin_args={**arguments, "status_callback": note_status})
    try:
        return workflow.run(plugin)
    except RuntimeError as error:
        if not lost:
            raise
        raise BoldsiftError(
            f"No result came from the job of '{', '.join(lost[:10])}'. Most likely it ran out of "
            f"memory or time: see {logs}. The same command resumes from there."
        ) from error
    finally:
        # The graph's folder is about to go, so nothing may still run in it.
        if choice.plugin != "Linear":
            plugin.stop()
