"""BOLD to T1w on studyforrest: far starts, slabs, and images that must not pass."""

import tempfile
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.measure import best_seconds, real_data, show
from benchmarks.motion import RUNS
from boldsift.dataset.images import iter_volumes, load_image, read_header
from boldsift.dataset.records import Scan
from boldsift.dataset.volumes import Volume
from boldsift.preprocessing.coregistration import register_to_anatomy
from boldsift.preprocessing.rigid import apply_affine, grid_centre, rigid_matrix
from boldsift.settings import Settings
from boldsift.stages.anatomy import process_anatomy
from boldsift.stages.context import Context


def early_mean(path: Path) -> Volume:
    """The mean of a run's first volumes."""
    return Volume(np.mean(list(islice(iter_volumes(path), 8)), 0), read_header(path).grid.affine)


def slab(image: Volume, first: int, last: int) -> Volume:
    """Some of an image's slices, where they were."""
    affine = image.affine.copy()
    affine[:3, 3] += first * affine[:3, 2]
    return Volume(image.data[:, :, first:last], affine)


def errors_from_afar(
    epi: Volume, anatomy: tuple[Volume, Volume], answer: np.ndarray, away: tuple[int, int], n: int
) -> tuple[float, float]:
    """Start ``away`` mm and degrees from the answer; give the worst error and worst quality.

    An error is the mean distance over the brain, in mm.
    """
    random = np.random.default_rng(0)
    points = anatomy[1].grid.to_world(np.argwhere(anatomy[1].data > 0.5)[::200])
    errors, qualities = [], []
    for directions in random.normal(size=(n, 2, 3)):
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        parameters = np.r_[away[0] * directions[0], np.radians(away[1]) * directions[1]]
        start = rigid_matrix(parameters, grid_centre(epi.grid)) @ answer
        found = register_to_anatomy(Volume(epi.data, start @ epi.affine), *anatomy)
        back = apply_affine(found.matrix @ start @ np.linalg.inv(answer), points)
        errors.append(np.linalg.norm(back - points, axis=1).mean())
        qualities.append(found.quality)
    return max(errors), min(qualities)


def impostors(data: Path, epi: Volume) -> dict[str, Volume]:
    """Images that do not show the T1w's head as their header claims."""
    return {
        "another person": early_mean(data / RUNS["opennft"]),
        "upside down": Volume(epi.data[:, :, ::-1], epi.affine),
        "back to front": Volume(epi.data[:, ::-1], epi.affine),
        "noise": Volume(np.random.default_rng(0).random(epi.data.shape, np.float32), epi.affine),
    }


def studyforrest_anatomy(data: Path, folder: Path) -> tuple[Volume, Volume]:
    """The corrected T1w and its brain mask."""
    t1w = Scan(data / "studyforrest/sub-02/anat/sub-02_T1w.nii.gz")
    anatomy = process_anatomy(Context(Settings(), folder, folder), "02", (t1w,)).value
    return load_image(anatomy.t1w), load_image(anatomy.mask)


def main() -> None:
    data = real_data()
    with tempfile.TemporaryDirectory() as folder:
        anatomy = studyforrest_anatomy(data, Path(folder))
    epi = early_mean(data / RUNS["studyforrest"])
    answer = register_to_anatomy(epi, *anatomy).matrix
    for name, image, away, n in (
        ("the whole run", epi, (20, 15), 12),
        ("the whole run", epi, (80, 30), 6),
        ("a 40 mm slab", slab(epi, 10, 22), (20, 15), 6),
    ):
        error, quality = errors_from_afar(image, anatomy, answer, away, n)
        show(
            f"BOLD to T1w, {name}, {n} starts {away[0]} mm and {away[1]} degrees away",
            f"at worst {error:.2f} mm from the answer, quality {quality:.2f}",
        )
    least = Settings().preprocessing.min_registration_quality
    mirrored = Volume(epi.data[::-1], epi.affine)
    for name, image in (impostors(data, epi) | {"left and right swapped": mirrored}).items():
        quality = register_to_anatomy(image, *anatomy).quality
        verdict = "left out" if quality < least else "passed"
        show(f"BOLD to T1w, {name}", f"quality {quality:.2f}: {verdict}")
    show("BOLD to T1w, time", f"{best_seconds(lambda: register_to_anatomy(epi, *anatomy)):.2f} s")


if __name__ == "__main__":
    main()
