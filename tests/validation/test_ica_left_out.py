"""Training people's ICA features are those that they would have as new people."""

import numpy as np

from boldsift.features.ica_features import IcaFeatures
from boldsift.settings import Settings
from boldsift.simulation import Task, simulate_preprocessed_study
from boldsift.stages.context import Context
from boldsift.stages.ica import reduce_run
from boldsift.validation import Family, Samples, plan_problem
from boldsift.validation.preparation import prepare


def test_held_out_people_are_not_shifted_against_the_training_people(tmp_path):
    settings = Settings(cv="5x1", resolution=10, ica={"n_components": 12, "n_restarts": 3})
    study = simulate_preprocessed_study(
        tmp_path / "bids", 8, 2.0, task=Task(), n_volumes=100, resolution=10
    )
    for run in study.runs:
        reduce_run(Context(settings, tmp_path, tmp_path), run)
    files = [(path,) for path in sorted(tmp_path.glob("sub-*/func/*.npz"))]
    family = Family("ica", tuple(files), "ica")
    samples = Samples(np.arange(16) % 2, ("patient", "control"), np.arange(16))
    prepared, plain = [], []
    for fold in plan_problem(settings, samples, [family]).folds:
        rows, n_train = np.append(fold.train, fold.test), len(fold.train)
        preparation, table = prepare(family, samples, rows, slice(n_train), settings)
        prepared.append(table[n_train:].ravel())
        projected = IcaFeatures.from_arrays(settings, preparation.state).transform(files)
        known = projected[fold.train]
        plain.append(((projected[fold.test] - known.mean(axis=0)) / known.std(axis=0)).ravel())
    # Both are in standard deviations of the training people.
    assert np.concatenate(plain).mean() < -0.3
    assert abs(np.concatenate(prepared).mean()) < 0.15
