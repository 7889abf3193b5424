"""Differences planted in simulated patients come back in their place, with their sign."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from boldsift.dataset.atlases import load_atlas
from boldsift.inference import Hypothesis, infer
from boldsift.settings import Settings
from boldsift.simulation import simulate_preprocessed_study
from boldsift.stages.context import Context
from boldsift.stages.rest import resting_features

FEATURES = ("graph", "reho", "alff", "falff", "seed", "laam")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    study = simulate_preprocessed_study(tmp_path_factory.mktemp("planted"), 10, n_volumes=200)
    settings = Settings(seed={"left": tuple(study.places["seed"])})
    for run in study.runs:
        resting_features(Context(settings, study.folder / "out", study.folder), run, FEATURES)
    return study


def compare_groups(study, ending, read):
    paths = sorted((study.folder / "out").rglob(f"*_{ending}"))
    patients = (study.people["group"] == "patient").to_numpy(float)[:, None]
    result = infer(np.array([read(p) for p in paths]), Hypothesis(patients, np.ones_like(patients)))
    return np.nan_to_num(result.statistic), result.p_fwe < 0.05, paths[0]


@pytest.mark.parametrize(
    ("name", "places", "sign"),
    [
        ("stat-reho", ["coherence"], 1),
        ("stat-alff", ["amplitude"], 1),
        # Coherence is planted by lowering white noise, which also raises the slow share.
        ("stat-falff", ["amplitude", "coherence"], 1),
        ("stat-fisherz", ["coupling"], 1),
        ("stat-oslaam", ["coupling"], -1),
        ("stat-bflaam", ["coupling"], -1),
    ],
)
def test_maps(study, name, places, sign):
    def read(path):
        values = nib.load(path).get_fdata().ravel()
        return np.where(values == 0, np.nan, values)

    t, significant, path = compare_groups(study, f"{name}_boldmap.nii.gz", read)
    image = nib.load(path)
    points = nib.affines.apply_affine(image.affine, np.indices(image.shape).reshape(3, -1).T)
    near = {key: np.linalg.norm(points - at, axis=1) <= 20 for key, at in study.places.items()}
    assert any(near[place][np.argmax(sign * t)] for place in places)
    for place in places:
        assert set(np.sign(t[near[place] & significant])) == {sign}


def test_topology(study):
    t, significant, _ = compare_groups(
        study, "stat-graph_metrics.tsv", lambda path: pd.read_csv(path, sep="\t")["degree"]
    )
    linked = np.isin(load_atlas("Seitzman300").networks, study.linked_networks)
    assert linked[t.argmax()] and significant[t.argmax()]
    assert linked[significant & (t > 0)].mean() > 0.9
    assert t[linked].mean() > 0 > t[~linked].mean()
