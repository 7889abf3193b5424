"""The selectors' time and memory at whole-brain size."""

import sys
from functools import partial

import numpy as np
from sklearn.feature_selection import SelectKBest, f_classif, r_regression

from benchmarks.measure import best_seconds, race, run_command, show
from boldsift.learners import CompressionNetwork, OneClassBattery
from boldsift.selection import (
    AnovaSelector,
    BoxSearchSelector,
    CuspSelector,
    GeneticSelector,
    MutualInformationSelector,
    OverlapSelector,
    PearsonSelector,
    ReliefSelector,
)

N_VOXELS = 70_000
FILTERS = {
    "Overlap, by count, pairwise": OverlapSelector(),
    "Overlap, by length, one-vs-all": OverlapSelector(measure="length", comparison="one-vs-all"),
    "Mutual information": MutualInformationSelector(),
    "RELIEF": ReliefSelector(),
}


def noise(n_samples: int, n_columns: int = N_VOXELS) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((n_samples, n_columns), dtype=np.float32)


def beside_scikit_learn(n_samples: int, n_columns: int) -> None:
    X, y = noise(n_samples, n_columns), np.arange(n_samples) % 2
    for ours, score in ((AnovaSelector(100), f_classif), (PearsonSelector(100), r_regression)):
        job = f"{type(ours).__name__}, {n_samples} x {n_columns:,}"
        peer = best_seconds(partial(SelectKBest(score, k=100).fit, X, y), 10)
        race(job, partial(ours.fit, X, y), f"SelectKBest({score.__name__})", peer)


def time_filters() -> None:
    X = noise(150)
    for n_classes in (2, 8):
        y = np.arange(150) % n_classes
        size = f"150 x 70,000, {n_classes} classes"
        for name, selector in FILTERS.items():
            show(f"{name}, {size}", f"{best_seconds(partial(selector.fit, X, y), 2):.2f} s")


def time_searches() -> None:
    X, classes = noise(150), np.arange(150) % 2
    outcome = np.random.default_rng(1).normal(size=150)
    box = BoxSearchSelector(coordinates=np.argwhere(np.ones((50, 40, 35))))
    CuspSelector().fit(X[:, :2], outcome)
    jobs = {
        "Cusp, 150 x 5,000, an outcome": partial(CuspSelector().fit, X[:, :5000], outcome),
        "Cusp, 150 x 5,000, 2 classes": partial(CuspSelector().fit, X[:, :5000], classes),
        "Overlap, 500 voxels in groups of 5, 150 x 70,000, 2 classes": partial(
            OverlapSelector(500, group_size=5).fit, X, classes
        ),
        "Box search, 150 x 70,000, ridge": partial(box.fit, X, classes),
    }
    for name, job in jobs.items():
        show(name, f"{best_seconds(job, 1):.2f} s")


def search_as_in_the_paper() -> None:
    """One filter, with 40 training samples of its class and 40 of another for its threshold."""
    learner = OneClassBattery(CompressionNetwork(), pure=False, reference=0)
    GeneticSelector(learner, population_size=30, n_generations=100).fit(
        noise(100), np.arange(100) % 2
    )


def main() -> None:
    beside_scikit_learn(60, 3000)
    beside_scikit_learn(150, N_VOXELS)
    time_filters()
    time_searches()
    program = "from benchmarks.selection import search_as_in_the_paper as search; search()"
    seconds, gigabytes = run_command([sys.executable, "-c", program])
    show(
        "Genetic search, 70,000 voxels, 40 training samples of the class, population 30, "
        "100 generations, compression network",
        f"{seconds:.0f} s, {gigabytes:.2f} GB",
    )


if __name__ == "__main__":
    main()
