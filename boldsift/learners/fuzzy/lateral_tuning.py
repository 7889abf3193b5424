"""Genetic lateral tuning and rule selection of a linguistic rule base (GFS.LT.RS)."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from boldsift.learners.fuzzy.base import FuzzyRegressor
from boldsift.learners.fuzzy.rules import RuleBase, Terms, own_terms
from boldsift.learners.fuzzy.wang_mendel import extract_rules
from boldsift.selection.splits import Seed

# A label slides at most half-way to its neighbour, and so keeps its meaning.
LARGEST_SHIFT = 0.5
SHIFT_NOISE = 0.05
TUNINGS = ("global", "local")


class Genome(NamedTuple):
    """The shift of each term on the inputs and the output, and the rules that are kept."""

    shifts: np.ndarray
    kept: np.ndarray


class LateralTuning(FuzzyRegressor):
    """Wang-Mendel rules, with labels slid sideways and rules dropped by a genetic search.

    Parents and children compete for a place, so the result is never worse on the training samples
    than the untuned rules.

    Parameters
    ----------
    n_labels : int
        Labels on each input and on the output.
    shape : {"gaussian", "triangle"}
    tuning : {"global", "local"}
        Whether a label has one shift, or one in each rule.
    rule_selection : bool
    rule_penalty : float
        The search lowers the mean squared error times 1 plus this times the share of rules kept.
    population_size, n_generations : int
    random_state : int, RandomState or None
    """

    def __init__(
        self,
        n_labels: int = 5,
        shape: str = "gaussian",
        tuning: str = "global",
        rule_selection: bool = True,
        rule_penalty: float = 0.1,
        population_size: int = 20,
        n_generations: int = 40,
        random_state: Seed = 0,
    ) -> None:
        self.n_labels = n_labels
        self.shape = shape
        self.tuning = tuning
        self.rule_selection = rule_selection
        self.rule_penalty = rule_penalty
        self.population_size = population_size
        self.n_generations = n_generations
        self.random_state = random_state

    def _learn(self, X: np.ndarray, y: np.ndarray) -> RuleBase:
        if self.tuning not in TUNINGS:
            raise ValueError(f"tuning must be one of {TUNINGS}, not {self.tuning!r}.")
        random = check_random_state(self.random_state)
        base, outputs = extract_rules(X, y, self.n_labels, self.shape)
        labels = np.column_stack([base.premises, outputs])
        if self.tuning == "local":
            places, centres = own_terms(*labels.shape), labels
        else:
            places, centres = labels, own_terms(self.n_labels, labels.shape[1])
        widths = np.full((len(centres), X.shape[1]), base.terms.widths[0, 0])

        def decode(genome: Genome) -> RuleBase:
            moved = (centres + genome.shifts) / (self.n_labels - 1)
            return replace(
                base,
                terms=Terms(moved[:, :-1], widths, self.shape),
                premises=places[genome.kept, :-1],
                consequents=moved[places[genome.kept, -1], -1:],
                labels=labels[genome.kept, :-1],
            )

        def judged(genome: Genome) -> tuple[float, Genome]:
            error = np.mean(np.square(decode(genome).predict(X) - y))
            return error * (1 + self.rule_penalty * genome.kept.mean()), genome

        untuned = Genome(np.zeros(centres.shape), np.ones(len(labels), dtype=bool))
        draws = random.uniform(-1, 1, (self.population_size - 1, *centres.shape)) * LARGEST_SHIFT
        population = [judged(untuned), *(judged(Genome(draw, untuned.kept)) for draw in draws)]
        for _ in range(self.n_generations):
            mates = random.permutation(len(population))
            population += [
                judged(self._child(parent, population[mate][1], random))
                for (_, parent), mate in zip(population, mates, strict=True)
            ]
            population = sorted(population, key=lambda entry: entry[0])[: self.population_size]
        return decode(min(population, key=lambda entry: entry[0])[1])

    def _child(self, parent: Genome, mate: Genome, random: np.random.RandomState) -> Genome:
        """Shifts blended between the parents and a little beyond, and rules taken from either."""
        blend = random.uniform(-0.25, 1.25, parent.shifts.shape)
        noise = random.normal(0, SHIFT_NOISE, blend.shape)
        shifts = parent.shifts + blend * (mate.shifts - parent.shifts) + noise
        n_rules = len(parent.kept)
        kept = np.where(random.random_sample(n_rules) < 0.5, parent.kept, mate.kept)
        if self.rule_selection:
            kept ^= random.random_sample(n_rules) < 1 / n_rules
        return Genome(
            np.clip(shifts, -LARGEST_SHIFT, LARGEST_SHIFT), kept if kept.any() else parent.kept
        )
