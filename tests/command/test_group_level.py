import json
import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from boldsift.dataset.roster import read_roster
from boldsift.errors import BadDataError, UsageError
from boldsift.settings import Settings
from boldsift.simulation import Task, simulate_parcel_study, simulate_preprocessed_study
from tests.small_files import only, put

QUICK = ["--cv", "4x1", "--permutations", "99"]


def table(path):
    return pd.read_csv(path, sep="\t", keep_default_na=False, na_values="n/a")


def edit_json(path, change):
    content = json.loads(path.read_text())
    change(content)
    put(path, content)


def test_a_messy_table_gives_the_clean_ones_results(boldsift, parcels):
    bids, out = parcels
    assert "--site site" in boldsift(bids, out, "group", "--target", "group", *QUICK).stderr
    scores = table(out / "group/main/scores.tsv").set_index(["model", "metric"])
    assert scores.loc[("primary", "auc"), "value"] > 0.9
    age = table(out / "group/main/tables/demographics.tsv")["age"][0]
    assert age.startswith(f"{table(bids / 'participants.tsv')['age'].mean():.3g} ± ")
    people = table(bids / "participants.tsv").sample(frac=1, random_state=0)
    people["participant_id"] = people["participant_id"].str[4:]
    people.loc[people.index[:5], "group"] = people["group"].iloc[:5].str.title() + " "
    text = "\ufeff" + people.to_csv(sep="\t", index=False, lineterminator="\r\n") + "\r\n\r\n"
    (bids / "participants.tsv").write_bytes(text.encode())
    settings = out / "group/main/settings.toml"
    boldsift(bids, out, "group", "--config-file", settings, "--name", "messy", "--nprocs", "1")
    for name in ("scores.tsv", "predictions.tsv"):
        clean, messy = (table(out / "group" / folder / name) for folder in ("main", "messy"))
        pd.testing.assert_frame_equal(clean, messy, atol=1e-5)

    boldsift(bids, out, "group")
    assert not (out / "group/main/scores.tsv").exists()
    assert (out / "group/messy/scores.tsv").exists()


