"""What a Python user writes today for one person: ANTsPy, nilearn and networkx at their defaults.

It runs in the peers' environment (``peers.txt``) and imports nothing from boldsift:

    python benchmarks/scripts/raw.py BIDS_DIR OUT_DIR

The dataset holds one T1w image and one BOLD run of the visual localiser. The seconds of each step
go to ``OUT_DIR/steps.tsv``.
"""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import ants
import networkx as nx
import nibabel as nib
import numpy as np
import pandas as pd
from nilearn import datasets
from nilearn.glm.first_level import FirstLevelModel
from nilearn.maskers import NiftiSpheresMasker

CONTRAST = "house + scene - 2*face"
COST = 0.15
SECONDS: dict[str, float] = {}


@contextmanager
def step(name: str) -> Iterator[None]:
    """Time a step."""
    start = time.perf_counter()
    yield
    SECONDS[name] = time.perf_counter() - start
    print(f"{name}: {SECONDS[name]:.1f} s", flush=True)


def as_ants(image: nib.Nifti1Image, path: Path) -> ants.ANTsImage:
    """Hand a nilearn image to ANTs through a file, which keeps its geometry."""
    nib.Nifti1Image(image.get_fdata(dtype=np.float32), image.affine).to_filename(path)
    return ants.image_read(str(path))


def process_anatomy(path: Path, out: Path) -> tuple[ants.ANTsImage, list[str]]:
    """Give the brain, and its transforms to the template."""
    with step("Bias field"):
        t1w = ants.resample_image(ants.image_read(str(path)), (1, 1, 1))
        t1w = ants.n4_bias_field_correction(t1w)
    with step("Affine and brain mask"):
        template = as_ants(datasets.load_mni152_template(1), out / "template.nii")
        inside = as_ants(datasets.load_mni152_brain_mask(1), out / "template_mask.nii")
        affine = ants.registration(template, t1w, "Affine", mask=inside)["fwdtransforms"]
        mask = ants.apply_transforms(t1w, inside, affine, "nearestNeighbor", whichtoinvert=[True])
        brain = t1w * mask
    with step("Nonlinear"):
        to_template = ants.registration(template, brain, "SyN")["fwdtransforms"]
    with step("Tissues"):
        tissues = ants.atropos(brain, mask, i="Kmeans[3]", m="[0.2,1x1x1]")
        ants.image_write(tissues["segmentation"], str(out / "dseg.nii.gz"))
    return brain, to_template


def motion_parameters(transforms: list[list[str]]) -> pd.DataFrame:
    """Read three small turns and three shifts from each volume's matrix."""
    rows = np.array([ants.read_transform(files[0]).parameters for files in transforms])
    names = ["rot_x", "rot_y", "rot_z", "trans_x", "trans_y", "trans_z"]
    return pd.DataFrame(rows[:, [7, 2, 3, 9, 10, 11]], columns=names)


def process_bold(
    path: Path, brain: ants.ANTsImage, to_template: list[str], out: Path
) -> tuple[Path, pd.DataFrame]:
    """Give the run on the 3 mm template grid, and its motion."""
    with step("Motion"):
        found = ants.motion_correction(ants.image_read(str(path)), type_of_transform="BOLDRigid")
        corrected, motion = found["motion_corrected"], motion_parameters(found["motion_parameters"])
    with step("BOLD to T1w"):
        mean = ants.get_average_of_timeseries(corrected)
        to_t1w = ants.registration(brain, mean, "Rigid")["fwdtransforms"]
    with step("To the 3 mm grid"):
        grid = as_ants(datasets.load_mni152_template(3), out / "grid.nii")
        bold = ants.apply_transforms(grid, corrected, to_template + to_t1w, "bSpline", imagetype=3)
        ants.image_write(bold, str(out / "bold.nii.gz"))
    return out / "bold.nii.gz", motion


def analyse(bold: Path, motion: pd.DataFrame, raw: Path, out: Path) -> None:
    """Write the contrast's z map, the connectivity and the graph metrics."""
    stem = raw.name.removesuffix("_bold.nii.gz")
    repetition_time = json.loads(raw.with_name(f"{stem}_bold.json").read_text())["RepetitionTime"]
    with step("GLM"):
        events = pd.read_csv(raw.with_name(f"{stem}_events.tsv"), sep="\t")
        model = FirstLevelModel(t_r=repetition_time, smoothing_fwhm=6).fit(bold, events, motion)
        model.compute_contrast(CONTRAST).to_filename(out / "places_z.nii.gz")
    with step("Spheres"):
        masker = NiftiSpheresMasker(
            datasets.fetch_coords_seitzman_2018().rois.to_numpy(),
            radius=4,
            allow_overlap=True,
            detrend=True,
            low_pass=0.09,
            high_pass=0.008,
            t_r=repetition_time,
        )
        series = masker.fit_transform(bold, confounds=motion)
        with np.errstate(invalid="ignore"):
            matrix = np.nan_to_num(np.corrcoef(series.T))
        np.savetxt(out / "connectivity.tsv", matrix, delimiter="\t")
    with step("Graph metrics"):
        np.fill_diagonal(matrix, -1)
        threshold = np.quantile(matrix[np.triu_indices_from(matrix, 1)], 1 - COST)
        graph = nx.from_numpy_array((matrix > threshold).astype(int))
        metrics = {
            "global_efficiency": nx.global_efficiency(graph),
            "local_efficiency": nx.local_efficiency(graph),
            "betweenness": nx.betweenness_centrality(graph),
            "clustering": nx.clustering(graph),
        }
        pd.DataFrame(metrics).to_csv(out / "graph.tsv", sep="\t")


def main(bids_dir: Path, out: Path) -> None:
    """Run every step on the dataset's first person."""
    out.mkdir(parents=True, exist_ok=True)
    raw = min(bids_dir.glob("sub-*/func/*_bold.nii.gz"))
    brain, to_template = process_anatomy(min(bids_dir.glob("sub-*/anat/*_T1w.nii.gz")), out)
    analyse(*process_bold(raw, brain, to_template, out), raw, out)
    pd.Series(SECONDS, name="seconds").to_csv(out / "steps.tsv", sep="\t", index_label="step")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
