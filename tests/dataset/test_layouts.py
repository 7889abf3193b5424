"""Public datasets' layouts, planned by boldsift and, independently, indexed by pybids."""

import os
import shutil
import tarfile
from pathlib import Path

import pytest
from bids import BIDSLayout

from boldsift.dataset.confounds import read_confounds
from boldsift.dataset.plan import plan_study
from boldsift.errors import InvalidDatasetError
from boldsift.settings import Settings
from tests.small_files import put, put_image

RAW = [
    *("7t_trt", "ds000117", "ds001", "ds002", "ds003", "ds005", "ds105", "ds107", "ds113b"),
    *("ds114", "ds210", "eeg_rest_fmri", "synthetic", "volume_timing", "ds000105", "ds000107"),
]


@pytest.fixture(scope="module")
def layouts(real_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("layouts")
    for archive in [*real_data.glob("bids-layouts/*.tar.gz"), *real_data.glob("fmriprep/*.tar.gz")]:
        with tarfile.open(archive) as file:
            file.extractall(folder, filter="data")
    for name in ("v1.2.5_ds000003", "v20.2.1_colornest"):
        shutil.copytree(real_data / "fmriprep" / name, folder / name, copy_function=shutil.copyfile)
        for inner, _, _ in os.walk(folder / name):
            Path(inner).chmod(0o755)
    return folder


def first_two(root):
    people = sorted(path for path in root.glob("sub-*/") if any(path.rglob("func")))
    for path in set(root.glob("sub-*/")) - set(people[:2]):
        shutil.rmtree(path)
    return root


@pytest.mark.parametrize("name", RAW)
def test_raw_layouts_are_planned_as_pybids_finds_them(layouts, name):
    layout = BIDSLayout(first_two(layouts / name), validate=False)
    images = {"extension": [".nii", ".nii.gz"]}
    for file in layout.get(datatype=["anat", "func", "fmap"], **images):
        metadata = file.get_metadata()
        n_volumes = len(metadata.get("VolumeTiming", range(20 if "_bold" in file.filename else 1)))
        put_image(Path(file.path), (4, 4, len(metadata.get("SliceTiming", range(4))), n_volumes))
    study = plan_study(layouts / name, Settings(features=["connectivity"]))
    assert study.kind == "raw"
    assert [plan.problems for plan in study.participants if plan.problems] == []
    runs = [run for plan in study.participants for run in plan.runs]
    planned = sorted(str(scan.path) for run in runs for scan in run.echoes)
    assert planned == sorted(layout.get(suffix="bold", return_type="file", **images))
    t1ws = sorted(str(scan.path) for plan in study.participants for scan in plan.t1ws)
    assert t1ws == sorted(layout.get(suffix="T1w", datatype="anat", return_type="file", **images))
    every_events = layout.get(suffix="events", extension=".tsv")
    for run in runs:
        path = str(run.echoes[0].path)
        assert len(run.echoes) == (3 if name == "ds210" else 1)
        assert run.echoes[0].metadata == layout.get_metadata(path)
        own = dict(layout.get_file(path).entities) | {"suffix": "events", "extension": ".tsv"}
        events = [
            Path(file.path) for file in every_events if dict(file.entities).items() <= own.items()
        ]
        assert run.events == max(events, key=lambda file: len(file.name), default=None)
        intended = [
            file.path
            for file in layout.get(subject=run.entities["sub"], suffix="phasediff", **images)
            if run.echoes[0].path.name in str(file.get_metadata()["IntendedFor"])
        ]
        assert ([str(run.fieldmap.scans[0].path)] if run.fieldmap else []) == intended
    assert any(run.fieldmap for run in runs) == (name in ("7t_trt", "ds000117"))


@pytest.mark.parametrize(
    ("name", "n_runs", "has_confounds"),
    [
        ("v1.2.5_ds000003", 1, True),
        ("v20.2.1_colornest", 1, False),
        ("ds000105-fmriprep", 12, True),
        ("ds000001-fmriprep", 3, True),
        ("synthetic/derivatives/fmriprep", 6, False),
    ],
)
def test_fmriprep_layouts(layouts, name, n_runs, has_confounds):
    root = layouts / name
    person = min(root.glob("sub-*/"))
    for path in person.rglob("func/*"):
        if path.suffix == ".json" and not path.stat().st_size:
            put(path, {"RepetitionTime": 2.5})
        elif "desc-confounds" in path.name and not path.stat().st_size:
            put(path, "csf\n" + "1\n" * 20)
    for mask in person.rglob("func/*brain_mask.nii*"):
        run = mask.name.partition("_space")[0].partition("_desc")[0]
        tables = list(mask.parent.glob(f"{run}_desc-confounds*.tsv"))
        n_volumes = len(read_confounds(tables[0]).table) if tables else 20
        bold = mask.name.replace("label-", "desc-").replace("brain_mask", "preproc_bold")
        put_image(mask.with_name(bold), (4, 4, 4, n_volumes))
        put_image(mask, (4, 4, 4))
    (plan,) = plan_study(root, Settings(participant_label=person.name)).participants
    assert (len(plan.runs), plan.problems) == (n_runs, [])
    for run in plan.runs:
        assert run.entities["space"] == "MNI152NLin2009cAsym"
        assert run.mask.name.startswith(run.bold.name.partition("_desc")[0])
        assert run.mask != run.bold
        assert (run.confounds is not None) == has_confounds
        assert not has_confounds or run.confounds.name.startswith(f"{run.label}_desc")


def test_minimal_level_output_is_refused(layouts):
    with pytest.raises(InvalidDatasetError, match="--level full"):
        plan_study(layouts / "ds003752-fmriprep", Settings())
