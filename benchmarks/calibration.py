"""Do p-values, intervals and confound flags keep their promises? Studies with a known truth."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.metrics import balanced_accuracy_score, r2_score, roc_auc_score

from benchmarks.measure import show
from boldsift.dataset.cohort import Cohort
from boldsift.reports.confounds import confounds_section
from boldsift.selection.univariate import PearsonSelector
from boldsift.settings import Settings
from boldsift.simulation import simulate_cohort
from boldsift.stages.context import Context
from boldsift.stages.prediction import plan_prediction
from boldsift.validation import Family, Samples, evaluate, fit_fold, fit_model, plan_problem
from boldsift.validation.confounds import confound_blocks
from boldsift.validation.evaluation import Evaluation
from boldsift.validation.problem import Problem

CLASSES = ("patient", "control")
N_STUDIES, N_FRESH = 500, 4000
SMALL = {"shape": (5, 5, 6), "n_regions": 8}


def evaluated(problem: Problem) -> Evaluation:
    """Fit every fold."""
    return evaluate(problem, [fit_fold(problem, index) for index in range(len(problem.folds))])


def planned(folder: Path, cohort: Cohort, **options: object) -> Problem:
    """Plan as the group level does."""
    return plan_prediction(Context(Settings(**options), folder, folder), cohort).value.problem


def at_unlike_sites(cohort: Cohort, seed: int) -> Cohort:
    """Put most patients at one site and most controls at another, with an offset in each voxel."""
    people = cohort.people
    site = (people["group"] == "patient") ^ (people.groupby("group").cumcount() % 5 == 0)
    values = np.load(path := cohort.features[0].values)
    np.save(path, values + np.outer(site, np.random.default_rng(seed).normal(size=values.shape[1])))
    return replace(cohort, people=people.assign(site=site.astype(str)), site="site")


def null_studies(folder: Path) -> None:
    """Two blended families; unequal classes, site effects, relatives and covariates, in turn."""
    designs = {
        "10 + 10 people": {"n_per_group": 10},
        "12 + 24 at 3 sites": {"n_per_group": (12, 24), "n_sites": 3, "site_effect": 1.0},
        "16 + 16 in pairs of relatives": {"n_per_group": 16, "family_size": 2},
        "15 + 15, patients 1 SD older, age regressed out": {"n_per_group": 15},
        "15 + 15, 4 in 5 patients at one of 2 sites": {"n_per_group": 15},
        "30, continuous target": {"n_per_group": 15, "target": "symptoms"},
    }
    found = {name: [] for name in designs}
    for seed in range(N_STUDIES):
        name = list(designs)[seed % len(designs)]
        cohort, _ = simulate_cohort(
            folder, effect=0, seed=seed, kinds=("map", "matrix"), **designs[name], **SMALL
        )
        if "older" in name:
            ages = cohort.people["age"]
            ages = ages + ages.std() * (cohort.people["group"] == "patient")
            cohort = replace(cohort, people=cohort.people.assign(age=ages), covariates=("age",))
        if "one of 2 sites" in name:
            cohort = at_unlike_sites(cohort, seed)
        cohort = replace(cohort, motion=None)
        problem = planned(folder, cohort, cv="10x1", permutations=99, random_seed=seed)
        found[name].append(evaluated(problem).scores["p_value"].iloc[0] < 0.05)
    show(
        f"{N_STUDIES} null studies with p < 0.05",
        f"{sum(map(sum, found.values())) / N_STUDIES:.1%}",
    )
    for name, own in found.items():
        show(f"of which {name}", f"{sum(own)} of {len(own)}")


def coverage(is_continuous: bool, n_studies: int = N_STUDIES) -> None:
    """Studies of 24 to 100 people and any effect size, against their final model's true score."""
    covered: dict[str, list] = {}
    for seed in range(n_studies):
        random = np.random.default_rng(seed)
        n_people, effect = random.choice([24, 40, 60, 100]), random.uniform(0.3, 1.2)
        rows = np.arange(n_people + N_FRESH)
        target = random.normal(size=len(rows)) if is_continuous else rows % (2 + seed % 2) % 2
        values = random.standard_normal((len(rows), 100), np.float32)
        values += random.normal(size=(len(rows), 3)) @ random.normal(0, 0.3, (3, 100))
        values[:, :10] += effect * (target / 2 if is_continuous else target == 0)[:, None]
        samples = Samples(target[:n_people], () if is_continuous else CLASSES, rows[:n_people])
        settings = Settings(permutations=0, random_seed=seed, cv="10x1" if seed % 3 else None)
        problem = plan_problem(settings, samples, [Family("brain", values[:n_people])])
        scores, fresh = fit_model(problem).scores([values[n_people:]])[:, 0], target[n_people:]
        if is_continuous:
            truth = {"r2": r2_score(fresh, scores), "rmse": np.mean((fresh - scores) ** 2) ** 0.5}
        else:
            truth = {
                "auc": roc_auc_score(fresh == 0, scores),
                "balanced_accuracy": balanced_accuracy_score(fresh == 0, scores > 0),
            }
        evaluation = evaluated(problem)
        for metric, value in truth.items():
            low, high = evaluation.row("primary", metric)[["ci_low", "ci_high"]]
            covered.setdefault(metric, []).append((low <= value <= high, high - low))
    for metric, own in covered.items():
        share, width = np.mean(own, axis=0)
        show(
            f"{n_studies} studies with an effect: {metric} covered",
            f"{share:.1%}, width {width:.2f}",
        )


