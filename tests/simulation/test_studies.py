"""Simulated studies hold what they say they hold."""

import numpy as np
import pytest
from scipy import ndimage, stats

from boldsift.dataset.images import load_image
from boldsift.dataset.tables import read_numbers
from boldsift.dataset.templates import load_template
from boldsift.settings import DEFAULT_SPACE
from boldsift.simulation import (
    Effects,
    Task,
    simulate_cohort,
    simulate_parcel_study,
    simulate_preprocessed_study,
    simulate_raw_study,
)


def world_points(image, chosen):
    return image.grid.to_world(np.argwhere(chosen))


def test_the_t1w_is_the_template_in_a_skull_at_the_stated_place(tmp_path):
    study = simulate_raw_study(tmp_path, 1, n_volumes=4)
    template = load_template(DEFAULT_SPACE).t1w
    for label, other in (("01", "02"), ("02", "01")):
        t1w = load_image(study.t1ws[label].path)
        head = t1w.data > 150
        expected = []
        for shape in (study.heads[label], study.heads[other]):
            places = shape.to_template(world_points(t1w, head)) - template.affine[:3, 3]
            expected.append(ndimage.map_coordinates(template.data, places.T, order=1))
        brain = expected[0] > 0
        own, others = (np.corrcoef(t1w.data[head][brain], e[brain])[0, 1] for e in expected)
        assert own > 0.8 and others < 0.6
        assert 0.3 < brain.mean() < 0.7


def test_the_head_moves_as_stated(tmp_path):
    study = simulate_raw_study(tmp_path, (1, 0), n_volumes=20, motion=5)
    (run,) = study.runs
    bold = load_image(run.echoes[0].path)
    weights = np.maximum(bold.data - 300, 0)
    centres = bold.grid.to_world(
        np.array([ndimage.center_of_mass(weights[..., index]) for index in range(20)])
    )
    motion = study.motion[run.label]
    expected = motion[:, :3] + np.cross(motion[:, 3:], centres[0])
    assert np.abs(expected).max() > 1
    np.testing.assert_allclose(centres - centres[0], expected, atol=0.2)


def test_later_slices_see_the_response_earlier_in_the_run(tmp_path):
    from nilearn.glm.first_level import compute_regressor

    task = Task(response=30)
    study = simulate_raw_study(tmp_path, (1, 0), task=task, n_volumes=60, motion=0)
    (run,) = study.runs
    bold = load_image(run.echoes[0].path)
    events = np.loadtxt(run.events, str, skiprows=1)
    blocks = events[events[:, 2] == "face", :2].astype(float).T
    delays = np.arange(-1, 4, 0.1)
    condition, times = [*blocks, np.ones(len(blocks[0]))], run.timing.times
    courses = np.hstack([compute_regressor(condition, "spm", times + delay)[0] for delay in delays])
    places = study.heads["01"].to_template(world_points(bold, np.ones(bold.grid.shape)))
    active = np.linalg.norm(places - study.places["face"], axis=1).reshape(bold.grid.shape) < 10
    slices = np.flatnonzero(active.any(axis=(0, 1)))
    assert np.ptp(np.take(run.slice_times, slices)) > 1
    for index in slices:
        series = bold.data[:, :, index][active[:, :, index]].mean(axis=0)
        best = delays[np.corrcoef(series, courses.T)[0, 1:].argmax()]
        assert best == pytest.approx(run.slice_times[index], abs=0.35)


def test_nilearn_reads_a_preprocessed_study_and_finds_its_task(tmp_path):
    from nilearn.glm.first_level import FirstLevelModel
    from nilearn.interfaces.fmriprep import load_confounds
    from nilearn.maskers import NiftiMasker

    study = simulate_preprocessed_study(tmp_path, (1, 0), task=Task())
    (run,) = study.runs
    confounds, _ = load_confounds(str(run.bold), ["motion", "compcor", "high_pass"], motion="basic")
    masker = NiftiMasker(run.mask).fit()
    model = FirstLevelModel(t_r=2.0, mask_img=masker, drift_model=None)
    z = model.fit(run.bold, run.events, confounds).compute_contrast("face - house").get_fdata()
    grid = load_image(run.mask).grid
    assert z[study.mask("face", grid)].mean() > 2 and z[study.mask("house", grid)].mean() < -2


