"""Accuracy of normalisation and brain masks on the IXI heads, as they are and made harder."""

import itertools
import sys
import time
from collections.abc import Callable

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from benchmarks.measure import real_data, show
from boldsift.dataset.images import load_image
from boldsift.dataset.templates import load_template, template_grid
from boldsift.dataset.volumes import Grid, Volume
from boldsift.preprocessing.normalisation import Normalised, normalise
from boldsift.preprocessing.rigid import apply_affine, rigid_matrix
from boldsift.settings import DEFAULT_SPACE

Pair = tuple[Volume, Volume]
"""A head and its labels, with axes near RAS."""


def ixi_heads() -> list[Pair]:
    """Load each head with its model-made labels."""
    paths = sorted((real_data() / "heads" / "ixi").glob("*_T1.nii.gz"))
    return [
        (
            load_image(path).canonical(),
            load_image(path.with_name(path.name.replace("_T1", "_T1_DLMUSE"))).canonical(),
        )
        for path in paths
    ]


def _brain_box(labels: Volume) -> tuple[np.ndarray, np.ndarray]:
    voxels = np.argwhere(labels.data > 0)
    return voxels.min(axis=0), voxels.max(axis=0)


def turned(head: Volume, labels: Volume, random: np.random.Generator) -> Pair:
    """Turn the head 25 degrees about a random axis, within a wider field of view."""
    axis = random.normal(size=3)
    angles = Rotation.from_rotvec(np.radians(25) * axis / np.linalg.norm(axis)).as_euler("xyz")
    centre = head.grid.to_world(np.array(head.data.shape) / 2)
    affine = rigid_matrix(np.r_[0, 0, 0, angles], centre) @ head.affine
    corner = head.affine.copy()
    corner[:3, 3] = head.grid.to_world(np.full(3, -10))
    wider = Grid(tuple(size + 20 for size in head.data.shape), corner)
    return Volume(head.data, affine).resampled(wider, order=3), Volume(labels.data, affine)


def moved(head: Volume, labels: Volume, random: np.random.Generator) -> Pair:
    """Put the head 60 mm off the centre of a wider field of view."""
    direction = random.normal(size=3)
    shift = np.rint(60 * direction / np.linalg.norm(direction) / head.grid.spacing).astype(int)
    padding = [(2 * max(step, 0), 2 * max(-step, 0)) for step in shift]
    affine = head.affine.copy()
    affine[:3, 3] = head.grid.to_world(-np.abs(shift))
    return Volume(np.pad(head.data, padding), affine), Volume(np.pad(labels.data, padding), affine)


def with_neck(head: Volume, labels: Volume, random: np.random.Generator) -> Pair:
    """Mirror the lowest 8 cm of the scan downwards, as a longer neck."""
    padding = ((0, 0), (0, 0), (round(80 / head.grid.spacing[2]), 0))
    affine = head.affine.copy()
    affine[:3, 3] = head.grid.to_world(np.array([0, 0, -padding[2][0]]))
    return Volume(np.pad(head.data, padding, "reflect"), affine), labels


def defaced(head: Volume, labels: Volume, random: np.random.Generator) -> Pair:
    """Remove the lower front of the head, to within 6 mm of the brain."""
    _, y, z = np.indices(head.data.shape)
    low, high = _brain_box(labels)
    face = (y > (low[1] + high[1]) / 2) & (z < low[2] + 0.6 * (high[2] - low[2]))
    far = ndimage.distance_transform_edt(labels.data == 0, head.grid.spacing) > 6
    return Volume(head.data * ~(face & far), head.affine), labels


def biased(head: Volume, labels: Volume, random: np.random.Generator) -> Pair:
    """Shade the head so that the gain varies fourfold within the brain."""
    offsets = np.indices(head.data.shape).T / head.data.shape - 0.5
    field = (offsets @ random.normal(size=3) + 3 * random.normal() * (offsets**2).sum(axis=-1)).T
    inside = field[labels.data > 0]
    gain = 4 ** np.clip((field - inside.min()) / np.ptp(inside), -0.5, 1.5)
    return Volume((head.data * gain).astype(np.float32), head.affine), labels