def confounded_studies(folder: Path, confound: str, effect: float, n_studies: int = 50) -> None:
    """The confound differs by 1.5 SD between 30 patients and 30 controls, and moves every voxel."""
    flagged, credited = 0, 0
    for seed in range(n_studies):
        cohort, _ = simulate_cohort(folder, 30, effect, seed, **SMALL)
        random = np.random.default_rng(seed)
        cause = 1.5 * (cohort.people["group"].to_numpy() == "patient") + random.normal(size=60)
        if confound == "site":
            cause = cause > 0.75
            cohort = replace(
                cohort, people=cohort.people.assign(site=cause.astype(str)), site="site"
            )
        else:
            cohort = replace(cohort, motion=0.3 + cause / 20)
        values = np.load(path := cohort.features[0].values)
        np.save(path, values + np.outer(cause, random.normal(0, 0.5, values.shape[1])))
        problem = planned(folder, cohort, cv="10x1", permutations=0)
        section = confounds_section(problem.samples, evaluated(problem), confound_blocks(cohort))
        flagged += bool(section.notices)
        credited += section.content[1].startswith("The brain adds")
    job = f"{n_studies} studies where {'the brain and' if effect else 'only'} {confound} differs"
    show(job, f"{flagged} flagged; the brain is said to add in {credited}")


def noise_experiment(n_studies: int = 20) -> None:
    """26 against 14 people, 70,000 voxels of pure noise, the best 500, a linear SVM, 10 folds."""
    samples = Samples(np.repeat([0, 1], [26, 14]), CLASSES, np.arange(40))
    options = {"cv": "10x1", "permutations": 0, "estimator": "svm", "parameters": {"svm": {"C": 1}}}
    settings = {
        "before": Settings(**options),
        "inside": Settings(selector="pearson", prediction={"sizes": [500]}, **options),
    }
    found = {place: [] for place in settings}
    for seed in range(n_studies):
        noise = np.random.default_rng(seed).standard_normal((40, 70_000), np.float32)
        tables = PearsonSelector(500).fit_transform(noise, samples.target), noise
        for place, table in zip(settings, tables, strict=True):
            problem = plan_problem(settings[place], samples, [Family("noise", table)])
            found[place].append(evaluated(problem).scores["value"].iloc[:2])
    for place, own in found.items():
        auc, accuracy = np.mean(own, axis=0)
        show(
            f"Pure noise, {n_studies} studies, voxels selected {place} the folds",
            f"balanced accuracy {accuracy:.0%}, AUC {auc:.2f}",
        )


def main() -> None:
    """Print every rate."""
    with tempfile.TemporaryDirectory() as scratch:
        null_studies(Path(scratch))
        for confound in ("site", "motion"):
            for effect in (0, 1.5):
                confounded_studies(Path(scratch), confound, effect)
    for is_continuous in (False, True):
        coverage(is_continuous)
    noise_experiment()


if __name__ == "__main__":
    main()
