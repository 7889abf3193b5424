from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from boldsift.dataset.cohort import Cohort, FeatureSet
from boldsift.dataset.files import write_arrays
from boldsift.dataset.images import load_image, save_image
from boldsift.dataset.records import PreparedRun, Timing
from boldsift.dataset.series import load_series
from boldsift.dataset.templates import load_template, template_grid, template_mask
from boldsift.dataset.volumes import Volume
from boldsift.errors import BadDataError, UsageError
from boldsift.features.design import drift_regressors, task_regressors
from boldsift.features.group_ica import match_components
from boldsift.features.ica_features import IcaFeatures
from boldsift.settings import DEFAULT_SPACE, Settings
from boldsift.stages.context import Context
from boldsift.stages.group_ica import group_ica
from boldsift.stages.ica import reduce_run

SETTINGS = Settings(smoothing=0, permutations=200, ica={"n_components": 9, "n_restarts": 10})
TIMING = Timing(100, 2.0)
UP, DOWN, IDLE, PARTNER, WHITE_MATTER, FAST = range(6)
CENTRES = [(0, -80, 5), (0, 45, 5), (48, -15, 5), (-48, -15, 5), (26, -12, 32), (0, -55, -30)]
AMPLITUDES = np.tile([2.0, 1.0], 6)


def make_study(folder, task=True, shifts=(0,) * 12):
    """Store twelve runs of six known networks. Even people respond twice as much in ``UP``."""
    grid = template_grid(DEFAULT_SPACE, 10)
    mask = template_mask(DEFAULT_SPACE, grid)
    distance = np.linalg.norm(grid.to_world(np.argwhere(mask)) - np.c_[CENTRES][:, None], axis=2)
    maps = np.exp(-((distance / 20) ** 2))
    maps[WHITE_MATTER] *= load_template(DEFAULT_SPACE).tissues["WM"].resampled(grid).data[mask] ** 2
    maps /= maps.max(axis=1, keepdims=True)
    mask_path = save_image(folder / "mask.nii", Volume(mask, grid.affine))
    random, runs = np.random.default_rng(0), []
    for person, (amplitude, shift) in enumerate(zip(AMPLITUDES, shifts, strict=True)):
        events = pd.DataFrame(
            {"onset": 10.0 + shift + 36 * np.arange(5), "duration": 16, "trial_type": "go"}
        )
        response = task_regressors(events, TIMING.times)["go"].to_numpy()
        courses = np.apply_along_axis(
            np.convolve, 0, random.normal(0, 0.3, (103, 6)), [1] * 4, "valid"
        )
        courses[:, PARTNER] += courses[:, IDLE] * (amplitude - 1) * 1.5
        courses[:, FAST] = np.diff(random.normal(0, 0.6, 101))
        if task:
            courses[:, [UP, DOWN]] = courses[:, [UP, DOWN]] / 2 + np.outer(
                response, [amplitude, -1]
            )
            courses[:, WHITE_MATTER] = 2 * response * random.uniform(0.5, 1.5) + courses[:, 4] / 2
        data = np.zeros((*grid.shape, 100), np.float32)
        data[mask] = 1000 + 10 * (courses @ maps + random.normal(0, 0.15, (100, mask.sum()))).T
        events.to_csv(folder / f"{person}.tsv", sep="\t", index=False)
        runs.append(
            PreparedRun(
                {"sub": f"{person:02}", "task": "t", "space": DEFAULT_SPACE},
                save_image(folder / f"{person}.nii", Volume(data, grid.affine)),
                mask_path,
                TIMING,
                events=folder / f"{person}.tsv" if task else None,
            )
        )
    return maps, runs, tuple(stored(folder, run) for run in runs)


def stored(folder, run):
    reduce_run(Context(SETTINGS, folder, folder), run)
    return tuple(folder.glob(f"sub-{run.entities['sub']}/func/*.npz"))


def describe(folder, files, site=None, **options):
    people = pd.DataFrame(
        {"group": ["patient", "control"] * 6, "site": ["A"] * 6 + ["B"] * 6},
        index=pd.Index([f"sub-{person:02}" for person in range(12)], name="participant_id"),
    )
    features = FeatureSet({"feature": "ica"}, "arrays", files=files)
    cohort = Cohort(people, (features,), "group", ("patient", "control"), site=site)
    settings = SETTINGS.model_copy(update={"ica": SETTINGS.ica.model_copy(update=options)})
    (section,) = group_ica(Context(settings, folder, folder), cohort, features).sections
    return {part.name: part.rows for part in section.content if hasattr(part, "rows")}, section


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    maps, runs, files = make_study(tmp_path_factory.mktemp("ica"))
    fitted = IcaFeatures(SETTINGS).fit(files[:8])
    return maps, runs, files, fitted


def test_task_networks_are_picked_and_artefacts_are_not(study):
    maps, _, _, fitted = study
    found, correlations = match_components(maps, fitted.components_)
    assert correlations.min() > 0.9
    assert set(fitted.selected_) == {found[UP], found[DOWN]} and not fitted.notice_
    table = fitted.table_
    assert table["artefact"][found].tolist() == [
        *["no"] * 4,
        "outside grey matter",
        "fast spectrum",
    ]
    assert table["task_r"][found[DOWN]] < -0.9 and table["task_r"][found[WHITE_MATTER]] > 0.9
    assert table["stability"].drop(found).max() < 0.9


