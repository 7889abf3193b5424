"""The people of a simulated study, what is planted in them, and where."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from boldsift import __version__
from boldsift.dataset.files import write_json, write_text
from boldsift.dataset.names import Entities
from boldsift.dataset.tables import write_table
from boldsift.dataset.volumes import Grid

RADIUS = 16.0
PLACES = {
    "coherence": (-42.0, 28.0, 22.0),
    "amplitude": (44.0, -60.0, 34.0),
    "seed": (-42.0, -26.0, 10.0),
    "coupling": (40.0, 32.0, 22.0),
    "activation": (-38.0, -58.0, 44.0),
    "patterns": (34.0, -52.0, -14.0),
}


@dataclass(frozen=True)
class Effects:
    """How far patients lie above controls. 0 plants nothing; 1 shows in ten people a group.

    Attributes
    ----------
    coherence
        Neighbouring voxels agree more, in the left frontal lobe.
    amplitude
        Slow fluctuations are larger, in the right parietal lobe.
    coupling
        A right frontal region follows the left auditory seed.
    topology
        Two networks are coupled and tighter, so that their nodes gain edges. Local coherence
        rises along them too.
    activation
        A left parietal region responds more to the task's first condition.
    """

    coherence: float = 0.0
    amplitude: float = 0.0
    coupling: float = 0.0
    topology: float = 0.0
    activation: float = 0.0

    @classmethod
    def of(cls, effect: "float | Effects") -> "Effects":
        """Read one number as the size of every effect."""
        return effect if isinstance(effect, Effects) else cls(*[effect] * len(fields(cls)))


@dataclass(frozen=True)
class Person:
    """One simulated participant."""

    label: str
    dose: float
    """What multiplies each effect: near 1 in patients and near 0 in controls."""
    site: int
    seed: int

    def random(self, stream: int) -> np.random.Generator:
        """Draw the same numbers whatever the effect. Stream 0 is the person's; runs follow."""
        return np.random.default_rng([self.seed, int(self.label), stream])

    def entities(self, task: str, run: int, n_runs: int) -> Entities:
        """Name one of the person's runs, counted from 1."""
        return {"sub": self.label, "task": task} | ({"run": str(run)} if n_runs > 1 else {})


@dataclass(frozen=True)
class Study:
    """A simulated dataset on disk, with its truth."""

    folder: Path
    people: pd.DataFrame
    """The content of ``participants.tsv``, indexed by ``participant_id``."""
    runs: tuple[Any, ...]
    """The records that reading the dataset gives, by person and then by run."""
    linked_networks: tuple[str, str]
    """The networks that the topology effect couples."""
    places: dict[str, tuple[float, float, float]] = field(default_factory=dict)
    """The centre of each planted sphere, in template millimetres."""

    def mask(self, place: str, grid: Grid) -> np.ndarray:
        """Mark the voxels of a template grid that lie in a planted sphere."""
        return in_sphere(grid.centres(), self.places[place]).reshape(grid.shape)


def in_sphere(points: np.ndarray, centre: tuple[float, float, float]) -> np.ndarray:
    """Tell which of n x 3 points lie in the planted sphere around ``centre``."""
    return np.linalg.norm(points - centre, axis=1) <= RADIUS


def draw_people(
    n_per_group: int | tuple[int, int], n_sites: int, seed: int
) -> tuple[list[Person], pd.DataFrame]:
    """Draw patients and controls in turn. Age, sex and site say nothing of the group."""
    sizes = np.broadcast_to(n_per_group, 2)
    if sizes.min() < 0 or not sizes.any() or n_sites < 1:
        raise ValueError(f"A study needs people and a site, not {n_per_group} at {n_sites} sites.")
    places = sorted((rank, group) for group, size in enumerate(sizes) for rank in range(size))
    rank, is_control = np.array(places).T
    n_people = len(places)
    random = np.random.default_rng([seed, 0])
    severity = 1 - is_control + 0.15 * random.standard_normal(n_people)
    labels = [f"{number:0{max(2, len(str(n_people)))}}" for number in range(1, n_people + 1)]
    table = pd.DataFrame(
        {
            "group": np.where(is_control, "control", "patient"),
            "age": random.integers(20, 60, n_people).astype(float),
            "sex": np.where(rank // n_sites % 2, "M", "F"),
            "site": [f"site{1 + place % n_sites}" for place in rank],
            "symptoms": np.round(15 + 20 * severity + 2 * random.standard_normal(n_people), 1),
        },
        index=pd.Index([f"sub-{label}" for label in labels], name="participant_id"),
    )
    people = [
        Person(label, max(float(dose), 0.0), int(place % n_sites), seed)
        for label, dose, place in zip(labels, severity, rank, strict=True)
    ]
    return people, table


def describe_dataset(folder: Path, people: pd.DataFrame, dataset_type: str) -> None:
    """Write the files at a dataset's root."""
    write_json(
        folder / "dataset_description.json",
        {
            "Name": "A simulated study of patients and controls",
            "BIDSVersion": "1.10.0",
            "DatasetType": dataset_type,
            "Authors": ["boldsift"],
            "GeneratedBy": [{"Name": "boldsift.simulation", "Version": __version__}],
        },
    )
    write_text(
        folder / "README",
        "A study made by boldsift.simulation. Nobody was scanned: every image and time series\n"
        "was drawn from a random model, and every difference between the groups was planted.\n",
    )
    write_table(folder / "participants.tsv", people.reset_index())
    write_json(
        folder / "participants.json",
        {
            "group": {"Description": "Whether the effects were planted: patient or control"},
            "site": {"Description": "The simulated scanner"},
            "symptoms": {"Description": "A score that follows the size of the planted effects"},
        },
    )
