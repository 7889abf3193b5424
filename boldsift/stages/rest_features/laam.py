"""The ``laam`` feature."""

import numpy as np

from boldsift.dataset.templates import is_mni152, ventricles
from boldsift.errors import UsageError
from boldsift.features.connectivity import standardise
from boldsift.features.lattice import laam
from boldsift.reports.sections import Section
from boldsift.stages.rest_features.inputs import RestingRun
from boldsift.stages.rest_features.seeds import Seed, find_seeds


def write_laam(rest: RestingRun) -> Section:
    """Write each seed's one-sided and background/foreground recall errors."""
    forms = rest.settings.laam.forms
    section = Section("Lattice auto-associative memories")
    seeds = find_seeds(rest, section.notices)
    series = standardise(rest.smoothed)[0]
    background = None
    if "background-foreground" in forms:
        background = _background(rest, seeds, section.notices)

    def error_of_mean(seed: Seed) -> np.ndarray:
        mean = rest.smoothed[:, seed.columns].mean(axis=1, keepdims=True, dtype=float)
        return laam(standardise(mean)[0], series)

    def write(seed: Seed, stat: str, label: str, values: np.ndarray, **comparable: object) -> None:
        uses = ("connectivity.seed_radius", *(["laam.background"] if comparable else []))
        metadata = {**seed.metadata(), "Comparable": {**seed.definition, **comparable}}
        entities = {"seed": seed.label, "stat": stat}
        section.content.append(
            rest.write_map("laam", values, entities, f"Seed {seed.name}: {label}", uses, metadata)
        )

    if "one-sided" in forms:
        for seed in seeds:
            write(seed, "oslaam", "one-sided LAAM error", laam(series[:, seed.columns], series))
    if background is not None:
        baseline = error_of_mean(background)
        for seed in (seed for seed in seeds if seed is not background):
            label = f"LAAM error minus that of {background.name}"
            values = error_of_mean(seed) - baseline
            write(seed, "bflaam", label, values, Background=background.definition)
    section.methods = (
        f"LAAM recall errors ({' and '.join(forms)}) of the standardised, smoothed voxels were "
        f"computed for the seeds {', '.join(seed.name for seed in seeds)}; a lower error means "
        "a closer coupling."
    )
    return section


def _background(rest: RestingRun, seeds: list[Seed], notices: list[str]) -> Seed | None:
    if (name := rest.settings.laam.background) is not None:
        for seed in seeds:
            if seed.name == name:
                return seed
        raise UsageError(f"[laam] background is {name!r}, which is no seed. Add it with --seed.")
    if is_mni152(rest.space):
        inside = ventricles(rest.space, rest.voxels.grid)
        if len(columns := rest.voxels.columns_of(inside)):
            return Seed(
                "the ventricles", columns, len(columns) / inside.sum(), {"Mask": "ventricles"}
            )
    notices.append(
        "Background/foreground LAAM was skipped: no voxel of the run is known to lie in the "
        "ventricles. Name another seed as [laam] background."
    )
    return None
