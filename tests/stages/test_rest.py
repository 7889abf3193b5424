"""The resting stage on one small run whose right answers are computed here."""

import json
from dataclasses import replace

import networkx as nx
import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from boldsift.dataset.records import Anatomy, ParcelRun, PreparedRun, Timing
from boldsift.dataset.volumes import Grid
from boldsift.errors import UsageError
from boldsift.features import alff, laam, reho
from boldsift.networks import graph_metrics, threshold_graph
from boldsift.preprocessing.denoising import make_denoiser
from boldsift.preprocessing.transforms import Transform, save_transform
from boldsift.settings import Settings
from boldsift.stages.context import Context
from boldsift.stages.rest import resting_features
from tests.small_files import unpacked

DEFAULTS = ("connectivity", "graph", "reho", "alff", "falff")
MOTION = ["trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z"]
AFFINE = np.diag([4.0, 4, 4, 1])
N = 200


class Study:
    """Eight slabs along x: the first is outside the mask, and the second is constant."""

    def __init__(self, folder):
        self.folder, self.count = folder, 0
        random = np.random.default_rng(0)
        shared = random.normal(size=(8, 3)) @ random.normal(size=(3, N))
        self.bold = np.float32(1000 + random.normal(size=(8, 4, 4, N)) + shared[:, None, None])
        self.bold[1] = 700
        self.labels = np.indices((8, 4, 4))[0] + 1
        self.mask, self.live = self.labels > 1, self.labels > 2
        self.confounds = pd.DataFrame(
            random.normal(size=(N, 8)), columns=[*MOTION, "w_comp_cor_00", "c_comp_cor_00"]
        ).assign(framewise_displacement=0.1)
        self.atlas = self.image("atlas-Slabs_dseg.nii", self.labels)

    def image(self, name, data):
        nib.save(nib.Nifti1Image(np.float32(data), AFFINE), self.folder / name)
        return self.folder / name

    def run(self):
        self.confounds.to_csv(self.folder / "confounds.tsv", sep="\t", index=False, na_rep="n/a")
        return PreparedRun(
            {"sub": "01", "task": "rest", "space": "Own"},
            self.image("bold.nii", self.bold),
            self.image("mask.nii", self.mask),
            Timing(N, 2.0),
            self.folder / "confounds.tsv",
        )

    def parcel_run(self, series):
        table = pd.DataFrame(series).add_prefix("r")
        table.to_csv(self.folder / "series.tsv", sep="\t", index=False, na_rep="n/a")
        return ParcelRun({"sub": "01", "task": "rest"}, {"Own": self.folder / "series.tsv"}, 2.0)

    def process(self, run=None, anatomy=None, **options):
        self.count += 1
        self.output = self.folder / f"out{self.count}"
        settings = Settings(**{"atlas": [self.atlas], "smoothing": 0, **options})
        context = Context(settings, self.output, self.folder)
        features = settings.features or DEFAULTS
        outcome = resting_features(context, run or self.run(), features, anatomy)
        self.notices = " ".join(text for part in outcome.sections for text in part.notices)
        return outcome

    def files(self, pattern):
        return sorted(self.output.rglob(f"*{pattern}"))

    def read(self, pattern):
        (path,) = self.files(pattern)
        if path.suffix == ".json":
            return json.loads(path.read_text())
        return pd.read_csv(path, sep="\t") if path.suffix == ".tsv" else nib.load(path).get_fdata()

    def denoiser(self, kept=None, band=(0.008, 0.09)):
        motion = self.confounds[MOTION]
        regressors = np.hstack([self.confounds.iloc[:, :8], motion.diff().fillna(0)])
        return make_denoiser(np.arange(N) * 2.0, regressors, kept, *band)

    def denoised(self, kept=None):
        denoiser = self.denoiser(kept)
        return (self.bold[..., denoiser.kept] - 1000.0) @ denoiser.operator


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


def standard(values):
    return (values - values.mean(axis=0)) / values.std(axis=0)