def test_users_text_stays_text(boldsift, parcels):
    bids, out = parcels
    path = bids / "participants.tsv"
    text = path.read_text().replace("patient", "<script>$x^$").replace("control", "=1+1")
    put(path, text.replace("site1", "../../x"))
    before = set(out.parent.rglob("*"))
    boldsift(bids, out, "group", "--target", "group", "--site", "site", *QUICK)
    assert all(path.is_relative_to(out) for path in set(out.parent.rglob("*")) - before)
    page = (out / "group/main/report.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    for path in (out / "group/main").rglob("*.tsv"):
        assert not any(cell.startswith("=") for cell in path.read_text().split()), path
    for path in (out / "group/main").rglob("*.svg"):
        assert "<script" not in path.read_text()


def test_everyone_left_out_has_a_reason(boldsift, parcels, tmp_path):
    bids, out = parcels
    people = table(bids / "participants.tsv").set_index("participant_id")
    people.loc["sub-01", "group"] = None
    people.loc["sub-02", "group"] = "sibling"
    people.loc["sub-99"] = people.loc["sub-03"]
    people.drop("sub-03").to_csv(bids / "participants.tsv", sep="\t", na_rep="n/a")
    shutil.rmtree(out / "sub-04")
    edit_json(only(out / "sub-05", "*quality.json"), lambda r: r["Metrics"].update(max_rotation=4))
    exclude = put(tmp_path / "exclude.txt", "06\n")
    question = ["--target", "group", "--classes", "patient", "control", "--exclude", exclude]
    boldsift(bids, out, "group", *question, *QUICK)
    listed = table(out / "group/main/participants.tsv").set_index("participant_id")
    causes = ["n/a", "sibling", "not listed", "missing", "4.0 degrees", "--exclude", "no folder"]
    reasons = listed.loc[~listed["included"], "reason"]
    assert list(reasons.index) == [f"sub-{number:02}" for number in (1, 2, 3, 4, 5, 6, 99)]
    assert all(cause in reason for cause, reason in zip(causes, reasons, strict=True))
    predicted = set(table(out / "group/main/predictions.tsv")["participant_id"])
    assert predicted == set(listed.index[listed["included"]])


@pytest.mark.parametrize(
    ("question", "code", "cause"),
    [
        (["--site", "clinic"], 65, "site determines the class"),
        (["--covariates", "clinic"], 64, "clinic"),
        (["--covariates", "mean_fd"], 66, "head motion"),
        (["--covariates", "age", "clinic", "--formula", "age"], 65, "exactly from age, clinic"),
        (["--cv", "site"], 64, "Name its column with --site"),
        (["--selector", "slic-pls"], 64, "needs voxel maps"),
    ],
)
def test_the_dry_run_refuses_a_hopeless_question(boldsift, parcels, question, code, cause):
    bids, out = parcels
    people = table(bids / "participants.tsv")
    people["clinic"] = people["group"].map({"patient": "north", "control": "south"})
    people.to_csv(bids / "participants.tsv", sep="\t", index=False)
    done = boldsift(bids, out, "group", "--target", "group", *question, "--dry-run", expect=code)
    assert cause in done.stderr


def test_every_problem_is_listed_and_a_real_run_stops_before_any_work(boldsift, parcels):
    bids, out = parcels
    people = table(bids / "participants.tsv")
    people["dose"] = 5.0 * (people["group"] == "patient") + people["age"]
    people.to_csv(bids / "participants.tsv", sep="\t", index=False)
    command = [bids, out, "group", "--target", "group", "--covariates", "age", "dose"]
    listed = boldsift(*command, "--cv", "run", "--dry-run", expect=64).stderr
    for cause in ("group cannot be tested", "follows exactly from age, dose", "Add --decode"):
        assert cause in listed
    assert "follows exactly" in boldsift(*command, "--formula", "age", expect=65).stderr
    assert not (out / "group").exists()


def test_settings_are_never_mixed(boldsift, parcels, tmp_path):
    bids, out = parcels
    config = put(tmp_path / "c.toml", "[graph]\nthresholds = [0.3]\n")
    boldsift(bids, out, "participant", "--participant-label", "01", "02", "--config-file", config)

    def graph_files(**options):
        _, families = read_roster(bids, out, Settings(target="group", features="graph", **options))
        return [file.path.name for files in families[0].files.values() for file in files]

    assert ["desc-" in name for name in graph_files()] == [False] * 24
    assert ["desc-" in name for name in graph_files(graph={"thresholds": [0.3]})] == [True] * 2
    with pytest.raises(UsageError, match="other settings"):
        graph_files(graph={"thresholds": [0.2]})
    for path in (out / "sub-01").rglob("*_metrics.*"):
        if "desc-" not in path.name:
            path.unlink()
    with pytest.raises(BadDataError, match="never mixed"):
        graph_files()


def test_features_of_changed_data_are_gone(boldsift, parcels):
    bids, out = parcels
    series = only(bids / "sub-01", "*mean_timeseries.tsv")
    values = table(series).iloc[::-1, ::-1].iloc[:100]
    values.to_csv(series, sep="\t", index=False)
    boldsift(bids, out, "participant", "--participant-label", "01", "--features", "connectivity")
    assert not list((out / "sub-01").rglob("*graph_metrics*"))
    stored = table(only(out / "sub-01", "*pearsoncorrelation_relmat.tsv")).iloc[:, 1:]
    np.testing.assert_allclose(stored, values.corr(), atol=1e-5)


def test_a_slab_shrinks_nobodys_mask_and_grids_are_made_one(boldsift, tmp_path):
    preprocessed = simulate_preprocessed_study(tmp_path / "bids", 4, task=Task(), resolution=10)
    out = tmp_path / "out"
    mask = nib.load(preprocessed.runs[0].mask)
    slab = np.asarray(mask.dataobj) * (np.arange(mask.shape[2]) >= 6)
    nib.save(nib.Nifti1Image(slab.astype("u1"), mask.affine), preprocessed.runs[0].mask)
    for path in (preprocessed.runs[1].bold, preprocessed.runs[1].mask):
        nib.save(nib.load(path).slicer[::-1, 1:], path)
    boldsift(preprocessed.folder, out, "participant", "--resolution", "10", "--features", "glm")
    own = [nib.load(path) for path in sorted(out.glob("sub-*/func/*face_stat-effect*.gz"))]
    assert all(np.array_equal(image.affine, own[0].affine) for image in own)
    covered = [image.get_fdata() != 0 for image in own]
    assert covered[0].sum() < 0.8 * covered[2].sum()
    boldsift(preprocessed.folder, out, "group", "--permutations", "0")
    tested = nib.load(only(out / "group", "*face_stat-t_statmap.nii.gz")).get_fdata()
    assert (np.nan_to_num(tested) != 0)[covered[1] & covered[2] & ~covered[0]].mean() > 0.95


def test_a_saved_model_scores_a_new_cohort_with_or_without_labels(boldsift, parcels, tmp_path):
    bids, out = parcels
    boldsift(bids, out, "group", "--target", "group", *QUICK)
    model = ["group", "--apply-model", out / "group/main/model"]
    assert "--name" in boldsift(bids, out, *model, expect=64).stderr
    new = simulate_parcel_study(tmp_path / "new", 6, seed=5)
    boldsift(new.folder, tmp_path / "scored", "participant")
    boldsift(new.folder, tmp_path / "scored", *model)
    assert table(tmp_path / "scored/group/main/scores.tsv")["value"][0] > 0.9
    labelled = table(tmp_path / "scored/group/main/predictions.tsv")
    (new.folder / "participants.tsv").unlink()
    boldsift(new.folder, tmp_path / "scored", *model)
    unlabelled = table(tmp_path / "scored/group/main/predictions.tsv")
    assert list(unlabelled["score"]) == list(labelled["score"])
    assert not (tmp_path / "scored/group/main/scores.tsv").exists()


def test_the_steps_before_the_folds_are_logged_once(boldsift, parcels):
    log = boldsift(*parcels, "group", "--target", "group", *QUICK).stderr
    assert [log.count(step) for step in ("plan prediction", "fit fold", "report group")] == [
        1,
        4,
        1,
    ]


def test_a_missing_table_of_people_points_to_the_raw_dataset(boldsift, parcels):
    (parcels[0] / "participants.tsv").unlink()
    assert "with -d" in boldsift(*parcels, "group", "--target", "group", expect=66).stderr
