"""The threads that one step may use."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
_ALLOWANCE = "OMP_NUM_THREADS"


def usable_cpus() -> int:
    """Count the CPUs that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def thread_count() -> int:
    """The step's allowance: ``OMP_NUM_THREADS``, else every usable CPU."""
    return int(os.environ.get(_ALLOWANCE, "").partition(",")[0] or usable_cpus())


def limit_threads(count: int) -> None:
    """Give this process ``count`` threads, and BLAS one, in libraries loaded before and after.

    How BLAS shares out a sum changes its rounding, and results must not depend on the CPUs.
    """
    from threadpoolctl import threadpool_limits

    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1") | {_ALLOWANCE: str(count)})
    threadpool_limits({"blas": 1, "openmp": count})


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def thread_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Map over threads, in order. It pays for functions that release the GIL."""
    if (count := thread_count()) == 1:
        return [function(item) for item in items]
    # The pool already uses the allowance: BLAS threads on top of it would only fight for CPUs.
    with _blas().limit(limits=1), ThreadPoolExecutor(count) as pool:
        return list(pool.map(function, items))