def stripped(head: Volume, labels: Volume, random: np.random.Generator) -> Pair:
    """Keep only the brain and the fluid in its folds."""
    brain = ndimage.binary_fill_holes(ndimage.binary_closing(labels.data > 0, iterations=2))
    return Volume(head.data * (brain | (labels.data > 0)), head.affine), labels


CHANGES: dict[str, Callable[[Volume, Volume, np.random.Generator], Pair]] = {
    "as they are": lambda head, labels, random: (head, labels),
    "turned": turned,
    "moved": moved,
    "neck": with_neck,
    "defaced": defaced,
    "biased": biased,
    "stripped": stripped,
}


def labels_in_template(result: Normalised, labels: Volume) -> tuple[np.ndarray, int]:
    """Carry labels to the 2 mm template by nearest neighbour, and count the folded voxels."""
    grid = template_grid(DEFAULT_SPACE, 2)
    places = result.to_t1w(grid.centres())
    voxels = apply_affine(np.linalg.inv(labels.affine), places).T
    carried = ndimage.map_coordinates(labels.data, voxels, order=0, mode="grid-constant")
    slopes = np.stack(np.gradient(places.reshape(*grid.shape, 3), axis=(0, 1, 2)))
    jacobian = (np.cross(slopes[0], slopes[1]) * slopes[2]).sum(axis=-1)
    return carried.astype(int), int((jacobian <= 0).sum())


def pairwise_dice(carried: list[np.ndarray]) -> float:
    """Average Dice over the labels with 200 voxels in a pair together, then over the pairs."""
    size = max(labels.max() for labels in carried) + 1
    means = []
    for first, second in itertools.combinations(carried, 2):
        total = np.bincount(np.r_[first, second], minlength=size)[1:]
        shared = np.bincount(first[first == second], minlength=size)[1:]
        means.append(np.mean(2 * shared[total >= 200] / total[total >= 200]))
    return float(np.mean(means))


def mask_overlap(result: Normalised, labels: Volume) -> tuple[float, float]:
    """Give the share of labelled brain that the mask keeps, and their Dice."""
    mask, brain = result.mask.resampled(labels.grid).data > 0.5, labels.data > 0
    shared = (mask & brain).sum()
    return float(shared / brain.sum()), float(2 * shared / (mask.sum() + brain.sum()))


def measure(change: str) -> None:
    """Normalise all heads after one change, and print a row."""
    template, random = load_template(DEFAULT_SPACE), np.random.default_rng(0)
    carried, overlaps, seconds, n_folded = [], [], [], 0
    for pair in ixi_heads():
        head, labels = CHANGES[change](*pair, random)
        start = time.process_time()
        result = normalise(head, template)
        seconds.append(time.process_time() - start)
        in_template, folded = labels_in_template(result, labels)
        carried.append(in_template)
        n_folded += folded
        overlaps.append(mask_overlap(result, labels))
    (recall, dice), (least_recall, least_dice) = np.mean(overlaps, 0), np.min(overlaps, 0)
    show(
        f"Normalisation, {len(carried)} IXI heads, {change}",
        f"label Dice {pairwise_dice(carried):.3f}; {n_folded} folded voxels; mask keeps "
        f"{recall:.1%} (worst {least_recall:.1%}), Dice {dice:.3f} (worst {least_dice:.3f}); "
        f"{np.median(seconds):.1f} CPU s a head",
    )


def main(changes: tuple[str, ...] = ("as they are",)) -> None:
    """Measure the heads as they are, or after the changes named; ``all`` takes some minutes."""
    for change in CHANGES if "all" in changes else changes:
        measure(change)


if __name__ == "__main__":
    main(tuple(sys.argv[1:]) or ("as they are",))
