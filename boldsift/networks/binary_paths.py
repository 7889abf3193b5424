"""Shortest paths of a binary graph, searched from all nodes at once."""

import numba
import numpy as np


@numba.njit(cache=True, nogil=True)
def _count_bits(word: int) -> int:
    count = 0
    while word:
        word &= word - 1
        count += 1
    return count


@numba.njit(cache=True, nogil=True)
def path_sums(linked: np.ndarray) -> np.ndarray:
    """Give three rows: the nodes that each node reaches, their summed distances and inverses.

    ``linked`` is a square int8 array of 0 and 1. One bit of a word follows each source, so a pass
    over the graph takes 64 breadth-first searches one step on.
    """
    n_nodes = len(linked)
    sums = np.zeros((3, n_nodes))
    reached = np.zeros(n_nodes, np.int64)
    grown = np.zeros(n_nodes, np.int64)
    for first in range(0, n_nodes, 64):
        everyone = 0
        for node in range(n_nodes):
            reached[node] = 1 << (node - first) if first <= node < first + 64 else 0
            everyone |= reached[node]
        for distance in range(1, n_nodes):
            n_found = 0
            for node in range(n_nodes):
                word = reached[node]
                if word != everyone:
                    for other in range(n_nodes):
                        word |= reached[other] & -np.int64(linked[node, other])
                    count = _count_bits(word ^ reached[node])
                    sums[0, node] += count
                    sums[1, node] += count * distance
                    sums[2, node] += count / distance
                    n_found += count
                grown[node] = word
            if n_found == 0:
                break
            reached, grown = grown, reached
    return sums


@numba.njit(cache=True, nogil=True)
def local_sums(linked: np.ndarray) -> np.ndarray:
    """Sum, for each node, the inverse distances among its neighbours once it is removed."""
    n_nodes = len(linked)
    sums = np.zeros(n_nodes)
    neighbours = np.zeros(n_nodes, np.uint32)
    for node in range(n_nodes):
        degree = 0
        for other in range(n_nodes):
            neighbours[degree] = other
            degree += linked[node, other]
        among = np.empty((degree, degree), np.int8)
        for i in range(degree):
            row = linked[neighbours[i]]
            for j in range(degree):
                among[i, j] = row[neighbours[j]]
        inverses = path_sums(among)
        for i in range(degree):
            sums[node] += inverses[2, i]
    return sums


def dependencies(adjacency: np.ndarray, two_steps: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """Sum, for each node, its share of the shortest paths between ordered pairs of others.

    This is Brandes's algorithm with a matrix product for each distance, on the sources that
    reach so far. ``two_steps`` is the square of ``adjacency``.
    """
    unseen = adjacency == 0
    np.fill_diagonal(unseen, False)
    sources = np.arange(len(adjacency))
    remaining = reach - adjacency.sum(axis=1)
    levels = [(sources, adjacency)]
    while (going := np.flatnonzero(remaining)).size:
        if len(going) == len(remaining):
            going = slice(None)  # type: ignore[assignment]
        steps = two_steps[going] if len(levels) == 1 else levels[-1][1][going] @ adjacency
        unseen = unseen[going]
        paths = steps * unseen
        found = paths > 0
        unseen ^= found
        remaining = remaining[going] - np.count_nonzero(found, axis=1)
        levels.append((going, paths))
    totals = np.zeros(len(adjacency))
    going, paths = levels.pop()
    onward = np.ones(paths.shape)
    while levels:
        # A node passes on its own path and those beyond it, shared among the paths that reach it.
        onward *= paths > 0
        onward /= np.maximum(paths, 1)
        shares = onward @ adjacency
        earlier, paths = levels.pop()
        shares *= paths[going]
        totals += shares.sum(axis=0)
        onward = np.ones(paths.shape)
        onward[going] += shares
        going = earlier
    return totals
