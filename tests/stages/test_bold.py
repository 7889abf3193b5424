import gzip
import json
from dataclasses import replace

import nibabel as nib
import nitransforms
import numpy as np
import pandas as pd
import pytest

from benchmarks.coregistration import slab
from boldsift.dataset.images import load_image, save_image
from boldsift.dataset.names import sidecar_path
from boldsift.dataset.records import Anatomy, FieldMap, Timing
from boldsift.dataset.series import load_series
from boldsift.dataset.volumes import Grid, Volume
from boldsift.errors import BadDataError, LeftOutError, UsageError
from boldsift.preprocessing.coregistration import register_to_anatomy
from boldsift.preprocessing.rigid import apply_affine
from boldsift.preprocessing.transforms import Transform, save_transform
from boldsift.settings import DEFAULT_SPACE
from boldsift.simulation.heads import phantom
from boldsift.stages.bold import preprocess_bold
from boldsift.stages.motion import estimate_motion
from tests.preprocessing import bold_scans as scans

LEFT = np.array([-40, -20, 20])
HEAD = scans.epi(6.0)


@pytest.fixture(scope="module")
def anatomy(tmp_path_factory):
    """The phantom's anatomy, which already lies in the template's space."""
    folder, t1w, brain = tmp_path_factory.mktemp("anatomy"), phantom().t1w, scans.brain()
    fluid = np.clip((phantom().epi.data - 1) / 0.3, 0, 1)
    tissues = {"WM": brain.data * np.clip(1 - phantom().grey.data - fluid, 0, 1), "CSF": fluid}
    still = Transform(np.eye(4), np.zeros((3, 2, 2, 2), np.float32), Grid((2, 2, 2), np.eye(4)))
    transform = save_transform(folder / "xfm.h5", still)
    return Anatomy(
        save_image(folder / "t1w.nii", t1w),
        save_image(folder / "mask.nii", brain),
        {
            name: save_image(folder / f"{name}.nii", Volume(x, t1w.affine))
            for name, x in tissues.items()
        },
        DEFAULT_SPACE,
        transform,
        transform,
    )


def preprocess(folder, run, anatomy, **settings):
    context = scans.context(folder, **{"resolution": 6, **settings})
    motion = estimate_motion(context, run)
    outcome = preprocess_bold(context, run, motion.value, anatomy)
    return outcome.value, motion.sections + outcome.sections


def noisy(images):
    random = np.random.default_rng(0)
    return [Volume(x.data + random.normal(0, 2, x.data.shape), x.affine) for x in images]


def confounds(run):
    return pd.read_csv(run.confounds, sep="\t")


def sidecar(run):
    return json.loads(sidecar_path(run.bold).read_text())


def notices(sections):
    return " ".join(notice for section in sections for notice in section.notices)


def likeness(run):
    """The correlation of each volume with the head that was scanned."""
    series = load_series(run)
    return np.corrcoef(scans.epi(3.0).resampled(series.grid).data[series.mask], series.values)[
        0, 1:
    ]