def test_default_features_hold_the_right_values(study):
    study.confounds.loc[[50, 120], "framewise_displacement"] = 0.6
    outcome = study.process()
    kept = ~np.isin(np.arange(N), [50, 120])
    denoised, live = study.denoised(kept), study.live
    means = denoised[2:].mean(axis=(1, 2)).T
    series = study.read("stat-mean_timeseries.tsv").to_numpy()
    np.testing.assert_allclose(series[kept, 2:], means, atol=1e-4)
    assert np.isnan(series[~kept]).all()
    matrix = study.read("stat-pearsoncorrelation_relmat.tsv").iloc[2:, 3:]
    np.testing.assert_allclose(matrix, np.corrcoef(means.T), atol=1e-5)
    expected = graph_metrics(threshold_graph(np.corrcoef(means.T))).drop(columns="path_length")
    found = study.read("stat-graph_metrics.tsv")[expected.columns][2:]
    np.testing.assert_allclose(found, expected, atol=1e-6)
    homogeneity = standard(reho(denoised, live)[live])
    np.testing.assert_allclose(study.read("stat-reho*.gz")[live], homogeneity, atol=1e-3)
    amplitude, fraction = alff(study.bold[live].T, 2.0, study.denoiser(kept, (0, 0)))
    np.testing.assert_allclose(
        study.read("stat-alff*.gz")[live], amplitude / amplitude.mean(), 1e-4
    )
    np.testing.assert_allclose(study.read("stat-falff*.gz")[live], fraction, 1e-4)
    assert outcome.metrics == pytest.approx(
        {
            # Cosines 7 to 72, less the trend, 14 confounds and 2 censored volumes.
            "degrees_of_freedom": 66 - 1 - 14 - 2,
            "retained_minutes": 6.6,
            "n_regions": 8,
            "uncovered_regions": 2,
            "mean_connectivity": np.corrcoef(means.T)[np.triu_indices(6, 1)].mean(),
        },
        abs=1e-5,
    )


def test_regions_outside_the_mask_or_constant_are_missing_in_place(study):
    study.bold[2, 0], study.bold[3, :3] = 0, 0
    study.process()
    assert study.read("coverage_metrics.tsv")["coverage"].tolist() == [0, 0, 0.75, 0.25, 1, 1, 1, 1]
    series = study.read("timeseries.tsv")
    assert series.isna().all().tolist() == [True, True, False, True] + [False] * 4
    np.testing.assert_allclose(series["region_3"], study.denoised()[2, 1:].mean((0, 1)), atol=1e-4)
    assert study.read("graph_metrics.tsv")["degree"].isna().tolist() == series.isna().all().tolist()
    assert not study.read("stat-reho*.gz")[:2].any()
    assert "3 regions of atlas Slabs are n/a" in study.notices


@pytest.mark.parametrize("flagged", [True, False])
def test_non_steady_and_censored_volumes_touch_no_feature(study, flagged):
    study.confounds["non_steady_state_outlier00"] = np.eye(N)[0] * flagged
    study.confounds.loc[90, "framewise_displacement"] = 2
    options = {
        "features": [*DEFAULTS, "seed", "laam"],
        "seed": {"a": (12, 4, 4)},
        "dummy_scans": None if flagged else 1,
    }
    study.process(**options)
    clean = [unpacked(path) for path in study.files(".*")]
    study.bold[..., [0, 90]] *= 3
    study.process(**options)
    assert [unpacked(path) for path in study.files(".*")] == clean
    assert list(np.flatnonzero(study.read("timeseries.tsv")["region_5"].isna())) == [0, 90]


@pytest.mark.parametrize("censored", [slice(None, None, 4), slice(None)])
def test_too_little_freedom_leaves_the_features_out(study, censored):
    study.confounds.loc[censored, "framewise_displacement"] = 1
    assert "degrees of freedom" in study.process().metrics["left_out"]
    assert not study.output.exists()


def test_missing_confounds_are_named_by_default_and_refused_when_asked_for(study):
    study.process(replace(study.run(), confounds=None))
    assert "No confounds were removed" in study.notices and "No volume was" in study.notices
    assert study.read("stat-reho*.json")["Regressors"] == []
    with pytest.raises(UsageError, match=r"confounds\.tsv lacks the confounds white_matter, csf"):
        study.process(denoise="36p")


