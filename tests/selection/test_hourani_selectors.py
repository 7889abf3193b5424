import numpy as np
import pytest
from scipy.stats import ttest_ind
from sklearn.metrics import mutual_info_score
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import minmax_scale

from boldsift.selection import AnnealedSelector, AtlasPeakSelector, MutualInformationSelector


def _planted(effect=2.0, n_columns=300, seed=0):
    """Column k is raised in class k, for four classes in six runs."""
    random = np.random.default_rng(seed)
    y = np.tile(np.arange(4), 24)
    X = random.normal(size=(len(y), n_columns))
    X[np.arange(len(y)), y] += effect
    return X, y, np.repeat(np.arange(6), 16)


def test_atlas_peaks_are_each_regions_highest_and_lowest_t_for_two_classes():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(30, 60)), np.arange(30) % 3 == 0
    regions = random.choice([0, 3, 7, 9], 60)
    t = ttest_ind(X[y], X[~y]).statistic
    selector = AtlasPeakSelector(regions).fit(X, y)
    expected = {
        np.where(regions == region, sign * t, -np.inf).argmax()
        for region in (3, 7, 9)
        for sign in (1, -1)
    }
    assert set(selector.get_support(indices=True)) == expected
    np.testing.assert_allclose(selector.scores_[1], t)


def test_atlas_peaks_keep_every_frame_of_a_voxel():
    X, y, _ = _planted(effect=4, n_columns=100)
    coordinates = np.tile(np.argwhere(np.ones((5, 5, 2))), (2, 1))
    selector = AtlasPeakSelector(np.ones(100), coordinates).fit(X, y)
    assert list(selector.get_support(indices=True)) == [0, 1, 2, 3, 50, 51, 52, 53]


def test_an_atlas_that_holds_no_column_is_refused():
    X, y, _ = _planted()
    with pytest.raises(ValueError, match="No column lies in a region"):
        AtlasPeakSelector(np.zeros(300)).fit(X, y)


def test_information_is_the_sum_over_classes_against_the_rest():
    X, y, _ = _planted(n_columns=12)
    X[:, -1] = 5
    active = minmax_scale(X) > 0.4
    expected = [sum(mutual_info_score(y == k, column) for k in range(4)) for column in active.T]
    selector = MutualInformationSelector(alpha=0.03, beta=0.4).fit(X, y)
    np.testing.assert_allclose(selector.scores_, expected, atol=1e-12)
    np.testing.assert_array_equal(selector.get_support(), np.array(expected) > 0.03)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_default_threshold_passes_a_twentieth_of_noise(n_classes):
    X, y, _ = _planted(effect=0, n_columns=4000)
    assert 0.03 < MutualInformationSelector().fit(X, y % n_classes).get_support().mean() < 0.08


def test_annealing_improves_on_its_start_and_repeats_with_its_seed():
    X, y, runs = _planted()
    selector = AnnealedSelector(n_steps=30).fit(X, y, runs)
    assert selector.history_[0, :2] == pytest.approx([0.003, 0.56])
    assert selector.error_ < selector.history_[0, 2] - 0.1
    assert selector.get_support()[:4].all()
    assert selector.get_support().sum() < 30
    again = AnnealedSelector(n_steps=30).fit(X, y, runs)
    np.testing.assert_array_equal(again.history_, selector.history_)


def test_an_empty_set_scores_worst():
    X, y, runs = _planted()
    assert AnnealedSelector(alpha=5.0, n_steps=0).fit(X, y, runs).error_ == 1


def test_the_inner_error_is_at_chance_on_noise_as_inner_folds_localise_for_themselves():
    X, y, runs = _planted(effect=0, n_columns=3000)
    selector = AnnealedSelector(GaussianNB(), n_steps=10, localise=True).fit(X, y, runs)
    assert selector.error_ > 0.6
    assert not (selector.get_support() & ~AtlasPeakSelector().fit(X, y).get_support()).any()
