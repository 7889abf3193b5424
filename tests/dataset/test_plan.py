import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from boldsift.dataset.plan import plan_study
from boldsift.errors import InvalidDatasetError, UsageError
from boldsift.settings import Settings
from tests.small_files import put, put_image, raw_dataset

BOLD = "sub-01/func/sub-01_task-a_bold"
EVENTS = "onset\tduration\ttrial_type\n0\t1\t{}\n"


def plan_of(root, **options):
    return plan_study(root, Settings(**options)).participants[0]


def problem_of(root, **options):
    (problem,) = plan_of(root, **options).problems
    return problem


@pytest.mark.parametrize("stored", [2000, 0, 2.00001])
def test_the_sidecars_repetition_time_stands(tmp_path, stored):
    put_image(raw_dataset(tmp_path) / f"{BOLD}.nii.gz", step=stored)
    assert plan_of(tmp_path).runs[0].timing.repetition_time == 2


def test_a_real_conflict_of_repetition_times_is_refused(tmp_path):
    put_image(raw_dataset(tmp_path) / f"{BOLD}.nii.gz", step=2.5)
    problem = problem_of(tmp_path)
    assert problem.exit_code == 65
    assert all(word in problem.message for word in ("task-a_bold", "2.5", "RepetitionTime"))


def test_the_most_specific_sidecar_and_events_win(tmp_path):
    raw_dataset(tmp_path, *(f"func/sub-01_task-a_run-{run}_bold.nii" for run in (1, 2)), EchoTime=1)
    put(tmp_path / "task-a_bold.json", {"RepetitionTime": 3})
    put(tmp_path / "task-b_bold.json", {"RepetitionTime": 9})
    put(tmp_path / "sub-01/func/sub-01_task-a_run-2_bold.json", {"RepetitionTime": 1})
    put(tmp_path / "task-a_events.tsv", EVENTS.format("general"))
    put(tmp_path / "sub-01/func/sub-01_task-a_run-2_events.tsv", EVENTS.format("own"))
    plan = plan_of(tmp_path)
    assert [run.timing.repetition_time for run in plan.runs] == [3, 1]
    assert [run.echoes[0].metadata["EchoTime"] for run in plan.runs] == [1, 1]
    assert list(plan.conditions.values()) == [{"general"}, {"own"}]


@pytest.mark.parametrize(
    ("direction", "given", "axis", "stored"),
    [
        ("k", [0, 1, 0.5, 0, 1, 0.5], 2, (0, 1, 0.5, 0, 1, 0.5)),
        ("k-", [0, 1, 0.5, 0, 1, 0.5], 2, (0.5, 1, 0, 0.5, 1, 0)),
        ("j", [0, 0.4, 0.8, 1.2, 1.6], 1, (0, 0.4, 0.8, 1.2, 1.6)),
    ],
)
def test_slice_times_follow_the_stored_array(tmp_path, direction, given, axis, stored):
    (run,) = plan_of(
        raw_dataset(tmp_path, SliceTiming=given, SliceEncodingDirection=direction)
    ).runs
    assert (run.slice_axis, run.slice_times) == (axis, stored)


@pytest.mark.parametrize(
    ("sidecar", "cause"),
    [
        ({"SliceTiming": [0, 300, 600, 900, 1200, 1500]}, "milliseconds"),
        ({"SliceTiming": [0, 1]}, "2 values for 6 slices"),
        ({"RepetitionTime": 2000}, "milliseconds"),
        ({"RepetitionTime": "two"}, "plain numbers"),
        ({"RepetitionTime": None}, "no RepetitionTime"),
        ({"RepetitionTime": None, "VolumeTiming": [0, 1]}, "each of its 20 volumes"),
    ],
)
def test_impossible_timing_is_refused(tmp_path, sidecar, cause):
    assert cause in problem_of(raw_dataset(tmp_path, **sidecar)).message


