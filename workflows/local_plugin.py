"""A Nipype plugin for one machine.

Unlike MultiProc it does not poll, it notices a killed worker, and it gives the threads of idle
CPUs to the nodes that are ready.
"""

import logging
import logging.handlers
import multiprocessing
import os
import signal
import sys
import threading
from multiprocessing.connection import Connection, wait
from typing import Any

from nipype.pipeline.engine import Node
from nipype.pipeline.plugins.base import PluginBase

from boldsift.dataset.files import writing_to
from boldsift.errors import BoldsiftError
from workflows.resources import Resources

LOGGERS = ("boldsift", "workflows")
_SECONDS_BETWEEN_TICKS = 0.5


class _Forwarder(logging.handlers.QueueHandler):
    """Sends a worker's log records to the command, which alone writes to the terminal."""

    def enqueue(self, record: logging.LogRecord) -> None:
        pipe: Any = self.queue
        pipe.send(record)


def _end_with_parent() -> None:
    parent: Any = multiprocessing.parent_process()
    parent.join()
    os._exit(1)


def _serve(pipe: Any, log_level: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    for logger in map(logging.getLogger, LOGGERS):
        logger.handlers, logger.propagate = [_Forwarder(pipe)], False
        logger.setLevel(log_level)
    while True:
        node = pipe.recv()
        try:
            with writing_to(node.base_dir):
                node.run()
        except Exception as error:
            pipe.send(error)
        else:
            pipe.send(None)


def _cost(node: Node) -> float:
    return sum(step.cost for step in node.inputs.job.steps)


class LocalPlugin(PluginBase):
    """Runs nodes in workers that live as long as the graph, and so import and compile once."""

    def __init__(self, resources: Resources, plugin_args: dict[str, Any]) -> None:
        super().__init__(plugin_args)
        self._resources = resources
        self._workers: dict[Connection, Any] = {}
        self._running: dict[Connection, Node] = {}

    def run(self, graph: Any, config: Any, updatehash: bool = False) -> None:
        """Run every node, finishing participants one after another as far as CPUs allow."""
        waiting_for = dict(graph.in_degree())
        ready = [node for node, count in waiting_for.items() if not count]
        try:
            while ready or self._running:
                self._start(ready)
                for node in self._wait():
                    for later in graph.successors(node):
                        waiting_for[later] -= 1
                        if not waiting_for[later]:
                            ready.append(later)
        finally:
            for process in self._workers.values():
                process.kill()
                process.join()

    def _start(self, ready: list[Node]) -> None:
        cpus, memory_gb = self._resources.cpus, self._resources.memory_gb
        ready.sort(key=lambda node: (node.inputs.job.steps[0].owner, -_cost(node)))
        total_cost = sum(map(_cost, [*ready[: 4 * cpus], *self._running.values()]))
        for node in ready[: 4 * cpus]:
            busy = self._running.values()
            free_cpus = cpus - sum(other.n_procs for other in busy)
            if not free_cpus:
                break
            # A node that is larger than the limit still gets its try, alone.
            if busy and sum(other.mem_gb for other in busy) + node.mem_gb > memory_gb:
                continue
            share = max(1, round(cpus * _cost(node) / total_cost))
            node.n_procs = min(share, free_cpus, self._resources.threads)
            ready.remove(node)
            pipe = next((p for p in self._workers if p not in self._running), None) or self._fork()
            self._running[pipe] = node
            pipe.send(node)
            self._status_callback(node, "start")

    def _fork(self) -> Connection:
        context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
        ours, theirs = context.Pipe()
        level = logging.getLogger(LOGGERS[0]).getEffectiveLevel()
        self._workers[ours] = context.Process(target=_serve, args=(theirs, level))
        self._workers[ours].start()
        theirs.close()
        return ours

    def _wait(self) -> list[Node]:
        ended = []
        answering: Any = wait(list(self._workers), _SECONDS_BETWEEN_TICKS)
        self._status_callback(None, "tick")
        for pipe in answering:
            try:
                message = pipe.recv()
            except (EOFError, ConnectionError):
                self._bury(pipe)
                continue
            if isinstance(message, logging.LogRecord):
                logging.getLogger(message.name).handle(message)
            elif isinstance(message, Exception):
                raise message
            else:
                ended.append(self._running.pop(pipe))
                self._status_callback(ended[-1], "end")
        return ended

    def _bury(self, pipe: Connection) -> None:
        process = self._workers.pop(pipe)
        process.join()
        if node := self._running.get(pipe):
            raise BoldsiftError(
                f"The worker of the step '{node.inputs.job.steps[0].title}' was killed (exit code "
                f"{process.exitcode}), most likely for lack of memory. Give the job more, or lower "
                "--nprocs or --mem-mb. The same command resumes from there."
            )
