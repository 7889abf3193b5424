"""The network-based statistic: how many strong edges hang together."""

import numba
import numpy as np

from boldsift.arrays import as_floats
from boldsift.inference.forest import find_root


class Subnetworks:
    """Give each edge beyond a threshold the number of edges in its connected component.

    Positive and negative edges form separate components, and the result keeps their sign.

    Parameters
    ----------
    first, second
        The indices of each edge's two regions. Direction plays no part in what is connected.
    threshold
        What an edge's absolute score must exceed.
    """

    def __init__(self, first: np.ndarray, second: np.ndarray, threshold: float) -> None:
        ends = np.column_stack([first, second])
        if ends.shape[1] != 2 or ends.dtype.kind not in "iu" or (ends < 0).any():
            raise ValueError("first and second must be vectors of regions' indices, from 0.")
        if threshold < 0:
            raise ValueError(f"threshold serves both signs: it must be 0 or more, not {threshold}.")
        self._ends = ends.astype(np.int32)
        self._n_regions = int(self._ends.max(initial=0)) + 1
        self._threshold = threshold

    def components(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """List the edges beyond the threshold, and a number that names each one's component."""
        if scores.shape != (len(self._ends),):
            raise ValueError(f"Scores {scores.shape} do not fit {len(self._ends)} edges.")
        edges = np.flatnonzero(np.abs(scores) > self._threshold)
        # Negative edges join a second copy of the regions.
        ends = self._ends[edges] + (scores[edges, None] < 0) * np.int32(self._n_regions)
        return edges, _join(ends, np.arange(2 * self._n_regions, dtype=np.int32))

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """Measure the component of each edge; weaker edges get 0."""
        scores = as_floats(scores)
        edges, components = self.components(scores)
        sizes = np.zeros_like(scores)
        sizes[edges] = np.copysign(np.bincount(components)[components], scores[edges])
        return sizes


@numba.njit(cache=True, nogil=True)
def _join(ends: np.ndarray, links: np.ndarray) -> np.ndarray:
    for edge in range(len(ends)):
        links[find_root(links, ends[edge, 0])] = find_root(links, ends[edge, 1])
    components = np.empty(len(ends), np.int32)
    for edge in range(len(ends)):
        components[edge] = find_root(links, ends[edge, 0])
    return components
