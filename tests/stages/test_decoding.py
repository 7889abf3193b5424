import shutil
import tomllib
from dataclasses import replace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from boldsift.dataset.cohort import Cohort, FeatureSet
from boldsift.dataset.images import load_image, save_image
from boldsift.dataset.volumes import Volume
from boldsift.errors import NothingSelectedError, UsageError
from boldsift.settings import RECIPE_FOLDER, Settings
from boldsift.simulation import Task, simulate_preprocessed_study
from boldsift.stages import group_decoding
from boldsift.stages.context import Context
from boldsift.stages.decoding import decode_participant
from boldsift.stages.decoding_samples import store_samples
from boldsift.stages.decoding_summary import activation_patterns

CONDITIONS = ("face", "house", "tool")
TASK = Task(conditions=CONDITIONS)
HOURANI = tomllib.loads((RECIPE_FOLDER / "hourani.toml").read_text())


def _study(folder, people, n_runs, task=TASK):
    return simulate_preprocessed_study(folder, people, task=task, n_runs=n_runs)


@pytest.fixture(scope="module")
def person(tmp_path_factory):
    return _study(tmp_path_factory.mktemp("person"), (1, 0), 3)


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    return _study(tmp_path_factory.mktemp("people"), 3, 1)


def _context(folder, **settings):
    return Context(Settings(**{"permutations": 0} | settings), folder, folder / ".work")


def _table(path):
    return pd.read_csv(path, sep="\t")


def _score(folder, model="primary", metric="balanced_accuracy"):
    return _table(folder / "scores.tsv").set_index(["model", "metric"]).loc[model, metric]


def _decode(folder, runs, **settings):
    outcome = decode_participant(_context(folder, **settings), tuple(runs))
    notices = " ".join(notice for section in outcome.sections for notice in section.notices)
    return folder / "sub-01" / "decoding", notices


def _cohort(context, study, runs=None, **fields):
    runs = runs or study.runs
    files = tuple((stored.path,) for stored in store_samples(context, runs, whiten=False)[0])
    features = FeatureSet({"feature": "decoding"}, "arrays", files=files)
    return Cohort(study.people[: len(runs)], (features,), **fields)


def _decode_group(context, cohort):
    plan = group_decoding.plan_decoding(context, cohort).value
    folds = [group_decoding.fit_fold(context, plan, index).value for index in range(plan.n_folds)]
    group_decoding.summarise_decoding(context, plan, folds)
    return plan


def _with_events(run, folder, change):
    path = folder / run.events.name
    change(_table(run.events)).to_csv(path, sep="\t", index=False)
    return replace(run, events=path)


def _peak_distance(path, place):
    image = load_image(path)
    peak = np.unravel_index(image.data.argmax(), image.data.shape)
    return np.linalg.norm(image.grid.to_world(np.array(peak)) - place)


def test_a_person_is_decoded_with_whole_runs_held_out(person, tmp_path):
    folder, _ = _decode(tmp_path, person.runs, permutations=99, searchlight=12)
    assert _score(folder)["value"] > 0.9
    assert _score(folder)["p_value"] == 0.01
    assert _score(folder, "motion")["p_value"] > 0.05
    predictions = _table(folder / "predictions.tsv")
    assert (predictions.groupby("run")["fold"].nunique() == 1).all()
    assert predictions["fold"].nunique() == 3
    events = _table(person.runs[0].events)
    first = predictions[predictions["run"] == person.runs[0].label]
    assert list(first["observed"]) == list(events["trial_type"])
    np.testing.assert_allclose(first["onset"], events["onset"])
    weights = _table(folder / "family_weights.tsv").set_index("family")["weight"]
    assert weights.filter(like="lag 0").sum() == 0
    assert _table(folder / "anova_against_size.tsv")["size"].is_monotonic_increasing
    assert set(_table(folder / "pattern_regions.tsv")["condition"]) == set(CONDITIONS)

    searchlight = load_image(next(folder.glob("*desc-searchlight*")))
    informative = np.any(
        [person.mask(place, searchlight.grid) for place in (*CONDITIONS, "patterns")], axis=0
    )
    inside = searchlight.data[searchlight.data > 0]
    assert searchlight.data[informative].mean() > 0.6
    assert np.median(inside) == pytest.approx(1 / 3, abs=0.08)
    for name in CONDITIONS:
        pattern = load_image(next(folder.glob(f"*condition-{name}_stat-pattern*")))
        means = [pattern.data[person.mask(other, pattern.grid)].mean() for other in CONDITIONS]
        assert CONDITIONS[np.argmax(means)] == name


