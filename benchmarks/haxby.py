"""Every selector and one-class learner on Haxby's eight categories, with whole runs held out.

Samples are the 96 block means of one person. No setting was tuned on these scores.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

import nibabel
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import LeaveOneGroupOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.measure import real_data, show
from boldsift.catalog.learners import LEARNERS
from boldsift.catalog.selectors import SELECTORS
from boldsift.dataset.events import read_events
from boldsift.features.samples import run_samples
from boldsift.learners import OneClassBattery, class_table
from boldsift.learners.build import build_learner
from boldsift.selection import AnovaSelector, GeneticSelector

N_VOXELS = 100
OVERLAP_VARIANTS = (
    {"algorithm": 1},
    {"algorithm": 3},
    {"measure": "length"},
    {"comparison": "one-vs-all"},
    {"group_size": 2},
    {"group_size": 5},
)


@dataclass(frozen=True)
class Blocks:
    X: np.ndarray
    y: np.ndarray
    runs: np.ndarray
    coordinates: np.ndarray

    def folds(self, runs_in_a_fold: int = 1) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return LeaveOneGroupOut().split(self.X, groups=self.runs // runs_in_a_fold)


def slice_blocks() -> Blocks:
    """Block means at no lag, less each run's quadratic drift."""
    folder = real_data() / "haxby/slice/sub-1/func"
    masks = [nibabel.load(path).get_fdata() > 0 for path in folder.glob("*_mask.nii.gz")]
    mask = np.all(masks, axis=0)
    values, conditions = [], []
    for bold, events in zip(
        sorted(folder.glob("*_bold.nii.gz")), sorted(folder.glob("*_events.tsv")), strict=True
    ):
        series = nibabel.load(bold).get_fdata(dtype=np.float32)[mask].T
        times = 2.5 * np.arange(len(series))
        drift = np.vander(np.linspace(-1, 1, len(series)), 3)[:, :2]
        samples = run_samples(series, times, read_events(events).rows, lags=(0,), nuisance=drift)
        values.append(samples.values[0, :, 0])
        conditions.append(samples.table["condition"].to_numpy(str))
    runs = np.repeat(np.arange(len(values)), [len(part) for part in values])
    return Blocks(np.concatenate(values), np.concatenate(conditions), runs, np.argwhere(mask))


def ventral_temporal_blocks() -> Blocks:
    """Block means of volumes that are standardised within their run."""
    with np.load(real_data() / "haxby/vt_trials.npz") as file:
        volumes = pd.DataFrame(file["X"]).groupby(file["run"])
        standardised = (file["X"] - volumes.transform("mean")) / volumes.transform("std")
        means = standardised.groupby([file["run"], file["category"]]).mean()
        places = np.unravel_index(file["mask_idx_1based_fortran"] - 1, file["mask_dim"], order="F")
    runs, categories = (means.index.get_level_values(level) for level in (0, 1))
    return Blocks(means.to_numpy(), categories.to_numpy(str), runs.to_numpy(), np.transpose(places))


def selected(selector: Any, blocks: Blocks, y: np.ndarray, train: np.ndarray) -> np.ndarray:
    """All the samples, in the features that the training runs choose."""
    X = StandardScaler().fit(blocks.X[train]).transform(blocks.X)
    if selector is None:
        return X
    offered = {"coordinates": blocks.coordinates, "n_features": N_VOXELS}
    selector.set_params(**{key: offered[key] for key in offered if key in selector.get_params()})
    return selector.fit(X[train], y[train], groups=blocks.runs[train]).transform(X)


def selector_cell(selector: Any, blocks: Blocks) -> str:
    correct, sizes = [], []
    learner = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    for train, test in blocks.folds():
        X = selected(selector, blocks, blocks.y, train)
        correct.append(learner.fit(X[train], blocks.y[train]).score(X[test], blocks.y[test]))
        sizes.append(X.shape[1])
    error = np.std(correct, ddof=1) / np.sqrt(len(correct))
    return f"{np.mean(correct):.2f} ± {error:.2f} ({np.mean(sizes):.0f})"


def battery_cell(battery: OneClassBattery, selector: Any, blocks: Blocks) -> str:
    named = np.empty_like(blocks.y)
    accepted = np.zeros((len(blocks.y), len(set(blocks.y))), dtype=bool)
    for train, test in blocks.folds():
        X = selected(selector, blocks, blocks.y, train)
        battery.fit(X[train], blocks.y[train], groups=blocks.runs[train])
        named[test], accepted[test] = battery.predict(X[test]), battery.accepts(X[test])
    pairs = np.nanmean(class_table(accepted, blocks.y, battery.classes_))
    return f"{np.mean(named == blocks.y):.2f}; pairs {pairs:.2f}"


def face_filter_cell(battery: OneClassBattery, selector: Any, blocks: Blocks) -> str:
    is_face = blocks.y == "face"
    passed = np.empty_like(is_face)
    for train, test in blocks.folds(runs_in_a_fold=3):
        X = selected(selector, blocks, is_face, train)
        battery.fit(X[train], is_face[train], groups=blocks.runs[train])
        passed[test] = battery.predict(X[test])
    return f"{balanced_accuracy_score(is_face, passed):.2f}"


def main() -> None:
    both = slice_blocks(), ventral_temporal_blocks()

    def row(name: str, cell: Any, *methods: Any) -> None:
        show(name, " | ".join(cell(*methods, blocks) for blocks in both))

    show("Method", "Slice | Ventral temporal")
    row("No selection", selector_cell, None)
    for name, entry in SELECTORS.items():
        make = resolve_name(entry.path)
        row(name, selector_cell, make())
        for variant in OVERLAP_VARIANTS if name == "overlap" else ():
            ((key, value),) = variant.items()
            row(f"overlap, {key} {value}", selector_cell, make(**variant))
    filters = {"no selection": None, "anova": AnovaSelector()}
    for name in (name for name, entry in LEARNERS.items() if entry.one_class):
        for threshold, pure in (("the paper's threshold", False), ("pure", True)):
            battery = build_learner(name, True, {"pure": pure}, 0)
            for label, selector in filters.items():
                row(f"{name} battery, {threshold}, {label}", battery_cell, battery, selector)
    faces = OneClassBattery(pure=False, reference=True)
    for label, selector in (filters | {"genetic": GeneticSelector(faces)}).items():
        row(f"compression filter for faces, {label}", face_filter_cell, faces, selector)


if __name__ == "__main__":
    main()
