"""Group statistics and prediction, with nilearn and scikit-learn."""

import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from nilearn import image
from nilearn.maskers import NiftiMasker
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import RidgeClassifierCV
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.scripts import CORES, N_PERMUTATIONS, spared_seconds, standing_for

N_FOLDS = 10
SIZES = [500, 1000, 5000, 10000]
PENALTIES = [0.001, 0.03, 1.0]


def _is_patient(study: Path) -> np.ndarray:
    return (pd.read_csv(study / "participants.tsv", sep="\t")["group"] == "patient").to_numpy()


def _maps(study: Path) -> tuple[NiftiMasker, np.ndarray]:
    paths = sorted(study.glob("sub-*/func/*_boldmap.nii.gz"))
    masker = NiftiMasker(image.math_img("first != 0", first=paths[0]))
    return masker, masker.fit_transform(image.concat_imgs(paths))


def _permute(study: Path, out: Path, few: int, many: int, tfce: bool) -> None:
    """Carry the cost of a permutation on from two counts, so that the fixed cost counts once."""
    from nilearn.mass_univariate import permuted_ols

    masker, maps = _maps(study)
    options = {"masker": masker, "tfce": True} if tfce else {}
    seconds = []
    for count in (few, many):
        start = time.perf_counter()
        found = permuted_ols(_is_patient(study)[:, None] * 1.0, maps, n_perm=count, **options)
        seconds.append(time.perf_counter() - start)
    # As if the permutations were shared among the cores at no cost.
    per_permutation = (seconds[1] - seconds[0]) / (many - few)
    spared_seconds.append(per_permutation * (N_PERMUTATIONS / CORES - many) - seconds[0])
    for name in ("t", "logp_max_t"):
        masker.inverse_transform(found[name]).to_filename(out / f"{name}.nii.gz")


maximum_t = partial(_permute, few=10, many=210, tfce=False)
tfce = partial(_permute, few=1, many=5, tfce=True)


def _cross_validate(model: BaseEstimator, X: np.ndarray, y: np.ndarray, out: Path) -> None:
    train, test = next(StratifiedKFold(N_FOLDS).split(X, y))
    # The outer folds, shared among the cores, and then the final model.
    with standing_for(N_FOLDS / CORES + 1):
        np.savetxt(out / "scores.tsv", model.fit(X[train], y[train]).decision_function(X[test]))


def voxels(study: Path, out: Path) -> None:
    steps = [("scale", StandardScaler()), ("keep", SelectKBest()), ("svm", SVC(kernel="linear"))]
    search = GridSearchCV(Pipeline(steps), {"keep__k": SIZES, "svm__C": PENALTIES})
    _cross_validate(search, _maps(study)[1], _is_patient(study), out)


def connectomes(study: Path, out: Path) -> None:
    from nilearn.connectome import ConnectivityMeasure

    tables = sorted(study.glob("sub-*/func/*_timeseries.tsv"))
    series = np.array([pd.read_csv(path, sep="\t").to_numpy() for path in tables])
    tangent = ConnectivityMeasure(kind="tangent", vectorize=True)
    model = make_pipeline(tangent, RidgeClassifierCV(np.logspace(-1, 4, 6)))
    _cross_validate(model, series, _is_patient(study), out)
