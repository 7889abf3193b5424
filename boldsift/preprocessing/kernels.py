"""What the compiled loops over whole grids share."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

from boldsift.parallel import thread_count, thread_map

_VOXELS_WORTH_A_THREAD = 200_000


def over_slabs(kernel: Callable[..., None], shape: tuple[int, ...], *arguments: Any) -> None:
    """Run ``kernel(*arguments, first, last)`` on parts of the first axis, in threads."""
    n_parts = min(thread_count(), 1 + int(np.prod(shape)) // _VOXELS_WORTH_A_THREAD)
    edges = [shape[0] * part // n_parts for part in range(n_parts + 1)]
    thread_map(lambda part: kernel(*arguments, edges[part], edges[part + 1]), range(n_parts))


def packed(array: np.ndarray) -> np.ndarray:
    """Give an array the one type and layout that the kernels are compiled for."""
    return np.require(array, np.float32, ["C", "W"])


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def add_scaled(total: np.ndarray, values: np.ndarray, weight: float) -> None:
    """Add ``weight`` times the first of ``values`` to ``total``, with no temporary array."""
    for index in range(total.size):
        total[index] += weight * values[index]
