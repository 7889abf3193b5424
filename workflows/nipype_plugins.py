"""Nipype's own plugins, mended where a failure would hang them or go unexplained."""

import signal
import subprocess
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nipype.pipeline import plugins
from nipype.pipeline.engine import Node
from nipype.pipeline.plugins.base import DistributedPluginBase, SGELikeBatchManagerBase

from boldsift.dataset.files import write_text
from boldsift.errors import BoldsiftError


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Put off a request to stop until the end of the block."""
    received: list[int] = []
    handlers = {
        kind: signal.signal(kind, lambda number, _: received.append(number))
        for kind in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for kind, handler in handlers.items():
            signal.signal(kind, handler)
        if received:
            signal.raise_signal(received[0])


class _Distributed(DistributedPluginBase):
    def _report_crash(self, node: Node, result: Any = None) -> Path:
        """Save the traceback. Nipype's report itself crashes on a job that left no result."""
        path = Path(node.config["execution"]["crashdump_dir"], f"crash-{node.name}.txt")
        write_text(path, "".join(result["traceback"]))
        return path


class _Scheduled(_Distributed, SGELikeBatchManagerBase):
    commands: tuple[str, str, str]
    """Those that submit, list and cancel jobs."""

    def _submit_batchtask(self, scriptfile: str, node: Node) -> int:
        # Nipype ignores the exit code and drops the message. Its command goes through a shell.
        answer = Path(scriptfile).with_suffix(".answer")
        node.plugin_args[f"{self.commands[0]}_args"] += f" 2>{answer}"
        try:
            # A job can be cancelled only once its number is known.
            with _uninterrupted():
                return super()._submit_batchtask(scriptfile, node)
        except (IndexError, AttributeError, RuntimeError) as error:
            reason = " ".join(answer.read_text().split()) if answer.exists() else error
            raise BoldsiftError(
                f"{self.commands[0]} refused the job of '{node.inputs.job.steps[0].title}': "
                f"{reason}. Check the file of --use-plugin, and --omp-nthreads."
            ) from error

    def stop(self) -> None:
        """Cancel the jobs that are still queued or running."""
        if self._pending:
            subprocess.run([self.commands[2], *map(str, self._pending)], capture_output=True)


class SLURMPlugin(_Scheduled, plugins.SLURMPlugin):
    """Slurm. A controller that does not answer is not taken to mean that a job has ended."""

    commands = ("sbatch", "squeue", "scancel")

    def _is_pending(self, taskid: int) -> bool:
        command = ["squeue", "--noheader", "--format=%i", f"--jobs={taskid}"]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            return "Invalid job id" not in done.stderr
        return str(taskid) in done.stdout


class SGEPlugin(_Scheduled, plugins.SGEPlugin):
    """Grid Engine."""

    commands = ("qsub", "qstat", "qdel")


class MultiProcPlugin(_Distributed, plugins.MultiProcPlugin):
    """Local workers. One that is killed ends the command, instead of being awaited for ever."""

    def _async_callback(self, future: Future) -> None:
        if not (future.cancelled() or future.exception()):
            super()._async_callback(future)

    def _get_result(self, taskid: int) -> Any:
        future = self._task_obj[taskid]
        return future.result() if future.done() else None

    def _submit_job(self, node: Node, updatehash: bool = False) -> int:
        try:
            return super()._submit_job(node, updatehash)
        except BrokenExecutor as error:
            raise BoldsiftError(
                "A worker was killed, most likely for lack of memory. Give the job more, or lower "
                "--nprocs or --mem-mb. The same command resumes from there."
            ) from error

    def stop(self) -> None:
        """End the workers."""
        for process in list((self.pool._processes or {}).values()):
            process.kill()


PLUGINS: dict[str, Any] = {
    "SLURM": SLURMPlugin,
    "SGE": SGEPlugin,
    "MultiProc": MultiProcPlugin,
    "Linear": plugins.LinearPlugin,
}
