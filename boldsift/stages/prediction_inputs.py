"""A cohort as the validation takes it: samples, and a family for each feature set."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from boldsift.catalog.selectors import SELECTORS
from boldsift.dataset.atlases import load_atlas
from boldsift.dataset.cohort import Cohort, FeatureSet
from boldsift.settings import Settings
from boldsift.validation.candidates import EVERY_COLUMN
from boldsift.validation.confounds import coding_of, encode
from boldsift.validation.samples import Family, Kind, Samples

DEFAULT_VOXELS = (100, 1000, EVERY_COLUMN)
MOST_PEOPLE_FOR_SELECTION = 400
"""Selection needs a factorisation for each permutation, whose time grows with the cube of this."""


def samples_of(cohort: Cohort, people: pd.DataFrame, classes: Sequence[str]) -> Samples:
    """Describe some of a cohort's people, who all have the target."""
    target = people[cohort.target]
    return Samples(
        pd.Index(classes).get_indexer(target) if classes else target.to_numpy(float),
        tuple(classes),
        np.asarray(people[cohort.family] if cohort.family else people.index, str),
        sites=np.asarray(people[cohort.site], str) if cohort.site else None,
        covariates=encode(people, coding_of(people, cohort.covariates)),
    )


def _regions(features: FeatureSet, settings: Settings) -> np.ndarray | None:
    """Label each voxel by the first atlas, if a selector may want it and the atlas fits."""
    assert features.grid is not None
    if not any(SELECTORS[name].needs_voxels for name in settings.selector):
        return None
    atlas, space = load_atlas(settings.atlas[0]), features.all_entities["space"]
    if not atlas.fits(space):
        return None
    members = atlas.members(features.grid, space)[:, features.voxels].tocoo()
    labels = np.zeros(members.shape[1], int)
    labels[members.col] = members.row + 1
    return labels if labels.any() else None


def _matrix_kind(features: FeatureSet, settings: Settings) -> Kind:
    if features.all_entities.get("stat") == "pearsoncorrelation":
        return "correlations" if settings.prediction.tangent else "symmetric"
    return "symmetric" if features.metadata.get("Symmetric", True) else "columns"


def family_of(features: FeatureSet, settings: Settings, selects_voxels: bool) -> Family:
    """Say how a feature set is prepared, and where its columns are."""
    if features.kind == "arrays":
        return Family(features.name, features.files, "ica")
    assert features.values is not None
    if features.kind == "table":
        return Family(features.name, features.values)
    if features.kind == "matrix":
        kind = _matrix_kind(features, settings)
        # Tangent entries already share a scale, and scaling them again only adds noise.
        return Family(features.name, features.values, kind, standardise=kind != "correlations")
    assert features.grid is not None and features.voxels is not None
    return Family(
        features.name,
        features.values,
        coordinates=np.column_stack(np.unravel_index(features.voxels, features.grid.shape)),
        regions=_regions(features, settings),
        default_sizes=DEFAULT_VOXELS if selects_voxels else (),
    )