def test_no_denoising_removes_only_the_trend(study):
    study.confounds["framewise_displacement"] = 1
    assert study.process(denoise="none").metrics["degrees_of_freedom"] == N - 2
    assert study.files("desc-denoisenone_relmat.tsv")


def test_uneven_volumes_have_no_spectrum(study):
    onsets = tuple(np.cumsum(np.tile([1.5, 2.5], N // 2)))
    run = replace(study.run(), timing=Timing(N, None, onsets))
    study.process(run)
    assert study.files("stat-reho*") and not study.files("alff*")
    assert "alff was skipped" in study.notices and "band-pass was skipped" in study.notices
    with pytest.raises(UsageError, match="VolumeTiming"):
        study.process(run, features=["falff"])


def test_nyquist_limits_the_low_pass_and_the_ceiling(study):
    study.process(replace(study.run(), timing=Timing(N, 4.0)))
    assert study.read("stat-falff*.json")["Comparable"]["FrequencyCeiling"] == 0.125
    study.process(replace(study.run(), timing=Timing(N, 6.0)))
    assert study.read("stat-reho*.json")["BandPass"] == [0.008, 0]
    assert "low-pass at 0.09 Hz was dropped" in study.notices and not study.files("falff*")


def test_an_atlas_of_another_space_is_skipped_by_default_and_refused_when_asked_for(study):
    study.process(atlas=["Seitzman300"])
    assert "connectivity was skipped" in study.notices and study.files("stat-reho*")
    with pytest.raises(UsageError, match="Power264"):
        study.process(atlas=["Power264"])


def test_atlases_and_seeds_are_carried_to_the_t1w_space(study):
    study.process(features=["connectivity", "seed"], seed={"a": (16, 4, 8)})
    series, seed_map = study.read("timeseries.tsv"), study.read("fisherz*.gz")
    shift = nib.affines.from_matvec(np.eye(3), [-58, -30, 2])
    transform = Transform(shift, np.zeros((3, 2, 2, 2), np.float32), Grid((2, 2, 2), AFFINE))
    path = save_transform(study.folder / "xfm.h5", transform)
    anatomy = Anatomy(path, path, {}, "MNI152NLin2009aSym", path, path)
    atlas = study.folder / "space-MNI152NLin6Asym_dseg.nii"
    nib.save(nib.Nifti1Image(np.float32(study.labels), shift @ AFFINE), atlas)
    run = replace(study.run(), entities={"sub": "01", "task": "rest", "space": "T1w"})
    study.process(run, anatomy, features=["connectivity", "seed", "laam"], atlas=[atlas])
    pd.testing.assert_frame_equal(study.read("timeseries.tsv"), series)
    np.testing.assert_array_equal(study.read("leftHeschl_stat-fisherz*.gz"), seed_map)
    assert "0% of seed rightHeschl" in study.notices and "LAAM was skipped" in study.notices


def test_seed_and_laam_maps_hold_the_right_values(study):
    sphere = np.linalg.norm(np.indices((8, 4, 4)).T * 4 - [16, 4, 8], axis=-1).T <= 5
    seeds = {"ball": (16, 4, 8), "slab": study.image("slab.nii", study.labels == 8)}
    study.process(features=["seed", "laam"], seed=seeds, laam={"background": "slab"})
    denoised, live = study.denoised(), study.live
    voxels = standard(denoised[live].T)
    ball, slab = (standard(denoised[where].mean(axis=0)) for where in (sphere, study.labels == 8))
    expected = {
        "ball_stat-fisherz": np.arctanh(ball @ voxels / N),
        "slab_stat-fisherz": np.arctanh(slab @ voxels / N),
        "ball_stat-oslaam": laam(voxels[:, sphere[live]], voxels),
        "ball_stat-bflaam": np.ptp(voxels.T - ball, axis=1) - np.ptp(voxels.T - slab, axis=1),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(study.read(f"seed-{name}*.gz")[live], values, atol=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": ["seed"], "seed": {"far": (300, 0, 0)}}, "holds no voxel"),
        ({"features": ["seed"]}, "leftHeschl is in MNI152"),
        ({"features": ["laam"], "seed": {"a": (16, 4, 8)}, "laam": {"background": "b"}}, "no seed"),
        ({"graph": {"regions": ["absent"]}}, "no region or network"),
    ],
)
def test_what_was_asked_for_and_cannot_be_found_is_refused(study, options, message):
    with pytest.raises(UsageError, match=message):
        study.process(**options)


def test_a_mask_cuts_the_maps_and_leaves_the_regions(study):
    study.process(smoothing=6)
    whole = study.read("stat-reho_boldmap.nii.gz")
    assert study.read("stat-alff_boldmap.nii.gz")[study.live].mean() == pytest.approx(1)
    outcome = study.process(smoothing=6, mask=study.image("part.nii", study.labels == 5))
    np.testing.assert_array_equal(study.read("stat-reho*.gz"), whole * (study.labels == 5))
    assert outcome.metrics["uncovered_regions"] == 2


def test_every_measure_is_written_beside_the_correlation(study):
    measures = ["regression", "multivariate", "semipartial", "partial", "tangent"]
    study.process(features=["connectivity"], connectivity={"measures": measures, "shrinkage": 0.2})
    assert len(study.files("relmat.tsv")) == 6
    assert study.read("stat-partialcorrelation*.json")["Shrinkage"] == 0.2


def test_a_subset_across_costs_with_graphml(study):
    names = ["region_2", "region_4", "region_5", "region_6", "region_8"]
    study.process(graph={"regions": names, "thresholds": [0.2, 0.4], "graphml": True})
    assert study.read("stat-graph*.tsv")["Node"].tolist() == names
    curves = study.read("stat-curves*.tsv")
    assert study.read("stat-network*.tsv")["cost"][0] == pytest.approx(0.2 * curves["cost"].mean())
    graph = nx.read_graphml(study.files("cost0p2*.graphml")[0])
    assert list(graph) == names[1:] and graph.size() == 1
    assert graph.nodes["region_4"]["x"] == 12


def test_modules_follow_planted_groups(study):
    random = np.random.default_rng(1)
    shared = random.normal(size=(2, N))[[0, 1, 0, 0, 1, 1]]
    study.bold[2:] = 1000 + shared[:, None, None] + 0.2 * random.normal(size=(6, 4, 4, N))
    study.process(features=["modules"])
    labels = study.read("stat-modules_metrics.tsv")["module"].to_numpy()
    assert labels[2] == labels[4] == labels[5] != labels[3] == labels[6] == labels[7]
    np.testing.assert_array_equal(study.read("dseg.nii.gz")[:, 0, 0], np.nan_to_num(labels))
    same = study.read("samemodule_relmat.tsv").iloc[2, 1:].to_numpy(float)
    np.testing.assert_array_equal(same, [np.nan, np.nan, 1, 0, 1, 1, 0, 0])
    assert study.read("stability_metrics.tsv")["module_1"].tolist() == [6, 3]


def test_parcel_series_count_as_denoised(study):
    series = np.random.default_rng(2).normal(size=(60, 7))
    series[10], series[:, 1], series[:, 4] = np.nan, np.nan, 0
    outcome = study.process(study.parcel_run(series))
    matrix = study.read("relmat.tsv").iloc[:, 1:]
    np.testing.assert_allclose(matrix, pd.DataFrame(series).corr(), atol=1e-6)
    assert outcome.metrics["degrees_of_freedom"] == 58
    assert outcome.metrics["uncovered_regions"] == 2
    assert "reho was skipped" in study.notices


@pytest.mark.parametrize("series", [np.eye(9), np.zeros((60, 4)), np.full((60, 4), np.nan)])
def test_short_or_flat_parcel_series_are_left_out(study, series):
    assert "left_out" in study.process(study.parcel_run(series)).metrics