def test_volume_timing_gives_the_true_times(tmp_path):
    times = [index**1.5 for index in range(20)]
    (run,) = plan_of(raw_dataset(tmp_path, RepetitionTime=None, VolumeTiming=times)).runs
    assert (run.timing.repetition_time, list(run.timing.times)) == (None, times)


def test_echoes_are_one_run_and_phase_is_not_bold(tmp_path):
    names = [
        f"func/sub-01_task-a_echo-{echo}_part-{part}_{suffix}.nii"
        for echo in (1, 2, 3)
        for part in ("mag", "phase")
        for suffix in ("bold", "sbref")
    ]
    raw_dataset(tmp_path, *names)
    for echo in (1, 2, 3):
        put(tmp_path / f"echo-{echo}_bold.json", {"EchoTime": echo / 100})
    (run,) = plan_of(tmp_path).runs
    assert [scan.path.name for scan in run.echoes] == [name[5:] for name in names[::4]]
    assert run.sbref.path.name == "sub-01_task-a_echo-1_part-mag_sbref.nii"


@pytest.mark.parametrize(
    ("times", "order"), [(("0.04", "0.02"), "21"), ((20, 40), None), ((0.02, 0.02), None)]
)
def test_echo_times_order_the_echoes_or_are_refused(tmp_path, times, order):
    raw_dataset(tmp_path, *(f"func/sub-01_task-a_echo-{echo}_bold.nii" for echo in "12"))
    for echo, time in enumerate(times, 1):
        put(tmp_path / f"echo-{echo}_bold.json", {"EchoTime": time})
    if order:
        names = [echo.path.name for echo in plan_of(tmp_path).runs[0].echoes]
        assert names == [f"sub-01_task-a_echo-{echo}_bold.nii" for echo in order]
    else:
        assert "in seconds and all different" in problem_of(tmp_path).message


@pytest.mark.parametrize(
    ("option", "name"),
    [("fieldmaps", "fmap/sub-01_fieldmap.nii"), ("sbref", "func/sub-01_task-a_sbref.nii")],
)
def test_a_scan_that_is_turned_off_needs_no_content(tmp_path, option, name):
    put(raw_dataset(tmp_path) / "fieldmap.json", {"IntendedFor": f"{BOLD}.nii.gz"})
    put(tmp_path / "sub-01" / name, "")
    assert problem_of(tmp_path).exit_code == 65
    assert len(plan_of(tmp_path, preprocessing={option: False}).runs) == 1


def test_field_maps_match_by_source_before_intent(tmp_path):
    names = ["fmap/sub-01_dir-AP_epi.nii", "fmap/sub-01_dir-PA_epi.nii", "fmap/sub-01_fieldmap.nii"]
    raw_dataset(tmp_path, *names, *(f"func/sub-01_task-{task}_bold.nii" for task in "abc"))
    put(tmp_path / "epi.json", {"B0FieldIdentifier": "pair"})
    put(tmp_path / "task-a_bold.json", {"B0FieldSource": "pair"})
    targets = [f"func/sub-01_task-{task}_bold.nii.gz" for task in "ab"]
    put(tmp_path / "sub-01/fmap/sub-01_fieldmap.json", {"IntendedFor": targets})
    found = [
        run.fieldmap and (run.fieldmap.kind, len(run.fieldmap.scans))
        for run in plan_of(tmp_path).runs
    ]
    assert found == [("epi", 2), ("fieldmap", 1), None]


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.sets(st.integers(1, 14), min_size=1, max_size=12), st.integers(1, 3), st.integers(1, 3))
def test_runs_join_on_their_numbers(tmp_path_factory, runs, raw_width, derived_width):
    raw, derived = raw_dataset(tmp_path_factory.mktemp("raw")), tmp_path_factory.mktemp("derived")
    for run in range(1, 15):
        name = f"sub-01/func/sub-01_task-a_run-{run:0{raw_width}}_events.tsv"
        put(raw / name, EVENTS.format(run))
    for run in runs:
        name = f"sub-01/func/sub-01_task-a_run-{run:0{derived_width}}"
        put_image(derived / f"{name}_space-T1w_desc-preproc_bold.nii")
        put(derived / f"{name}_desc-confounds_regressors.tsv", "csf\n" + f"{run}\n" * 20)
    plan = plan_of(raw, derivatives=derived)
    assert list(plan.conditions.values()) == [{str(run)} for run in sorted(runs)]
    assert [int(run.confounds.read_text().split()[1]) for run in plan.runs] == sorted(runs)


