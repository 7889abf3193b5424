import numpy as np
import pytest

from boldsift.dataset.records import ParcelRun
from boldsift.stages.inspection import inspect_parcels
from tests.preprocessing.bold_scans import context
from tests.small_files import put

HEADER = "trans_x\ttrans_y\ttrans_z\trot_x\trot_y\trot_z"
UNKNOWN = "\t".join(["n/a"] * 6)


def metrics_of(folder, *rows):
    confounds = put(folder / "confounds.tsv", "\n".join([HEADER, *rows]))
    return inspect_parcels(context(folder), ParcelRun({"sub": "01"}, {}, 2.0, confounds)).metrics


def test_a_gap_in_the_first_row_hides_no_motion(tmp_path):
    metrics = metrics_of(tmp_path, UNKNOWN, "1\t0\t0\t0\t0\t0", "6\t0\t0\t0.1\t0\t0")
    expected = {"mean_fd": 5 + 50 * 0.1, "max_translation": 5, "max_rotation": np.degrees(0.1)}
    assert metrics == pytest.approx(expected)


def test_unknown_motion_is_not_stillness(tmp_path):
    assert metrics_of(tmp_path, UNKNOWN, UNKNOWN) == {}
