"""The GLM, decoding and ICA of preprocessed task runs, with nilearn and scikit-learn."""

from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np
from nilearn import image, masking
from nilearn.maskers import NiftiMasker
from sklearn.linear_model import RidgeClassifier, RidgeClassifierCV
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from benchmarks.scripts import CORES, N_PERMUTATIONS, each, standing_for
from benchmarks.scripts.rest import MOTION, Run, find_runs

N_SPHERES = 300


def _by_person(study: Path) -> list[list[Run]]:
    return [list(runs) for _, runs in groupby(find_runs(study), lambda run: run.bold.parent)]


def _glm(out: Path, runs: list[Run]) -> None:
    from nilearn.glm.first_level import FirstLevelModel

    model = FirstLevelModel(
        runs[0].repetition_time,
        hrf_model="spm",
        high_pass=1 / 128,
        mask_img=runs[0].mask,
        smoothing_fwhm=6,
    )
    model.fit(
        [run.bold for run in runs],
        [run.table("events") for run in runs],
        [run.confounds(f"{MOTION}$") for run in runs],
    )
    maps = model.compute_contrast("face - house", output_type="all")
    for name in ("effect_size", "effect_variance", "stat", "z_score"):
        maps[name].to_filename(out / runs[0].bold.name.replace("bold", name))


def glm(study: Path, out: Path) -> None:
    each(partial(_glm, out), _by_person(study))


def _block_means(runs: list[Run]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give samples, conditions and runs, at the one lag of 5 s."""
    rows = []
    for index, run in enumerate(runs):
        masker = NiftiMasker(runs[0].mask, standardize="zscore_sample", detrend=True)
        series = masker.fit_transform(run.bold, confounds=run.confounds(f"{MOTION}$"))
        times = np.arange(len(series)) * run.repetition_time - 5
        for onset, duration, condition in run.table("events").itertuples(index=False):
            block = series[(times >= onset) & (times < onset + duration)]
            rows.append((block.mean(axis=0), condition, index))
    return tuple(map(np.array, zip(*rows, strict=True)))


def _decode(out: Path, runs: list[Run]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    X, y, groups = _block_means(runs)
    learner = RidgeClassifierCV(X.shape[1] * np.logspace(-2, 1.5, 6))
    predicted = cross_val_predict(learner, X, y, groups=groups, cv=LeaveOneGroupOut())
    np.savetxt(out / f"{runs[0].bold.name}.tsv", predicted, "%s")
    runs[0].save(out, "weights", learner.fit(X, y).coef_)
    return X, y, groups


def decode(study: Path, out: Path) -> None:
    each(partial(_decode, out), _by_person(study))


def decode_and_permute(study: Path, out: Path) -> None:
    people = _by_person(study)
    with standing_for(max(len(people) / CORES, 1)):
        X, y, groups = _decode(out, people[0])
        # With the penalty fixed, and a lone person's permutations shared among the cores.
        with standing_for(N_PERMUTATIONS / max(CORES // len(people), 1)):
            cross_val_predict(
                RidgeClassifier(X.shape[1]), X, y, groups=groups, cv=LeaveOneGroupOut()
            )


def searchlight(study: Path, out: Path) -> None:
    from nilearn.decoding import SearchLight

    people = _by_person(study)
    runs = people[0]
    with standing_for(len(people)):
        X, y, groups = _decode(out, runs)
        samples = masking.unmask(X, runs[0].mask)
        chosen = np.zeros(X.shape[1], np.uint8)
        chosen[:: len(chosen) // N_SPHERES] = 1
        centres = masking.unmask(chosen, runs[0].mask)
        options = {"estimator": RidgeClassifier(30), "cv": LeaveOneGroupOut(), "n_jobs": CORES}
        model = SearchLight(runs[0].mask, centres, 6, **options)
        # The first fit starts the workers, which the whole job does only once.
        model.fit(samples, y, groups)
        with standing_for(len(chosen) / chosen.sum() - 1):
            model.fit(samples, y, groups)
    image.new_img_like(centres, model.scores_).to_filename(out / "searchlight.nii.gz")


def ica(study: Path, out: Path) -> None:
    from nilearn.decomposition import CanICA

    runs = find_runs(study)
    model = CanICA(runs[0].mask, 20, n_init=4, threshold=None, random_state=0, n_jobs=CORES)
    model.fit([run.bold for run in runs]).components_img_.to_filename(out / "components.nii.gz")
