"""A study of parcel time series, laid out as XCP-D lays it out."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from boldsift.dataset.names import derivative_path
from boldsift.dataset.records import ParcelRun
from boldsift.dataset.tables import write_table
from boldsift.simulation.signals import region_signals
from boldsift.simulation.study import Effects, Study, describe_dataset, draw_people

_ATLAS = "Simulated"
_REPETITION_TIME = 2.0
_NETWORKS = ("A", "B", "C", "D", "E")


@dataclass(frozen=True)
class ParcelStudy(Study):
    """Simulated parcel time series."""

    networks: tuple[str, ...] = ()
    """Each region's network."""


def simulate_parcel_study(
    folder: Path | str,
    n_per_group: int | tuple[int, int] = 10,
    effect: float | Effects = 1.0,
    seed: int = 0,
    *,
    n_regions: int = 30,
    n_volumes: int = 150,
    n_runs: int = 1,
    n_sites: int = 1,
) -> ParcelStudy:
    """Write denoised series of regions in five networks, of which two are coupled in patients.

    Parameters
    ----------
    folder, n_per_group, effect, seed, n_volumes, n_runs, n_sites
        As for :func:`simulate_raw_study`. Of the effects, only ``topology`` applies.
    n_regions
        The number of regions, at least five.

    Returns
    -------
    ParcelStudy
        The people, their runs, and the truth.
    """
    if n_regions < len(_NETWORKS):
        raise ValueError(f"n_regions must be at least {len(_NETWORKS)}, not {n_regions}.")
    folder = Path(folder)
    people, table = draw_people(n_per_group, n_sites, seed)
    describe_dataset(folder, table, "derivative")
    networks = tuple(_NETWORKS[index * len(_NETWORKS) // n_regions] for index in range(n_regions))
    regions = [f"{network}{number}" for number, network in enumerate(networks, 1)]
    linked = _NETWORKS[:2]
    runs = []
    for person in people:
        link = Effects.of(effect).topology * person.dose
        for number in range(1, n_runs + 1):
            random = person.random(number)
            series = region_signals(
                random, n_volumes, _REPETITION_TIME, networks, linked, link, person.site
            )
            series += 0.3 * random.standard_normal(series.shape, np.float32)
            entities = person.entities("rest", number, n_runs)
            named = entities | {"atlas": _ATLAS, "stat": "mean"}
            path = derivative_path(folder, named, "timeseries.tsv")
            write_table(path, pd.DataFrame(series, columns=regions))
            runs.append(ParcelRun(entities, {_ATLAS: path}))
    return ParcelStudy(folder, table, tuple(runs), linked, networks=networks)
