"""The nested search on a small and a large cohort: beside GridSearchCV, and with permutations."""

import resource
import time

import numpy as np
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.grid_search import grid_search_scores
from benchmarks.measure import race, show
from boldsift.catalog.learners import LEARNERS
from boldsift.learners.ridge import DualRidgeClassifier
from boldsift.settings import Settings
from boldsift.stages.prediction_inputs import DEFAULT_VOXELS
from boldsift.validation import Family, Samples, evaluate, fit_fold, fit_model, plan_problem

SMALL, LARGE = (44, 12_000), (150, 70_000)
SIZES = (500, 1000, 5000, 10000)


def study(shape: tuple[int, int]) -> tuple[Samples, Family]:
    """Noise, with a weak effect in 300 voxels."""
    target = np.arange(shape[0]) % 2
    values = np.random.default_rng(0).standard_normal(shape, np.float32)
    values[target == 0, :300] += 0.4
    family = Family("map", values, default_sizes=DEFAULT_VOXELS)
    return Samples(target, ("patient", "control"), np.arange(shape[0])), family


def beside_grid_search(name: str, learner: object, grid: dict, shape: tuple[int, int]) -> None:
    """Time 10 x 5 folds of 4 sizes. The peer runs one outer fold, and its time is multiplied."""
    samples, family = study(shape)
    settings = Settings(
        cv="10x1",
        permutations=0,
        selector="pearson",
        estimator=name,
        prediction={"sizes": SIZES},
        parameters={name: grid},
    )
    problem = plan_problem(settings, samples, [family])
    start = time.perf_counter()
    expected = grid_search_scores(problem, problem.folds[0], learner, grid)
    peer_seconds = 10 * (time.perf_counter() - start)
    job = f"Nested search, {name}, {shape[0]} x {shape[1]:,}"
    race(job, lambda: [fit_fold(problem, i) for i in range(10)], "GridSearchCV", peer_seconds)
    found = fit_fold(problem, 0).scores["primary"][0, :, 0]
    # Ridge moves its threshold a little when the training classes differ by one person.
    gap = np.ptp(found - expected)
    agreement = np.mean((found > 0) == (expected > 0))
    show(f"{job}: agreement", f"{agreement:.0%} of predictions; scores within {gap:.1g}")


def with_permutations() -> None:
    """Time the whole default on one thread, the final model included."""
    samples, family = study(LARGE)
    problem = plan_problem(Settings(), samples, [family])
    start = time.perf_counter()
    evaluate(problem, [fit_fold(problem, index) for index in range(len(problem.folds))])
    fit_model(problem)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    show(
        "The default: 10x5 folds, 1,000 permutations",
        f"{seconds:.0f} s on one core, {peak:.2f} GB. {problem.announcement}",
    )


def main() -> None:
    """Print the timings, all on one thread."""
    penalties = list(Settings().prediction.penalties)
    with threadpool_limits(1):
        with_permutations()
        svm = SVC(kernel="linear", class_weight="balanced")
        for shape in (SMALL, LARGE):
            beside_grid_search("ridge", DualRidgeClassifier(), {"alpha": penalties}, shape)
            beside_grid_search("svm", svm, {"C": list(LEARNERS["svm"].grid["C"])}, shape)


if __name__ == "__main__":
    main()
