"""Rearrangements of people that are all equally likely when there is no effect."""

from collections import defaultdict

import numpy as np

from boldsift.inference.linear import Hypothesis


def draw_signs(hypothesis: Hypothesis, n: int, random: np.random.Generator) -> np.ndarray:
    """Draw people x ``n`` signs, the same for the members of a family."""
    families = _families(hypothesis)
    return random.choice(np.array([-1, 1], np.float32), (families.max() + 1, n))[families]


def exchangeable_sets(hypothesis: Hypothesis) -> list[tuple[np.ndarray, np.ndarray]]:
    """Group the families that can swap places: those with as many members at each site.

    Each set is a families x members array of people, and the site of each of its columns.
    """
    families = _families(hypothesis)
    sites = np.zeros_like(families) if hypothesis.sites is None else hypothesis.sites
    people = np.lexsort((sites, families))
    sets = defaultdict(list)
    for members in np.split(people, np.cumsum(np.bincount(families))[:-1]):
        sets[tuple(sites[members])].append(members)
    return [(np.array(members), np.array(key)) for key, members in sets.items()]


def draw_orders(
    sets: list[tuple[np.ndarray, np.ndarray]], n: int, random: np.random.Generator
) -> np.ndarray:
    """Draw people x ``n`` permutations: families swap whole, and relatives swap within a site."""
    orders = np.empty((sum(members.size for members, _ in sets), n), np.intp)
    for members, sites in sets:
        swapped = members[np.argsort(random.random((n, len(members))), axis=1)]
        within = np.argsort(sites + random.random(swapped.shape), axis=2)
        orders[members.ravel()] = np.take_along_axis(swapped, within, axis=2).reshape(n, -1).T
    return orders


def _families(hypothesis: Hypothesis) -> np.ndarray:
    if hypothesis.families is None:
        return np.arange(len(hypothesis.tested))
    return hypothesis.families
