"""Disjoint sets, for growing clusters inside compiled loops."""

import numba
import numpy as np


@numba.njit(cache=True, nogil=True, inline="always")
def find_root(links: np.ndarray, node: int) -> int:
    """Follow the links to the node that stands for the set, halving the path on the way."""
    while links[node] != node:
        links[node] = links[links[node]]
        node = links[node]
    return node
