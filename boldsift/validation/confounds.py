"""Covariates, site and motion, coded as numbers."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from boldsift.dataset.cohort import Cohort
from boldsift.errors import BadDataError

Coding = dict[str, list[str] | None]
"""Each column's levels, the reference first; ``None`` for a number."""


def coding_of(people: pd.DataFrame, columns: Sequence[str]) -> Coding:
    """Find the levels of the columns that are not numbers."""
    is_number = pd.api.types.is_numeric_dtype
    return {
        name: None if is_number(people[name]) else sorted(set(people[name])) for name in columns
    }


def encode(people: pd.DataFrame, coding: Mapping[str, list[str] | None]) -> np.ndarray | None:
    """Give numbers as they are, and an indicator for each level but the first."""
    blocks = []
    for name, levels in coding.items():
        if name not in people or (levels is None) != pd.api.types.is_numeric_dtype(people[name]):
            raise BadDataError(
                f"The model needs the covariate {name!r}, as {'names' if levels else 'numbers'}. "
                "Add that column to participants.tsv, and name it in --covariates."
            )
        values = people[name].to_numpy()[:, None]
        if levels and (unknown := sorted(set(people[name]) - set(levels))):
            raise BadDataError(
                f"The model never saw {unknown[0]!r} in column {name!r} of participants.tsv. "
                f"Use its levels ({', '.join(levels)}), or leave those people out with --exclude."
            )
        blocks.append(values == np.array(levels[1:], object) if levels else values)
    table = np.hstack([np.empty((len(people), 0)), *blocks]).astype(float)
    return table if table.size else None


def confound_blocks(cohort: Cohort) -> dict[str, np.ndarray]:
    """Code each covariate, the site and motion, leaving out any that never varies."""
    names = [*cohort.covariates, *([cohort.site] if cohort.site else [])]
    blocks = {name: encode(cohort.people, coding_of(cohort.people, [name])) for name in names}
    if cohort.motion is not None and "mean_fd" not in blocks:
        blocks["head motion"] = cohort.motion[:, None]
    return {
        name: block
        for name, block in blocks.items()
        if block is not None and len(np.unique(block[np.isfinite(block)])) > 1
    }
