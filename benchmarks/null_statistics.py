"""The family-wise error of group statistics, over small studies in which nothing was planted."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from benchmarks.measure import show
from boldsift.dataset.cohort import Cohort
from boldsift.inference import Subnetworks, Tfce, group_hypotheses, infer
from boldsift.inference.analysis import score_threshold
from boldsift.settings import Settings
from boldsift.simulation import simulate_cohort

N_STUDIES, N_PERMUTATIONS, ALPHA = 500, 199, 0.05

Change = Callable[[Cohort, np.ndarray, np.random.Generator], Cohort]


def unchanged(cohort: Cohort, values: np.ndarray, random: np.random.Generator) -> Cohort:
    return cohort


def confounded(cohort: Cohort, values: np.ndarray, random: np.random.Generator) -> Cohort:
    """Patients are older, age matters everywhere, and the noise is skewed."""
    age = cohort.people["age"] + 15 * (cohort.people["group"] == "patient")
    values[:] = np.exp(0.7 * values) + 0.1 * age.to_numpy()[:, None]
    return replace(cohort, people=cohort.people.assign(age=age), covariates=("age",))


def uneven_sites(cohort: Cohort, values: np.ndarray, random: np.random.Generator) -> Cohort:
    """One site has three times the noise, and most of the patients."""
    at_first = (cohort.people["site"] == "site1").to_numpy()
    values[at_first] *= 3
    group = np.empty(len(values), object)
    for site, share in ((at_first, 0.75), (~at_first, 0.25)):
        group[site] = np.where(np.arange(site.sum()) < share * site.sum(), "patient", "control")
    return replace(cohort, people=cohort.people.assign(group=group))


def slabs(cohort: Cohort, values: np.ndarray, random: np.random.Generator) -> Cohort:
    """Half of the patients and a few controls lack up to two thirds of the voxels."""
    for person in (0, 2, 4, 6, 8, 10, 1, 3):
        values[person, : random.integers(values.shape[1] * 2 // 3)] = np.nan
    return cohort


def main_effects(cohort: Cohort, values: np.ndarray, random: np.random.Generator) -> Cohort:
    """Group and sex both matter everywhere, and do not interact."""
    for column, level in (("group", "patient"), ("sex", "F")):
        values[cohort.people[column] == level] += 2
    return cohort


def three_classes(cohort: Cohort, values: np.ndarray, random: np.random.Generator) -> Cohort:
    people = cohort.people.assign(group=np.resize(["a", "b", "c"], len(values)))
    return replace(cohort, people=people, classes=("a", "b", "c"))


@dataclass(frozen=True)
class Scenario:
    """A kind of study, of which the last term is tested."""

    name: str
    change: Change = unchanged
    formula: str | None = None
    options: dict = field(default_factory=dict)


SCENARIOS = (
    Scenario("two groups"),
    Scenario("one sample", options={"target": None}),
    Scenario("one sample, slabs", slabs, options={"target": None}),
    Scenario("a continuous target", options={"target": "symptoms"}),
    Scenario("three classes, F", three_classes),
    Scenario("a confounding covariate, skewed noise", confounded),
    Scenario("an interaction beside two main effects", main_effects, "group*sex"),
    Scenario("uneven sites", uneven_sites, options={"n_sites": 2, "site_effect": 2}),
    Scenario("families of two", options={"family_size": 2}),
    Scenario("slabs", slabs),
    Scenario("edges", options={"kinds": ("matrix",), "n_regions": 40}),
    Scenario("graph metrics", options={"kinds": ("table",)}),
)


def false_findings(scenario: Scenario, seed: int, folder: str) -> dict[str, bool]:
    """Tell, for each correction, whether a study of 24 people finds anything."""
    cohort, _ = simulate_cohort(folder, 12, 0, seed, shape=(7, 8, 7), **scenario.options)
    features = cohort.features[0]
    values = np.array(features.load())
    cohort = scenario.change(cohort, values, np.random.default_rng([seed, 1]))
    hypothesis = group_hypotheses(cohort, scenario.formula)[-1].hypothesis
    enhancers = {}
    if features.kind == "map":
        enhancers["TFCE"] = Tfce(features.grid.shape, features.voxels)
    elif features.kind == "matrix":
        first, second = np.triu_indices(size := len(features.regions), 1)
        values = np.arctanh(values[:, first * size + second])
        threshold = score_threshold(hypothesis, Settings().statistics.edge_p)
        enhancers["NBS"] = Subnetworks(first, second, threshold)
    result = infer(values, hypothesis, N_PERMUTATIONS, seed, *enhancers.values())
    p = {"maximum t": result.p_fwe} | dict.fromkeys(enhancers, result.p_enhanced)
    return {name: bool((p <= ALPHA).any()) for name, p in (p | {"FDR": result.p_fdr}).items()}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for number, scenario in enumerate(SCENARIOS):
            seeds = range(number * N_STUDIES, (number + 1) * N_STUDIES)
            studies = [false_findings(scenario, seed, folder) for seed in seeds]
            rates = (f"{key} {np.mean([s[key] for s in studies]):.1%}" for key in studies[0])
            show(f"Any finding in {N_STUDIES} null studies: {scenario.name}", ", ".join(rates))


if __name__ == "__main__":
    main()
