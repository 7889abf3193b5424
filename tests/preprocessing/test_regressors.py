import numpy as np
import pandas as pd
import pytest

from boldsift.dataset.confounds import Confounds, read_confounds
from boldsift.preprocessing.regressors import (
    censored_volumes,
    missing_regressors,
    nuisance_regressors,
)
from boldsift.settings import DenoisingOptions

OPTIONS = DenoisingOptions()
FILES = {
    "1.2": "v1.2.5_ds000003/sub-01/func/sub-01_task-rhymejudgment_desc-confounds_regressors.tsv",
    "20": "confounds/nilearn/test_desc-confounds_regressors.tsv",
    "21": "confounds/nilearn/test-v21_desc-confounds_timeseries.tsv",
    "bidspm": "confounds/bidspm/sub-01_task-auditory_desc-confounds_timeseries.tsv",
}


@pytest.fixture
def fmriprep(real_data):
    return lambda version: read_confounds(real_data / "fmriprep" / FILES[version])


@pytest.mark.parametrize("version", FILES)
@pytest.mark.parametrize(("strategy", "count"), [("24p", 24), ("36p", 36), ("gsr", 9), ("none", 0)])
def test_every_version_gives_each_strategy_whole(fmriprep, version, strategy, count):
    regressors = nuisance_regressors(fmriprep(version), strategy, OPTIONS)
    assert regressors.shape[1] == count
    assert np.isfinite(regressors.to_numpy(float)).all()
    assert missing_regressors(fmriprep(version), strategy, OPTIONS) == []


@pytest.mark.parametrize(
    ("version", "tissues"),
    [
        ("1.2", ["combined"] * 6),
        ("20", ["WM"] * 5 + ["CSF"] * 5),
        ("21", ["WM"] * 4 + ["CSF"] * 3),
        ("bidspm", ["WM"] * 5 + ["CSF"] * 5),
    ],
)
def test_compcor_takes_each_tissues_first_components(fmriprep, version, tissues):
    confounds = fmriprep(version)
    names = nuisance_regressors(confounds, "compcor", OPTIONS).columns[12:]
    described = [confounds.metadata.get(name, {"Mask": "combined"}) for name in names]
    assert [entry["Mask"] for entry in described] == tissues
    if first := described[0].get("VarianceExplained"):
        assert first == pytest.approx(described[0]["CumulativeVarianceExplained"])


def test_derived_expansions_equal_fmripreps_own(fmriprep):
    confounds = fmriprep("bidspm")
    regressors = nuisance_regressors(confounds, "36p", OPTIONS)
    np.testing.assert_allclose(regressors[1:], confounds.table[regressors.columns][1:], atol=1e-6)


def test_absent_or_empty_columns_are_named_and_never_used():
    table = pd.DataFrame({"trans_x": [0.0, 1, 3], "rot_x": np.nan, "w_comp_cor_00": [1.0, 0, 2]})
    found = nuisance_regressors(Confounds(table, {}), "compcor", OPTIONS)
    assert list(found) == ["trans_x", "trans_x_derivative1", "w_comp_cor_00"]
    missing = missing_regressors(Confounds(table, {}), "compcor", OPTIONS)
    assert missing == ["trans_y", "trans_z", "rot_x", "rot_y", "rot_z", "c_comp_cor"]
    assert nuisance_regressors(None, "24p", OPTIONS).empty


def test_censoring_marks_volumes_above_the_threshold():
    confounds = Confounds(pd.DataFrame({"framewise_displacement": [np.nan, 0.5, 0.51, 0.1]}), {})
    assert censored_volumes(confounds, 0.5).tolist() == [False, False, True, False]
    assert not censored_volumes(confounds, 0).any()
