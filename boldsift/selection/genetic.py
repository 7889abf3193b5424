"""A genetic search over masks of columns (Boehm, Hardoon and Manevitz 2011, section 5)."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state, check_scalar

from boldsift.progress import track
from boldsift.selection.base import Selector, mask_of
from boldsift.selection.splits import Seed
from boldsift.selection.wrapper import SubsetScorer

# However small a mask is, one mutation clears no more than this share of it on average.
MOST_CLEARED = 0.25


def cross(first: np.ndarray, second: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Two-point crossover: the first mask, with one stretch taken from the second."""
    start, end = np.sort(random.integers(len(first) + 1, size=2))
    return np.concatenate([first[:start], second[start:end], first[end:]])


def mutate(mask: np.ndarray, rate: float, random: np.random.Generator) -> np.ndarray:
    """Flip about ``rate`` of the bits, on average as many off as on. The result is never empty.

    Uniform flips would pull a sparse mask towards half of the columns.
    """
    sides = np.flatnonzero(mask), np.flatnonzero(~mask)
    expected = min(rate * len(mask) / 2, MOST_CLEARED * max(min(map(len, sides)), 1))
    mutant = mask.copy()
    for side in sides:
        count = min(random.poisson(expected), len(side))
        mutant[random.choice(side, count, replace=False)] ^= True
    return mutant if mutant.any() else mask_of([random.integers(len(mask))], len(mask))


class GeneticSelector(Selector):
    """Evolve a mask of columns with which a learner predicts held-out training samples well.

    Fitness is the inner score, plus ``margin_weight`` times the margin, less ``size_penalty``
    times the mask's size over the starting size.

    Parameters
    ----------
    estimator : estimator, optional
        Any classifier, regressor or one-class filter. The default is ridge.
    population_size, n_generations : int
    density : float
        The share of columns in each of the first masks.
    mutation_rate : float
        The share of bits that a mutation flips.
    n_elites : int
        The best masks, which pass unchanged into the next generation.
    margin_weight, size_penalty : float
    n_splits : int
        Inner folds. Groups stay whole.
    n_scored_splits : int, optional
        How many of them give the fitness. The default is all for ridge, and otherwise one.
    random_state : int, RandomState or None

    Attributes
    ----------
    support_ : ndarray of bool, shape (n_columns,)
        The fittest mask of the last generation.
    fitness_history_, size_history_ : ndarray, shape (n_generations + 1,)
        The fittest mask's fitness and size in each generation. The search has tuned itself to
        this fitness, so it is no estimate of accuracy.
    """

    def __init__(
        self,
        estimator: Any = None,
        population_size: int = 30,
        n_generations: int = 100,
        density: float = 0.1,
        mutation_rate: float = 0.01,
        n_elites: int = 2,
        margin_weight: float = 1.0,
        size_penalty: float = 0.02,
        n_splits: int = 5,
        n_scored_splits: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.estimator = estimator
        self.population_size = population_size
        self.n_generations = n_generations
        self.density = density
        self.mutation_rate = mutation_rate
        self.n_elites = n_elites
        self.margin_weight = margin_weight
        self.size_penalty = size_penalty
        self.n_splits = n_splits
        self.n_scored_splits = n_scored_splits
        self.random_state = random_state

    def _check_parameters(self) -> None:
        check_scalar(self.population_size, "population_size", Integral, min_val=2)
        check_scalar(self.n_generations, "n_generations", Integral, min_val=0)
        check_scalar(self.n_elites, "n_elites", Integral, min_val=0, max_val=self.population_size)
        check_scalar(self.density, "density", Real, min_val=0, max_val=1)
        check_scalar(self.mutation_rate, "mutation_rate", Real, min_val=0, max_val=1)
        if self.n_scored_splits is not None:
            check_scalar(self.n_scored_splits, "n_scored_splits", Integral, min_val=1)

    def _select(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
        self._check_parameters()
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        random = np.random.default_rng(seed)
        n_scored = self.n_scored_splits or (None if self.estimator is None else 1)
        scorer = SubsetScorer(self.estimator, X, y, groups, self.n_splits, seed, n_scored)
        n_columns = X.shape[1]
        starting_size = max(round(self.density * n_columns), 1)
        known: dict[bytes, float] = {}

        def fitness(mask: np.ndarray) -> float:
            key = np.packbits(mask).tobytes()
            if key not in known:
                score, margin = scorer(np.flatnonzero(mask))
                size = np.count_nonzero(mask) / starting_size
                known[key] = score + self.margin_weight * margin - self.size_penalty * size
            return known[key]

        population = [
            mask_of(random.choice(n_columns, starting_size, replace=False), n_columns)
            for _ in range(self.population_size)
        ]
        population.sort(key=fitness, reverse=True)
        champions = [population[0]]
        for _ in track(range(self.n_generations), "Genetic search"):
            population = sorted(self._breed(population, random), key=fitness, reverse=True)
            champions.append(population[0])
        self.fitness_history_ = np.array([fitness(mask) for mask in champions])
        self.size_history_ = np.count_nonzero(champions, axis=1)
        return population[0]

    def _breed(self, ranked: list[np.ndarray], random: np.random.Generator) -> list[np.ndarray]:
        # The wheel goes by rank: fitnesses are so close that their ratios would select nothing.
        slots = 1 / np.arange(1, len(ranked) + 1)
        couples = random.choice(
            len(ranked), (len(ranked) - self.n_elites, 2), p=slots / slots.sum()
        )
        children = [
            mutate(cross(ranked[first], ranked[second], random), self.mutation_rate, random)
            for first, second in couples
        ]
        return ranked[: self.n_elites] + children