def test_storage_order_changes_nothing_and_time_is_kept(tmp_path, anatomy, monkeypatch):
    # Rounding decides where, within its tolerance, a registration stops. So all three runs go on
    # with the first one's, and the rest of the work can be compared far more closely.
    alignments = []

    def register(*images):
        alignments.append(register_to_anatomy(*images))
        return alignments[0]

    monkeypatch.setattr("boldsift.preprocessing.placement.register_to_anatomy", register)

    def wave(times):
        return np.sin(2 * np.pi * 0.07 * times)

    n_slices = HEAD.data.shape[2]
    slice_times = np.arange(n_slices) % 8 * 0.25
    blob = np.exp(-((scans.world(HEAD.grid) - LEFT) ** 2).sum(axis=-1) / 200)
    shifts = np.linspace(0, 0.6, 24)
    images = noisy(
        scans.moved(
            Volume(HEAD.data + 60 * blob * wave(2.0 * index + slice_times), HEAD.affine),
            [shift, 0, 0, 0, 0, shift / 100],
        )
        for index, shift in enumerate(shifts)
    )
    runs = []
    for codes, axis, times in (
        ("RAS", 2, slice_times),
        ("LAS", 2, slice_times),
        ("PIL", 1, slice_times[::-1]),
    ):
        stored = [scans.restored(image, codes) for image in images]
        run = scans.raw_run(tmp_path / codes, stored, slice_times=tuple(times), slice_axis=axis)
        runs.append(preprocess(tmp_path / codes, run, anatomy)[0])

    places = [apply_affine(alignment.matrix, 60 * np.eye(3)) for alignment in alignments]
    assert np.ptp(places, axis=0).max() < 0.05
    first, series = runs[0], load_series(runs[0])
    for other in runs[1:]:
        np.testing.assert_allclose(
            load_image(other.bold).data, load_image(first.bold).data, atol=0.1
        )
        motion = [confounds(run).filter(regex="^(trans|rot)_.$") for run in (first, other)]
        np.testing.assert_allclose(*motion, atol=1e-4)
    np.testing.assert_allclose(confounds(first).trans_x, shifts, atol=0.05)
    np.testing.assert_allclose(confounds(first).rot_z, shifts / 100, atol=np.radians(0.05))
    assert sidecar(first)["StartTime"] == first.timing.start_time == 0.875
    assert nib.load(first.bold).header.get_zooms() == (6, 6, 6, 2)
    peak = (wave(first.timing.times) @ (series.values - series.values.mean(axis=0))).argmax()
    assert np.linalg.norm(series.grid.to_world(np.argwhere(series.mask)[peak]) - LEFT) < 6
    assert np.corrcoef(series.values[2:-2, peak], wave(first.timing.times[2:-2]))[0, 1] > 0.995
    np.testing.assert_array_equal(series.values, load_series(replace(first, series=None)).values)


def test_distortion_and_motion_are_undone_together(tmp_path, anatomy):
    head = scans.epi()
    field = Volume(scans.known_field(head.grid), head.affine)
    images = [
        scans.distorted(scans.moved(head, step), scans.moved(field, step).data, "j-")
        for step in np.linspace(0, 1, 5)[:, None] * [3, -2, 2, 0.03, 0, 0.03]
    ]
    fieldmap = FieldMap("fieldmap", (scans.scan(tmp_path / "field.nii", field, Units="Hz"),))
    metadata = {"PhaseEncodingDirection": "j-", "TotalReadoutTime": scans.READOUT_TIME}
    run = scans.raw_run(tmp_path, images, metadata, fieldmap=fieldmap)
    corrected = likeness(preprocess(tmp_path, run, anatomy)[0])
    left = likeness(preprocess(tmp_path, run, anatomy, preprocessing={"fieldmaps": False})[0])
    assert corrected.min() > 0.9
    assert left.max() < 0.7


def test_echoes_are_weighted_by_t2star(tmp_path, anatomy):
    echo_times = np.array([0.014, 0.038, 0.062])
    t2star = np.where(scans.world(HEAD.grid)[..., 0] < 0, 0.03, 0.06)
    echoes = tuple(
        scans.scan(
            tmp_path / f"{time}.nii",
            scans.series([Volume(HEAD.data * np.exp(-time / t2star), HEAD.affine)] * 5),
            EchoTime=time,
        )
        for time in echo_times
    )
    run = scans.raw_run(tmp_path, [HEAD] * 5)
    combined = load_series(preprocess(tmp_path, replace(run, echoes=echoes), anatomy)[0])
    fitted = load_image(next(tmp_path.rglob("*T2starmap.nii.gz"))).data[combined.mask]
    x = combined.grid.to_world(np.argwhere(combined.mask))[:, 0]
    undecayed = HEAD.resampled(combined.grid, 3).data[combined.mask]
    for side, truth in ((x < -20, 0.03), (x > 20, 0.06)):
        decay = np.exp(-echo_times / truth)
        assert np.median(fitted[side]) == pytest.approx(truth, rel=0.01)
        assert np.median(combined.values[0, side] / undecayed[side]) == pytest.approx(
            np.average(decay, weights=echo_times * decay), rel=0.01
        )
    with pytest.raises(BadDataError, match="EchoTime"):
        preprocess(tmp_path, replace(run, echoes=echoes[:1] * 2), anatomy)


