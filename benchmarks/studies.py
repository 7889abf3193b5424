"""The real studies that benchmarks and tests share, and how their results are judged."""

import shutil
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

PLACES = "places=house + scene - 2*face"
# The parahippocampal place areas and the fusiform face areas, with the sign of the contrast.
PEAKS = {(28, -47, -6): 1, (-29, -47, -9): 1, (40, -60, -11): -1, (-41, -60, -12): -1}


def peak_heights(output_dir: Path) -> list[float]:
    """The strongest z of the expected sign within 10 mm of each of studyforrest's areas."""
    (path,) = output_dir.glob("sub-*/func/*contrast-places_stat-z_statmap.nii.gz")
    image = nib.load(path)
    points = nib.affines.apply_affine(image.affine, np.argwhere(np.ones(image.shape)))
    z = image.get_fdata().ravel()
    return [
        sign * (sign * z[np.linalg.norm(points - place, axis=1) <= 10]).max()
        for place, sign in PEAKS.items()
    ]


def assert_peaks(output_dir: Path) -> None:
    """Require each area to reach 5."""
    heights = peak_heights(output_dir)
    assert min(np.multiply(heights, list(PEAKS.values()))) >= 5, heights


def write_abide(source: Path, folder: Path) -> Path:
    """Lay ABIDE out as parcel time series."""
    header = "\t".join((source / "aal_names.txt").read_text().split())
    with np.load(source / "timeseries_z_x256_int16.npz") as people:
        for person, series in people.items():
            path = (
                folder / person / "func" / f"{person}_task-rest_atlas-AAL_stat-mean_timeseries.tsv"
            )
            path.parent.mkdir(parents=True)
            np.savetxt(path, series / 256, "%.4f", "\t", header=header, comments="")
    shutil.copyfile(source / "participants.tsv", folder / "participants.tsv")
    return folder


def primary_score(
    output_dir: Path, metric: str, column: str = "value", name: str = "main"
) -> float:
    """Read one figure of the primary model from a group analysis."""
    scores = pd.read_csv(output_dir / "group" / name / "scores.tsv", sep="\t")
    return float(scores.set_index(["model", "metric"]).loc[("primary", metric), column])
