from dataclasses import replace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from boldsift.dataset.files import read_json
from boldsift.dataset.images import load_image, save_image
from boldsift.dataset.records import PreparedRun, Timing
from boldsift.dataset.volumes import Volume
from boldsift.errors import BadDataError, LeftOutError, UsageError
from boldsift.features.design import event_responses
from boldsift.reports.sections import Figure
from boldsift.settings import Settings
from boldsift.stages.context import Context
from boldsift.stages.glm import fit_glm
from boldsift.stages.task_contrasts import check_contrasts

AFFINE = np.diag([3.0, 3, 3, 1])
TIMING = Timing(100, 2.0)


def blocks(*conditions, duration=8.0):
    names = list(conditions) * (8 // len(conditions))
    onsets = 10 + 22.0 * np.arange(len(names))
    return pd.DataFrame({"onset": onsets, "duration": duration, "trial_type": names})


def make_run(folder, events, percent, number=1, timing=TIMING, times=None, confounds=None):
    """Write a tiny run in which every voxel responds to each event by its ``percent``."""
    times = timing.times if times is None else times
    change = event_responses(events["onset"], events["duration"], times) @ np.asarray(percent)
    noise = np.random.default_rng(number).standard_normal((5, 5, 4, len(times)))
    data = 800 * (1 + (change - change.mean() + 0.05 * noise) / 100)
    paths = [folder / f"{number}_{name}" for name in ("bold.nii", "mask.nii", "events.tsv")]
    save_image(paths[0], Volume(data, AFFINE))
    save_image(paths[1], Volume(np.ones(data.shape[:3], bool), AFFINE))
    events.to_csv(paths[2], sep="\t", index=False, na_rep="n/a")
    if confounds is not None:
        pd.DataFrame(confounds).to_csv(folder / f"{number}_confounds.tsv", sep="\t", index=False)
        confounds = folder / f"{number}_confounds.tsv"
    entities = {"sub": "01", "task": "t", "run": str(number), "space": "T1w"}
    return PreparedRun(entities, paths[0], paths[1], timing, confounds, paths[2])


def fit(folder, *runs, **settings):
    context = Context(Settings(**settings), folder / "out", folder / "scratch")
    return " ".join(fit_glm(context, runs).sections[0].notices)


def mean_of(folder, pattern):
    (path,) = folder.glob(f"out/sub-01/func/{pattern}*.nii.gz")
    return load_image(path).data.mean()


def test_each_condition_against_baseline_is_in_percent(tmp_path):
    fit(tmp_path, make_run(tmp_path, blocks("a", "b"), [2, -1] * 4))
    assert {path.name for path in tmp_path.glob("out/*/func/*.nii.gz")} == {
        f"sub-01_task-t_run-1_space-T1w_contrast-{name}_stat-{stat}_statmap.nii.gz"
        for name in "ab"
        for stat in ("effect", "variance", "t", "z")
    }
    assert mean_of(tmp_path, "*-a_stat-effect") == pytest.approx(2, abs=0.01)
    assert mean_of(tmp_path, "*-b_stat-effect") == pytest.approx(-1, abs=0.01)


def test_slice_time_correction_moves_the_clock_forward(tmp_path):
    # Corrected to the middle of each TR, volume n shows the brain at n * TR + 1 s.
    run = make_run(tmp_path, blocks("a", duration=0.0), [9] * 8, times=TIMING.times + 1)
    t = {}
    for shift in (-1, 0, 1):
        fit(tmp_path, replace(run, timing=Timing(100, 2.0, start_time=shift)))
        t[shift] = mean_of(tmp_path, "*stat-t")
    assert t[1] > 5 * t[0] > 5 * t[-1]
    assert mean_of(tmp_path, "*stat-effect") == pytest.approx(9, abs=0.05)


def test_uneven_volumes_are_modelled_at_their_true_times(tmp_path):
    onsets = np.cumsum(np.tile([1.0, 1.0, 1.0, 5.0], 25))
    fit(tmp_path, make_run(tmp_path, blocks("a"), [2] * 8, timing=Timing(100, None, tuple(onsets))))
    assert mean_of(tmp_path, "*stat-effect") == pytest.approx(2, abs=0.01)


def test_unsteady_and_censored_volumes_have_no_say(tmp_path):
    volumes = np.arange(100)
    confounds = {
        "non_steady_state_outlier00": 1 * (volumes == 0),
        "framewise_displacement": np.where(volumes == 20, 2.0, 0.1),
    }
    run = make_run(tmp_path, blocks("a"), [2] * 8, confounds=confounds)
    image = load_image(run.bold)
    image.data[..., [0, 20]] *= 1.5
    save_image(run.bold, image)
    fit(tmp_path, run)
    assert mean_of(tmp_path, "*stat-effect") == pytest.approx(2, abs=0.01)
    (design,) = tmp_path.glob("out/*/func/*design.tsv")
    assert pd.read_table(design).query("kept == 0").index.tolist() == [0, 20]


def test_odd_names_get_files_of_their_own(tmp_path):
    names = ["0", "go/left", "a_b", "ab", "../x", "<script>", "constant", "face happy"]
    run = make_run(tmp_path, blocks(*names), range(1, 9))
    context = Context(Settings(), tmp_path / "out", tmp_path)
    content = fit_glm(context, (run,)).sections[0].content
    drawn = "".join(part.svg for part in content if isinstance(part, Figure))
    assert "&lt;script&gt;" in drawn and "<script>" not in drawn
    effects = {
        read_json(path)["ContrastName"]: load_image(path.with_suffix(".nii.gz")).data.mean()
        for path in tmp_path.glob("out/sub-01/func/*stat-effect*.json")
    }
    assert effects == pytest.approx(dict(zip(names, range(1, 9), strict=True)), abs=0.03)


def test_fixed_effects_use_the_runs_that_can_estimate_the_contrast(tmp_path):
    runs = [
        make_run(tmp_path, blocks("a", "b"), [3, 1] * 4, 1),
        make_run(tmp_path, blocks("a"), [9] * 8, 2),
        make_run(tmp_path, blocks("a")[:0], [], 3),
        make_run(tmp_path, blocks("b", "a"), [1, 3] * 4, 4),
        make_run(tmp_path, blocks("a", "b"), [3, 1] * 4, 5),
    ]
    runs[4].bold.write_bytes(runs[4].bold.read_bytes()[:5000])
    notices = fit(tmp_path, *runs, contrast=["d=a - b", "any=a; b"])
    assert "run-2 cannot estimate 'd'" in notices and "run-3 has no events" in notices
    assert "5_bold.nii is cut short" in notices
    assert mean_of(tmp_path, "*t_space*-d_stat-effect") == pytest.approx(2, abs=0.01)
    assert mean_of(tmp_path, "*t_space*-any_stat-F") > mean_of(tmp_path, "*run-1*-any_stat-F")
    sidecars = [read_json(path) for path in tmp_path.glob("out/*/func/*.json")]
    (analysed,) = [sidecar for sidecar in sidecars if sidecar["Analysed"]]
    assert analysed["File"] == "sub-01_task-t_space-T1w_contrast-d_stat-effect_statmap.nii.gz"
    assert list(analysed["MadeFrom"]) == ["sub-01_task-t_run-1", "sub-01_task-t_run-4"]


def test_a_modulator_gives_the_slope(tmp_path):
    events = blocks("a").assign(rt=[1, 2, 4, 1, 3, 2, 5, 2])
    fit(tmp_path, make_run(tmp_path, events, 1 + events["rt"] / 2), glm={"modulators": ["rt"]})
    assert mean_of(tmp_path, "*contrast-art*stat-effect") == pytest.approx(0.5, abs=0.01)


def test_events_that_fill_the_run_are_flagged_and_compared(tmp_path):
    events = pd.DataFrame(
        {"onset": np.arange(-2, 10) * 20.0, "duration": 20.0, "trial_type": ["a", "b"] * 6}
    )
    notices = fit(tmp_path, make_run(tmp_path, events, [2, 1] * 6))
    assert "collinear" in notices and "no rest" in notices
    assert mean_of(tmp_path, "*aVsb_stat-effect") == pytest.approx(1, abs=0.01)


def test_rows_without_a_condition_are_counted(tmp_path):
    events = blocks("a", None).rename(columns={"trial_type": "kind"})
    run = make_run(tmp_path, events, [2, 0] * 4)
    assert "4 row(s) with no condition" in fit(tmp_path, run, glm={"condition_column": "kind"})
    with pytest.raises(BadDataError, match="Candidate columns: kind"):
        fit(tmp_path, run)


def test_refusals(tmp_path):
    twins = pd.concat([blocks("a"), blocks("b")])
    run = make_run(tmp_path, twins, [1] * 16)
    with pytest.raises(BadDataError, match="cannot be told apart"):
        fit(tmp_path, run, contrast="d=a - b")
    with pytest.raises(UsageError, match="trans_x"):
        fit(tmp_path, run, glm={"confounds": "24p"})
    for dummy_scans in (96, 100):
        with pytest.raises(LeftOutError, match="degrees of freedom"):
            fit(tmp_path, run, dummy_scans=dummy_scans)


def test_a_contrast_needs_one_task_with_all_its_conditions():
    tasks = {"faces": {"face", "house"}, "memory": {"2-back", "0"}}
    contrasts = ["f=face - house", "m=`2-back` - `0`", "x=face - `0` - house", "bad=2-back"]
    mixed, unreadable, derivative = check_contrasts(
        Settings(contrast=[*contrasts, "late=face:derivative"]), tasks
    )
    assert "'x' needs `0`" in mixed and "face, house" in mixed
    assert "'bad'" in unreadable and "'late'" in derivative
    assert not check_contrasts(
        Settings(contrast="late=face:derivative", glm={"derivatives": 1}), tasks
    )


@pytest.mark.filterwarnings("ignore")
def test_z_agrees_with_nilearn_on_studyforrest(real_data, tmp_path):
    from nilearn.glm.first_level import FirstLevelModel

    folder = real_data / "studyforrest/sub-02/func"
    whole = load_image(next(folder.glob("*bold.nii.gz")))
    # Every other voxel keeps the test quick.
    image = Volume(whole.data[::2, ::2], whole.affine @ np.diag([2, 2, 1, 1]))
    mean = image.data.mean(axis=3)
    mask = Volume(mean > mean.mean(), image.affine)
    run = PreparedRun(
        {"sub": "01", "task": "oneback", "space": "T1w"},
        save_image(tmp_path / "bold.nii", image),
        save_image(tmp_path / "mask.nii", mask),
        Timing(156, 2.0),
        events=next(folder.glob("*events.tsv")),
    )
    expression = "house + scene - 2*face"
    fit(tmp_path, run, contrast=f"places={expression}", smoothing=0)
    model = FirstLevelModel(2.0, hrf_model="spm", high_pass=1 / 128, mask_img=nib.load(run.mask))
    theirs = model.fit(run.bold, pd.read_table(run.events)).compute_contrast(expression)
    ours = load_image(next(tmp_path.glob("out/*/func/*stat-z*.nii.gz")))
    assert np.corrcoef(ours.data[mask.data], theirs.get_fdata()[mask.data])[0, 1] > 0.99
