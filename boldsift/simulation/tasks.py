"""A simulated block task: its events, and the response of each voxel to each condition."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from boldsift.simulation.study import PLACES, Person, in_sphere

_CONDITION_PLACES = (
    (-34.0, -70.0, -10.0),
    (22.0, -88.0, 10.0),
    (40.0, -20.0, 54.0),
    (-6.0, 8.0, 50.0),
    (54.0, -20.0, 4.0),
    (-4.0, 50.0, 0.0),
)


@dataclass(frozen=True)
class Task:
    """A block design, with its conditions in a new random order in every cycle.

    Attributes
    ----------
    name
        The ``task`` entity.
    conditions
        Up to six names. Each has a sphere of its own that responds to it alone.
    block_seconds, rest_seconds
        The length of a block, and of the pause before it.
    response
        The spheres' response, in percent signal change.
    pattern
        The spread, in percent, of the fine pattern that each condition evokes in one shared sphere.
    """

    name: str = "localizer"
    conditions: tuple[str, ...] = ("face", "house")
    block_seconds: float = 12.0
    rest_seconds: float = 8.0
    response: float = 1.5
    pattern: float = 1.0

    def __post_init__(self) -> None:
        names = set(self.conditions) - set(PLACES)
        if not 1 <= len(names) == len(self.conditions) <= len(_CONDITION_PLACES):
            raise ValueError(
                f"conditions must be one to six distinct names, other than {', '.join(PLACES)}."
            )

    @property
    def places(self) -> dict[str, tuple[float, float, float]]:
        """The centre of each condition's own sphere."""
        return dict(zip(self.conditions, _CONDITION_PLACES[: len(self.conditions)], strict=True))

    def draw_events(self, random: np.random.Generator, seconds: float) -> pd.DataFrame:
        """Fill a run of this length with blocks."""
        period = self.block_seconds + self.rest_seconds
        n_blocks = max(int((seconds - self.rest_seconds) // period), 0)
        cycles = [random.permutation(self.conditions) for _ in range(max(n_blocks, 1))]
        return pd.DataFrame(
            {
                "onset": self.rest_seconds + period * np.arange(n_blocks),
                "duration": self.block_seconds,
                "trial_type": np.concatenate(cycles)[:n_blocks],
            }
        )

    def time_courses(self, events: pd.DataFrame, n_times: int, step: float) -> np.ndarray:
        """Give times x conditions responses; a long block levels off at 1."""
        times = np.arange(n_times) * step
        lags = np.arange(0, 32, step)
        response = np.exp(-lags) * (lags**5 / math.factorial(5) - lags**15 / math.factorial(15) / 6)
        blocks = np.zeros((len(self.conditions), n_times))
        for onset, duration, condition in events.itertuples(index=False):
            share_of_step = np.minimum(times - onset, onset + duration - times) / step + 0.5
            blocks[self.conditions.index(condition)] += np.clip(share_of_step, 0, 1)
        courses = [np.convolve(block, response / response.sum())[:n_times] for block in blocks]
        return np.column_stack(courses).astype(np.float32)

    def responses(self, points: np.ndarray, person: Person, activation: float) -> np.ndarray:
        """Give conditions x points responses in percent, the same in each of a person's runs."""
        own, common = person.random(0), np.random.default_rng([person.seed, 0, 1])
        common_sphere = in_sphere(points, PLACES["activation"])
        patterned = in_sphere(points, PLACES["patterns"])
        responses = np.zeros((len(self.conditions), len(points)), np.float32)
        for response, centre in zip(responses, self.places.values(), strict=True):
            response[in_sphere(points, centre)] = self.response * own.normal(1, 0.15)
            response[common_sphere] = self.response * own.normal(0.5, 0.1)
            inside = points[patterned]
            ripples = 0.8 * _ripples(common, inside) + 0.6 * _ripples(own, inside)
            response[patterned] = self.pattern * (ripples - ripples.mean())
        responses[0, common_sphere] += activation * person.dose
        return responses


def _ripples(random: np.random.Generator, points: np.ndarray, n_waves: int = 24) -> np.ndarray:
    """A random field of unit variance, with waves about 2 cm long."""
    phases = points @ random.normal(0, 0.18, (3, n_waves)) + random.uniform(0, 2 * np.pi, n_waves)
    return np.sqrt(2 / n_waves) * np.cos(phases).sum(axis=1)