@pytest.mark.parametrize("effect", [0, 1])
def test_only_the_linked_networks_differ(tmp_path, effect):
    study = simulate_parcel_study(tmp_path, 12, effect, n_sites=2)
    z = np.array([read_numbers(run.tables["Simulated"]).corr() for run in study.runs])
    is_patient = (study.people["group"] == "patient").to_numpy()
    first, second = (np.equal(study.networks, name) for name in study.linked_networks)
    linked, others = (z[:, first][:, :, b].mean(axis=(1, 2)) for b in (second, ~first & ~second))
    assert (stats.ttest_ind(linked[is_patient], linked[~is_patient])[0] > 4) == bool(effect)
    assert abs(stats.ttest_ind(others[is_patient], others[~is_patient])[0]) < 3
    assert study.people.groupby(["group", "site", "sex"]).size().eq(3).all()


def test_a_seed_fixes_the_study_and_an_effect_changes_only_its_place(tmp_path):
    def first_run(name, effect, seed):
        study = simulate_preprocessed_study(tmp_path / name, (1, 0), effect, seed, n_volumes=20)
        return study, load_image(study.runs[0].bold)

    study, plain = first_run("a", 0, 1)
    changed = (first_run("b", Effects(amplitude=1), 1)[1].data != plain.data).any(axis=3)
    np.testing.assert_array_equal(
        changed, study.mask("amplitude", plain.grid) & plain.data.any(axis=3)
    )
    assert not np.array_equal(first_run("c", 0, 2)[1].data, plain.data)


def test_a_cohorts_effect_is_in_standard_deviations_and_relatives_are_alike(tmp_path):
    cohort, truth = simulate_cohort(tmp_path, 300, 0.8, family_size=2)
    values = cohort.features[0].load()
    difference = (values[::2].mean(axis=0) - values[1::2].mean(axis=0)) / values[1::2].std()
    assert difference[truth["reho"]].mean() == pytest.approx(0.8, abs=0.15)
    assert difference[~truth["reho"]].mean() == pytest.approx(0, abs=0.03)
    first, second = np.transpose(list(cohort.people.groupby("family").indices.values()))
    assert np.mean(values[first] * values[second]) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    ("simulate", "options", "reason"),
    [
        (simulate_parcel_study, {"n_per_group": 0}, "needs people"),
        (simulate_parcel_study, {"n_sites": 0}, "and a site"),
        (simulate_parcel_study, {"n_regions": 4}, "at least 5"),
        (simulate_parcel_study, {"n_volumes": 1}, "two volumes"),
        (simulate_cohort, {"kinds": "map"}, "sequence of map"),
    ],
)
def test_a_study_that_cannot_be_drawn_is_refused(tmp_path, simulate, options, reason):
    with pytest.raises(ValueError, match=reason):
        simulate(tmp_path, **options)


@pytest.mark.parametrize("conditions", [(), ("a", "a"), ("a", "seed"), tuple("abcdefg")])
def test_each_condition_needs_a_place_of_its_own(conditions):
    with pytest.raises(ValueError, match="one to six distinct"):
        Task(conditions=conditions)


def test_a_negative_coherence_leaves_the_noise_its_size(tmp_path):
    study = simulate_preprocessed_study(tmp_path, (1, 0), Effects(coherence=-0.8), n_volumes=40)
    bold = load_image(study.runs[0].bold)
    series = bold.data[study.mask("coherence", bold.grid) & bold.data.any(axis=3)]
    assert (series.std(axis=1) / series.mean(axis=1)).max() < 0.02
