import numpy as np
import pytest

from boldsift.features import laam


def recall_error(patterns, x):
    memory = np.max(patterns[:, None, :] - patterns[None, :, :], axis=2)
    return np.max(np.abs(x - np.min(memory + x, axis=1)))


@pytest.mark.parametrize("seed", range(30))
def test_equals_the_formula(seed):
    random = np.random.default_rng(seed)
    n, k = random.integers(1, 70), random.integers(1, 25)
    shared = random.normal(size=(n, 1)) * random.choice([0, 1, 10])
    patterns = shared + random.normal(size=(n, k))
    series = shared * random.normal(size=40) + random.standard_t(3, (n, 40)) * random.random(40)
    if seed % 3 == 0:
        patterns, series = patterns.round().astype(int), series.round().astype(int)
    expected = [recall_error(patterns, x) for x in series.T]
    np.testing.assert_allclose(laam(patterns, series), expected, atol=1e-12)


def test_stored_patterns_give_zero():
    patterns = np.random.default_rng(0).normal(size=(50, 300))
    assert not laam(patterns, patterns).any()


def test_a_single_pattern_gives_the_range_of_the_difference():
    series = np.random.default_rng(1).normal(size=(30, 600))
    np.testing.assert_allclose(laam(series[:, :1], series), np.ptp(series - series[:, :1], axis=0))


def test_gaps_give_nan_and_unequal_lengths_are_refused():
    series = np.array([[0, 1.0], [np.nan, 3], [2, 2]])
    np.testing.assert_array_equal(laam(np.zeros((3, 1)), series), [np.nan, 2])
    with pytest.raises(ValueError, match="as long"):
        laam(np.zeros((4, 1)), series)
