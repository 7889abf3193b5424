"""The BOLD signal of a simulated brain, at any places and times."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from boldsift.dataset.atlases import load_atlas
from boldsift.dataset.names import Entities, derivative_path
from boldsift.dataset.tables import write_table
from boldsift.settings import DEFAULT_ATLAS
from boldsift.simulation.signals import pulled_towards, region_signals, slow_signals
from boldsift.simulation.study import PLACES, Effects, Person, in_sphere
from boldsift.simulation.tasks import Task

LINKED_NETWORKS = ("Visual", "SomatomotorDorsal")
_OWN_SIGNALS = ("seed", "coupling", "coherence")
_STEP = 0.5
_NEURAL_PERCENT = 0.7
_NOISE_PERCENT = 0.8
_GLOBAL_PERCENT = 0.25


@dataclass(frozen=True)
class Brain:
    """How each of one person's voxels takes up the signals. Sizes are in percent."""

    person: Person
    effects: Effects
    task: Task | None
    region: np.ndarray
    """Each voxel's nearest atlas node; spheres with their own signal follow the last node."""
    gain: np.ndarray
    noise: np.ndarray
    responses: np.ndarray
    """Conditions x voxels."""


@dataclass(frozen=True)
class Activity:
    """What goes on in a brain during one run."""

    brain: Brain
    signals: np.ndarray
    """Fine time steps x (regions, then the task's conditions, then one signal for all tissue)."""
    events: pd.DataFrame | None

    def at(self, times: np.ndarray) -> np.ndarray:
        """Interpolate the signals at these seconds."""
        before, weight = np.divmod(times / _STEP, 1)
        before, weight = before.astype(int), weight[:, None].astype(np.float32)
        return (1 - weight) * self.signals[before] + weight * self.signals[before + 1]

    def save_events(self, folder: Path, entities: Entities) -> Path | None:
        """Write the run's events file, if it has a task."""
        if self.events is None:
            return None
        return write_table(derivative_path(folder, entities, "events.tsv"), self.events)

    def sample(
        self, times: np.ndarray, voxels: np.ndarray | slice, random: np.random.Generator
    ) -> np.ndarray:
        """Measure times x voxels percent signal changes, with the scanner's noise."""
        brain = self.brain
        signals = self.at(times)
        change = signals.take(brain.region[voxels], axis=1) * brain.gain[voxels]
        change += signals[:, -1 - len(brain.responses) : -1] @ brain.responses[:, voxels]
        change += _GLOBAL_PERCENT * signals[:, -1:]
        change += brain.noise[voxels] * random.standard_normal(change.shape, np.float32)
        return change


def make_brain(
    points: np.ndarray, grey: np.ndarray, person: Person, effects: Effects, task: Task | None
) -> Brain:
    """Plant the effects in voxels at template ``points``, each with its share of grey matter."""
    nodes = load_atlas(DEFAULT_ATLAS).coordinates
    region = KDTree(nodes).query(points)[1]
    for number, place in enumerate(_OWN_SIGNALS):
        region[in_sphere(points, PLACES[place])] = len(nodes) + number
    active = np.clip(2 * grey, 0, 1).astype(np.float32)
    gain = _NEURAL_PERCENT * active
    gain[in_sphere(points, PLACES["amplitude"])] *= 1 + effects.amplitude * person.dose
    noise = np.full(len(points), _NOISE_PERCENT * (1 + 0.2 * np.sin(person.site)), np.float32)
    # A shared signal takes the place of the voxels' own noise, so the amplitude changes little.
    coherent, rise = in_sphere(points, PLACES["coherence"]), effects.coherence * person.dose
    gain[coherent] *= 0.4 + 0.5 * np.tanh(rise)
    noise[coherent] /= 1 + 2 * max(rise, 0) * active[coherent]
    responses = np.empty((0, len(points)), np.float32)
    if task is not None:
        responses = task.responses(points, person, effects.activation) * active
    return Brain(person, effects, task, region, gain, noise, responses)


def draw_activity(brain: Brain, seconds: float, random: np.random.Generator) -> Activity:
    """Draw one run's resting fluctuations and, with a task, its events."""
    n_times = int(seconds / _STEP) + 2
    person, effects = brain.person, brain.effects
    networks = load_atlas(DEFAULT_ATLAS).networks
    assert networks is not None
    link = effects.topology * person.dose
    regions = region_signals(random, n_times, _STEP, networks, LINKED_NETWORKS, link, person.site)
    seed, partner, coherent, everywhere = slow_signals(random, n_times, _STEP, 4).T
    partner = pulled_towards(partner, seed, effects.coupling * person.dose)
    events, courses = None, np.empty((n_times, 0))
    if brain.task is not None:
        events = brain.task.draw_events(random, seconds)
        courses = brain.task.time_courses(events, n_times, _STEP)
    signals = np.column_stack([regions, seed, partner, coherent, courses, everywhere])
    return Activity(brain, signals.astype(np.float32), events)
