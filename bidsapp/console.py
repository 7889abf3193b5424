"""What the user sees: a progress bar on a terminal, and plain log lines elsewhere."""

import logging
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

logger = logging.getLogger("boldsift")
_REPEATS_SHOWN = 3


class _Lines(logging.Handler):
    """Prints to whatever ``sys.stderr`` is now, and spares the user a notice for each of many."""

    def __init__(self) -> None:
        super().__init__()
        self._seen: Counter[str] = Counter()

    def emit(self, record: logging.LogRecord) -> None:
        text = self.format(record)
        if subject := getattr(record, "subject", None):
            self._seen[text] += 1
            if self._seen[text] > _REPEATS_SHOWN:
                return
            more = " (Further cases are in the reports.)" * (self._seen[text] == _REPEATS_SHOWN)
            text = f"{subject}: {text}{more}"
        print(f"{time.strftime('%H:%M:%S')} {text}", file=sys.stderr, flush=True)


def start_logging(verbose: bool) -> None:
    """Send the library's and the graph's log to standard error."""
    handler = _Lines()
    for own in map(logging.getLogger, ("boldsift", "workflows")):
        own.handlers, own.propagate = [handler], False
        own.setLevel(logging.DEBUG if verbose else logging.INFO)


@contextmanager
def showing_progress(names: set[str]) -> Iterator[Callable[[Any, str], None]]:
    """Give the status callback of a graph, which shows the steps of these names."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    is_terminal = sys.stderr.isatty()
    bar = Progress(
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        auto_refresh=False,  # A refreshing thread would not survive the workers' fork.
        transient=True,
        disable=not is_terminal,
    )
    task = bar.add_task("", total=len(names))

    def on_status(node: Any, status: str) -> None:
        if status == "start":
            bar.update(task, description=node.inputs.job.steps[0].title)
        elif status == "end" and node.inputs.job.steps[0].name in names:
            steps = node.inputs.job.steps
            bar.advance(task, len(steps))
            if not is_terminal:
                logger.info("[%d/%d] %s", bar.tasks[0].completed, len(names), steps[-1].title)
        bar.refresh()

    if is_terminal:
        with bar:
            yield on_status
    else:
        yield on_status
