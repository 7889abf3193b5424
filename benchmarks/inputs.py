"""Simulated studies for the commands, each at a small and a large size."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from boldsift.dataset.derivatives import FeatureWriter
from boldsift.dataset.stored import RunRecord
from boldsift.dataset.tables import write_table
from boldsift.dataset.templates import template_grid, template_mask
from boldsift.settings import DEFAULT_SPACE, Settings
from boldsift.simulation import (
    Task,
    simulate_parcel_study,
    simulate_preprocessed_study,
    simulate_raw_study,
)


@dataclass(frozen=True)
class Input:
    """How to write a study in a folder, and the options that it needs."""

    write: Callable[[Path], object]
    options: str = ""
    is_processed: bool = False
    """Whether the folder holds the participant level's outputs."""


def write_maps(folder: Path, n_people: int, resolution: float = 3) -> int:
    """Store a map for each person, as the participant level does; return its voxels."""
    grid = template_grid(DEFAULT_SPACE, resolution)
    mask, random = template_mask(DEFAULT_SPACE, grid), np.random.default_rng(0)
    labels = [f"{number:04}" for number in range(n_people)]
    for number, label in enumerate(labels):
        record = RunRecord({"sub": label, "task": "rest", "space": DEFAULT_SPACE}, label)
        record.write(folder)
        values = random.standard_normal(mask.sum(), "f4")
        values[:500] += 0.2 * (number % 2)
        writer = FeatureWriter(folder, record.entities, {record.label: label}, {}, Settings())
        writer.map("reho", values, mask, grid, entities={"stat": "reho"})
    people = {"participant_id": labels, "group": np.resize(["control", "patient"], n_people)}
    scores = np.arange(n_people) % 2 + random.normal(size=n_people)
    write_table(folder / "participants.tsv", pd.DataFrame(people | {"score": scores}))
    return int(mask.sum())


_TASK = Task(conditions=("face", "house", "scene", "tool"))
_raw = partial(simulate_raw_study, n_per_group=(1, 0), task=_TASK, repetition_time=2.0)
_rest = simulate_preprocessed_study
_task = partial(simulate_preprocessed_study, task=_TASK)
_COARSE = "--resolution 4"

INPUTS = {
    "raw": {
        "small": Input(partial(_raw, n_volumes=140, resolution=4.0)),
        "large": Input(partial(_raw, n_volumes=400, resolution=2.5)),
    },
    "rest": {
        "small": Input(partial(_rest, n_per_group=(1, 0), n_volumes=180, resolution=4.0), _COARSE),
        "large": Input(partial(_rest, n_per_group=5, n_volumes=320, resolution=3.0)),
    },
    "task": {
        "small": Input(partial(_task, n_per_group=(1, 0), n_runs=4, resolution=4.0), _COARSE),
        "large": Input(partial(_task, n_per_group=1, n_runs=6, n_volumes=200, resolution=3.0)),
    },
    "parcels": {
        "small": Input(partial(simulate_parcel_study, n_per_group=15, n_regions=90)),
        "large": Input(partial(simulate_parcel_study, n_per_group=100, n_regions=246)),
    },
    "maps": {
        "small": Input(partial(write_maps, n_people=40, resolution=4), is_processed=True),
        "large": Input(partial(write_maps, n_people=300), is_processed=True),
    },
}
