"""One head from all of a person's T1w images."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from boldsift.dataset.images import DamagedImageError, iter_volumes, read_header
from boldsift.dataset.templates import Template
from boldsift.dataset.volumes import Volume
from boldsift.errors import LeftOutError
from boldsift.preprocessing.blurring import at_scale, coarsened
from boldsift.preprocessing.brain_search import place_template
from boldsift.preprocessing.fields import pull
from boldsift.preprocessing.normalisation import LEAST_PLACEMENT_SCORE
from boldsift.preprocessing.patches import Patches, refine
from boldsift.preprocessing.rigid import apply_affine
from boldsift.preprocessing.template_guide import guide_from

_SCALE = 4.0
_LEAST_AGREEMENT = 0.8


@dataclass(frozen=True, eq=False)
class Head:
    """An image on the grid of ``sources[0]``, as that file stores it."""

    image: Volume
    sources: list[Path]
    notices: list[str]


def _read(path: Path) -> Volume:
    """Read a T1w image. Repeats along a fourth axis are added up."""
    volumes = iter_volumes(path)
    total, header = next(volumes), read_header(path)
    for volume in volumes:
        total += volume
    return Volume(total, header.grid.affine)


def average_t1ws(paths: Sequence[Path], template: Template) -> Head:
    """Average the images that can be aligned rigidly with the one that has the finest voxels.

    Among equally fine images the first is the reference. One that is damaged, shows no brain or
    does not match the reference is left out and named.
    """
    if len(paths) == 1:
        return Head(_read(paths[0]), list(paths), [])
    brain = guide_from(template).outline
    average: _Average | None = None
    sources, notices = [], []
    for path in sorted(paths, key=lambda path: round(np.prod(read_header(path).grid.spacing), 2)):
        try:
            image = _read(path)
        except DamagedImageError as error:
            notices.append(f"{error} It was left out.")
            continue
        matrix, score = place_template(brain, coarsened(image, 2.0, 0))
        if not score >= LEAST_PLACEMENT_SCORE:
            notices.append(f"{path} was left out: no whole brain with T1 contrast was found in it.")
        elif average is None:
            average = _Average(image, matrix, brain)
            sources.append(path)
        elif average.add(image, matrix):
            sources.append(path)
        else:
            notices.append(f"{path} was left out: it does not match {sources[0].name}.")
    if average is None:
        raise LeftOutError(f"No T1w image can be used. {' '.join(notices)}")
    return Head(average.image(), sources, notices)


class _Average:
    """A running mean, in the reference's units of brightness."""

    def __init__(self, reference: Volume, placement: np.ndarray, brain: Volume) -> None:
        self.total, self.placement = reference, placement
        self.count = np.ones(reference.data.shape, np.uint8)
        self.outline = at_scale(reference, _SCALE)
        self.brain = pull(brain, self.outline.grid, np.linalg.inv(placement)) > 0.1
        self.patches = Patches.of(self.outline, self.brain, 3.0, 24)

    def add(self, image: Volume, placement: np.ndarray) -> bool:
        """Take in an image, if it shows the same brain."""
        start = placement @ np.linalg.inv(self.placement)
        centre = self.patches.points.mean(axis=0)
        moved_centre = apply_affine(start, centre)
        left, _, right = np.linalg.svd(start[:3, :3])
        start[:3, :3] = left @ right
        start[:3, 3] = moved_centre - start[:3, :3] @ centre
        outline = at_scale(image, _SCALE)
        matrix, score = refine(self.patches, outline, start, dof=6, n_steps=30)
        if not score >= _LEAST_AGREEMENT:
            return False
        theirs = pull(outline, self.outline.grid, matrix)[self.brain]
        gain = np.median(self.outline.data[self.brain][theirs > 0]) / np.median(theirs[theirs > 0])
        values = pull(image, self.total.grid, matrix)
        values *= gain
        # Zeros are beyond the image's field of view, or were removed with the face or the skull.
        self.count += values != 0
        np.add(self.total.data, values, out=self.total.data)
        return True

    def image(self) -> Volume:
        """Give the mean."""
        return Volume(self.total.data / self.count, self.total.affine)
