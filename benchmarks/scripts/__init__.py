"""What a Python user writes today in place of each command. Nothing here imports boldsift.

    python -m benchmarks.scripts MODULE:FUNCTION INPUT_DIR OUT_DIR

A script loads only the libraries that it needs, and writes results but no figure or report. One
that would take too long does a part of its job, and counts what the rest would take.
"""

import multiprocessing
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from threadpoolctl import threadpool_limits

CORES = len(os.sched_getaffinity(0))
N_PERMUTATIONS = 1000
spared_seconds: list[float] = []


@contextmanager
def standing_for(n_times: float) -> Iterator[None]:
    """Do once what the whole job does ``n_times``."""
    start, earlier = time.perf_counter(), len(spared_seconds)
    yield
    once = time.perf_counter() - start + sum(spared_seconds[earlier:])
    spared_seconds.append(once * (n_times - 1))


def each(work: Callable, items: Sequence, rounds: int = 1) -> None:
    """Share items among the cores. The first few rounds stand for them all."""
    if len(items) == 1:
        work(items[0])
        return
    first = items[: rounds * CORES]
    pool = multiprocessing.get_context("fork").Pool(CORES, threadpool_limits, (1,))
    with pool, standing_for(len(items) / len(first)):
        pool.map(work, first)
