"""Names for places in the brain, such as the peaks of a map."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from boldsift.dataset.atlases import labels_at, load_atlas
from boldsift.dataset.templates import is_mni152
from boldsift.settings import DEFAULT_ATLAS

_FARTHEST_LABEL = 6.0


def name_places(coordinates: np.ndarray, atlases: Sequence[str | Path], space: str) -> list[str]:
    """Name n x 3 places by the first label atlas that reaches them, else by the nearest node."""
    points = np.asarray(coordinates, float).reshape(-1, 3)
    names = [""] * len(points)
    steps = np.indices((7, 7, 7)).reshape(3, -1).T * 2.0 - 6
    distance = np.linalg.norm(steps, axis=1)
    steps = steps[np.argsort(distance, kind="stable")][: (distance <= _FARTHEST_LABEL).sum()]
    for atlas in map(load_atlas, atlases):
        if atlas.labels is None or not atlas.fits(space):
            continue
        for row, point in enumerate(points):
            found = labels_at(atlas.labels, point + steps)
            if not names[row] and found.any():
                names[row] = ("" if found[0] else "near ") + atlas.regions[found[found > 0][0] - 1]
    if not is_mni152(space):
        return [name or "unlabelled" for name in names]
    nodes = load_atlas(DEFAULT_ATLAS)
    for row, point in enumerate(points):
        distance = np.linalg.norm(nodes.coordinates - point, axis=1)
        network, _, number = nodes.regions[distance.argmin()].rpartition("_")
        nearest = f"{network} network ({distance.min():.0f} mm from Seitzman node {number})"
        names[row] = names[row] or nearest
    return names