def test_a_single_band_image_is_brought_to_the_run(tmp_path):
    head = scans.epi()
    sharper = Volume(head.data**2 / 1000, head.affine)
    elsewhere = scans.restored(scans.moved(sharper, [3, -4, 2, 0.04, 0, 0]), "LAS")
    sbref = scans.scan(tmp_path / "sbref.nii", elsewhere, PhaseEncodingDirection="i-")
    for direction, expected in (("i", sharper), ("i-", head)):
        run = scans.raw_run(
            tmp_path, [head] * 5, {"PhaseEncodingDirection": direction}, sbref=sbref
        )
        outcome = estimate_motion(scans.context(tmp_path), run)
        error = load_image(outcome.value.reference).data - expected.data
        assert np.linalg.norm(error) < 0.05 * np.linalg.norm(expected.data)
        assert ("phase encoding differs" in notices(outcome.sections)) == (expected is head)


@pytest.mark.parametrize(("dummy_scans", "expected"), [(None, 2), (0, 0), (4, 4)])
def test_non_steady_volumes_are_flagged_and_kept(tmp_path, anatomy, dummy_scans, expected):
    images = noisy(Volume(gain * HEAD.data, HEAD.affine) for gain in [1.5, 1.1] + [1] * 10)
    run, _ = preprocess(tmp_path, scans.raw_run(tmp_path, images), anatomy, dummy_scans=dummy_scans)
    np.testing.assert_array_equal(confounds(run).filter(like="non_steady"), np.eye(12, expected))
    assert nib.load(run.bold).shape[3] == 12


def test_a_few_nan_voxels_change_little(tmp_path, anatomy):
    images = noisy([HEAD] * 8)
    clean, _ = preprocess(tmp_path / "clean", scans.raw_run(tmp_path, images), anatomy)
    for image in images:
        image.data[0, 0, 0] = image.data[11, 20, 20] = np.nan
    images[4].data[16, 20:23, 18] = np.nan
    gappy, _ = preprocess(tmp_path / "gappy", scans.raw_run(tmp_path, images), anatomy)
    change = load_image(gappy.bold).data - load_image(clean.bold).data
    assert change.std(axis=3).max() < 5
    assert np.abs(change).max() < 60


def test_uneven_volumes_keep_their_times(tmp_path, anatomy):
    timing = Timing(6, None, (0, 2, 9, 11, 20, 22))
    slice_times = tuple(np.linspace(0, 1.9, HEAD.data.shape[2]))
    raw = scans.raw_run(tmp_path, noisy([HEAD] * 6), timing=timing, slice_times=slice_times)
    run, sections = preprocess(tmp_path, raw, anatomy)
    assert run.timing == timing
    assert sidecar(run)["VolumeTiming"] == list(timing.volume_onsets)
    assert "RepetitionTime" not in sidecar(run)
    assert "Slice timing was not corrected" in notices(sections)


def test_a_run_that_came_corrected_for_slice_timing_still_says_so(tmp_path, anatomy):
    timing = Timing(6, 2.0, start_time=1.0)
    raw = scans.raw_run(tmp_path, noisy([HEAD] * 6), {"SliceTimingCorrected": True}, timing=timing)
    written = sidecar(preprocess(tmp_path, raw, anatomy)[0])
    assert (written["SliceTimingCorrected"], written["StartTime"]) == (True, 1.0)


def test_a_slab_in_t1w_space_masks_only_what_it_covers(tmp_path, anatomy):
    part, offset = slab(scans.epi(), 22, 29), scans.turn(np.array([6, -9, 4, 0, 0, 0.1]), HEAD.grid)
    raw = scans.raw_run(tmp_path, noisy([Volume(part.data, offset @ part.affine)] * 6))
    run, _ = preprocess(tmp_path, raw, anatomy, output_space="T1w", resolution=4)
    mask = load_image(run.mask)
    heights = mask.grid.to_world(np.argwhere(mask.data))[:, 2]
    limits = part.grid.to_world(np.array([[0, 0, -0.5], [0, 0, 6.5]]))[:, 2]
    assert "space-T1w" in run.bold.name
    np.testing.assert_allclose([heights.min(), heights.max()], limits + [2, -2], atol=2.5)
    assert likeness(run).min() > 0.9
    saved = nitransforms.linear.load(next(tmp_path.rglob("*_xfm.txt")), fmt="itk")
    np.testing.assert_allclose(saved.map([LEFT])[0], (offset @ [*LEFT, 1])[:3], atol=1)


