"""Group ICA's features of its own training people, as if each had been left out of it.

A person's noise shapes the maps that they helped to find, and then projects back onto them. So
training people have larger betas than new ones, and a threshold learned from them misses.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from boldsift.features.group_ica import time_courses
from boldsift.features.ica_features import Files, IcaFeatures
from boldsift.features.ica_measures import RunCourses
from boldsift.features.ica_runs import StoredRuns, read_paradigm
from boldsift.features.reduction import Reduction


def _weighted_courses(run: Reduction, maps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The maps' and the run's own time courses, scaled as the group's PCA scales the run."""
    size = np.linalg.norm(run.courses)
    return np.nan_to_num(time_courses(run, maps)) / size, run.courses / size


def _moments(run: Reduction, maps: np.ndarray) -> np.ndarray:
    courses, _ = _weighted_courses(run, maps)
    return courses.T @ courses


def _courses_without(paths: Sequence[Path], ica: IcaFeatures, total: np.ndarray) -> list:
    """Project a person's runs onto the maps that everyone else gives.

    The maps are the regression of all runs on their time courses, whose moments are ``total``.
    So leaving some runs out moves them by those runs' residuals, and needs no new fit.
    """
    runs, maps = list(StoredRuns(paths, ica.region_)), ica.components_
    others, pull = total.copy(), np.zeros_like(maps)
    for run in runs:
        courses, data = _weighted_courses(run, maps)
        moments = courses.T @ courses
        others -= moments
        pull += (courses.T @ data).astype(np.float32) @ run.maps
        pull -= moments.astype(np.float32) @ maps
    maps = maps - np.linalg.pinv(others, 1e-6).astype(np.float32) @ pull
    return [
        RunCourses(time_courses(run, maps), read_paradigm(path))
        for path, run in zip(paths, runs, strict=True)
    ]


def left_out_features(ica: IcaFeatures, files: Files) -> np.ndarray:
    """Give people x features for the people whose ``files`` the ICA was fitted to."""
    every_run = StoredRuns([path for paths in files for path in paths], ica.region_)
    total = np.sum([_moments(run, ica.components_) for run in every_run], axis=0)
    return ica.measure([_courses_without(paths, ica, total) for paths in files])