def test_unseen_people_get_their_betas_in_percent(study):
    maps, runs, files, fitted = study
    up = list(fitted.selected_).index(match_components(maps, fitted.components_)[0][UP])
    for run, beta in zip(runs[8:], fitted.transform(files[8:])[:, up], strict=True):
        # What the planted maps give, with this run's own fluctuations.
        course = np.linalg.lstsq(maps.T, load_series(run).values.T / 10 - 100)[0][UP]
        task = task_regressors(pd.read_table(run.events), TIMING.times)
        design = np.hstack([task, drift_regressors(TIMING.times)])
        assert beta == pytest.approx(np.linalg.lstsq(design, course)[0][0], rel=0.1)


def test_a_saved_model_gives_the_same_features(study, tmp_path):
    _, _, files, fitted = study
    with np.load(write_arrays(tmp_path / "model.npz", fitted.to_arrays())) as arrays:
        restored = IcaFeatures.from_arrays(SETTINGS, dict(arrays))
    np.testing.assert_array_equal(restored.transform(files[8:]), fitted.transform(files[8:]))


def test_a_slab_shrinks_nothing_and_has_no_beta_where_it_is_blind(study, tmp_path):
    maps, runs, files, _ = study
    mask = load_image(runs[0].mask)
    mask.data[:, mask.data.shape[1] // 2 :] = 0
    slab = stored(tmp_path, replace(runs[0], mask=save_image(tmp_path / "slab.nii", mask)))
    fitted = IcaFeatures(SETTINGS).fit([slab, *files[1:]])
    found = match_components(maps, fitted.components_)[0]
    betas = dict(zip(fitted.selected_, fitted.transform([slab])[0], strict=True))
    assert betas[found[UP]] == pytest.approx(2, abs=0.25) and np.isnan(betas[found[DOWN]])


def test_another_space_is_refused(study, tmp_path):
    _, runs, _, fitted = study
    native = stored(tmp_path, replace(runs[0], entities={**runs[0].entities, "space": "T1w"}))
    with pytest.raises(BadDataError, match="--output-space"):
        fitted.transform([native])


def test_different_timings_average_each_persons_r(tmp_path):
    maps, _, files = make_study(tmp_path, shifts=[0, 18] * 6)
    fitted = IcaFeatures(SETTINGS).fit(files)
    found = match_components(maps, fitted.components_)[0]
    assert set(fitted.selected_) == {found[UP], found[DOWN]}


def test_the_best_component_stays_when_none_passes(study, tmp_path):
    tables, section = describe(tmp_path, study[2], min_task_correlation=1)
    (kept,) = tables["ica_components"].query("kept == 'yes'").itertuples()
    assert abs(kept.task_r) > 0.9 and kept.artefact == "no"
    assert "The best one is kept" in section.notices[0]


def test_the_group_report(study, tmp_path):
    maps, runs, files, _ = study
    tables, section = describe(tmp_path, files, site="site", save_participant_maps=True)
    mask = load_image(runs[0].mask).data > 0
    written = load_image(tmp_path / "maps/feature-ica_components.nii.gz").data[mask].T
    numbers = match_components(maps, written)[0] + 1
    tests = tables["ica_betas_tests"].set_index("component")
    assert tests["effect"][numbers[UP]] == pytest.approx(1, abs=0.2)
    assert tests["p"][numbers[UP]] < 0.01 < tests["p"][numbers[DOWN]]
    sites = tables["ica_sites"].set_index("component")["r_with_other_sites"]
    assert sites[numbers].min() > 0.85 and sites.drop(numbers).max() < 0.3
    assert sum(hasattr(part, "svg") for part in section.content) == 2 * len(written)
    own = load_image(tmp_path / "maps/sub-00_feature-ica_components.nii.gz").data[mask].T
    assert np.corrcoef(own[numbers[IDLE] - 1], maps[IDLE])[0, 1] > 0.5

    overridden, _ = describe(
        tmp_path,
        files,
        site="site",
        artefacts=(numbers[UP],),
        not_artefacts=(numbers[WHITE_MATTER],),
    )
    assert set(overridden["ica_betas_tests"]["component"]) == set(numbers[[DOWN, WHITE_MATTER]])
    with pytest.raises(UsageError, match="from 1 to 9"):
        describe(tmp_path, files, artefacts=(10,))


def test_at_rest_the_features_are_connections(tmp_path):
    maps, runs, files = make_study(tmp_path, task=False)
    tables, _ = describe(tmp_path, files)
    mask = load_image(runs[0].mask).data > 0
    written = load_image(tmp_path / "maps/feature-ica_components.nii.gz").data[mask].T
    numbers = match_components(maps, written)[0] + 1
    tests = tables["ica_connectivity_tests"]
    strongest = tests.loc[tests["t"].idxmax()]
    assert len(tests) == 6 and strongest["p"] < 0.01
    assert {strongest["component"], strongest["other_component"]} == set(numbers[[IDLE, PARTNER]])