def test_with_no_t1w_the_run_goes_straight_to_the_template(tmp_path):
    raw = scans.raw_run(tmp_path, noisy([scans.moved(scans.epi(), [5, -8, 6, 0.15, 0, 0])] * 8))
    run, sections = preprocess(tmp_path, raw, None)
    assert likeness(run).min() > 0.8
    assert "no T1w" in notices(sections)
    assert {"w_comp_cor_04", "c_comp_cor_04"} <= set(confounds(run))
    with pytest.raises(UsageError, match="T1w"):
        preprocess(tmp_path, raw, None, output_space="T1w")


@pytest.mark.parametrize(
    ("images", "reason"),
    [
        ([HEAD] * 3, "too few volumes"),
        ([Volume(0 * HEAD.data, HEAD.affine)] * 6, "blank"),
        (noisy([Volume(0 * HEAD.data + 100, HEAD.affine)] * 6), "registration"),
    ],
)
def test_a_hopeless_run_is_left_out_with_no_output(tmp_path, anatomy, images, reason):
    with pytest.raises(LeftOutError, match=reason):
        preprocess(tmp_path, scans.raw_run(tmp_path, images), anatomy)
    assert not (tmp_path / "out").exists()


def test_a_truncated_run_is_left_out(tmp_path):
    run = scans.raw_run(tmp_path, [HEAD] * 60)
    packed = gzip.compress(run.echoes[0].path.read_bytes(), 1)
    (cut := tmp_path / "bold.nii.gz").write_bytes(packed[: int(0.95 * len(packed))])
    with pytest.raises(LeftOutError, match="cut short"):
        estimate_motion(
            scans.context(tmp_path), replace(run, echoes=(replace(run.echoes[0], path=cut),))
        )


@pytest.fixture(scope="module")
def finished(tmp_path_factory, anatomy):
    folder = tmp_path_factory.mktemp("study")
    images = noisy([Volume(1.3 * HEAD.data, HEAD.affine)] + [HEAD] * 49)
    slice_times = tuple(np.linspace(0, 1.6, HEAD.data.shape[2]))
    raw = scans.raw_run(folder, images, slice_times=slice_times)
    return folder, preprocess(folder, raw, anatomy)[0]


@pytest.mark.parametrize(
    ("compcor", "n_components"), [("anat_combined", 5), ("anat_separated", 10)]
)
def test_nilearn_loads_the_confounds(finished, compcor, n_components):
    from nilearn.interfaces.fmriprep import load_confounds

    strategy = ("motion", "high_pass", "wm_csf", "global_signal", "compcor", "scrub")
    table, kept = load_confounds(
        str(finished[1].bold),
        strategy,
        wm_csf="full",
        global_signal="full",
        compcor=compcor,
        n_compcor=5,
    )
    assert table.shape == (50, 24 + 1 + 8 + 4 + n_components)
    assert kept[0] == 2  # The drop from the non-steady volume makes the next a DVARS outlier.


def test_nilearn_builds_a_first_level_model(finished):
    from nilearn.glm.first_level import first_level_from_bids

    folder, run = finished
    raw = scans.scan(folder / "sub-01/func/sub-01_task-rest_bold.nii.gz", HEAD).path
    raw.with_name("sub-01_task-rest_events.tsv").write_text(
        "onset\tduration\ttrial_type\n10\t10\ta\n"
    )
    models, images, _, tables = first_level_from_bids(
        folder, "rest", DEFAULT_SPACE, derivatives_folder="out", slice_time_ref=None
    )
    assert (models[0].t_r, models[0].slice_time_ref) == (2.0, 0.4)
    assert images == [[str(run.bold)]]
    assert len(tables[0][0]) == 50
