"""Group ICA of stored runs: judging the components, and the features that they give."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from boldsift.dataset.templates import is_mni152, load_template
from boldsift.errors import NothingSelectedError
from boldsift.features.group_ica import GroupICA, time_courses
from boldsift.features.ica_measures import (
    People,
    RunCourses,
    contrast_names,
    mean_of_known,
    task_correlations,
)
from boldsift.features.ica_runs import Region, StoredRuns, common_region, read_paradigm
from boldsift.settings import DEFAULT_SPACE, IcaOptions, Settings

Files = Sequence[Sequence[Path]]


def decompose(paths: Sequence[Path], region: Region, settings: Settings) -> GroupICA:
    """Fit group ICA to stored runs."""
    options = settings.ica
    model = GroupICA(options.n_components, options.n_restarts, random_state=settings.random_seed)
    return model.fit(StoredRuns(paths, region))


def grey_matter_share(components: np.ndarray, region: Region) -> np.ndarray:
    """Give the share of each map's strong voxels that is grey matter; NaN outside MNI152."""
    if not is_mni152(region.space):
        return np.full(len(components), np.nan)
    grey = load_template(DEFAULT_SPACE).tissues["GM"].resampled(region.grid).data
    strong = np.abs(components) >= np.minimum(3 * components.std(axis=1, keepdims=True), 0.5)
    weights = components**2 * strong
    return weights @ grey.ravel()[region.voxels] / weights.sum(axis=1)


def choose_components(table: pd.DataFrame, options: IcaOptions) -> tuple[np.ndarray, str]:
    """Keep the stable, clean, task-related components. If none is, keep the best and say so."""
    sound = ((table["stability"] >= options.min_stability) & (table["artefact"] == "no")).to_numpy()
    if "task_r" not in table:
        if sound.sum() >= 2:
            return np.flatnonzero(sound), ""
        best = np.lexsort((-table["stability"].to_numpy(), ~sound))[:2]
        return np.sort(best), (
            "Fewer than two components are stable and free of artefact: the best two are kept."
        )
    strength = table["task_r"].abs().fillna(0).to_numpy()
    if (passed := sound & (strength > options.min_task_correlation)).any():
        return np.flatnonzero(passed), ""
    best = np.lexsort((-strength, ~sound))[:1]
    return best, (
        f"No stable component that is free of artefact follows the task with |r| above "
        f"{options.min_task_correlation:g}. The best one is kept: component {best[0] + 1}, with "
        f"|r| = {strength[best[0]]:.2f}."
    )


class IcaFeatures:
    """Turn people's stored runs into features, through the components of the training people.

    With a task, the features are the betas of the task-related components for each contrast. At
    rest they are the Fisher z between the components. No label is ever seen.

    Attributes
    ----------
    components_ : array of shape (n_components, n_voxels)
    table_ : DataFrame
        Each component's stability, artefact verdict and tie to the task.
    selected_ : array
        The indices of the components that give features.
    notice_ : str
        What was kept if no component passed; else empty.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def fit(self, files: Files) -> "IcaFeatures":
        """Find and judge the components. ``files`` holds each person's stored runs."""
        paths = [path for runs in files for path in runs]
        if not paths:
            raise NothingSelectedError(
                "None of the people that ICA is fitted to has a run of its task. Choose a task "
                "that most people have, with --task-id."
            )
        self.region_ = common_region(paths)
        model = decompose(paths, self.region_, self.settings)
        self.components_ = model.components_
        people = self.courses([runs for runs in files if runs])
        self.contrasts_ = contrast_names(people)
        self.table_ = self._judge(model.stability_, people)
        self.selected_, self.notice_ = choose_components(self.table_, self.settings.ica)
        return self

    def transform(self, files: Files) -> np.ndarray:
        """Give people x features, averaged over each person's runs; NaN where unknown."""
        return self.measure(self.courses(files))

    def courses(self, files: Files) -> People:
        """Project each person's runs onto the components."""
        return [
            [
                RunCourses(time_courses(run, self.components_), read_paradigm(path))
                for path, run in zip(paths, StoredRuns(paths, self.region_), strict=True)
            ]
            for paths in files
        ]

    def measure(self, people: People) -> np.ndarray:
        """Give people x features from what :meth:`courses` gave."""
        features = np.full((len(people), len(self.feature_names())), np.nan, np.float32)
        for row, runs in zip(features, people, strict=True):
            if runs and self.contrasts_:
                betas = mean_of_known(run.betas(self.contrasts_) for run in runs)
                row[:] = betas[:, self.selected_].ravel()
            elif runs:
                row[:] = mean_of_known(run.connectivity() for run in runs)[self._pairs()]
        return features

    def feature_names(self) -> pd.DataFrame:
        """Describe each feature, by contrast and component or by two components."""
        if self.contrasts_:
            rows = [(name, index + 1) for name in self.contrasts_ for index in self.selected_]
            return pd.DataFrame(rows, columns=["contrast", "component"])
        first, second = self._pairs()
        return pd.DataFrame({"component": first + 1, "other_component": second + 1})

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Give all that :meth:`transform` needs. No training person's data is among it."""
        return {
            "components": self.components_,
            "selected": self.selected_,
            "contrasts": np.array(self.contrasts_, str),
            **self.region_.to_arrays(),
        }

    @classmethod
    def from_arrays(cls, settings: Settings, arrays: Mapping[str, np.ndarray]) -> "IcaFeatures":
        """Restore what :meth:`to_arrays` gave."""
        restored = cls(settings)
        restored.components_, restored.selected_ = arrays["components"], arrays["selected"]
        restored.contrasts_ = arrays["contrasts"].tolist()
        restored.region_ = Region.from_arrays(arrays)
        return restored

    def _pairs(self) -> tuple[np.ndarray, np.ndarray]:
        first, second = np.triu_indices(len(self.selected_), 1)
        return self.selected_[first], self.selected_[second]

    def _judge(self, stability: np.ndarray, people: People) -> pd.DataFrame:
        options = self.settings.ica
        grey = grey_matter_share(self.components_, self.region_)
        fast = mean_of_known(run.fast_power() for runs in people for run in runs)
        verdicts = np.select(
            [grey < options.min_grey_matter, fast > options.max_fast_power],
            ["outside grey matter", "fast spectrum"],
            "no",
        )
        table = pd.DataFrame(
            {
                "component": np.arange(len(stability)) + 1,
                "stability": stability,
                "grey_matter": grey,
                "fast_power": fast,
                "artefact": verdicts,
            }
        )
        if self.contrasts_:
            correlations = task_correlations(people, self.contrasts_)
            best = np.nan_to_num(np.abs(correlations)).argmax(axis=0)
            table["task_r"] = correlations[best, np.arange(len(best))]
            table["contrast"] = np.array(self.contrasts_)[best]
        return table
