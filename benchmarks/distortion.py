"""How well each kind of field map recovers a known field that has distorted a real EPI volume."""

import tempfile
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.measure import real_data, show
from benchmarks.motion import RUNS
from boldsift.dataset.images import iter_volumes, read_header
from boldsift.dataset.volumes import Volume
from boldsift.preprocessing.coregistration import foreground
from tests.preprocessing.bold_scans import READOUT_TIME, known_field
from tests.preprocessing.field_scans import correct, make_fieldmap


def main() -> None:
    path = real_data() / RUNS["opennft"]
    grid = read_header(path).grid
    # The field map shows another volume than the run, so that their noise is not shared.
    head, later = (Volume(data, grid.affine) for data in islice(iter_volumes(path), 0, 4, 3))
    hertz, inside = known_field(grid), foreground(head.data)
    truth = READOUT_TIME * hertz[inside] * grid.spacing[1]
    for kind in ("fieldmap", "phasediff", "phases", "epi-alone"):
        with tempfile.TemporaryDirectory() as scratch:
            fieldmap = make_fieldmap(kind, Path(scratch), later, hertz, "j")
            outcome, _ = correct(Path(scratch), head, "j", fieldmap)
            found = outcome.value.distortion().shifts.data[inside] * grid.spacing[1]
        error, size = (np.sqrt(np.mean(values**2)) for values in (found - truth, truth))
        show(f"Distortion left, {kind}", f"{error:.2f} mm RMS of {size:.2f} mm")


if __name__ == "__main__":
    main()
