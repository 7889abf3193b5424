"""Planted resting differences, from BOLD series through their features to the group's tests."""

import numpy as np
import pytest

from boldsift.dataset.atlases import load_atlas
from boldsift.dataset.cohort import Cohort
from boldsift.dataset.images import load_image
from boldsift.dataset.tables import read_numbers
from boldsift.inference import Subnetworks, group_hypotheses, infer
from boldsift.settings import DEFAULT_ATLAS, Settings
from boldsift.simulation import Effects, simulate_preprocessed_study
from boldsift.stages.context import Context
from boldsift.stages.rest import resting_features


def analyse_people(folder, effects, features):
    study = simulate_preprocessed_study(folder / "study", 10, effects, n_volumes=200)
    settings = Settings(features=features, seed={"auditory": study.places["seed"]})
    for run in study.runs:
        resting_features(Context(settings, folder, folder), run, features)
    (question,) = group_hypotheses(Cohort(study.people, (), "group", ("patient", "control")))
    return study, question.hypothesis, lambda name: sorted(folder.glob(f"sub-*/func/*{name}"))


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    effects = Effects(coherence=1, amplitude=1, coupling=1)
    features = ("reho", "alff", "falff", "seed")
    return analyse_people(tmp_path_factory.mktemp("planted"), effects, features)


@pytest.mark.parametrize(
    ("stat", "place", "also"),
    [
        ("reho", "coherence", "amplitude"),
        ("alff", "amplitude", "coherence"),
        ("falff", "amplitude", "coherence"),
        ("fisherz", "coupling", "seed"),
    ],
)
def test_each_map_shows_its_effect_in_its_place(planted, stat, place, also):
    study, hypothesis, files = planted
    images = [load_image(path) for path in files(f"stat-{stat}_boldmap.nii.gz")]
    maps = np.array([image.data.ravel() for image in images])
    result = infer(np.where(maps == 0, np.nan, maps), hypothesis)
    found, points = result.p_fwe <= 0.05, images[0].grid.centres()
    inside = study.mask(place, images[0].grid).ravel()
    assert (found & (result.statistic > 0))[inside].mean() > 0.5
    # Coherence and amplitude each leave a trace in the other's map.
    distance = np.min([np.linalg.norm(points - study.places[p], axis=1) for p in (place, also)], 0)
    assert np.sum(distance[found] > 32) <= 2


def test_the_linked_networks_gain_edges_and_degree(tmp_path):
    features = ("connectivity", "graph")
    study, hypothesis, files = analyse_people(tmp_path, Effects(topology=1), features)
    leader, follower = (
        np.equal(load_atlas(DEFAULT_ATLAS).networks, name) for name in study.linked_networks
    )
    degree = np.array([read_numbers(path, True)["degree"] for path in files("graph_metrics.tsv")])
    result = infer(degree, hypothesis)
    higher = (result.p_fwe <= 0.05) & (result.statistic > 0)
    assert higher[leader | follower].mean() > 0.3 and not higher[~leader & ~follower].any()

    first, second = np.triu_indices(len(leader), 1)
    matrices = np.array([read_numbers(path, True) for path in files("correlation_relmat.tsv")])
    result = infer(
        np.arctanh(matrices[:, first, second]), hypothesis, 199, 0, Subnetworks(first, second, 4)
    )
    found = result.p_enhanced <= 0.05
    between = leader[first] & follower[second] | follower[first] & leader[second]
    assert (leader | follower)[[first[found], second[found]]].mean() > 0.9
    assert found[between].mean() > 0.5
    assert (result.statistic[found] > 0).all()
