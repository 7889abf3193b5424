"""Running the graph on one of Nipype's own plugins, as ``--use-plugin`` asks."""

import logging
import math
import os
import re
import shutil
import subprocess
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from nipype.pipeline.engine import Node, Workflow
from nipype.pipeline.plugins import LinearPlugin, MultiProcPlugin, SGEPlugin, SLURMPlugin

from boldsift.dataset.files import writing_to
from boldsift.errors import BoldsiftError, UsageError
from workflows.plugin_file import PluginArguments, PluginChoice, read_plugin_file
from workflows.resources import Resources
from workflows.steps import Workspace

# The commands that submit, list and cancel jobs.
_SCHEDULERS = {"SLURM": ("sbatch", "squeue", "scancel"), "SGE": ("qsub", "qstat", "qdel")}
_COST_OF_A_THREAD = 3


class _WatchfulMultiProcPlugin(MultiProcPlugin):
    """MultiProc, but a killed worker fails its node instead of being awaited for ever."""

    def _async_callback(self, future: Future) -> None:
        if not (future.cancelled() or future.exception()):
            super()._async_callback(future)

    def _get_result(self, taskid: int) -> Any:
        future = self._task_obj[taskid]
        return future.result() if future.done() else None


_PLUGINS = {
    "SLURM": SLURMPlugin,
    "SGE": SGEPlugin,
    "MultiProc": _WatchfulMultiProcPlugin,
    "Linear": LinearPlugin,
}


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


def _check_scheduler(name: str, work_dir: Path) -> None:
    if missing := [command for command in _SCHEDULERS[name] if not shutil.which(command)]:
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
    if choice.plugin in _SCHEDULERS:
        _check_scheduler(choice.plugin, workspace.work_dir)
        # Nipype names jobs after this variable, which cron and containers do not set.
        os.environ.setdefault("LOGNAME", "boldsift")
        request = _slurm_request if choice.plugin == "SLURM" else _sge_request
        for node in nodes:
            # The jobs run elsewhere, so this machine's CPUs do not cap what the user gave.
            node.n_procs = _threads(node, workspace.settings.omp_nthreads or resources.threads)
            node.plugin_args = request(node, given, logs)
        return arguments
    most = min(resources.threads, given.n_procs or resources.cpus)
    for node in nodes:
        node.n_procs = most if choice.plugin == "Linear" else _threads(node, most)
    limits = {"n_procs": resources.cpus, "memory_gb": resources.memory_gb}
    return {**limits, "raise_insufficient": False, **arguments}


def _stop_jobs(name: str, plugin: Any) -> None:
    """End what is still queued or running, since the graph's folder is about to go."""
    if name in _SCHEDULERS and plugin._pending:
        subprocess.run([_SCHEDULERS[name][2], *map(str, plugin._pending)], capture_output=True)
    elif name == "MultiProc":
        for process in list((plugin.pool._processes or {}).values()):
            process.kill()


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
    interval = 5 if choice.plugin in _SCHEDULERS else 0.05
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
    plugin = _PLUGINS[choice.plugin](plugin_args={**arguments, "status_callback": note_status})
    try:
        return workflow.run(plugin)
    except RuntimeError as error:
        if lost:
            raise BoldsiftError(
                f"No result came from the job of '{', '.join(lost[:10])}'. Most likely it ran out "
                f"of memory or time: see {logs}. The same command resumes from there."
            ) from error
        answer = str(error).rpartition("Standard error:")[2].partition("Return code:")[0]
        raise BoldsiftError(
            f"The {choice.plugin} plugin could not run a job: {' '.join(answer.split())}. Check "
            f"{plugin_file} and --omp-nthreads."
        ) from error
    finally:
        _stop_jobs(choice.plugin, plugin)