def test_the_choice_among_spaces(tmp_path):
    spaces = ["T1w", "MNI152NLin6Asym", "MNI152NLin2009cAsym_res-1", "MNI152NLin2009cAsym_res-2"]
    raw_dataset(tmp_path, *(f"func/sub-01_task-a_space-{s}_desc-preproc_bold.nii" for s in spaces))
    put(tmp_path / "task-a_bold.json", {"StartTime": 0.96})
    (run,) = plan_of(tmp_path).runs
    assert "2009cAsym_res-2" in run.bold.name
    assert run.timing.times[1] == 2.96
    assert plan_of(tmp_path, output_space="T1w").runs[0].entities["space"] == "T1w"
    assert "MNI152NLin6Asym, T1w" in problem_of(tmp_path, output_space="OASIS30ANTs").message


def test_data_with_no_space_is_chosen_by_the_name_that_the_refusal_offers(tmp_path):
    spaces = ["", "_space-MNI152NLin6Asym"]
    raw_dataset(tmp_path, *(f"func/sub-01_task-a{s}_desc-preproc_bold.nii" for s in spaces))
    assert "native" in problem_of(tmp_path, output_space="T1w").message
    assert "space" not in plan_of(tmp_path, output_space="native").runs[0].bold.name


def test_only_ones_own_missing_content_matters(tmp_path):
    root = raw_dataset(tmp_path / "étude 1")
    put(root / "sub-01/func/._sub-01_task-a_bold.nii.gz", "junk")
    put(root / "sub-01/.DS_Store", "junk")
    (root / "sub-02/func").mkdir(parents=True)
    (root / "sub-02/func/sub-02_task-a_bold.nii.gz").symlink_to("../../.git/annex/absent")
    plan = plan_of(root, participant_label="sub-01")
    assert (len(plan.runs), plan.problems) == (1, [])
    problem = problem_of(root, participant_label="02")
    assert (problem.exit_code, "datalad get" in problem.message) == (66, True)


def test_one_run_under_two_names_is_refused(tmp_path):
    raw_dataset(tmp_path, "func/sub-01_task-a_run-1_bold.nii", "func/sub-01_task-a_run-01_bold.nii")
    assert problem_of(tmp_path).exit_code == 16


def test_filters(tmp_path):
    names = [
        f"ses-{s}/func/sub-01_ses-{s}_task-a{acq}_bold.nii" for s in "12" for acq in ("", "_acq-x")
    ]
    raw_dataset(tmp_path, *names)
    rules = put(tmp_path / "code/filter.json", {"bold": {"acquisition": None, "suffix": "bold"}})
    (run,) = plan_of(tmp_path, bids_filter_file=rules, session_label="ses-2").runs
    assert run.label == "sub-01_ses-2_task-a"
    with pytest.raises(UsageError, match="sesion"):
        plan_of(tmp_path, bids_filter_file=put(rules, {"bold": {"sesion": "1"}}))


def test_a_raw_dataset_needs_its_description_unless_validation_is_skipped(tmp_path):
    (raw_dataset(tmp_path) / "dataset_description.json").unlink()
    with pytest.raises(InvalidDatasetError, match="dataset_description.json"):
        plan_of(tmp_path)
    assert len(plan_of(tmp_path, skip_bids_validation=True).runs) == 1