def test_two_conditions_in_a_mask_at_a_given_lag(person, tmp_path):
    grid = load_image(person.runs[0].mask).grid
    inside = person.mask("face", grid) | person.mask("house", grid)
    mask = save_image(tmp_path / "mask.nii.gz", Volume(inside, grid.affine))
    options = {"lag": 4, "conditions": ["house", "face"]}
    folder, _ = _decode(tmp_path, person.runs, mask=mask, decoding=options, selector="atlas-peak")
    assert _score(folder)["value"] > 0.9
    assert set(_table(folder / "predictions.tsv")["observed"]) == {"face", "house"}
    for name in ("face", "house"):
        path = next(folder.glob(f"*condition-{name}_*"))
        assert _peak_distance(path, person.places[name]) < 17
        assert not load_image(path).data[~inside].any()
    assert load_image(next(folder.glob("*stat-frequency*"))).data.max() == 1


def test_motion_that_follows_a_condition_is_reported(person, tmp_path):
    runs = []
    for run in person.runs:
        confounds, times = _table(run.confounds), run.timing.times
        for onset, duration in _table(run.events).query("trial_type == 'face'").to_numpy()[:, :2]:
            confounds.loc[(times >= onset) & (times < onset + duration), "trans_z"] += 0.5
        confounds.to_csv(tmp_path / run.confounds.name, sep="\t", index=False, na_rep="n/a")
        runs.append(replace(run, confounds=tmp_path / run.confounds.name))
    folder, notices = _decode(tmp_path, runs, permutations=99, decoding={"lag": 5})
    assert _score(folder, "motion")["value"] > 0.5
    assert "Head motion alone" in notices


def test_runs_that_differ_are_pooled_or_named(person, tmp_path):
    first, second, third = person.runs
    odd = {"face": "../x", "house": "a_b", "tool": "ab"}
    first = _with_events(first, tmp_path, lambda events: events.replace(odd))
    second = _with_events(second, tmp_path, lambda events: events.replace(odd | {"tool": "once"}))
    mask = nib.load(second.mask)
    nib.save(mask.as_reoriented([[0, -1], [1, 1], [2, 1]]), tmp_path / "flipped.nii.gz")
    second = replace(second, confounds=None)
    clean, _ = _decode(tmp_path / "clean", [first, second], decoding={"lag": 5})
    second = replace(second, mask=tmp_path / "flipped.nii.gz")
    third = replace(third, entities=third.entities | {"task": "other"})
    folder, notices = _decode(tmp_path, [first, second, third], decoding={"lag": 5})
    found, expected = (_table(each / "predictions.tsv") for each in (folder, clean))
    pd.testing.assert_frame_equal(found, expected, atol=1e-3)
    assert np.isnan(_score(folder, "motion")["value"])
    assert len(list(folder.glob("*stat-pattern*"))) == 2
    for expected in ("--task-id other", "has it: ab, once", "another grid", "control is n/a"):
        assert expected in notices


def test_a_single_run_is_stored_but_not_decoded(person, tmp_path):
    folder, notices = _decode(tmp_path, person.runs[:1])
    assert "cannot be decoded alone" in notices
    assert not folder.exists()
    assert len(list(tmp_path.glob("sub-01/func/*_samples.npz"))) == 1


def test_an_earlier_analysis_leaves_no_map_beside_the_new_scores(person, tmp_path):
    _decode(tmp_path, person.runs, searchlight=8, decoding={"lag": 5})
    options = {"lag": 5, "conditions": ["face", "house"]}
    folder, _ = _decode(tmp_path, person.runs, decoding=options)
    assert len(list(folder.glob("*_statmap.nii.gz"))) == 2
    assert not list(folder.glob("*searchlight*"))


@pytest.mark.parametrize(("estimator", "count"), [("ridge", 1000), ("svm", 100), ("logistic", 0)])
def test_the_default_permutations_follow_the_learners_cost(people, tmp_path, estimator, count):
    context = _context(tmp_path, permutations=None, estimator=estimator, decoding={"lag": 5})
    cohort = _cohort(context, people, people.runs[:3])
    assert group_decoding.plan_decoding(context, cohort).value.problem.permutations == count


def test_patterns_ignore_a_voxel_that_only_cancels_noise():
    signal, noise = np.random.default_rng(0).normal(size=(2, 2000))
    values = np.column_stack([signal + noise, noise, np.zeros(2000)])
    patterns = activation_patterns(values, values @ [[1], [-1], [0]])
    np.testing.assert_allclose(patterns, [[0.5**0.5, 0, 0], [-(0.5**0.5), 0, 0]], atol=0.05)


