"""A fuzzy model's rules name the features that they read."""

import re

import numpy as np
import pytest

from boldsift.reports.sections import Table
from boldsift.simulation import simulate_cohort
from tests.stages.test_prediction import predict


def planted_names(features, planted):
    if features.kind == "map":
        indices = np.unravel_index(features.voxels[planted], features.grid.shape)
        places = (
            np.transpose(indices) @ features.grid.affine[:3, :3].T + features.grid.affine[:3, 3]
        )
        return {", ".join(str(round(value)) for value in place) for place in places}
    columns = features.regions if features.kind == "matrix" else features.columns
    return set(np.array([f"{a}, {b}" for a in features.regions for b in columns])[planted])


@pytest.mark.parametrize("kind", ["map", "matrix", "table"])
def test_rules_name_the_planted_features(tmp_path, kind):
    cohort, truth = simulate_cohort(tmp_path, 15, 4, kinds=[kind], target="symptoms")
    # In tangent space the effect would also reach the diagonal.
    prediction = {"sizes": [2], "tangent": False}
    options = {"estimator": "wang-mendel", "selector": ["pearson"], "prediction": prediction}
    _, sections = predict(tmp_path, cohort, cv="2x1", **options)
    tables = [item for section in sections for item in section.content if isinstance(item, Table)]
    rule = next(table for table in tables if table.name.endswith("_rules")).rows["rule"][0]
    named, features = set(re.findall(r"\[(.*?)\]", rule)), cohort.features[0]
    assert len(named) == 2
    assert named <= planted_names(features, truth[features.name])
