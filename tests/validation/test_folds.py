"""Folds and permutations keep families, sites and runs as they must."""

import numpy as np
import pandas as pd
import pytest

from boldsift.errors import UsageError
from boldsift.validation import Samples
from boldsift.validation.folds import inner_folds, make_folds
from boldsift.validation.permutations import p_value, permuted_targets

CLASSES = ("patient", "control")


def twins():
    """Forty pairs at two sites; most share their class."""
    families = np.arange(80) // 2
    target = np.where(families < 32, families % 2, np.arange(80) % 2)
    return Samples(target, CLASSES, families, sites=np.where(families % 4 < 2, "A", "B"))


@pytest.mark.parametrize(("scheme", "count"), [("5x3", 15), ("loo", 40), ("site", 2)])
def test_families_stay_whole_in_outer_and_inner_folds(scheme, count):
    samples = twins()
    folds = make_folds(samples, scheme, 0)
    assert len(folds) == count
    assert sorted(np.concatenate([f.test for f in folds if f.repeat == 0])) == list(range(80))
    for fold in folds:
        assert set(samples.groups[fold.train]).isdisjoint(samples.groups[fold.test])
        for fit, held in inner_folds(samples, fold.train, fold.partition, 5, 0):
            assert set(samples.groups[fold.train[fit]]).isdisjoint(samples.groups[fold.train[held]])


def test_folds_share_out_classes_and_sites_and_differ_by_repeat():
    random = np.random.default_rng(0)
    target, sites = (random.random(203) < 0.7).astype(int), random.choice(list("ABC"), 203)
    folds = make_folds(Samples(target, CLASSES, np.arange(203), sites=sites), "10x2", 0)
    assert np.ptp(pd.crosstab(folds[0].partition, target), axis=0).max() <= 1
    assert np.ptp(pd.crosstab(folds[0].partition, [sites, target]), axis=0).max() <= 2
    assert (folds[0].partition != folds[-1].partition).mean() > 0.7


def test_a_tiny_class_gives_fewer_folds_and_a_lone_person_is_refused():
    target = (np.arange(20) >= 3).astype(int)
    folds = make_folds(Samples(target, CLASSES, np.arange(20)), "10x1", 0)
    assert [np.sum(target[fold.test] == 0) for fold in folds] == [1, 1, 1]
    with pytest.raises(UsageError, match="all of class 'patient'"):
        make_folds(Samples((np.arange(20) > 0).astype(int), CLASSES, np.arange(20)), "10x1", 0)


def test_a_family_at_two_sites_cannot_be_held_out_by_site():
    samples = Samples(np.arange(8) // 4, CLASSES, np.arange(8) // 2, sites=np.array(["A", "B"] * 4))
    with pytest.raises(UsageError, match="both sides"):
        make_folds(samples, "site", 0)


def test_permutations_stay_in_their_site_and_move_families_whole():
    samples = twins()
    targets = permuted_targets(samples, make_folds(samples, "4x1", 0), 200, 0)
    np.testing.assert_array_equal(targets[0], samples.target)
    assert len(np.unique(targets, axis=0)) == 201
    for site in "AB":
        pairs = np.sort(targets[:, samples.sites == site].reshape(201, -1, 2).sum(axis=2))
        assert (pairs == pairs[0]).all()


def test_small_sites_still_leave_targets_to_permute():
    samples = Samples(np.arange(40) % 2, CLASSES, np.arange(40), sites=np.arange(40) // 8)
    targets = permuted_targets(samples, make_folds(samples, "10x1", 0), 400, 0)
    np.testing.assert_allclose(targets.mean(axis=0), 0.5, atol=0.12)


def test_decoding_permutes_within_runs():
    runs = np.arange(24) // 6
    samples = Samples(np.arange(24) % 3, ("a", "b", "c"), runs, runs)
    targets = permuted_targets(samples, make_folds(samples, "run", 0), 50, 0)
    assert (np.sort(targets.reshape(51, 4, 6)) == [0, 0, 1, 1, 2, 2]).all()
    assert len(np.unique(targets, axis=0)) == 51


def test_ties_count_against_the_observed_score():
    assert p_value(0.7, np.array([0.5, 0.7, 0.9, 0.6])) == 3 / 5
    assert np.isnan(p_value(0.7, np.array([])))
