"""What a saved model records of its study, and how a new cohort's features are matched to it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from boldsift.dataset.cohort import Cohort, FeatureSet
from boldsift.dataset.files import plain
from boldsift.dataset.names import stem
from boldsift.dataset.volumes import Grid
from boldsift.errors import BadDataError, MissingInputError
from boldsift.validation.confounds import coding_of
from boldsift.validation.model import Model
from boldsift.validation.preparation import Arrays


def describe_study(cohort: Cohort, model: Model) -> dict[str, Any]:
    """Name the columns of ``participants.tsv`` that the model was trained with, and needs."""
    adjustments = [member.preparation.adjustment for member in model.members]
    covariates = cohort.covariates if any(len(own.slopes) for own in adjustments) else ()
    return {
        "target": cohort.target,
        "classes": cohort.classes,
        "covariates": coding_of(cohort.people, covariates),
        "site": cohort.site if any(len(own.sites) for own in adjustments) else None,
        "n_people": len(cohort.people),
    }


def describe_inputs(features: FeatureSet) -> tuple[dict[str, Any], Arrays]:
    """Give how a feature set was made, and what its columns are."""
    facts: dict[str, Any] = {"entities": features.all_entities, "made_with": features.made_with}
    if features.grid is not None and features.voxels is not None:
        grid = {"shape": np.array(features.grid.shape), "affine": features.grid.affine}
        return facts, grid | {"voxels": features.voxels}
    return facts, {name: np.array(getattr(features, name), str) for name in ("regions", "columns")}


def _find(cohort: Cohort, facts: Mapping[str, Any], folder: Path) -> FeatureSet:
    name = stem(facts["entities"])
    found = next((each for each in cohort.features if each.all_entities == facts["entities"]), None)
    if found is None:
        here = ", ".join(stem(each.all_entities) for each in cohort.features) or "none"
        raise MissingInputError(
            f"The model in {folder} needs the features {name}, and this cohort has: {here}. Run "
            "the participant level with the settings under 'inputs' in its model.json."
        )
    then, now = facts["made_with"], plain(found.made_with)
    if changed := sorted(key for key in then | now if then.get(key) != now.get(key)):
        differences = "; ".join(f"{k} was {then.get(k)}, and is {now.get(k)} here" for k in changed)
        raise BadDataError(
            f"The model in {folder} was trained on {name} made with other settings: "
            f"{differences}. Run the participant level with the model's settings."
        )
    return found


def _positions(features: FeatureSet, saved: Arrays) -> np.ndarray:
    """Find each of the model's columns among the cohort's; -1 where it is not there."""
    if features.grid is not None and features.voxels is not None:
        if not features.grid.matches(Grid(tuple(saved["shape"].tolist()), saved["affine"])):
            return np.array([-1])
        return pd.Index(features.voxels).get_indexer(saved["voxels"])
    here = [features.regions, features.columns or features.regions]
    then = [saved["regions"], saved["columns"] if len(saved["columns"]) else saved["regions"]]
    return pd.MultiIndex.from_product(here).get_indexer(pd.MultiIndex.from_product(then))


def matching_values(
    cohort: Cohort, facts: Mapping[str, Any], saved: Arrays, folder: Path
) -> np.ndarray:
    """Give the cohort's values in the model's columns, or refuse features made another way."""
    features = _find(cohort, facts, folder)
    if features.kind == "arrays":
        return np.fromiter(features.files, dtype=object)
    positions = _positions(features, saved)
    if np.mean(positions >= 0) < 0.5:
        raise BadDataError(
            f"The model in {folder} was trained on {features.name} with another grid, mask or "
            "list of regions. Run the participant level with the model's --resolution and --atlas."
        )
    values = np.array(features.load().take(positions, axis=1))
    values[:, positions < 0] = np.nan
    return values
