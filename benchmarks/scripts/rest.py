"""Resting features of preprocessed runs, with nilearn and SciPy."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from nilearn import datasets, image, masking
from nilearn.maskers import NiftiMasker, NiftiSpheresMasker

from benchmarks.scripts import each
from benchmarks.scripts.formulas import numpy_laam, scipy_alff, scipy_reho

MOTION = "^(?:trans|rot)_[xyz]"
SEEDS = [(-42, -26, 10), (46, -20, 8)]
BAND = {"high_pass": 0.008, "low_pass": 0.09}


@dataclass
class Run:
    bold: Path

    @property
    def mask(self) -> Path:
        return self.bold.with_name(self.bold.name.replace("preproc_bold", "brain_mask"))

    @property
    def repetition_time(self) -> float:
        sidecar = self.bold.with_name(self.bold.name.replace(".nii.gz", ".json"))
        return json.loads(sidecar.read_text())["RepetitionTime"]

    def table(self, ending: str) -> pd.DataFrame:
        name = f"{self.bold.name.partition('_space')[0]}_{ending}.tsv"
        return pd.read_csv(self.bold.with_name(name), sep="\t")

    def confounds(self, pattern: str) -> pd.DataFrame:
        return self.table("desc-confounds_timeseries").filter(regex=pattern).fillna(0)

    def denoised(self, masker: NiftiMasker | NiftiSpheresMasker) -> np.ndarray:
        confounds = self.confounds(f"{MOTION}(?:_derivative1)?$|^[wc]_comp_cor_0[0-4]")
        masker.set_params(detrend=True, t_r=self.repetition_time)
        return masker.fit_transform(self.bold, confounds=confounds)

    def save(self, out: Path, name: str, values: np.ndarray, fwhm: float | None = None) -> None:
        volume = image.smooth_img(masking.unmask(values, self.mask), fwhm)
        volume.to_filename(out / self.bold.name.replace("bold", name))


def find_runs(study: Path) -> list[Run]:
    return [Run(path) for path in sorted(study.glob("sub-*/func/*_desc-preproc_bold.nii.gz"))]


def _connectivity(out: Path, run: Run) -> None:
    centres = datasets.fetch_coords_seitzman_2018().rois.to_numpy()
    series = run.denoised(NiftiSpheresMasker(centres, 4, allow_overlap=True, **BAND))
    np.savetxt(out / f"{run.bold.name}.tsv", np.corrcoef(series.T), "%.6f", "\t")


def _reho(out: Path, run: Run) -> None:
    masker = NiftiMasker(run.mask, **BAND)
    series = run.denoised(masker)
    bold, mask = image.get_data(masker.inverse_transform(series)), image.get_data(run.mask) > 0
    run.save(out, "reho", scipy_reho(bold, mask), 6)


def _alff(out: Path, run: Run) -> None:
    whole, fraction = scipy_alff(run.denoised(NiftiMasker(run.mask)), run.repetition_time)
    run.save(out, "alff", whole / whole.mean(), 6)
    run.save(out, "falff", fraction, 6)


def _seeds_and_voxels(run: Run) -> tuple[np.ndarray, np.ndarray]:
    options = {"standardize": "zscore_sample", **BAND}
    seeds = run.denoised(NiftiSpheresMasker(SEEDS, 5, **options))
    return seeds, run.denoised(NiftiMasker(run.mask, smoothing_fwhm=6, **options))


def _seed(out: Path, run: Run) -> None:
    seeds, voxels = _seeds_and_voxels(run)
    run.save(out, "fisherz", np.arctanh(seeds.T @ voxels / len(voxels)))


def _laam(out: Path, run: Run) -> None:
    seeds, voxels = _seeds_and_voxels(run)
    background = numpy_laam(voxels[:, :1], voxels)
    for index, seed in enumerate(seeds.T):
        # Which voxels make a seed does not change the time.
        nearest = voxels[:, np.argsort(seed @ voxels)[-19:]]
        run.save(out, f"oslaam{index}", numpy_laam(nearest, voxels))
        run.save(out, f"bflaam{index}", numpy_laam(seed[:, None], voxels) - background)


def _of_every_run(work: Callable[[Path, Run], None], study: Path, out: Path) -> None:
    each(partial(work, out), find_runs(study))


connectivity, reho, alff, seed, laam = (
    partial(_of_every_run, work) for work in (_connectivity, _reho, _alff, _seed, _laam)
)
