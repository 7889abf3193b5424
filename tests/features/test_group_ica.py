import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from boldsift.features import GroupICA
from boldsift.features.group_ica import match_components
from boldsift.features.infomax import infomax
from boldsift.features.reduction import group_subspace, reduce_series
from boldsift.preprocessing.smoothing import smooth

SHAPE = (16, 16, 14)
N_NETWORKS = 5


@pytest.fixture(scope="module")
def planted():
    """Two-blob networks with a peak of 1, each person's time courses, and their smooth runs."""
    random = np.random.default_rng(0)
    places = np.indices(SHAPE).reshape(3, -1).T
    centres = random.uniform(2, 12, (N_NETWORKS, 2, 1, 3))
    maps = np.exp(-((places - centres) ** 2).sum(axis=-1) / 6).sum(axis=1)
    maps /= maps.max(axis=1, keepdims=True)
    courses = [size * random.standard_normal((80, N_NETWORKS)) for size in np.linspace(1, 2, 8)]
    noise = random.standard_normal((8, 80, len(places)))
    noise = smooth(noise, np.ones(SHAPE, bool), np.ones(3), 1.5)
    return maps, courses, [own @ maps + more for own, more in zip(courses, noise, strict=True)]


@parametrize_with_checks([GroupICA(n_components=2, n_restarts=2)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore")
def test_infomax_reaches_the_optimum_of_picard():
    from picard import picard

    random = np.random.default_rng(0)
    mixed = random.standard_normal((6, 6)) @ random.laplace(size=(6, 4000))
    whitening, theirs, _ = picard(mixed, ortho=False, extended=False, random_state=0)
    ours, _ = infomax(whitening @ (mixed - mixed.mean(axis=1, keepdims=True)), np.eye(6), tol=1e-4)
    permutation = np.abs(ours @ np.linalg.inv(theirs))
    np.testing.assert_allclose(permutation[permutation.argmax(axis=0)], np.eye(6), atol=5e-3)


def test_streaming_finds_the_subspace_of_the_whole_stack(planted):
    runs = [run - run.mean(axis=0) for run in planted[2]]
    stack = np.vstack([(run.T - run.mean(axis=1)).T / np.linalg.norm(run) for run in runs])
    exact = np.linalg.svd(stack, full_matrices=False)[2][:N_NETWORKS]
    streamed = group_subspace((reduce_series(run, 15) for run in runs), 12)[:N_NETWORKS]
    assert np.linalg.svd(exact @ np.linalg.qr(streamed.T)[0])[1].min() > 0.999


@pytest.mark.parametrize("n_components", [6, 10, 20])
def test_networks_are_recovered_and_surplus_components_are_unstable(planted, n_components):
    maps, _, runs = planted
    model = GroupICA(n_components).fit(runs)
    partners, correlations = match_components(maps, model.components_)
    assert correlations.min() > 0.9
    assert model.stability_[partners].min() >= 0.9
    assert np.delete(model.stability_, partners).max() < 0.9


def test_unseen_people_keep_their_amplitude_and_get_their_own_maps(planted):
    maps, courses, runs = planted
    model = GroupICA(N_NETWORKS).fit(runs[1:-1])
    partners, _ = match_components(maps, model.components_)
    for person in (0, -1):
        found = model.transform(runs[person])[:, partners]
        assert match_components(courses[person].T, found.T)[1].min() > 0.9
        np.testing.assert_allclose(found.std(axis=0), courses[person].std(axis=0), rtol=0.2)
    (own,) = model.back_reconstruct(runs[-1:])
    assert match_components(maps, own)[1].min() > 0.9


def test_a_runs_baseline_does_not_reach_its_own_maps(planted):
    runs = planted[2]
    model = GroupICA(N_NETWORKS, n_restarts=2).fit(runs)
    run = runs[0] + np.random.default_rng(0).uniform(500, 1500, runs[0].shape[1])
    design = np.column_stack([model.transform(runs[0]), np.ones(len(run))])
    expected = np.linalg.lstsq(design, run)[0][:-1]
    np.testing.assert_allclose(model.back_reconstruct(run), expected, atol=1e-3)


def test_constant_runs_are_refused():
    with pytest.raises(ValueError, match="does not vary"):
        GroupICA(2).fit([np.ones((10, 20))] * 2)


def test_threads_do_not_change_the_result(planted, monkeypatch):
    fits = []
    for threads in "13":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        fits.append(GroupICA(8, n_restarts=4).fit(planted[2]))
    np.testing.assert_array_equal(fits[0].components_, fits[1].components_)
    np.testing.assert_array_equal(fits[0].stability_, fits[1].stability_)