def test_unseen_people_are_decoded_with_families_kept_whole(people, tmp_path):
    context = _context(tmp_path, permutations=19, searchlight=10)
    cohort = _cohort(context, people)
    _decode_group(
        context, replace(cohort, people=cohort.people.assign(kin=list("aabcde")), family="kin")
    )
    assert _score(tmp_path)["value"] > 0.9
    assert _score(tmp_path)["p_value"] == 0.05
    folds = _table(tmp_path / "predictions.tsv").groupby("participant_id")["fold"].agg(set)
    assert list(folds) == [{1}, {1}, {2}, {3}, {4}, {5}]
    assert len(list(tmp_path.glob("maps/feature-decoding_*"))) == 4


def test_a_slab_does_not_shrink_the_groups_voxels(people, tmp_path):
    mask = load_image(people.runs[0].mask)
    slab = Volume((mask.data > 0) & (np.arange(mask.data.shape[2]) > 9), mask.affine)
    runs = [replace(people.runs[0], mask=save_image(tmp_path / "slab.nii", slab)), *people.runs[1:]]
    context = _context(tmp_path)
    plan = group_decoding.plan_decoding(context, _cohort(context, people, runs)).value
    assert plan.pool.mask.sum() == mask.data.sum()


def test_the_group_refuses_what_it_cannot_decode(people, tmp_path):
    context = _context(tmp_path)
    with pytest.raises(NothingSelectedError, match="two people"):
        group_decoding.plan_decoding(context, _cohort(context, people, people.runs[:1]))
    with pytest.raises(UsageError, match="no samples at decoding.lag = 4"):
        group_decoding.plan_decoding(
            _context(tmp_path, decoding={"lag": 4}), _cohort(context, people)
        )
    mask = load_image(people.runs[0].mask)
    cropped = save_image(tmp_path / "cropped.nii", Volume(mask.data[:-1], mask.affine))
    runs = [replace(run, entities=run.entities | {"space": "T1w"}) for run in people.runs]
    runs[0] = replace(runs[0], mask=cropped)
    with pytest.raises(UsageError, match="own space"):
        group_decoding.plan_decoding(context, _cohort(context, people, runs))


@pytest.mark.parametrize("planted", [True, False])
def test_hourani_decodes_unseen_people_only_if_something_is_planted(people, tmp_path, planted):
    null = replace(TASK, response=0, pattern=0)
    study = people if planted else _study(tmp_path / "null", 3, 1, null)
    parameters = {"annealed": HOURANI["parameters"]["annealed"] | {"n_steps": 5}}
    options = HOURANI["decoding"] | {"lag": 5}
    context = _context(tmp_path, **HOURANI | {"parameters": parameters, "decoding": options})
    _decode_group(context, _cohort(context, study))
    score = _score(tmp_path)["value"]
    assert score > 0.9 if planted else abs(score - 1 / 3) < 0.2


def test_the_command_decodes_eight_real_categories(boldsift, real_data, tmp_path):
    boldsift(real_data / "haxby/slice", tmp_path, "participant", "--decode", "--permutations", 99)
    folder = tmp_path / "sub-1" / "decoding"
    assert _score(folder, metric="accuracy")["value"] >= 0.9
    assert _score(folder)["p_value"] == 0.01
    assert len(_table(folder / "predictions.tsv")) == 96
    assert "pattern of face" in (tmp_path / "sub-1.html").read_text()


@pytest.mark.slow
def test_the_command_is_at_chance_on_shuffled_real_labels(boldsift, real_data, tmp_path):
    shuffled = shutil.copytree(
        real_data / "haxby/slice", tmp_path / "in", copy_function=shutil.copyfile
    )
    random = np.random.default_rng(0)
    for path in sorted(shuffled.rglob("*_events.tsv")):
        events = _table(path)
        events["trial_type"] = random.permutation(events["trial_type"].to_numpy())
        events.to_csv(path, sep="\t", index=False)
    boldsift(shuffled, tmp_path / "out", "participant", "--decode", "--permutations", 0)
    assert _score(tmp_path / "out/sub-1/decoding")["value"] < 0.23


@pytest.mark.slow
def test_the_command_runs_the_recipe_at_both_levels(boldsift, people, tmp_path):
    for level in ("participant", "group"):
        boldsift(people.folder, tmp_path, level, "--recipe", "hourani")
    assert _score(tmp_path / "group" / "main")["value"] > 0.9
